"""The values inside one step of a vector loop: which differ between lanes, and their vectors.

A value of the new function differs between lanes just if it is a vector. Index expressions stay
symbolic, in a variable for the lane, so that an access can tell how its lanes lie in memory.

No fact that depends on the lane is ever assumed, beyond its range. So what is proved holds for
every lane, active or not, and a masked access that is proved in bounds can do without its mask.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IndexType, VectorType, i1, i32
from xdsl.ir import Attribute

from tenfold.analysis.index import (
    Atom,
    Binary,
    FloorDiv,
    IndexExpr,
    Max,
    Min,
    Mod,
    Product,
    Var,
    as_index,
    maximum,
    minimum,
)
from tenfold.language.arithmetic import INDEX, Value, is_vector, vector_type, wrapped
from tenfold.passes.loops.rebuilder import Rebuilder
from tenfold.passes.loops.symbolic_values import Buffer, Condition, Symbolic

_ARITH = {Product: arith.MuliOp, Min: arith.MinSIOp, Max: arith.MaxSIOp}


class Mask(NamedTuple):
    """The lanes in which the current code runs."""

    value: Value
    is_reached: bool
    """Whether some iteration is known to run this code, so that a uniform load is safe."""


class LaneExpr(NamedTuple):
    """An index, as the sum of what is the same in all lanes, constants, and the rest."""

    uniform: IndexExpr
    constants: list[int]
    rest: IndexExpr


class LaneWriter(Rebuilder):
    """Adds one step of a vector loop to `Rebuilder`: its lanes, its mask and its index vectors."""

    def __init__(self, function: func.FuncOp) -> None:
        super().__init__(function)
        self.lanes = 0
        """The width of the current step, or 0 outside vector loops."""
        self.lane = Var("lane")
        self.mask: Mask | None = None
        self._vectors: dict[Var, Value] = {}
        """The index vectors that expressions cannot see into."""

    @contextmanager
    def step(self, lanes: int) -> Generator[IndexExpr]:
        """Write vector code, given the number of the lane."""
        self.lanes, self.lane, self._vectors = lanes, Var("lane"), {}
        facts = self.facts
        self.assume(self.lane.expr, lanes - 1 - self.lane.expr)
        yield self.lane.expr
        self.lanes, self.facts = 0, facts

    @contextmanager
    def masked(self, lanes: Value, is_reached: bool = False) -> Generator[Value]:
        """Write code that runs only in those of the active lanes."""
        outer = self.mask
        if outer is not None:
            lanes = self.and_(outer.value, lanes)
        self.mask = Mask(lanes, is_reached)
        yield lanes
        self.mask = outer

    def varies(self, item: Symbolic) -> bool:
        if not self.lanes or isinstance(item, Buffer):
            return False
        if isinstance(item, IndexExpr):
            return self.lane in item.variables or not item.variables.isdisjoint(self._vectors)
        if isinstance(item, Condition):
            return any(map(self.varies, item.terms))
        return is_vector(item)

    def track(self, new: Value) -> Symbolic:
        type_ = new.type
        if self.lanes and type(type_) is VectorType and type(type_.element_type) is IndexType:
            var = self.variable_for(new, "indices")
            self._vectors[var] = new
            return var.expr
        return super().track(new)

    def materialise(self, item: Symbolic) -> Value:
        """A scalar if `item` is the same in all lanes, and otherwise a vector."""
        if isinstance(item, IndexExpr) and self.varies(item):
            if self.varies(item := self.facts.simplify(item)):
                return self.index_vector(item)
        elif isinstance(item, Condition) and self.varies(item):
            item = item.given(self.facts)
            if self.varies(item):
                mask = reduce(self.and_, map(self._at_least_zero, item.terms))
                return self.invert(mask) if item.negated else mask
        return super().materialise(item)

    def widen(self, item: Symbolic) -> Value:
        value = self.materialise(item)
        return value if is_vector(value) else self.broadcast(value, self.lanes)

    def carry(self, item: Symbolic) -> Value:
        # Whether another arm or iteration will make it vary is not known yet.
        return self.widen(item) if self.lanes else super().carry(item)

    def splat(self, number: int, element: Attribute, lanes: int) -> Value:
        """A broadcast scalar, in which later passes can see that all the lanes are equal."""
        return self.broadcast(self.number(number, element), lanes)

    def integers(self, numbers: Sequence[int], element: Attribute) -> Value:
        """A constant vector. A term of an index may pass 64 bits where the sum does not."""
        type_ = vector_type(element, len(numbers))
        return self.constant(DenseIntOrFPElementsAttr.from_list(type_, [*map(wrapped, numbers)]))

    def invert(self, mask: Value) -> Value:
        return self.xor(mask, self.splat(1, i1, self.lanes))

    def by_lane(self, expr: IndexExpr) -> LaneExpr:
        """Take a simplified expression apart. The constant of lane 0 is 0."""
        groups: tuple[list[tuple[Atom, int]], ...] = ([], [], [])
        for atom, weight in expr.terms:
            group = 1 if atom.variables == {self.lane} else 2 if self.varies(atom.expr) else 0
            groups[group].append((atom, weight))
        uniform, known, rest = (IndexExpr(tuple(terms), 0) for terms in groups)
        numbers = np.arange(self.lanes, dtype=object)
        constants = (known.evaluate({self.lane: numbers}) + numbers * 0).tolist()
        first = constants[0]
        start = uniform + expr.constant + first
        if start.value is not None:  # Lane 0 may be inactive, and far outside 64 bits.
            start = as_index(wrapped(start.value))
        return LaneExpr(start, [c - first for c in constants], rest)

    def index_vector(self, expr: IndexExpr) -> Value:
        key = (self.lane, expr)
        if (known := self.recall(key)) is None:
            uniform, constants, rest = self.by_lane(expr)
            parts = [self.integers(constants, INDEX)] if any(constants) else []
            for atom, weight in rest.terms:
                part = self._atom_vector(atom)
                if weight != 1:
                    part = self.times(part, self.splat(weight, INDEX, self.lanes))
                parts.append(part)
            if uniform != 0 or not parts:
                parts.append(self.broadcast(self.index(uniform), self.lanes))
            known = reduce(self.plus, parts)
            self.remember(key, known)
        return known

    def _atom_vector(self, atom: Atom) -> Value:
        if isinstance(atom, Var):
            return self._vectors[atom]
        assert isinstance(atom, Binary)
        lhs, rhs = self.index_vector(atom.lhs), self.index_vector(atom.rhs)
        if not isinstance(atom, FloorDiv | Mod):
            return self.apply(_ARITH[type(atom)], lhs, rhs)
        if self.facts.proves(atom.lhs) and self.facts.proves(atom.rhs):
            return self.apply(arith.RemUIOp if isinstance(atom, Mod) else arith.DivUIOp, lhs, rhs)
        if isinstance(atom, Mod):
            return self.floormod(lhs, rhs)
        return self.apply(arith.FloorDivSIOp, lhs, rhs)

    def _at_least_zero(self, expr: IndexExpr) -> Value:
        uniform, constants, rest = self.by_lane(expr)
        low, high = min(constants), max(constants) + 1
        if rest.terms or max(-low, high) >= 2**31:
            return self.compare("sge", self.index_vector(expr), self.splat(0, INDEX, self.lanes))
        # Clamped to the constants' range, the threshold fits lanes of half the size.
        threshold = self.index(minimum(maximum(-uniform, low), high))
        narrow = self.broadcast(self.resize(threshold, i32), self.lanes)
        return self.compare("sge", self.integers(constants, i32), narrow)
