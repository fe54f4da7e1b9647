"""The formula of each `nn` op, written once in the `te` language, one family a file.

Integers wrap, and float steps are exact as written. Importing a family enters its formulas in
`FORMULAS`.
"""

from tenfold.operators import (
    mapping,
    movement,
    pool,
    products,
    quantised_softmax,
    ranking,
    reductions,
    threshold,
)
from tenfold.operators.formula import FORMULAS, lower_operator

__all__ = [
    "FORMULAS",
    "lower_operator",
    "mapping",
    "movement",
    "pool",
    "products",
    "quantised_softmax",
    "ranking",
    "reductions",
    "threshold",
]
