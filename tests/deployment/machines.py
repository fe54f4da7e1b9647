"""Links exported objects with each target's own compiler, and runs them, on qemu for Arm."""

import subprocess
from pathlib import Path

from tenfold.target.cpu import parse_target
from tests.support.environment import require_tool

HERE = Path(__file__).parent
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
_LINUX = {
    "cortex-a9": ("arm-linux-gnueabihf-gcc", "qemu-arm"),
    "cortex-a53": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "cortex-a76": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
}
ARM = [*_LINUX, "cortex-m4"]
SOFT_FLOAT = "llvm -mtriple=thumbv7em-none-eabi -mcpu=cortex-m4"
_FLOAT_ABI = {"cortex-m4": "hard", SOFT_FLOAT: "soft"}


def call(*command, status=0):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def link(target, folder, *inputs):
    """The command that runs a Linux program."""
    program = folder / "program"
    if parse_target(target).runs_on_host:
        call(require_tool("gcc"), *STRICT, "-I", folder, *inputs, "-o", program, "-lm")
        return [program]
    compiler, emulator = map(require_tool, _LINUX[target])
    call(compiler, *STRICT, "-static", "-I", folder, *inputs, "-o", program, "-lm")
    return [emulator, "-cpu", target, program]


def run_self_test(target, folder, name, use_fpu=False, status=0, others=(), other_frames=96):
    """`others` are more objects for the same program."""
    inputs = (folder / f"{name}_self_test.c", folder / f"{name}.o", *others)
    if target not in _FLOAT_ABI:
        printed = call(*link(target, folder, *inputs), status=status)
        assert printed.startswith(f"{name}: {'FAILED' if status else 'ok'}")
        return
    image = folder / "firmware.elf"
    macros = {
        "HEADER": f'"{name}.h"',
        "SELF_TEST": f"{name}_self_test",
        "STACK_BYTES": f"{name.upper()}_STACK_BYTES",
        "OTHER_FRAMES": other_frames,
        "USE_FPU": int(use_fpu),
        f"{name.upper()}_NO_MAIN": 1,
    }
    call(
        require_tool("arm-none-eabi-gcc"),
        *("-mcpu=cortex-m4", f"-mfloat-abi={_FLOAT_ABI[target]}", "-Os", "-nostartfiles"),
        *("-I", folder),
        *(f"-D{macro}={value}" for macro, value in macros.items()),
        *("-T", HERE / "cortex_m4.ld", HERE / "cortex_m4.c", *inputs, "-o", image, "-lm"),
    )
    board = ("-M", "mps2-an386", "-display", "none", "-nic", "none", "-semihosting")
    call(require_tool("qemu-system-arm"), *board, "-kernel", image, status=status)


def symbols(path, *options):
    return {line.split()[-1] for line in call(require_tool("nm"), *options, path).splitlines()}
