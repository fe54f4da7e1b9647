"""`lower` and `build`: from a schedule to loops, and on to a function that can be called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr

from tenfold.backend.jit import CompiledFunction, compile_module
from tenfold.dialects.conventions import TARGET, target_string
from tenfold.driver.lowered import LoweredModule
from tenfold.driver.nesting import room_to_nest
from tenfold.driver.passes import Dump, few_collections, run_passes
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.schedule import Schedule
from tenfold.language.te import Tensor, Var, constant_value
from tenfold.language.te.buffer import Buffer
from tenfold.language.te.expr import checked_name
from tenfold.passes.loops.structure import symbols
from tenfold.passes.pipelines import loops_to_native, program_to_loops
from tenfold.target.cpu import Target, check_host, parse_target

Arguments = Sequence[Tensor | Var]
Binds = Mapping[Tensor, Buffer] | None

_DEFAULT_NAME = "default_function"


def lower(
    schedule: Schedule,
    args: Arguments,
    name: str = "main",
    binds: Binds = None,
    simple_mode: bool = False,
    *,
    target: str | Target = "llvm",
    check_bounds: bool = True,
    dump_ir: Dump = False,
) -> LoweredModule:
    """Applies a schedule, and gives the loops that it stands for.

    Args:
        schedule, args, name, binds, target, check_bounds, dump_ir: As for `build`.
        simple_mode: Accepted for classic scripts. It changes nothing.

    Returns:
        A module that can be printed, or given to `build`.
    """
    if not isinstance(schedule, Schedule):
        raise TenfoldTypeError(
            f"expected a schedule, not {schedule!r}; make one with te.create_schedule(B.op)"
        )
    _check_binds(binds)
    with few_collections(), room_to_nest():
        module = schedule.to_module(args, name)
        set_target(module, target)
        run_passes(module, program_to_loops(module, check_bounds), dump_ir)
    return LoweredModule(module, name, check_bounds)


def build(
    schedule: Schedule | LoweredModule,
    args: Arguments | None = None,
    target: str | Target | None = None,
    target_host: Any = None,
    runtime: Any = None,
    name: str = _DEFAULT_NAME,
    binds: Binds = None,
    *,
    check_bounds: bool | None = None,
    dump_ir: Dump = False,
) -> CompiledFunction:
    """Compiles a schedule to a native function.

    Args:
        schedule: A schedule, or a result of `lower`.
        args: The function's tensors and variables, in order. A result of `lower` has its own.
        target: The CPU to compile for. The default, `"llvm"`, is the host.
        target_host, runtime: For classic scripts. The code runs on `target`, with no runtime.
        name: The function's symbol.
        binds: Buffers for tensors among `args`. Each must describe a contiguous array.
        check_bounds: `False` leaves out the checks that make a read outside a tensor an error.
            A result of `lower` keeps the choice made there.
        dump_ir: `True` or an open text file, to print the IR after each pass.

    Returns:
        A function that takes arrays for `args`, and writes the outputs among them in place.

    Example:
        f = tenfold.build(te.create_schedule(B.op), [A, B])
        f(a, b)
    """
    if runtime is not None:
        raise TenfoldValueError(f"runtime={runtime!r} is not supported; leave it out")
    with few_collections(), room_to_nest():
        if isinstance(schedule, LoweredModule):
            lowered, module = schedule, schedule.module.clone()
            if check_bounds and not lowered.check_bounds:
                raise TenfoldValueError("to check bounds, leave check_bounds=False out of lower")
            _check_binds(binds)
            if isinstance(args, str | Target):
                raise TenfoldTypeError(f"name the target, as in build(lowered, target={args!r})")
            if target is not None:
                set_target(module, target)
            if name not in (_DEFAULT_NAME, lowered.name):
                lowered = _renamed(lowered, module, name)
        elif args is None:
            raise TenfoldValueError(
                "build takes a schedule and its arguments, as in build(s, [A, B]), or one result "
                "of lower"
            )
        else:
            lowered = lower(
                schedule,
                args,
                name,
                binds,
                target="llvm" if target is None else target,
                check_bounds=check_bounds is None or check_bounds,
                dump_ir=dump_ir,
            )
            module = lowered.module
        check_host(parse_target(target_string(module)), target_host)
        run_passes(module, loops_to_native(), dump_ir)
        function = compile_module(module, lowered.name)
        del lowered, module  # The first collection then frees the IR, and no later one scans it.
    return function


def _renamed(lowered: LoweredModule, module: ModuleOp, name: str) -> LoweredModule:
    """Gives the function of `module`, a copy of that of `lowered`, another name."""
    if checked_name(name) in symbols(module):
        raise TenfoldValueError(f"a constant is called {name!r}; give the name to lower instead")
    for op in module.ops:
        if isinstance(op, func.FuncOp) and op.sym_name.data == lowered.name:
            op.sym_name = StringAttr(name)
    return LoweredModule(module, name, lowered.check_bounds)


def set_target(module: ModuleOp, target: str | Target) -> None:
    """The host stays plain `llvm`, so that printed IR is the same on every machine."""
    parsed = parse_target(target)
    if target == "llvm":
        module.attributes.pop(TARGET, None)
    else:
        module.attributes[TARGET] = StringAttr(str(parsed))


def _check_binds(binds: Binds) -> None:
    """An argument is a contiguous array, so a buffer can say nothing new about it."""
    for tensor, buffer in (binds or {}).items():
        if not isinstance(tensor, Tensor) or not isinstance(buffer, Buffer):
            raise TenfoldTypeError("binds must map tensors to buffers from decl_buffer")
        is_moved = buffer.strides or constant_value(buffer.elem_offset)
        if is_moved or buffer.dtype != tensor.dtype or str(buffer.shape) != str(tensor.shape):
            raise TenfoldValueError(
                f"the buffer for {tensor.name!r} must have its shape and dtype, and no strides or "
                "offset: arguments are contiguous arrays. Use transform_layout to change their "
                "layout"
            )
