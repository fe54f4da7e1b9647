"""Tests on index values, kept symbolic until a branch or a mask needs them."""

from __future__ import annotations

from dataclasses import dataclass

from tenfold.analysis.index import Facts, IndexExpr

MOST_TERMS = 64
"""A longer test is computed, since each clause that joins it looks at all its terms again."""


@dataclass(frozen=True)
class Condition:
    """The test that all of `terms` are at least zero or, if `negated`, that one is not."""

    terms: tuple[IndexExpr, ...] = ()
    negated: bool = False

    @property
    def truth(self) -> bool | None:
        """The outcome, if it is a constant."""
        return None if self.terms else not self.negated

    @property
    def consequences(self) -> tuple[IndexExpr, ...]:
        """Expressions that are at least zero wherever this holds."""
        return () if self.negated else self.terms

    def __invert__(self) -> Condition:
        if len(self.terms) == 1 and not self.negated:
            return Condition((-1 - self.terms[0],))
        return Condition(self.terms, not self.negated)

    def both(self, other: Condition) -> Condition | None:
        """The conjunction, if it has this form."""
        terms = tuple(dict.fromkeys(self.terms + other.terms))
        if self.negated or other.negated or len(terms) > MOST_TERMS:
            return None
        return Condition(terms)

    def either(self, other: Condition) -> Condition | None:
        """The disjunction, if it has this form."""
        neither = (~self).both(~other)
        return neither and ~neither

    def given(self, facts: Facts) -> Condition:
        """What is left to test where `facts` hold."""
        terms: dict[IndexExpr, None] = {}
        for term in map(facts.simplify, self.terms):
            if facts.proves(term):
                continue
            if facts.refutes(term):
                return Condition((), not self.negated)
            terms[term] = None
        left = Condition(tuple(terms))
        return ~left if self.negated else left


TRUE = Condition()
FALSE = ~TRUE
