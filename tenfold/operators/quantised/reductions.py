"""The reduction that rounds at every step."""

from __future__ import annotations

from tenfold.dialects import qnn
from tenfold.language.te import Expr, Tensor, const, reduction
from tenfold.operators.formula import formula_of, stage


@formula_of(qnn.ReduceProdOp)
def reduce_prod(data: Tensor, *, multiplier: int, shift: int, name: str) -> Tensor:
    def scaled(product: Expr) -> Expr:
        return (product * multiplier + const(1 << shift - 1, "int64") >> shift).astype("int32")

    def step(total: Expr, term: Expr) -> Expr:
        return scaled(total.astype("int64") * term.astype("int64"))

    def product(*i: Expr) -> Expr:
        k = reduction.reduce_axis((1, data.shape[-1]), "k")
        return in_order(data(*i, k), axis=k, init=data(*i, 0))

    in_order = reduction.Reducer(step, lambda dtype: const(0, dtype), "scaled_product")
    total = stage(data.shape[:-1], product, f"{name}.product")
    return stage(total.shape, lambda *i: scaled(total(*i).astype("int64")), name)
