"""Matches the loops that `tensorize` replaces against an intrinsic's pattern."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult
from xdsl.traits import Commutative

from tenfold.analysis.combiners import constant_number, predicate
from tenfold.analysis.index import Facts, IndexExpr, Var
from tenfold.analysis.schedule import Definition, Part, Rule, Stage, Tensor
from tenfold.analysis.schedule.axes import bind
from tenfold.analysis.schedule.definition import is_index
from tenfold.dialects import te
from tenfold.dialects.conventions import Value, dtype_of, source_location
from tenfold.language.arithmetic import constant_key
from tenfold.passes.sched.lowering.placement import Placement

MAX_COMPARISONS = 10_000
"""Formulas are compared as trees, and a commutative op in both orders."""


class MismatchError(Exception):
    """Says where the loops differ from the pattern."""


class Node(NamedTuple):
    """A value of a stage's definition, at given values of the stage's axes."""

    value: Value
    stage: Stage
    axes: Mapping[Var, IndexExpr]

    @property
    def definition(self) -> Definition:
        assert self.stage.definition is not None
        return self.stage.definition

    def located(self, expr: IndexExpr) -> IndexExpr:
        """An expression in the definition's variables, at those values."""
        assert self.stage.formula is not None
        return expr.substitute(self.stage.formula.bindings).substitute(self.axes)


class Element(NamedTuple):
    """An element of a stored tensor."""

    tensor: Tensor
    subscripts: tuple[IndexExpr, ...]


class Input(NamedTuple):
    """What a tensor of the pattern stands for."""

    first: Element
    dimensions: tuple[int, ...]
    """The real dimension behind each of its own."""


@dataclass(frozen=True)
class Match:
    inputs: dict[Value, Input] = field(default_factory=dict)
    scalars: dict[Value, Node] = field(default_factory=dict)


