"""The IR that expressions become, where the passes depend on its form."""

import inspect

import pytest
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, scf
from xdsl.parser import Parser

from tenfold import TenfoldError, te
from tenfold.analysis.index.conditions import cases
from tenfold.analysis.index.reader import IndexReader
from tenfold.dialects import te as dialect
from tenfold.dialects.conventions import source_location
from tenfold.language.te import Graph
from tests.te.support import emitted

n, m = te.var("n"), te.var("m")
A = te.placeholder((n,), "int32", "A")


def ops(module, kind):
    return [op for op in module.walk() if isinstance(op, kind)]


def subscript(write, size=100, tensor=A):
    """What the passes make of the index `write(i)`."""
    (read,) = ops(emitted(te.compute((size,), lambda i: tensor[write(i)])), dialect.ReadOp)
    return str(IndexReader().read(read.indices[0]))


@pytest.mark.parametrize(
    ("write", "size", "text"),
    [
        (lambda i: i * 2 + 1, 100, "i * 2 + 1"),
        (lambda i: (i >> 2) + (i << 1), 100, "i * 2 + i // 4"),
        (lambda i: te.truncdiv(i, 3), n, "i // 3"),
        (lambda i: te.min(i + 1, 7), n, "min(7, i + 1)"),
        (lambda i: i.astype("int64") * 1103515245, 100, "i * 1103515245"),
        (lambda i: i * 1103515245 % 7, 100, "index"),
        (lambda i: i * 1103515245 % 7, n, "index"),
        (lambda i: te.truncdiv(i - 1, 3), 100, "index"),
        (lambda i: te.truncdiv(40000 - i, 3), n, "index"),
        (lambda i: i.astype("uint8"), 256, "i"),
        (lambda i: i.astype("uint8"), 257, "index"),
        (lambda i: i.astype("uint16"), n, "index"),
    ],
)
def test_a_subscript_is_exact_just_when_it_cannot_wrap(write, size, text):
    assert subscript(write, size) == text


def test_an_offset_inside_a_large_tensor_is_exact():
    large = te.placeholder((2_500_000_000,), "int8")
    assert subscript(lambda i: i * 50000, 50000, large) == "i * 50000"
    cube = te.placeholder((n * m * m,))
    assert "index" not in subscript(lambda i: i * m * m, n, cube)
    assert subscript(lambda i: i * 1103515245 % 7, n, cube) == "index"


def test_a_guard_stays_visible_beside_a_condition_on_data():
    out = te.compute((9,), lambda i: te.if_then_else(te.all(i < 4, A[i] > 0), A[i + 1], 0))
    guard, choice = ops(emitted(out), scf.IfOp)
    assert [len(ops(each, dialect.ReadOp)) for each in (guard, choice)] == [1, 1]
    ((facts, _),) = cases(IndexReader(), [(choice.cond, True)])
    assert [str(fact) for fact in facts] == ["-i + 3"]


def test_a_read_that_is_always_inside_its_tensor_needs_no_guard():
    out = te.compute((n,), lambda i: te.all(A[i] > 0, A[i] < 5))
    assert not ops(emitted(out), scf.IfOp)


@pytest.mark.parametrize("place", [lambda i: i, lambda i: A[i]])
def test_a_chain_of_conditionals_stays_linear(place):
    def chain(i):
        value = A[place(i)]
        for step in range(40):
            value = te.if_then_else(i < step, value + 1, value * 3)
        return value

    assert len(list(emitted(te.compute((n,), chain)).walk())) < 500


def test_guarded_reads_have_a_limit_on_their_depth():
    def pieces(i):
        value = A[i]
        for step in range(500):
            value = te.if_then_else(i < step, A[i - step], value)
        return value

    with pytest.raises(TenfoldError, match="nested more than 100 deep"):
        emitted(te.compute((n,), pieces))


def test_a_long_chain_of_stages_is_emitted_once_and_in_order():
    stages = [A]
    for _ in range(1200):
        stages.append(te.compute((n,), lambda i: stages[-1][i]))
    graph = Graph()
    graph.add(stages[-1].op)
    graph.add(stages[7].op)
    assert graph.operations == [stage.op for stage in stages]
    assert list(graph.inputs) == [A, n]


def test_contraction_can_be_switched_off():
    out = te.compute((n,), lambda i: A[i] * 0.5 + 1)
    assert str(emitted(out)).count("fastmath<contract>") == 2
    out.op.contract = False
    assert "fastmath" not in str(emitted(out))


def test_ops_know_their_lines():
    line = inspect.currentframe().f_lineno
    element = A[0]
    module = emitted(te.compute((1,), lambda i: element))
    places = [source_location(op) for op in ops(module, dialect.ComputeOp | dialect.ReadOp)]
    assert [(p.file, p.line) for p in places] == [(__file__, line + 2), (__file__, line + 1)]


def test_names_and_annotations_survive_printing():
    name, k = 'a "b"\n*/', te.reduce_axis((0, 3), "k.outer")
    attrs = {name: [1, 2.5, True], "other": {"key": None}}
    out = te.compute((2,), lambda *i: te.sum(A[k], axis=k), name, name, attrs, [name])
    context = Context()
    for each in (builtin.Builtin, func.Func, arith.Arith, dialect.Te):
        context.load_dialect(each)
    module = emitted(out)
    parsed = Parser(context, str(module)).parse_module()
    assert parsed.is_structurally_equivalent(module)
    (op,) = ops(parsed, dialect.ComputeOp)
    assert [op.label.data, *dialect.axis_names(op, op.body.block.args)] == [name, name]
