"""Builds `nn` and `qnn` ops from tensors, and lets a pass use the builders on existing IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray
from xdsl import ir
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.utils.exceptions import VerifyException

from tenfold.analysis.recursion import postorder
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import dense_array, named
from tenfold.dialects.operator import OperatorOp, Options, Shaped
from tenfold.dialects.sizes import UNBOUNDED
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.te.axes import REDUCTION, SPATIAL, IterVar, Range
from tenfold.language.te.dtypes import scalar_dtype
from tenfold.language.te.emitter import Emitter
from tenfold.language.te.expr import DataVar, Expr, OpenSize, SizeVar, Var, as_expr
from tenfold.language.te.graph import Graph, GraphOperation
from tenfold.language.te.instructions import value_type
from tenfold.language.te.leaves import ConstantOp
from tenfold.language.te.nodes import IfThenElse, Select
from tenfold.language.te.tensor import Array, Tensor, as_shape, plain_extent
from tenfold.language.te.traversal import rewrite
from tenfold.symbolic.sizes import Size


class OperatorCall(GraphOperation):
    """An `nn` or `qnn` op. Like a compute, it has an `axis` and a `reduce_axis` to schedule."""

    def __init__(
        self,
        kind: type[OperatorOp],
        inputs: Sequence[Tensor],
        name: str,
        out_dtype: Any,
        options: Options,
    ) -> None:
        types = [shaped(_checked_tensor(kind, tensor)) for tensor in inputs]
        dtype = None if out_dtype is None else scalar_dtype(out_dtype, f"tensor '{name}'")
        self.kind, self.inputs, self.options = kind, inputs, kind.with_defaults(options)
        try:
            self._result = kind.infer(types, self.options, dtype)
        except VerifyException as error:
            raise TenfoldValueError(f"{kind.name} '{name}': {error}") from None
        shape = as_shape(self._result.shape, name)
        spatial = zip(kind.axis_names(len(shape), self.options), shape, strict=True)
        self.axis = _axes(spatial, SPATIAL)
        self.reduce_axis = _axes(kind.reductions(types, self.options), REDUCTION)
        super().__init__(name, "", None, [(shape, self._result.dtype)], inputs)

    @property
    def is_open(self) -> bool:
        """Whether its result depends on an open size, even if its inputs are constants."""
        listed = (each for each in self.options.values() if isinstance(each, tuple))
        return any(isinstance(n, Size) for each in (self._result.shape, *listed) for n in each)

    def emit(self, graph: Graph) -> Sequence[Value]:
        inputs, sizes = list(map(graph.value, self.inputs)), graph.sizes(self.output(0).shape)
        op = self.kind.make(self.name, inputs, sizes, self._result, self.options, self._regions())
        return graph.append(op, self).results

    def _regions(self) -> Sequence[ir.Region]:
        return ()


class ElementwiseCall(OperatorCall):
    """An `nn.elementwise`. `body` is its formula, in one of `elements` for each input."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Tensor], name: str) -> None:
        dtypes = [_checked_tensor(nn.ElementwiseOp, tensor).dtype for tensor in inputs]
        self.elements = [DataVar(f"x{n}", dtype) for n, dtype in enumerate(dtypes)]
        self.body = rewrite(as_expr(function(*self.elements)), _without_branch)
        variables = {id(node) for node in postorder([self.body]) if isinstance(node, Var)}
        if self.body.reads or variables.difference(map(id, self.elements)):
            raise TenfoldValueError(
                f"the function of '{name}' reads a tensor or a variable, reduces, or calls C; "
                "pass it only its inputs, or use te.compute"
            )
        super().__init__(nn.ElementwiseOp, inputs, name, self.body.dtype, {})

    @property
    def is_open(self) -> bool:
        return super().is_open or any(isinstance(n, OpenSize) for n in postorder([self.body]))

    def _regions(self) -> Sequence[ir.Region]:
        block = ir.Block(arg_types=[value_type(each.dtype) for each in self.elements])
        emitter = Emitter(None, block, contract=False)
        for element, argument in zip(self.elements, block.args, strict=True):
            emitter.bind(element, argument)
        block.add_op(te.YieldOp(emitter.value(self.body)))
        return [ir.Region(block)]


def _without_branch(node: Expr) -> Expr:
    """Where nothing is read, it is safe to evaluate both sides of a choice."""
    return Select(*node.operands) if isinstance(node, IfThenElse) else node


def call(
    kind: type[OperatorOp],
    /,
    inputs: Sequence[Tensor],
    name: str,
    out_dtype: Any = None,
    **options: Any,
) -> Tensor:
    """The result of an op of that kind. `options` are its properties, as `Options` has them."""
    return OperatorCall(kind, inputs, name, out_dtype, options).output(0)


