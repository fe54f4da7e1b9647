"""loops-fold-runs: horizontal sums, such as the last stage after an rfactor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith, func, memref, vector
from xdsl.ir import Operation

from tenfold.analysis.combiners import is_commutative
from tenfold.analysis.index import Var
from tenfold.analysis.index.reader import is_index_arithmetic
from tenfold.dialects.conventions import REDUCTION, LoopKind
from tenfold.language.arithmetic import INDEX, Value, is_vector, lanes_of, vector_type
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Iterations, Rebuilder
from tenfold.passes.loops.structure import (
    Loop,
    as_loop,
    counter,
    enclosing_loops,
    is_marked,
    is_row_major,
    root_buffer,
)
from tenfold.passes.loops.symbolic_values import Symbolic
from tenfold.target.cpu import Target

_SHORTEST, _LONGEST = 4, 256


@dataclass(frozen=True)
class FoldRunsPass(FunctionPass):
    """Replaces a short loop that only folds adjacent elements into one location by a vector load
    and a tree of halvings. The loop must have the attribute `tenfold.reduction`.
    """

    name = "loops-fold-runs"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Folder(function).run()


class _Fold(NamedTuple):
    """`store(combiner(total, term))`, where `total` reads what `store` writes."""

    total: memref.LoadOp
    term: memref.LoadOp
    combiner: list[Operation]
    store: memref.StoreOp


def _match(loop: Loop) -> _Fold | None:
    *body, _ = (op for op in loop.body.block.ops if not is_index_arithmetic(op))
    if len(body) < 4 or loop.results:
        return None
    first, second, *combiner, store = body
    if not (
        isinstance(first, memref.LoadOp)
        and isinstance(second, memref.LoadOp)
        and isinstance(store, memref.StoreOp)
    ):
        return None
    total, term = (first, second) if first.memref is store.memref else (second, first)
    is_fold = (
        total.memref is store.memref
        and root_buffer(term.memref) is not root_buffer(store.memref)
        and is_row_major(term.memref.type)
        and not is_vector(term.res)
        and is_commutative(combiner, {total.res, term.res})
        and store.value is combiner[-1].results[0]
    )
    return _Fold(total, term, combiner, store) if is_fold else None


class _Folder(Rebuilder):
    def concerns(self, op: Operation) -> bool:
        if REDUCTION not in op.attributes or (loop := as_loop(op)) is None:
            return False
        # Vector ops inside a vector loop would make that one run serially.
        in_lanes = any(is_marked(outer, LoopKind.VECTORIZE) for outer in enclosing_loops(op))
        return not in_lanes and _match(loop) is not None

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        fold = _match(whole.loop) if self.concerns(whole.loop) else None
        if fold is None or not self._write_tree(whole, fold):
            return super().rebuild_loop(whole, carried)
        return []

    def _write_tree(self, whole: Iterations, fold: _Fold) -> bool:
        length = self.extent(whole).value
        indexing = [op for op in whole.loop.body.block.ops if is_index_arithmetic(op)]
        if length is None or not _SHORTEST <= length <= _LONGEST or fold.term.res.type == INDEX:
            return False
        var = Var("term")
        self.mapped[counter(whole.loop)] = whole.counter_at(whole.start + var)
        for op in indexing:
            self.mapped[op.results[0]] = self.index_result(op)
        place = [self.expr(subscript) for subscript in fold.store.indices]
        terms = self.buffer(fold.term.memref)
        weight, start = self.offset(terms, fold.term.indices).linear_in(var) or (0, var.expr)
        is_fixed = not any(var in subscript.variables for subscript in place)
        if weight != 1 or not is_fixed or place != [self.expr(v) for v in fold.total.indices]:
            return False
        type_ = vector_type(fold.term.res.type, length)
        run = self.emit(vector.LoadOp, [self.flat(terms), self.index(start)], type_)
        self.rebuild(fold.total)
        for term in self._fold_lanes(run, fold):
            self.mapped[fold.term.res] = term
            for op in fold.combiner:
                self.rebuild(op)
            self.mapped[fold.total.res] = self.mapped[fold.store.value]
        self.rebuild(fold.store)
        return True

    def _fold_lanes(self, run: Value, fold: _Fold) -> list[Value]:
        """A few scalars that combine to the same as all the lanes."""
        if isinstance(op := fold.combiner[0], arith.MaximumfOp | arith.MinimumfOp):
            # The backend sees to NaN once, and not at every halving.
            return [self.reduce(op.name.removeprefix("arith."), run)]
        left_over: list[Value] = []
        while (lanes := lanes_of(run)) > 1:
            if lanes % 2:
                left_over.append(self.extract(run, lanes - 1))
            half = lanes // 2
            low, high = self.shuffle(run, range(half)), self.shuffle(run, range(half, 2 * half))
            values: dict[Value, Value] = {fold.total.res: low, fold.term.res: high}
            for op in fold.combiner:
                run = self.copy_on_vectors(op, [values[v] for v in op.operands]).results[0]
                values[op.results[0]] = run
        return [self.extract(run, 0), *left_over]
