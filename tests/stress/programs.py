"""Programs of any size, and what they must give. The tests run some of them under caps."""

from contextlib import ExitStack
from functools import reduce
from itertools import pairwise

import numpy as np

import tenfold
from tenfold import te

SIZE = 20


def repeat(count, step, start):
    return reduce(step, range(count), start)


def formula(body, dtype="int32"):
    A = te.placeholder((SIZE,), dtype, "A")
    B = te.compute((SIZE,), lambda i: body(A, i), "B")
    return te.create_schedule(B.op), A, B


def chain(count, body, size=SIZE):
    """The input and `count` stages, each of which is `body` of the one before."""

    def stage(a):
        return te.compute((size,), lambda i: body(a, i))

    tensors = [te.placeholder((size,), "int32")]
    for _ in range(count):
        tensors.append(stage(tensors[-1]))
    return tensors


def inlined(tensors):
    s = te.create_schedule(tensors[-1].op)
    for tensor in tensors[1:-1]:
        s[tensor].compute_inline()
    return s, tensors[0], tensors[-1]


def attached(tensors):
    s = te.create_schedule(tensors[-1].op)
    for producer, reader in pairwise(tensors[1:]):
        s[producer].compute_at(s[reader], reader.op.axis[0])
    return s, tensors[0], tensors[-1]


def nested_statements(depth):
    def body(ins, outs):
        ib = te.IRBuilder()
        with ib.for_range(0, SIZE) as i, ExitStack() as scopes:
            for level in range(depth - 1):
                scopes.enter_context(ib.if_scope(ins[0][i] > -100 - level))
            ib.emit(outs[0].vstore(i, ins[0][i]))
        return ib.get()

    A = te.placeholder((SIZE,), "int32")
    B = te.extern((SIZE,), [A], body)
    return te.create_schedule(B.op), A, B


def result(s, A, B, a):
    """Prints the program in every form, builds it, and gives what it makes of `a`."""
    lowered = tenfold.lower(s, [A, B])
    assert all(map(str, (s, getattr(B.op, "body", B), s.to_module([A, B]), lowered)))
    out = np.zeros(B.shape, B.dtype)
    tenfold.build(lowered)(a, out)
    return out
