"""The part of `te` that the random programs use, evaluated with NumPy alone.

An axis is an array of indices. Two trailing dimensions are kept free for reduction axes.
"""

import math
from functools import partial, reduce

import numpy as np

_REDUCED = (-2, -1)
_SPECIAL = [[np.nan], [-np.nan], [-np.inf], [np.inf], [-0.0, 0.0], [np.nan, np.inf, -np.inf, -0.0]]

_ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "log2", "log10", "sqrt", *_ANGULAR)},
    **{name: getattr(np, name) for name in ("abs", "floor", "ceil", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _ANGULAR},
    "erf": np.vectorize(math.erf, otypes=[float]),
    "nearbyint": np.rint,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
LARGEST_ARGUMENT = 100
LARGEST_STEP = 96


def stepped(te, function, x, dtype, rounding="floor"):
    """A math function of a whole number, in sixteenths. No result lies so near to a step that the
    function's own error could cross it, so what follows is exact again."""
    number = partial(te.const, dtype=dtype)
    y = getattr(te, function)(x * number(0.25)) * number(16)
    inside = te.max(number(-LARGEST_STEP), te.min(number(LARGEST_STEP), y))
    return getattr(te, rounding)(inside + number(0.37))


def pattern(shape, dtype, seed=0, special=False):
    """Small integers that every dtype holds exactly. With `special`, a few or most of the floats
    are NaN, infinite or zero."""
    random, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    data = random.integers(0 if kind in "ub" else -20, 2 if kind == "b" else 21, shape)
    if special and kind == "f":
        numbers, share = _SPECIAL[random.integers(len(_SPECIAL))], random.choice([0.03, 0.2, 0.95])
        data = np.where(random.random(shape) < share, random.choice(numbers, shape), data)
    return np.asarray(data).astype(dtype)


def to_int(value):
    limits = np.iinfo("int32")
    return np.nan_to_num(np.asarray(value, "float64")).clip(limits.min, limits.max).astype("int32")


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

    def __init__(self, sizes, seed=0, special=False):
        self.var = self.size_var = sizes.__getitem__
        self._seed, self._special = seed, special
        self._computes = []
        """Those since the last placeholder, which for a scan is its last state."""
        self._ranges = []
        """For each reduction axis of the current compute, where it is in range."""

    Select = if_then_else = staticmethod(np.where)

    def __getattr__(self, name):
        return lambda x: np.asarray(FUNCTIONS[name](np.asarray(x, "float64"))).astype(x.dtype)

    def placeholder(self, shape, dtype, name):
        self._computes = []
        return Tensor(pattern(shape, dtype, [self._seed, *name.encode()], self._special))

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
        values = element(*np.indices((*shape, 1, 1), "int64", sparse=True)[:-2])
        values = values if isinstance(values, tuple) else (values,)
        return [np.broadcast_to(value, (*shape, 1, 1)).reshape(shape) for value in values]

    def scan(self, inits, updates, states, name):
        first = len(inits[0].data)
        for state, init in zip(states, inits, strict=True):
            state.data[:first] = init.data
        for step in range(first, len(states[0].data)):
            for tensors, evaluate in self._computes[len(inits) :]:
                for tensor, data in zip(tensors, evaluate(), strict=True):
                    tensor.data = data
            for state, update in zip(states, updates, strict=True):
                state.data[step] = update.data[step]
        results = [Tensor(state.data) for state in states]
        return results if len(results) > 1 else results[0]

    def reduce_axis(self, bounds, name):
        start, stop = bounds
        steps = np.arange(np.max(stop - start, initial=0))
        axis = start + (steps[None, :] if self._ranges else steps[:, None])
        self._ranges.append(axis < stop)
        return axis

    def _in_order(self, where, *pairs):
        """Which terms count, and for each pair its start and then its terms, along one axis."""
        pairs = [(np.True_, self.all(where, *self._ranges)), *pairs]
        shape = np.broadcast_shapes((1, 1), *(np.shape(each) for pair in pairs for each in pair))
        lead, count = shape[:-2], shape[-2] * shape[-1]
        return [
            np.concatenate(
                [
                    np.broadcast_to(np.asarray(start, np.asarray(terms).dtype), (*lead, 1, 1)),
                    np.broadcast_to(terms, shape).reshape(*lead, 1, count),
                ],
                axis=-1,
            )
            for start, terms in pairs
        ]

    def sum(self, terms, axis, where=True, init=0):
        counts, terms = self._in_order(where, (init, terms))
        terms = np.where(counts, terms, terms.dtype.type(-0.0))
        return np.add.accumulate(terms, axis=-1, dtype=terms.dtype)[..., -1:]

    def _extreme(self, greatest, terms, where, init):
        start = _extremes(terms.dtype)[not greatest] if init is None else init
        counts, terms = self._in_order(where, (start, terms))
        best = _leaders(_leaders(counts, terms, greatest), np.signbit(terms), not greatest)
        return np.take_along_axis(terms, best.argmax(axis=-1)[..., None], axis=-1)

    def max(self, terms, other=None, axis=None, where=True, init=None):
        if axis is None:
            return _choose(terms > other, terms, other)
        return self._extreme(True, terms, where, init)

    def min(self, terms, other=None, axis=None, where=True, init=None):
        if axis is None:
            return _choose(terms < other, terms, other)
        return self._extreme(False, terms, where, init)

    def _winner(self, pair, where, start, greatest, lowest_index=False, last=False):
        indices, values = np.asarray(pair[0], "int32"), pair[1]
        counts, indices, values = self._in_order(where, (start[0], indices), (start[1], values))
        best = _leaders(counts, values, greatest)
        best = _leaders(best, indices, greatest=False) if lowest_index else best
        place = _leaders(best, np.arange(best.shape[-1]), last).argmax(axis=-1)[..., None]
        return tuple(np.take_along_axis(each, place, axis=-1) for each in (indices, values))

    def argmax(self, pair, axis, where=True, init=None):
        start = init or (np.iinfo("int32").max, _extremes(pair[1].dtype)[0])
        return self._winner(pair, where, start, greatest=True, lowest_index=True, last=True)

    def first_argmax(self, pair, axis, where=True, init=None):
        finite = (np.finfo if pair[1].dtype.kind == "f" else np.iinfo)(pair[1].dtype)
        return self._winner(pair, where, init or (-1, finite.min), greatest=True)

    def last_argmin(self, pair, axis, where=True, init=None):
        start = init or (-1, _extremes(pair[1].dtype)[1])
        return self._winner(pair, where, start, greatest=False, last=True)


def _choose(condition, a, b):
    return np.where(condition, a, b).astype(np.result_type(a, b))


def _leaders(among, keys, greatest):
    """Which of those marked along the last axis have the best key. A NaN is the best of all."""
    keys = np.broadcast_to(keys.astype("uint8") if keys.dtype == bool else keys, among.shape)
    worst = _extremes(keys.dtype)[not greatest]
    best = (np.max if greatest else np.min)(np.where(among, keys, worst), axis=-1, keepdims=True)
    return among & ((keys == best) | (keys != keys))


def evaluate(source, sizes, seed=0, special=False):
    """The elements of each tensor that the source defines, by name."""
    te = Reference(sizes, seed, special)
    names = {
        "te": te,
        "pattern": pattern,
        "stepped": partial(stepped, te),
        "to_int": to_int,
        "wrapped": lambda value: value.astype("int32").astype("int64"),
        "flip": lambda tensor, name: Tensor(np.flip(tensor.data)),
        **{name: getattr(te, name) for name in ("argmax", "first_argmax", "last_argmin")},
        "max_from_3": partial(te.max, init=3),
        "sum_from_3": partial(te.sum, init=3),
    }
    with np.errstate(all="ignore"):
        exec(source, names)
    return {name: value.data for name, value in names.items() if isinstance(value, Tensor)}
