"""Makes each reduction give one answer, whatever its schedule does to the order of the terms.

`settle` decides what a reduction needs, `ranking` writes the combiner of an extremum, and
`positions` lets it know where each term came from.
"""
