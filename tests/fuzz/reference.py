"""The part of `te` that the random programs use, evaluated with NumPy alone.

An axis is an array of indices. Two trailing dimensions are kept free for reduction axes.
"""

from functools import partial, reduce

import numpy as np

_REDUCED = (-2, -1)


def pattern(shape, dtype, seed=0):
    """Small integers that every dtype holds exactly."""
    low = 0 if np.dtype(dtype).kind in "ub" else -20
    return (
        np.random.default_rng(seed).integers(low, 2 if dtype == "bool" else 21, shape).astype(dtype)
    )


def _extremes(dtype):
    if dtype.kind == "f":
        return dtype.type(-np.inf), dtype.type(np.inf)
    info = np.iinfo(dtype)
    return dtype.type(info.min), dtype.type(info.max)


class Tensor:
    def __init__(self, data):
        self.data = data

    def __getitem__(self, subscripts):
        """Both sides of a condition are evaluated, so a guarded read may stray. It is clamped."""
        subscripts = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        if not self.data.size:
            return np.zeros(np.broadcast_shapes(*map(np.shape, subscripts)), self.data.dtype)
        pairs = zip(subscripts, self.data.shape, strict=True)
        return self.data[tuple(np.clip(index, 0, size - 1) for index, size in pairs)]


class Reference:
    """Stands in for the module `te`, at given sizes."""

    def __init__(self, sizes):
        self.var = self.size_var = sizes.__getitem__
        self._computes = []
        self._ranges = []
        """For each reduction axis of the current compute, where it is in range."""

    Select = if_then_else = staticmethod(np.where)

    def placeholder(self, shape, dtype, name):
        return Tensor(pattern(shape, dtype, ord(name)))

    def constant(self, data, name):
        return Tensor(data)

    def const(self, value, dtype):
        return np.dtype(dtype).type(value)

    def all(self, *conditions):
        return reduce(np.logical_and, conditions)

    def any(self, *conditions):
        return reduce(np.logical_or, conditions)

    def compute(self, shape, element, name):
        evaluate = partial(self._evaluate, shape, element)
        tensors = [Tensor(data) for data in evaluate()]
        self._computes.append((tensors, evaluate))
        return tensors if len(tensors) > 1 else tensors[0]

    def _evaluate(self, shape, element):
        self._ranges = []
        values = element(*np.indices((*shape, 1, 1), sparse=True)[:-2])
        values = values if isinstance(values, tuple) else (values,)
        return [np.broadcast_to(value, (*shape, 1, 1)).reshape(shape) for value in values]

    def scan(self, init, update, state, name):
        state.data[: len(init.data)] = init.data
        for step in range(len(init.data), len(state.data)):
            for tensors, evaluate in self._computes[-2:]:
                for tensor, data in zip(tensors, evaluate(), strict=True):
                    tensor.data = data
            state.data[step] = update.data[step]
        return Tensor(state.data)

    def reduce_axis(self, bounds, name):
        start, stop = bounds
        steps = np.arange(np.max(stop - start, initial=0))
        axis = start + (steps[None, :] if self._ranges else steps[:, None])
        self._ranges.append(axis < stop)
        return axis

    def _reduce(self, function, terms, identity, where, init=None):
        terms = np.where(self.all(where, *self._ranges), terms, identity)
        total = function.reduce(terms, _REDUCED, terms.dtype, keepdims=True, initial=identity)
        return total if init is None else function(total, init)

    def sum(self, terms, axis, where=True, init=None):
        return self._reduce(np.add, terms, terms.dtype.type(0), where, init)

    def max(self, terms, other=None, axis=None, where=True, init=None):
        if axis is None:
            return np.maximum(terms, other)
        return self._reduce(np.maximum, terms, _extremes(terms.dtype)[0], where, init)

    def min(self, terms, other=None, axis=None, where=True, init=None):
        if axis is None:
            return np.minimum(terms, other)
        return self._reduce(np.minimum, terms, _extremes(terms.dtype)[1], where, init)

    def argmax(self, pair, axis, where=True):
        """The largest value, and the lowest index at which it is found."""
        indices, values = pair
        best = self.max(values, axis=axis, where=where)
        return self.min(indices.astype("int32"), axis=axis, where=where & (values == best)), best


def evaluate(source, sizes):
    """The elements of each tensor that the source defines, by name."""
    te = Reference(sizes)
    names = {"te": te, "argmax": te.argmax, "pattern": pattern}
    names["flip"] = lambda tensor, name: Tensor(np.flip(tensor.data))
    with np.errstate(all="ignore"):
        exec(source, names)
    return {name: value.data for name, value in names.items() if isinstance(value, Tensor)}
