"""Translates an `mmio` module to Python, once, so that its loops run with no interpreter between.

Every integer is held as its unsigned value. Nothing of the module reaches the source text but
numbers: names and messages are passed as data.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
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

from tenfold.backend.device.session import wait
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


def python_source(module: ModuleOp, function: func.FuncOp) -> tuple[str, dict[str, Any]]:
    """Returns text that defines `program`, and the tables and messages that it reads as globals.

    All of those have literals. The text also needs `session.wait`.
    """
    translator = _Translator(module, function)
    return translator.source(), translator.data


def translate(module: ModuleOp, name: str) -> Callable[..., None]:
    """Returns the module's function `name`, which takes a `Device` as its register window."""
    function = SymbolTable.lookup_symbol(module, name)
    if not isinstance(function, func.FuncOp) or len(function.body.blocks) != 1:
        raise TenfoldValueError(f"the register program has no function @{name} of one block")
    text, data = python_source(module, function)
    namespace: dict[str, Any] = {"wait": partial(wait, error=TenfoldError), **data}
    exec(compile(text, "<register program>", "exec"), namespace)
    return namespace["program"]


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

    def _translate(self, op: Operation) -> None:
        operands = [self._texts[operand] for operand in op.operands]
        match op:
            case arith.ConstantOp(value=IntegerAttr() as value):
                self._texts[op.result] = str(value.value.data & self._mask(op))
            case arith.ExtUIOp():
                self._texts[op.result] = operands[0]
            case memref.StoreOp():
                if not isinstance(op.memref.owner, memref.AllocaOp):
                    self._refuse(op, "to anything but a memref.alloca")
                self._line(f"{operands[1]} = {operands[0]}")
            case affine.ForOp() | affine.YieldOp() | scf.YieldOp() | func.ReturnOp() if operands:
                self._refuse(op, "with operands")
            case affine.ForOp():
                start = max(op.lowerBoundMap.data.eval([], []))
                stop = min(op.upperBoundMap.data.eval([], []))
                index = self._variable(op.body.block.args[0])
                with self._suite(f"for {index} in range({start}, {stop}, {op.step.value.data})"):
                    self._block(op.body.block)
            case scf.IfOp():
                for header, region in zip((f"if {operands[0]}", "else"), op.regions, strict=True):
                    if region.blocks:
                        with self._suite(header):
                            self._block(region.block)
            case affine.YieldOp() | scf.YieldOp() | func.ReturnOp():
                self._line("pass")
            case mmio.WriteOp() | mmio.StartOp():
                self._line(f"write({op.register}, {self._texts[op.value]})")
            case mmio.PollOp():
                offset, mask, why = op.register, op.mask.value.data, self._data(op.message.data)
                with self._suite(f"if not read({offset}) & {mask}"):
                    self._line(f"wait(read, {offset}, {mask}, {self._texts[op.timeout]}, {why})")
            case mmio.HandOverOp():
                method = "release" if isinstance(op, mmio.ReleaseOp) else "acquire"
                self._line(f"bus.{method}({self._texts[op.address]}, {self._texts[op.size]})")
            case _:
                expression = self._expression(op, operands)
                self._line(f"{self._variable(op.results[0])} = {expression}")

    def _expression(self, op: Operation, operands: list[str]) -> str:
        """Returns the Python for the result of `op`."""
        match op:
            case _ if type(op) in _OPERATORS:
                return f"({operands[0]} {_OPERATORS[type(op)]} {operands[1]}) & {self._mask(op)}"
            case arith.ShRUIOp():
                return f"{operands[0]} >> {operands[1]} % {self._mask(op).bit_length()}"
            case arith.TruncIOp() | arith.IndexCastOp():
                if isinstance(op.result.type, IndexType):
                    self._refuse(op, "to an index")
                return f"{operands[0]} & {self._mask(op)}"
            case arith.CmpiOp():
                predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
                if predicate not in _COMPARISONS:
                    self._refuse(op, predicate)
                return f"{operands[0]} {_COMPARISONS[predicate]} {operands[1]}"
            case memref.GetGlobalOp():
                table = SymbolTable.lookup_symbol(self._module, op.name_)
                data = table.initial_value if isinstance(table, memref.GlobalOp) else None
                if not isinstance(data, DenseIntOrFPElementsAttr):
                    self._refuse(op, "of a global without data")
                array = dense_array(data)
                return self._data(array.view(f"<u{array.itemsize}").tolist())
            case memref.AllocaOp():
                if op.memref.type.get_num_dims():
                    self._refuse(op, "of more than one element")
                return "0"
            case memref.LoadOp():
                return operands[0] + "".join(f"[{index}]" for index in operands[1:])
            case mmio.ReadOp():
                return f"read({op.register})"
            case _:
                self._refuse(op, "of this type" if isinstance(op, arith.ConstantOp) else "")

    def _mask(self, op: Operation) -> int:
        type_ = op.results[0].type
        if not isinstance(type_, IntegerType | IndexType):
            self._refuse(op, f"on {type_}")
        return (1 << (type_.bitwidth if isinstance(type_, IntegerType) else 64)) - 1

    def _variable(self, value: SSAValue[Any]) -> str:
        return self._texts.setdefault(value, f"v{len(self._texts)}")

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
