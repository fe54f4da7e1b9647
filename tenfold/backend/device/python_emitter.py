"""Translates an `mmio` module to Python, once, so that its loops run with no interpreter between.

Every integer is held as its unsigned value. Nothing of the module reaches the source text but
numbers: names and messages are passed as data.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import singledispatchmethod
from typing import Any, NoReturn

from xdsl.dialects import affine, arith, func, memref, scf
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from tenfold.dialects import mmio
from tenfold.dialects.conventions import dense_array, source_location
from tenfold.errors import TenfoldError, TenfoldValueError

_OPERATORS: dict[type[Operation], str] = {
    arith.AddiOp: "+",
    arith.SubiOp: "-",
    arith.MuliOp: "*",
    arith.AndIOp: "&",
    arith.OrIOp: "|",
    arith.XOrIOp: "^",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "ult": "<", "ule": "<=", "ugt": ">", "uge": ">="}

_SPIN_SECONDS = 0.002
"""A poll spins for this long, and then sleeps between reads."""
_SLEEP_SECONDS = 0.0001


@dataclass(frozen=True)
class Source:
    text: str
    """Defines `program`, which reads `data` and a function `wait` as globals."""
    data: dict[str, Any]
    """Tables and messages, all of which have literals."""


def python_source(module: ModuleOp, function: func.FuncOp) -> Source:
    translator = _Translator(module, function)
    return Source(translator.source(), translator.data)


def translate(module: ModuleOp, name: str) -> Callable[..., None]:
    """Returns the module's function `name` as a Python function.

    In place of the register window it takes an object with `read(offset)`, `write(offset, value)`,
    `release(address, size)` and `acquire(address, size)`.
    """
    function = SymbolTable.lookup_symbol(module, name)
    if not isinstance(function, func.FuncOp) or len(function.body.blocks) != 1:
        raise TenfoldValueError(f"the register program has no function @{name} of one block")
    source = python_source(module, function)
    namespace: dict[str, Any] = {"wait": _wait, **source.data}
    exec(compile(source.text, "<register program>", "exec"), namespace)
    return namespace["program"]


def _wait(read: Callable[[int], int], offset: int, mask: int, timeout_us: int, why: str) -> None:
    began = time.monotonic()
    while True:
        # The clock is read first, so that a stall of the host is not blamed on the device.
        waited = time.monotonic() - began
        if read(offset) & mask:
            return
        if waited * 1e6 > timeout_us:
            raise TenfoldError(
                f"{why}: there was no answer in {timeout_us / 1e6:.3g} s. "
                "Check that the bitstream is the one for this overlay and board"
            )
        if waited > _SPIN_SECONDS:
            time.sleep(_SLEEP_SECONDS)


class _Translator:
    def __init__(self, module: ModuleOp, function: func.FuncOp) -> None:
        self.data: dict[str, Any] = {}
        self._module = module
        self._function = function
        self._texts: dict[SSAValue[Any], str] = {}
        self._lines: list[str] = []
        self._depth = 0

    def source(self) -> str:
        arguments = [self._variable(argument) for argument in self._function.args]
        if not arguments:
            self._refuse(self._function, "without a register window as its first argument")
        with self._suite(f"def program({', '.join(arguments)})"):
            self._line(f"bus = {arguments[0]}")
            self._line("read, write = bus.read, bus.write")
            self._block(self._function.body.block)
        return "\n".join(self._lines)

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, mmio.RegisterOp) and op.window is not self._function.args[0]:
                self._refuse(op, "on a window other than the first argument")
            self._translate(op)

    @singledispatchmethod
    def _translate(self, op: Operation) -> None:
        if type(op) not in _OPERATORS:
            self._refuse(op)
        left, right = map(self._text, op.operands)
        self._define(op, f"({left} {_OPERATORS[type(op)]} {right}) & {self._mask(op)}")

    @_translate.register
    def _(self, op: arith.ConstantOp) -> None:
        if not isinstance(op.value, IntegerAttr):
            self._refuse(op, "of this type")
        self._texts[op.result] = str(op.value.value.data & self._mask(op))

    @_translate.register
    def _(self, op: arith.ShRUIOp) -> None:
        width = self._mask(op).bit_length()
        self._define(op, f"{self._text(op.lhs)} >> {self._text(op.rhs)} % {width}")

    @_translate.register
    def _(self, op: arith.ExtUIOp) -> None:
        self._texts[op.result] = self._text(op.input)

    @_translate.register
    def _(self, op: arith.TruncIOp | arith.IndexCastOp) -> None:
        if isinstance(op.results[0].type, IndexType):
            self._refuse(op, "to an index")
        self._define(op, f"{self._text(op.input)} & {self._mask(op)}")

    @_translate.register
    def _(self, op: arith.CmpiOp) -> None:
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        if predicate not in _COMPARISONS:
            self._refuse(op, predicate)
        self._define(op, f"{self._text(op.lhs)} {_COMPARISONS[predicate]} {self._text(op.rhs)}")

    @_translate.register
    def _(self, op: memref.GetGlobalOp) -> None:
        table = SymbolTable.lookup_symbol(self._module, op.name_)
        data = table.initial_value if isinstance(table, memref.GlobalOp) else None
        if not isinstance(data, DenseIntOrFPElementsAttr):
            self._refuse(op, "of a global without data")
        array = dense_array(data)
        self._define(op, self._data(array.view(f"<u{array.itemsize}").tolist()))

    @_translate.register
    def _(self, op: memref.AllocaOp) -> None:
        if op.memref.type.get_num_dims():
            self._refuse(op, "of more than one element")
        self._define(op, "0")

    @_translate.register
    def _(self, op: memref.LoadOp) -> None:
        subscripts = "".join(f"[{self._text(index)}]" for index in op.indices)
        self._define(op, self._text(op.memref) + subscripts)

    @_translate.register
    def _(self, op: memref.StoreOp) -> None:
        if not isinstance(op.memref.owner, memref.AllocaOp):
            self._refuse(op, "to anything but a memref.alloca")
        self._line(f"{self._text(op.memref)} = {self._text(op.value)}")

    @_translate.register
    def _(self, op: affine.ForOp) -> None:
        if op.operands:
            self._refuse(op, "with operands")
        start = max(op.lowerBoundMap.data.eval([], []))
        stop = min(op.upperBoundMap.data.eval([], []))
        index = self._variable(op.body.block.args[0])
        with self._suite(f"for {index} in range({start}, {stop}, {op.step.value.data})"):
            self._block(op.body.block)

    @_translate.register
    def _(self, op: scf.IfOp) -> None:
        for header, region in zip((f"if {self._text(op.cond)}", "else"), op.regions, strict=True):
            if region.blocks:
                with self._suite(header):
                    self._block(region.block)

    @_translate.register
    def _(self, op: affine.YieldOp | scf.YieldOp | func.ReturnOp) -> None:
        if op.operands:
            self._refuse(op, "with operands")
        self._line("pass")

    @_translate.register
    def _(self, op: mmio.WriteOp | mmio.StartOp) -> None:
        self._line(f"write({op.register}, {self._text(op.value)})")

    @_translate.register
    def _(self, op: mmio.ReadOp) -> None:
        self._define(op, f"read({op.register})")

    @_translate.register
    def _(self, op: mmio.PollOp) -> None:
        offset, mask, why = op.register, op.mask.value.data, self._data(op.message.data)
        with self._suite(f"if not read({offset}) & {mask}"):
            self._line(f"wait(read, {offset}, {mask}, {self._text(op.timeout)}, {why})")

    @_translate.register
    def _(self, op: mmio.HandOverOp) -> None:
        method = "release" if isinstance(op, mmio.ReleaseOp) else "acquire"
        self._line(f"bus.{method}({self._text(op.address)}, {self._text(op.size)})")

    def _mask(self, op: Operation) -> int:
        type_ = op.results[0].type
        if not isinstance(type_, IntegerType | IndexType):
            self._refuse(op, f"on {type_}")
        return (1 << (type_.bitwidth if isinstance(type_, IntegerType) else 64)) - 1

    def _text(self, value: SSAValue[Any]) -> str:
        return self._texts[value]

    def _variable(self, value: SSAValue[Any]) -> str:
        return self._texts.setdefault(value, f"v{len(self._texts)}")

    def _define(self, op: Operation, expression: str) -> None:
        self._line(f"{self._variable(op.results[0])} = {expression}")

    def _data(self, value: object) -> str:
        name = f"data{len(self.data)}"
        self.data[name] = value
        return name

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def _suite(self, header: str) -> Generator[None]:
        self._line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def _refuse(self, op: Operation, form: str = "") -> NoReturn:
        raise TenfoldValueError(
            f"a register program that runs from Python cannot use {op.name} {form}".rstrip(),
            source_location(op),
        )
