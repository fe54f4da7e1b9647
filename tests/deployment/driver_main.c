/* Runs the driver `fpga` on `count` images, against a device that another process plays.
 *
 * The shared file has the registers and then the two buffers,
 * whose physical addresses are their offsets. Memory cannot clear a register as it is written, so
 * a start bit stays set, and the done bit clear, until the device has done its work. */

#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "fpga.h"

int main(int argc, char **argv) {
    volatile uint32_t *registers;
    uint64_t input, output;
    int32_t status;
    if (argc != 5) return 2;
    input = strtoul(argv[2], NULL, 10), output = strtoul(argv[3], NULL, 10);
    registers =
        mmap(NULL, FPGA_WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    if (registers == MAP_FAILED) return 2;
    status = fpga_load(registers, input, output);
    if (status == 0) status = fpga_run(registers, input, output, atoi(argv[4]));
    puts(fpga_message(status));
    return status != 0;
}
