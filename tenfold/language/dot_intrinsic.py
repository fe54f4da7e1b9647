"""The tensor intrinsic for 8- and 16-bit products, for users and for our own kernels."""

from __future__ import annotations

from functools import reduce
from typing import Any

from xdsl.dialects import vector
from xdsl.dialects.builtin import i16, i32
from xdsl.ir import Block

from tenfold.dialects import qnn, te
from tenfold.language.arithmetic import Arithmetic, Value, vector_type
from tenfold.language.te import reduction
from tenfold.language.te.buffer import decl_buffer
from tenfold.language.te.computes import compute
from tenfold.language.te.instructions import value_type
from tenfold.language.te.intrinsic import TensorIntrin
from tenfold.language.te.leaves import placeholder
from tenfold.language.te.statements import SeqStmt, Stmt

FACTORS = {
    qnn.Packing.U8_S7: ("uint8", "int8"),
    qnn.Packing.U8_S8: ("uint8", "int8"),
    qnn.Packing.S8_S8: ("int8", "int8"),
    qnn.Packing.S16_S16: ("int16", "int16"),
}
"""The dtypes of the data and of the weights that the words of a `qnn.dot` hold."""
PACKINGS = {(*dtypes, p.depth): p for p, dtypes in FACTORS.items() if p is not qnn.Packing.U8_S7}
"""Those that promise nothing, by their dtypes and depth."""


class DotIntrinsic(TensorIntrin):
    """`out[j] = sum over k < depth of data[k] * weights[j, k]` in int32, for `j < lanes`.

    With `has_start`, a third input gives each sum its first value. `narrow_pairs` gives the
    promise of "u8s7". The statements are written as vector IR, so the Python ones are empty.
    """

    def __init__(
        self,
        lanes: int,
        depth: int,
        data_dtype: str,
        weight_dtype: str,
        has_start: bool = False,
        narrow_pairs: bool = False,
    ) -> None:
        self.lanes, self.depth, self.dtypes = lanes, depth, (data_dtype, weight_dtype)
        plain = PACKINGS.get((*self.dtypes, depth), qnn.Packing.S16_S16)
        self._packing = qnn.Packing.U8_S7 if narrow_pairs else plain
        data = placeholder((depth,), data_dtype, "data")
        weights = placeholder((lanes, depth), weight_dtype, "weights")
        start = placeholder((lanes,), "int32", "start")
        k = reduction.reduce_axis((0, depth), "k")

        def total(j: Any) -> Any:
            term = data[k].astype("int32") * weights[j, k].astype("int32")
            return reduction.sum(term, k, init=start[j] if has_start else None)

        out = compute((lanes,), total, "out")
        tiles = [(data, [1]), (weights, [depth, 1]), *[(start, [1])] * has_start, (out, [1])]
        buffers = [
            decl_buffer(tensor.shape, tensor.dtype, tensor.name, strides=strides, offset_factor=1)
            for tensor, strides in tiles
        ]
        name = f"dot_{lanes}x{depth}_{data_dtype}_{'int7' if narrow_pairs else weight_dtype}"
        empty = SeqStmt(())
        super().__init__(name, out.op, buffers, empty, empty, empty)
        self.inputs = [tensor for tensor, _ in tiles[:-1]]

    def _write(self, part: str, statement: Stmt, block: Block) -> None:
        b, words = Arithmetic(block), vector_type(i32, self.lanes)
        (data, at_data, _, weights, at_weights, _, _, *start, out, at, _) = block.args
        terms: list[Value] = []
        if part != "reset":
            x = b.shuffle(self._words(b, data, at_data, self.dtypes[0], 1), [0] * self.lanes)
            w = self._words(b, weights, at_weights, self.dtypes[1], self.lanes)
            terms.append(
                b.add(qnn.DotOp(x, w, self._packing)).result if self.depth > 1 else b.times(x, w)
            )
        if source := [out, at] if part == "update" else start:
            terms.insert(0, b.add(vector.LoadOp(source[0], source[1:2], words)).result)
        total = reduce(b.plus, terms) if terms else b.number(0, words)
        block.add_ops([vector.StoreOp(total, out, [at]), te.YieldOp()])

    def _words(self, b: Arithmetic, buffer: Value, at: Value, dtype: str, count: int) -> Value:
        """So many words of `depth` factors each, which are widened to fill them."""
        element: Any = value_type(dtype)
        factors = b.add(
            vector.LoadOp(buffer, [at], vector_type(element, count * self.depth))
        ).result
        wide = {1: i32, 2: i16}.get(self.depth, element)
        return b.view(b.resize(factors, wide, signed=dtype != "uint8"), i32)


def depths(data_dtype: str, weight_dtype: str) -> tuple[int, ...]:
    """The depths that a `DotIntrinsic` of these dtypes can have, deepest first."""
    if (data_dtype, weight_dtype, 4) in PACKINGS:
        return 4, 2, 1
    return (2, 1) if {data_dtype, weight_dtype} <= {"int8", "uint8", "int16"} else ()
