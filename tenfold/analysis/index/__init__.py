"""Index arithmetic: exact integers in a canonical form, their ranges, and proofs about them."""

from tenfold.analysis.index.relax import Interval, relax
from tenfold.symbolic.expr import (
    INT64_MAX,
    LARGEST_SIZE,
    LARGEST_VALUE,
    Atom,
    Binary,
    FloorDiv,
    IndexExpr,
    IndexLike,
    Max,
    Min,
    Mod,
    Product,
    Var,
    as_index,
    ceildiv,
    maximum,
    minimum,
    product,
)
from tenfold.symbolic.facts import Facts
