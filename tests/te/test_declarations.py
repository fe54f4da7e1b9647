"""Declaring tensors: how `compute` calls its function, what objects expose, and refusals."""

import numpy as np
import pytest

from tenfold import TenfoldError, te
from tenfold.tvm import tir
from tests.te.support import emitted

A = te.placeholder((4, 6), name="A")
N = te.placeholder((4, 6), "int32", "N")
k = te.reduce_axis((1, 6), "k")
argmax = te.comm_reducer(lambda a, b: a, lambda s, t: (tir.const(0, s), tir.const(0, t)))


def axis_names(tensor):
    return [axis.var.name for axis in tensor.op.axis]


def test_axes_are_named_after_the_parameters():
    shape = (2, 3.9, 4)
    assert axis_names(te.compute(shape, lambda a, b, c: 0)) == ["a", "b", "c"]
    assert axis_names(te.compute(shape, lambda a, *rest: 0)) == ["a", "i0", "i1"]
    assert axis_names(te.compute(shape, lambda a, *r: 0, varargs_names=["p", "q"])) == [*"apq"]
    assert te.compute(shape, lambda a, b: 0).shape == (2, 3)
    assert te.compute((), lambda: 1.5).shape == ()
    assert te.compute(A.shape[0], lambda i: True).dtype == "bool"


def test_tensors_and_operations_describe_themselves():
    first, second = te.compute((4,), lambda i: (N[i][0], A(i, N[i, 1])), "B", "t", {"a": 1})
    op = first.op
    assert (first.name, second.name, second.value_index) == ("B.v0", "B.v1", 1)
    assert (op.name, op.tag, op.attrs, op.num_outputs) == ("B", "t", {"a": 1}, 2)
    assert op.input_tensors == [N, A]
    assert len({first, second, op.output(0)}) == 2
    assert isinstance(op, te.ComputeOp)
    assert isinstance(A.op, te.PlaceholderOp)
    assert str(A) == "Tensor(shape=[4, 6], op.name=A)"
    assert (A.dtype, A.ndim, A.shape[1].value, int(A.shape[0])) == ("float32", 2, 6, 4)
    assert tuple(A.shape) == (4, 6)
    assert np.zeros(A.shape).shape == (4, 6)
    (axis,) = te.compute((4,), lambda i: te.sum(A[i, k], axis=k)).op.reduce_axis
    assert (axis.dom.min.value, axis.dom.extent.value, axis.iter_type) == (1, 5, 2)
    assert te.thread_axis("vthread").thread_tag == "vthread"


def test_a_size_does_not_wrap():
    wide = te.placeholder((65536, 65536), "int8")
    assert te.placeholder((wide.shape[0] * wide.shape[1],)).shape == (2**32,)


def test_a_constant_keeps_the_values_it_was_given():
    array = np.arange(3, dtype=">i2")
    tensor = te.constant(array, "W")
    array[0] = 9
    assert "dense<[0, 1, 2]> : tensor<3xi16>" in str(emitted(tensor))


def test_tag_scopes():
    @te.tag_scope(tag="elemwise")
    def copy():
        return te.compute(A.shape, lambda *i: A[i])

    assert copy().op.tag == copy().op.tag == "elemwise"
    with pytest.raises(ValueError, match="cannot nest"), te.tag_scope("outer"):
        copy()
    with pytest.raises(ValueError, match="inside the scope"), te.tag_scope("outer"):
        te.compute((), lambda: 0, tag="mine")
    with pytest.warns(UserWarning, match="no operation"), te.tag_scope("idle"):
        pass
    assert te.compute((), lambda: 0).op.tag == ""


def row(body):
    return te.compute((4,), body)


@pytest.mark.parametrize(
    ("error", "words", "declare"),
    [
        (TypeError, "sequence", lambda: te.placeholder(4)),
        (TypeError, "sequence", lambda: te.compute(4, lambda i: 0)),
        (TypeError, "rank 1", lambda: row(lambda i, j: 0)),
        (TypeError, "rank 1", lambda: row(lambda i, j, *rest: 0)),
        (TypeError, "rank 1", lambda: row(lambda: 0)),
        (TypeError, "a function", lambda: row(3)),
        (TypeError, "a number", lambda: row(lambda i: None)),
        (AssertionError, "no defaults", lambda: row(lambda i=0: 0)),
        (AssertionError, "no defaults", lambda: row(lambda i, *, j: 0)),
        (AssertionError, "no defaults", lambda: row(lambda i, **kw: 0)),
        (RuntimeError, "varargs_names", lambda: te.compute((4,), lambda *i: 0, varargs_names=[])),
        (TypeError, "start, stop", lambda: te.reduce_axis(4)),
        (ValueError, "needs 2 indices", lambda: row(lambda i: A[i])),
        (ValueError, "needs 2 indices", lambda: row(lambda i: A[i, i, i] + 1)),
        (TenfoldError, "must be an integer", lambda: row(lambda i: A[i, 0.5])),
        (TenfoldError, "tensor intrinsic", lambda: row(lambda i: A[i, 0:2])),
        (TenfoldError, "size -1", lambda: te.placeholder((-1,))),
        (TenfoldError, "depends on data", lambda: te.placeholder((N[0, 0],))),
        (TenfoldError, "vector dtype", lambda: te.placeholder((4,), "int8x4")),
        (TenfoldError, "unknown dtype", lambda: te.constant(np.ones(2, "complex64"))),
        (IndexError, "no output 1", lambda: A.op.output(1)),
        (TenfoldError, "empty body", lambda: row(lambda i: [])),
        (TenfoldError, "whole body", lambda: row(lambda i: te.sum(A[i, k], axis=k) + 1)),
        (TenfoldError, "whole body", lambda: row(lambda i: te.sum(te.sum(1, k), axis=k))),
        (TenfoldError, "all plain", lambda: row(lambda i: (te.sum(A[i, k], axis=k), 1))),
        (TenfoldError, "all plain", lambda: row(lambda i: (te.sum(1, k), te.sum(2, k)))),
        (TenfoldError, "all plain", lambda: row(lambda i: argmax((k, A[i, k]), axis=k)[0])),
        (TenfoldError, "dtype of the term", lambda: te.sum(A[0, k], axis=k, init=N[0, 0])),
        (TenfoldError, "must be bool", lambda: te.sum(A[0, k], axis=k, where=k)),
        (TenfoldError, "twice", lambda: te.sum(A[0, k], axis=[k, k])),
        (TenfoldError, "where=", lambda: te.sum(1, axis=[k, te.reduce_axis((0, k))])),
        (TenfoldError, "vectorize", lambda: row(lambda i: tir.Shuffle([tir.Ramp(i, 1, 4)], [2]))),
        (TenfoldError, "te.reduce_axis", lambda: row(lambda i: te.sum(A[i, 0], axis=i))),
        (TenfoldError, "axis=k", lambda: te.sum(A[0, k])),
        (TenfoldError, "'k' is used outside", lambda: emitted(row(lambda i: A[i, k]))),
    ],
)
def test_refusals(error, words, declare):
    with pytest.raises(error, match=words) as caught:
        declare()
    assert isinstance(caught.value, TenfoldError)
