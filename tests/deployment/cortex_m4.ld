/* The MPS2 board with the AN386 image, as qemu has it. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .bss : { *(.bss*) *(COMMON) } > RAM
    .data : { *(.data*) } > RAM /* Only libm's errno. qemu loads it in place. */
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
