"""Makes each reduction give one answer, whatever its schedule does to the order of the terms.

`settle` decides what a reduction needs, `ranking` writes the combiner of an extremum, and
`positions` lets it know where each term came from.
"""

from tenfold.passes.sched.reductions.settle import settle_reductions

__all__ = ["settle_reductions"]
