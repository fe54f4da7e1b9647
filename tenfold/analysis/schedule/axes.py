"""Axes, and the relations by which a stage's loops derive from its original axes.

Every axis counts from zero. Extents flow down the relations, from the original axes to the
loops, and values flow back up, together with the guards that keep each value in range.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from tenfold.analysis.index import Facts, IndexExpr, Interval, Var, as_index, ceildiv, relax


class AxisKind(IntEnum):
    """The numbers are classic TVM's `iter_type`."""

    SPATIAL = 0
    REDUCTION = 2
    SCAN = 3
    OPAQUE = 4


@dataclass(eq=False)
class Axis:
    """An original axis of a stage, or a loop that a primitive made from it."""

    name: str
    kind: AxisKind
    extent: IndexExpr
    """The extent when the whole stage is computed."""
    var: Var = field(init=False)
    """Stands for the axis's value in formulas."""

    def __post_init__(self) -> None:
        self.var = Var(self.name)

    @property
    def reduces(self) -> bool:
        return self.kind is AxisKind.REDUCTION

    def __repr__(self) -> str:
        return self.name


Exprs = Sequence[IndexExpr]


@dataclass(frozen=True, eq=False)
class Relation:
    """Replaces the loops `parents` by the loops `children`."""

    parents: tuple[Axis, ...]
    children: tuple[Axis, ...]

    def extents(self, parents: Exprs, facts: Facts) -> Exprs:
        """The children's extents, from the parents'."""
        raise NotImplementedError

    def up(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> tuple[Exprs, Exprs]:
        """The parents' values from the children's, and what must be non-negative to use them."""
        raise NotImplementedError

    def down(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> Exprs:
        """The children's values from the parents'."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Split(Relation):
    """Divides a loop into an outer and an inner one."""

    size: IndexExpr
    fixes_outer: bool
    guarded: bool
    """If not, each call is checked on entry for a size that the split divides."""

    def extents(self, parents: Exprs, facts: Facts) -> Exprs:
        other = facts.simplify(ceildiv(parents[0], self.size))
        return (self.size, other) if self.fixes_outer else (other, self.size)

    def up(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> tuple[Exprs, Exprs]:
        outer, inner = (extents[child] for child in self.children)
        value, extent = values[0] * inner + values[1], extents[self.parents[0]]
        divides = outer * inner == extent or (not self.guarded and extent == self.parents[0].extent)
        return [value], [] if divides else [extent - 1 - value]

    def down(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> Exprs:
        inner = extents[self.children[1]]
        return values[0] // inner, values[0] % inner


@dataclass(frozen=True, eq=False)
class Fuse(Relation):
    """Merges two loops into one. With no parents, it makes a loop of extent 1."""

    def extents(self, parents: Exprs, facts: Facts) -> Exprs:
        return [parents[0] * parents[1] if parents else as_index(1)]

    def up(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> tuple[Exprs, Exprs]:
        if not self.parents:
            return [], []
        inner = extents[self.parents[1]]
        return [values[0] // inner, values[0] % inner], []

    def down(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> Exprs:
        return [values[0] * extents[self.parents[1]] + values[1] if values else as_index(0)]


@dataclass(frozen=True, eq=False)
class Remap(Relation):
    """A change of layout. Its image need not fill the children's box; the holes are guarded."""

    forward: tuple[IndexExpr, ...]
    """In the parents' variables."""
    inverse: tuple[IndexExpr, ...]
    """In the children's variables."""

    def extents(self, parents: Exprs, facts: Facts) -> Exprs:
        return image_extents(self.forward, self.parents, parents, facts)

    def up(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> tuple[Exprs, Exprs]:
        known = bind(self.children, values)
        parents = [expr.substitute(known) for expr in self.inverse]
        guards: list[IndexExpr] = []
        for axis, value in zip(self.parents, parents, strict=True):
            guards += [value, extents[axis] - 1 - value]
        for again, value in zip(self.down(parents, extents), values, strict=True):
            guards += [again - value, value - again]
        return parents, guards

    def down(self, values: Exprs, extents: Mapping[Axis, IndexExpr]) -> Exprs:
        known = bind(self.parents, values)
        return [expr.substitute(known) for expr in self.forward]


def bind(axes: Iterable[Axis], values: Iterable[IndexExpr]) -> dict[Var, IndexExpr]:
    return {axis.var: value for axis, value in zip(axes, values, strict=True)}


def image_extents(forward: Exprs, axes: Sequence[Axis], extents: Exprs, facts: Facts) -> Exprs:
    """The extents of the smallest box from zero that holds the image of a box."""
    ranges = {var: Interval(as_index(0), extent - 1) for var, extent in bind(axes, extents).items()}
    highs = [relax(expr, ranges, facts).high for expr in forward]
    assert all(high is not None for high in highs), "an invertible index map is bounded"
    return [facts.non_negative(high + 1) for high in highs if high is not None]


def derive_extents(
    relations: Iterable[Relation], roots: Mapping[Axis, IndexExpr], facts: Facts
) -> dict[Axis, IndexExpr]:
    """The extent of every axis, given those of the original ones."""
    extents = dict(roots)
    for relation in relations:
        derived = relation.extents([extents[parent] for parent in relation.parents], facts)
        extents.update(zip(relation.children, derived, strict=True))
    return extents


def derive_values(
    relations: Sequence[Relation],
    known: Mapping[Axis, IndexExpr],
    extents: Mapping[Axis, IndexExpr],
) -> tuple[dict[Axis, IndexExpr], list[tuple[IndexExpr, Axis]]]:
    """The value of every axis above those `known`, and each guard with an axis that it protects."""
    values = dict(known)
    guards: list[tuple[IndexExpr, Axis]] = []
    for relation in reversed(relations):
        if all(child in values for child in relation.children):
            parents, needed = relation.up([values[child] for child in relation.children], extents)
            for parent, value in zip(relation.parents, parents, strict=True):
                values.setdefault(parent, value)
            guards += [(guard, (*relation.parents, *relation.children)[0]) for guard in needed]
    return values, guards


def descendants(relations: Iterable[Relation], axes: Iterable[Axis]) -> set[Axis]:
    """These axes, and all that derive from them even in part."""
    found = set(axes)
    for relation in relations:
        if found.intersection(relation.parents):
            found.update(relation.children)
    return found


def covered(relations: Sequence[Relation], loops: Iterable[Axis]) -> set[Axis]:
    """The axes that run through their whole range when these loops do."""
    found = set(loops)
    for relation in reversed(relations):
        if found.issuperset(relation.children):
            found.update(relation.parents)
    return found
