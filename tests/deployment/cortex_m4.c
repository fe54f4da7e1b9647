/* Firmware that runs SELF_TEST and exits by semihosting: with 0, or 1 for wrong results, 2 for a
 * fault and 3 for more stack than STACK_BYTES and OTHER_FRAMES, which are the self-test's own and
 * the C library's. Unless USE_FPU is set the FPU stays off, so that any floating-point instruction
 * is a fault. */

#include <stdint.h>

#include HEADER

#define PAINT 0x5AFEC0DEu

extern uint32_t stack_top[];
long SELF_TEST(void);

static void leave(uint32_t status) {
    uint32_t block[2] = {0x20026, status};
    register uint32_t call __asm__("r0") = 0x20;
    register uint32_t *argument __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : : "r"(call), "r"(argument) : "memory");
}

static void fault(void) { leave(2); }

static void reset(void) {
    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    if (USE_FPU) *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20;
    __asm__ volatile("dsb; isb");
    for (word = top - 65536; word < top; word++) *word = PAINT;
    if (SELF_TEST() != 0) leave(1);
    for (word = top - 65536; *word == PAINT;) word++;
    leave(4 * (top - word) > STACK_BYTES + OTHER_FRAMES ? 3 : 0);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, (void *)reset, (void *)fault, (void *)fault,
};