def elementwise(function: Callable[..., Any], inputs: Sequence[Tensor], name: str) -> Tensor:
    """The `nn.elementwise` op whose region is `function` of one element of each input.

    No multiply-add in it is fused, so its floats are the same on every target.
    """
    return ElementwiseCall(function, inputs, name).output(0)


def extents(tensor: Tensor) -> tuple[Any, ...]:
    """The tensor's shape, in which each constant extent is an `int`, and each open one a `Size`."""
    return tuple(map(plain_extent, tensor.shape))


def shaped(tensor: Tensor) -> Shaped:
    return Shaped(extents(tensor), tensor.dtype)


def known_elements(tensor: Tensor) -> NDArray[Any] | None:
    """The array of a constant tensor, and `None` for any other."""
    op = tensor.op
    if isinstance(op, _Existing) and isinstance(op.value.owner, te.ConstantOp):
        return dense_array(op.value.owner.value)
    return op.value if isinstance(op, ConstantOp) else None


def _checked_tensor(kind: type[OperatorOp], tensor: Any) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TenfoldTypeError(
            f"{kind.name} takes tensors, not {type(tensor).__name__}; wrap an array in te.constant"
        )
    return tensor


def _axes(extents: Iterable[tuple[str, Any]], kind: int) -> Array[IterVar]:
    return Array(IterVar(Range(0, extent), name, kind) for name, extent in extents)


class _Existing(GraphOperation):
    """A tensor that is in the IR already."""

    def __init__(self, value: Value, shape: Sequence[Expr]) -> None:
        self.value, owner = value, value.owner
        name = owner.label.data if isinstance(owner, te.TensorOp) else value.name_hint
        super().__init__(name or "input", "", None, [(shape, Shaped.of(value).dtype)])

    def emit(self, graph: Graph) -> Sequence[Value]:
        return [self.value]


class Splice(Graph):
    """Writes ops with the builders, for a pass to put among the ops of a function.

    `tensor` wraps a value of the function, builders make new tensors from those, and `ops` gives
    the IR of the last one:

        splice = Splice()
        doubled = elementwise(lambda x: x + x, [splice.tensor(op.inputs[0])], "doubled")
        rewriter.replace(op, splice.ops(doubled, like=op))
    """

    def __init__(self) -> None:
        super().__init__()
        self._tensors: dict[Value, Tensor] = {}
        self._sizes: dict[Value, Var] = {}

    def tensor(self, value: Value) -> Tensor:
        """The tensor that stands for `value`."""
        if value not in self._tensors:
            sizes = iter(open_sizes(value))
            shape = [
                as_expr(extent)
                if isinstance(extent, int | Size)
                else self._sizes.setdefault(next(sizes), SizeVar("size", "int64"))
                for extent in Shaped.of(value).shape
            ]
            existing = _Existing(value, shape)
            self._results[existing] = [value]
            self._tensors[value] = existing.output(0)
        return self._tensors[value]

    def ops(self, result: Tensor, like: ir.Operation | None = None) -> list[ir.Operation]:
        """The new ops, in no block. The last gives `result`, and takes the attributes of `like`,
        such as the name of a layer. All take its source location."""
        self.value(result)
        ops = [self.block.detach_op(op) for op in list(self.block.ops)]
        if like is not None:
            for op in (inner for top in ops for inner in top.walk()):
                op.location = like.location
            ops[-1].attributes = like.attributes | ops[-1].attributes
        return ops

    def scalar_index(self, var: Var) -> Value:
        return next(value for value, each in self._sizes.items() if each is var)

    def scalar(self, var: Var) -> Value:
        self.block.add_op(cast := arith.IndexCastOp(self.scalar_index(var), i64))
        return named(cast.result, var.name)


def open_sizes(tensor: Value) -> Sequence[Value]:
    """The `index` value of each `?` that the type of a tensor does not state."""
    op: Any = tensor.owner
    if not (count := Shaped.of(tensor).shape.count(UNBOUNDED)):
        return ()
    if not isinstance(tensor, ir.OpResult):
        op = next((u.operation for u in tensor.uses if isinstance(u.operation, te.ShapeOp)), None)
    elif isinstance(op, te.ScanOp):
        return open_sizes(op.states[tensor.index])
    earlier = op.results[: op.results.index(tensor)] if isinstance(op, te.ExternOp) else ()
    sizes = getattr(op, "sizes", ())[
        sum(Shaped.of(each).shape.count(UNBOUNDED) for each in earlier) :
    ]
    if len(sizes) < count:
        raise TenfoldValueError(
            f"nothing states the '?' extents of %{tensor.name_hint or 'input'}; an argument needs "
            "a te.shape, and any other tensor must come from a te, nn or qnn op"
        )
    return sizes