class Matcher:
    """Compares formulas in the pattern's axes. `sizes` binds the pattern's symbolic extents."""

    def __init__(
        self,
        placement: Placement,
        pattern: Definition,
        sizes: Mapping[Var, IndexExpr],
        facts: Facts,
    ) -> None:
        self.placement, self.pattern, self.sizes, self.facts = placement, pattern, sizes, facts
        self.moving = {*pattern.point, *pattern.offsets}
        self._comparisons = 0

    def match(self, stage: Stage, axes: Mapping[Var, IndexExpr], has_init: bool) -> Match:
        pattern, formula = self.pattern, stage.formula
        assert formula is not None
        definition = formula.definition
        wanted, real = list(pattern.values(Part.TERM)), self._term(stage, axes)
        if len(wanted) != len(real):
            raise MismatchError(f"it has {len(real)} outputs, and the pattern {len(wanted)}")
        if definition is not None and formula.reduces:
            where = None if formula.sources else definition.where
            if (where is None) != (pattern.where is None):
                raise MismatchError(
                    "one of the two reductions has a 'where', and the other has not"
                )
            for part in [Part.COMBINE] if has_init else [Part.IDENTITY, Part.COMBINE]:
                wanted += pattern.values(part)
                real += [Node(value, stage, axes) for value in definition.values(part)]
            if where is not None and pattern.where is not None:
                wanted.append(pattern.where)
                real.append(Node(where, stage, axes))
        return self._all(wanted, real, Match())

    def _all(self, wanted: Sequence[Value], real: Sequence[Node | Element], match: Match) -> Match:
        for value, node in zip(wanted, real, strict=True):
            match = self._one(value, node, match)
        return match

    def _term(self, stage: Stage, axes: Mapping[Var, IndexExpr]) -> list[Node | Element]:
        formula = stage.formula
        assert formula is not None
        if formula.definition is not None and not formula.sources:
            return [Node(value, stage, axes) for value in formula.definition.values(Part.TERM)]
        subscripts = tuple(index.substitute(axes) for index in formula.subscripts)
        return [Element(stage.resolve(source), subscripts) for source in formula.sources]

    def _index(self, node: Node, value: Value) -> IndexExpr:
        expr = self.placement.program.reader.read(value)
        if node.definition.depends_on_data(expr):
            raise MismatchError(f"an index of stage {node.stage.name!r} depends on data")
        return self.facts.simplify(node.located(expr))

    def _pattern_index(self, value: Value) -> IndexExpr:
        index = self.pattern.reader.read(value)
        if unknown := index.variables - self.moving - self.sizes.keys():
            name = min(var.name for var in unknown)
            raise MismatchError(
                f"an index in the pattern depends on {name!r}, which is not an axis or an extent"
            )
        return self.facts.simplify(index.substitute(self.sizes))

    def _resolve(self, real: Node | Element) -> Node | Element:
        """See through reads of inlined stages."""
        while True:
            if isinstance(real, Node):
                read = real.value.owner
                if not isinstance(read, te.ReadOp):
                    return real
                tensor = real.stage.resolve(self.placement.program.tensors[read.tensor])
                real = Element(tensor, tuple(self._index(real, index) for index in read.indices))
            stage = real.tensor.stage
            if stage not in self.placement.inlined:
                return real
            terms = self._term(stage, bind(stage.axes, real.subscripts))
            real = terms[stage.tensors.index(real.tensor)]

    def _one(self, wanted: Value, real: Node | Element, match: Match) -> Match:
        owner = wanted.owner
        self._comparisons += 1
        if self._comparisons > MAX_COMPARISONS:
            raise Rule.TENSORIZE.error(
                f"cannot tensorize: matching the pattern takes more than {MAX_COMPARISONS:,} "
                "comparisons. Call the intrinsic from the compute instead.",
                source_location(self.pattern.op),
            )
        if isinstance(real, Node) and owner is self.pattern.reader.block:
            return self._scalar(wanted, real, match)
        if isinstance(real, Node) and is_index(wanted) and is_index(real.value):
            ours, theirs = self._index(real, real.value), self._pattern_index(wanted)
            if ours != theirs:
                raise MismatchError(f"it has the index {ours} where the pattern has {theirs}")
            return match
        real = self._resolve(real)
        if isinstance(owner, te.ReadOp) and isinstance(real, Element):
            return self._read(owner, real, match)
        who = "it"
        if isinstance(real, Node) and real.stage in self.placement.inlined:
            who = f"the inlined stage {real.stage.name!r}"
        differs = MismatchError(
            f"{who} has {_describe(real)} where the pattern has {_describe(wanted)}"
        )
        if isinstance(real, Element) or wanted.type != real.value.type:
            raise differs
        other = real.value.owner
        if isinstance(wanted, BlockArgument) and isinstance(real.value, BlockArgument):
            # An accumulator and a term, which a commutative combine may take in either order.
            if wanted.index != real.value.index or real.value.block is self.placement.program.block:
                raise differs
            return match
        if not (
            isinstance(owner, Operation) and isinstance(other, Operation) and _alike(owner, other)
        ):
            raise differs
        theirs = list(_operands(wanted))
        ours = [real._replace(value=value) for value in _operands(real.value)]
        try:
            return self._all(theirs, ours, match)
        except MismatchError as first:
            if not owner.has_trait(Commutative):
                raise
            try:
                return self._all(theirs, ours[::-1], match)
            except MismatchError:
                raise first from None

    def _read(self, read: te.ReadOp, real: Element, match: Match) -> Match:
        name, rank = real.tensor.name, len(read.indices)
        wanted = te.tensor_type(read.tensor).element_type
        if wanted != real.tensor.element_type:
            raise MismatchError(
                f"it reads {name!r} of {dtype_of(real.tensor.element_type)} where the pattern "
                f"reads {read.tensor.name_hint!r} of {dtype_of(wanted)}"
            )
        indices = [self._pattern_index(index) for index in read.indices]
        # The pattern's dimensions are the last ones, unless just as many others vary in the tile.
        varying = [n for n, index in enumerate(real.subscripts) if index.variables & self.moving]
        trailing = range(len(real.subscripts))[-rank:] if rank else ()
        dimensions = tuple(varying if len(varying) == rank else trailing)
        if known := match.inputs.get(read.tensor):
            dimensions = known.dimensions
        origin = list(real.subscripts)
        for dimension, index in zip(dimensions, indices, strict=False):
            if dimension < len(origin):
                origin[dimension] = self.facts.simplify(origin[dimension] - index)
        found = Input(Element(real.tensor, tuple(origin)), dimensions)
        moves = any(index.variables & self.moving for index in origin)
        if len(dimensions) < rank or moves or found != (known or found):
            raise MismatchError(
                f"it reads {name}{list(real.subscripts)} where the pattern reads "
                f"{read.tensor.name_hint}{indices}"
            )
        return replace(match, inputs={**match.inputs, read.tensor: found})

    def _scalar(self, wanted: Value, real: Node, match: Match) -> Match:
        """A scalar parameter stands for any expression that is the same all over the tile."""
        operations = real.definition.needed_by([real.value])
        used = real.definition.variables(operations, [real.value])
        moves = any(real.located(var.expr).variables & self.moving for var in used)
        # It is evaluated before the call, where no branch of the formula can guard a read.
        owner = real.value.owner
        guarded = isinstance(owner.parent_op(), scf.IfOp) and any(
            isinstance(op, te.ReadOp) for op in operations
        )
        differs = match.scalars.get(wanted, real) != real or not self._is_size(wanted, real.value)
        if moves or guarded or differs or wanted.type != real.value.type:
            raise MismatchError(
                f"it has {_describe(real)} where the pattern has the scalar {wanted.name_hint!r}, "
                "which must be one value of that type for the whole tile"
            )
        return replace(match, scalars={**match.scalars, wanted: real})

    def _is_size(self, wanted: Value, real: Value) -> bool:
        """False if the scalar is also an extent of the pattern, and `real` is not that extent."""
        size, program = self.sizes.get(self.pattern.reader.variable(wanted)), self.placement.program
        if isinstance(number := constant_number(real), int):
            return size in (None, number)
        return size is None or (real.owner is program.block and program.reader.read(real) == size)


def _alike(first: Operation, second: Operation) -> bool:
    if isinstance(first, arith.ConstantOp) and isinstance(second, arith.ConstantOp):
        return constant_key(first.value) == constant_key(second.value)
    return type(first) is type(second) and _meaning(first) == _meaning(second)


def _meaning(op: Operation) -> dict[str, Attribute]:
    """The properties that must match. The intrinsic is free to fuse a multiply-add or not."""
    return {key: value for key, value in op.properties.items() if key != "fastmath"}


def _operands(value: Value) -> Iterator[Value]:
    """What a result is made of: the operands, and what each branch gives for it."""
    assert isinstance(value, OpResult)
    yield from value.op.operands
    for region in value.op.regions:
        assert region.block.last_op is not None
        yield region.block.last_op.operands[value.index]


def _describe(what: Node | Element | Value) -> str:
    if isinstance(what, Element):
        return f"a read of {what.tensor.name!r}"
    value = what.value if isinstance(what, Node) else what
    owner = value.owner
    if isinstance(owner, te.ReadOp):
        return f"a read of {owner.tensor.name_hint!r}"
    if isinstance(owner, arith.ConstantOp):
        return f"the constant {owner.value}"
    if isinstance(owner, arith.CmpiOp | arith.CmpfOp):
        return f"{owner.name} {predicate(owner)}"
    if isinstance(owner, Operation):
        return f"{owner.name} of type {value.type}"
    return repr(value.name_hint)
