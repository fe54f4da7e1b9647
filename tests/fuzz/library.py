"""What random programs call beside `te`. `reference.py` has each of these in NumPy."""

from functools import partial
from math import inf, prod

from tenfold import te
from tenfold.language.te.operators import extreme
from tests.fuzz.reference import pattern, stepped


def _least(dtype):
    return -inf if dtype.startswith("float") else te.min_value(dtype)


def _greatest(dtype):
    return inf if dtype.startswith("float") else te.max_value(dtype)


def _keeping(keep, identity):
    def combine(best, term):
        return tuple(te.Select(keep(best, term), *pair) for pair in zip(best, term, strict=True))

    return te.comm_reducer(combine, identity)


argmax = _keeping(
    lambda best, term: te.any(best[1] > term[1], te.all(best[1] == term[1], best[0] < term[0])),
    lambda at, value: (te.max_value(at), _least(value)),
)


def flip(tensor, name):
    """An extern that reverses every axis, by relying on its buffers being whole and row-major."""

    def statements(ins, outs):
        ib, size = te.IRBuilder(), prod(tensor.shape)
        with ib.for_range(0, size) as i:
            ib.buffer_ptr(outs[0])[i] = ib.buffer_ptr(ins[0])[size - 1 - i]
        return ib.get()

    return te.extern(tensor.shape, [tensor], statements, name=name)


def _intrinsic(result, statements):
    def anywhere(tensor):
        strides = [te.var(f"{tensor.name}{n}") for n in range(tensor.ndim)]
        return te.decl_buffer(tensor.shape, tensor.dtype, strides=strides, offset_factor=1)

    binds = {tensor: anywhere(tensor) for tensor in (*result.op.input_tensors, result)}
    return te.decl_tensor_intrin(result.op, statements, binds=binds)


def pointwise_tile(dtype, width):
    """An intrinsic for `x[j] * w[j] + x[j]`."""
    x, w = (te.placeholder((width,), dtype, name) for name in "xw")

    def statements(ins, outs):
        ib = te.IRBuilder()
        with ib.for_range(0, width) as j:
            ib.emit(outs[0].vstore([j], ins[0].vload([j]) * ins[1].vload([j]) + ins[0].vload([j])))
        return ib.get()

    return _intrinsic(te.compute((width,), lambda j: x[j] * w[j] + x[j], "y"), statements)


def product_tile(dtype, width, depth, reducer, resets):
    """An intrinsic for a reduction of `x[k] * w[k, j]`. Its reset writes a finite number."""
    x, w = te.placeholder((depth,), dtype, "x"), te.placeholder((depth, width), dtype, "w")
    k = te.reduce_axis((0, depth), "k")
    combine, identity, finite = {
        "sum": (lambda a, b: a + b, 0, 0),
        "max": (partial(extreme, "max"), _least(dtype), te.min_value(dtype)),
        "min": (partial(extreme, "min"), _greatest(dtype), te.max_value(dtype)),
    }[reducer]

    def statement(ins, out, start, terms):
        ib = te.IRBuilder()
        with ib.for_range(0, width) as j:
            if start is not None:
                value = te.const(start, dtype) if isinstance(start, int | float) else start
                ib.emit(out.vstore([j], value))
            if terms:
                with ib.for_range(0, depth) as r:
                    term = ins[0].vload([r]) * ins[1].vload([r, j])
                    ib.emit(out.vstore([j], combine(out.vload([j]), term)))
        return ib.get()

    def statements(ins, outs):
        part = partial(statement, ins, outs[0])
        return part(identity, True), part(finite, False) if resets else None, part(None, True)

    y = te.compute((width,), lambda j: getattr(te, reducer)(x[k] * w[k, j], axis=k), "y")
    return _intrinsic(y, statements)


NAMES = {
    "te": te,
    "pattern": pattern,
    "stepped": partial(stepped, te),
    "to_int": lambda value: value.astype("int32"),
    "wrapped": lambda value: value,
    "flip": flip,
    "argmax": argmax,
    "first_argmax": _keeping(
        lambda best, term: best[1] >= term[1], lambda _, value: (-1, te.min_value(value))
    ),
    "last_argmin": _keeping(
        lambda best, term: best[1] < term[1], lambda _, value: (-1, _greatest(value))
    ),
    "max_from_3": te.comm_reducer(lambda best, term: te.max(best, term), lambda _: 3),
    "sum_from_3": te.comm_reducer(lambda total, term: total + term, lambda _: 3),
    "pointwise_tile": pointwise_tile,
    "product_tile": product_tile,
}
