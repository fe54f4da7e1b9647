"""Large programs compile and are right, and those past a limit are refused before long."""

import re

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.driver.passes import run_passes
from tenfold.frontend.mlir import parse_module
from tenfold.language.te.expr import Call
from tenfold.passes.pipelines import tensors_to_loops
from tests.schedules.support import call, integers
from tests.stress.programs import (
    SIZE,
    attached,
    chain,
    formula,
    inlined,
    nested_statements,
    repeat,
    result,
)
from tests.support.capped import run_capped

DATA = integers(SIZE)
I = np.arange(SIZE)  # noqa: E741


@pytest.fixture(autouse=True)
def unverified(monkeypatch):
    """Verifying around each pass would take most of the time."""
    monkeypatch.setenv("TENFOLD_VERIFY_IR", "0")


def longest_function(f):
    """In lines of LLVM IR. LLVM takes a time in proportion to a program only if this is bounded."""
    return max(text.count("\n") for text in re.findall(r"(?ms)^define .*?^}", f.get_source()))


@pytest.mark.parametrize(
    ("terms", "dtype", "how"),
    [(5000, "int32", "auto"), (1500, "float32", "vectorize")],
)
def test_a_long_sum_of_reads(terms, dtype, how):
    A = te.placeholder((terms + 15,), dtype)
    B = te.compute((16,), lambda i: sum(A[i + k] for k in range(terms)))
    if how == "auto":
        s = tenfold.auto_schedule(B.op)
    else:
        s = te.create_schedule(B.op)
        s[B].vectorize(s[B].split(B.op.axis[0], 8)[1])
    f, a = tenfold.build(s, [A, B]), integers(terms + 15, dtype=dtype)
    call(f, [a], np.convolve(a, np.ones(terms, dtype), "valid"))
    assert longest_function(f) < 4500


def test_many_values_pass_between_the_parts_of_a_parallel_body():
    def body(A, i):
        reads = [A[(i + k) % SIZE].astype("float64") + k for k in range(500)]
        tests = [read > 40 + k for k, read in enumerate(reads)]
        picked = (te.Select(t, r, -r) for t, r in zip(tests[::-1], reads, strict=True))
        return (sum(reads) + sum(t.astype("float64") for t in tests)) + sum(picked)

    s, A, B = formula(body)
    outer, inner = s[B].split(B.op.axis[0], 10)
    s[B].parallel(outer)
    s[B].vectorize(inner)
    k = np.arange(500)[:, None]
    reads = DATA[(I + k) % SIZE] + k.astype("float64")
    tests = reads > 40 + k
    f = tenfold.build(s, [A, B])
    call(f, [DATA], (reads + tests + np.where(tests[::-1], reads, -reads)).sum(0))
    assert "_part_" in f.get_source()


def test_a_long_chain_with_a_symbolic_size():
    def stage(a, number):
        if number % 9:
            return te.compute((n, 3), lambda i, j: a[i, 2 - j] + A[i, j] + total[()])
        return te.compute((n, 3), lambda i, j: a[n - 1 - i, j] + first[i, j])

    n, k = te.var("n"), te.reduce_axis((0, 3))
    A = te.placeholder((n, 3), "int32", "A")
    first = te.compute((n, 3), lambda i, j: A[i, j] * 2)
    total = te.compute((), lambda: te.sum(A[0, k], axis=k))
    B = repeat(50, stage, A)
    s = te.create_schedule(B.op)
    for each in s.stages[5::7]:
        each.parallel(each.op.axis[0])
    f, a = tenfold.build(s, [A, B], check_bounds=True), integers(7, 3)
    call(
        f,
        [a],
        repeat(
            50,
            lambda x, m: x[:, ::-1] + a + a[0].sum(dtype="int32") if m % 9 else x[::-1] + a * 2,
            a,
        ),
    )
    assert "_part_" in f.get_source()
    with pytest.raises(tenfold.TenfoldError, match="wrong shape"):
        f(a, np.empty((8, 3), "int32"))


def test_an_inlined_chain_of_stencils_shares_its_elements():
    tensors = [te.placeholder((SIZE + 30,), "int32")]
    for size in range(SIZE + 29, SIZE - 1, -1):
        tensors.append(te.compute((size,), lambda i: tensors[-1][i] - tensors[-1][i + 1]))
    a = integers(SIZE + 30)
    assert (result(*inlined(tensors), a) == np.diff(a, 30)).all()


_UNDER_CAPS = """
from tests.stress import test_program_size as tests

for name in tests.{table}:
    print(name, tests.{check}(*tests.{table}[name]), flush=True)
"""


def _automatic(tensors):
    return tenfold.auto_schedule(tensors[-1].op), tensors[0], tensors[-1]


def _shuffled(i):
    return i % 4 * 5 + i // 4


def _with_predicate():
    s, A, B = formula(lambda A, i: A[i])
    i = B.op.axis[0]
    s[B].set_store_predicate(repeat(100, lambda x, k: (x | (i == k + 5)) & (x | (i < 0)), i > 2))
    return s, A, B


def _with_attrs_that_hold_themselves():
    A, attrs = te.placeholder((SIZE,), "int32"), {}
    attrs["self"] = attrs
    B = te.compute((SIZE,), lambda i: A[i], attrs=attrs)
    return te.create_schedule(B.op), A, B


def _doubled_in_an_extern():
    def body(ins, outs):
        return outs[0].vstore(0, repeat(100, lambda x, _: x | x, ins[0].vload(0, f"int32x{SIZE}")))

    A, copy = chain(1, lambda a, i: a[i])
    B = te.extern((SIZE,), [copy], body)
    return te.create_schedule(B.op), A, B


def _reads_of_reads():
    following = te.constant(np.int32((I + 1) % SIZE))
    return formula(lambda A, i: A[repeat(20 * SIZE, lambda x, _: following[x], i)])


def _marked(kind, factor):
    s, A, B = formula(lambda A, i: A[i])
    getattr(s[B], kind)(s[B].split(B.op.axis[0], factor)[1])
    return s, A, B


COMPILED = {
    "doubled": (
        lambda: formula(lambda A, i: repeat(100, lambda x, _: x + x, A[i].astype("float64"))),
        DATA * 2.0**100,
    ),
    "doubled in an extern": (_doubled_in_an_extern, DATA),
    "index that reuses its parts": (
        lambda: formula(lambda A, i: A[repeat(60, lambda x, k: (x // 3 + x + k) % SIZE, i)]),
        DATA[repeat(60, lambda x, k: (x // 3 + x + k) % SIZE, I)],
    ),
    "sum of extremes": (
        lambda: formula(lambda A, i: A[te.min(sum(te.min(i, k) for k in range(40)) - i, 19)]),
        DATA[np.minimum(sum(np.minimum(I, k) for k in range(40)) - I, 19)],
    ),
    "reads of reads": (_reads_of_reads, DATA),
    "long condition": (
        lambda: formula(
            lambda A, i: te.if_then_else(te.any(*(i == 3 * k for k in range(400))), A[i], 0)
        ),
        DATA * (I % 3 == 0),
    ),
    "chain of permutations": (
        lambda: _automatic(chain(40, lambda a, i: a[(_shuffled(i) * 3 + 1) % SIZE])),
        repeat(40, lambda a, _: a[(_shuffled(I) * 3 + 1) % SIZE], DATA),
    ),
    "predicate that reuses its parts": (_with_predicate, DATA * (I > 2)),
    "attrs that hold themselves": (_with_attrs_that_hold_themselves, DATA),
    "statements 100 deep": (lambda: nested_statements(100), DATA),
    "long vector": (lambda: _marked("vectorize", 2**40), DATA),
    "long unrolled loop": (lambda: _marked("unroll", 2**40), DATA),
}


def is_right(program, expected):
    return (result(*program(), DATA) == expected).all()


def test_programs_that_could_explode_compile():
    output = run_capped(_UNDER_CAPS.format(table="COMPILED", check="is_right"), cpu_seconds=30)
    assert output.splitlines() == [f"{name} True" for name in COMPILED]


def _split_and_fused(fuses):
    s, A, B = formula(lambda A, i: A[i])
    loop = B.op.axis[0]
    for step in range(100):
        loop, inner = s[B].split(loop, 3 + step % 4)
        if fuses:
            s[B].reorder(inner, loop)
            loop = s[B].fuse(inner, loop)
    return s, A, B


def _padded_constant():
    W = te.constant(DATA)
    s, A, B = formula(lambda A, i: A[i] + W[i])
    s[W].transform_layout(lambda i: [i * 2**30])
    return s, A, B


def _tensorized():
    def body(A, i):
        return repeat(100, lambda x, _: x + x, A[i])

    s, A, B = formula(body)
    intrinsic = te.decl_tensor_intrin(formula(body)[2].op, lambda _, outs: outs[0].vstore(0, 0))
    s[B].tensorize(B.op.axis[0], intrinsic)
    return s, A, B


def _many_nodes():
    """One node has them all as operands, which is the quickest way to make so many."""
    return te.compute((), lambda: Call("int32", "f", [te.Expr("int32") for _ in range(250_000)]))


def _product_of_sums():
    sizes = [te.var(f"n{k}") + 1 for k in range(12)]
    return formula(lambda A, i: A[repeat(12, lambda x, k: x * (sizes[k] % 2 + 1), i)])


REFUSED = {
    "rank": (lambda: te.placeholder((1,) * 33), "33 axes, and the limit is 32"),
    "size": (lambda: te.placeholder((2**20, 2**20 + 1)), "limit is 1,099,511,627,776 elements"),
    "nodes": (_many_nodes, "more than 250,000 operations"),
    "lanes": (lambda: te.Broadcast(1, 4097), "1 to 4096 lanes"),
    "statements": (lambda: nested_statements(101), "nested more than 100 deep"),
    "reduction axes": (
        lambda: formula(lambda A, i: te.sum(A[i], [te.reduce_axis((0, 1)) for _ in range(64)])),
        "65 loops, and the limit is 64",
    ),
    "splits": (lambda: _split_and_fused(False), "at most 64 loops"),
    "fusions": (lambda: _split_and_fused(True), "more than 10,000 divisions"),
    "terms": (_product_of_sums, "more than 1,000 terms"),
    "attached": (lambda: attached(chain(257, lambda a, i: a[i])), "more than 256 deep"),
    "inlined branches": (
        lambda: inlined(chain(300, lambda a, i: te.if_then_else(i > 0, a[i - 1], 0))),
        "nested more than 256 deep",
    ),
    "inlined padded stencils": (
        lambda: inlined(
            chain(
                30,
                lambda a, i: (
                    te.if_then_else(i > 0, a[i - 1], 0) + te.if_then_else(i < 19, a[i + 1], 0)
                ),
            )
        ),
        "more than 100,000 operations",
    ),
    "inlined clamped stencils": (
        lambda: inlined(chain(30, lambda a, i: a[te.max(i - 1, 0)] + a[te.min(i + 1, 19)])),
        "more than 100,000 operations",
    ),
    "padding": (_padded_constant, "adds more than 268,435,456 elements"),
    "pattern": (_tensorized, "more than 10,000 comparisons"),
}


def is_refused(program, words):
    try:
        s, A, B = program()
        tenfold.build(s, [A, B])
    except tenfold.TenfoldError as error:
        return words in error.message or error.message
    return False


def test_programs_past_a_limit_are_refused():
    output = run_capped(_UNDER_CAPS.format(table="REFUSED", check="is_refused"), cpu_seconds=30)
    assert output.splitlines() == [f"{name} True" for name in REFUSED]


def _as_mlir(shape, body):
    return f"""
func.func @main(%A: tensor<{shape}xi32>, %B: tensor<4xi32>) -> tensor<4xi32> {{
  %C = te.compute "C" (%i0) : tensor<4xi32> {{
    %c = arith.constant 3 : index
    {body}
    te.yield %value : i32
  }}
  func.return %C : tensor<4xi32>
}}"""


_READ = "%value = te.read %B[%i{}] : tensor<4xi32>"
_DOUBLING = "%q{0} = arith.floordivsi %i{0}, %c : index\n%i{1} = arith.muli %q{0}, %i{0} : index\n"


@pytest.mark.parametrize(
    ("shape", "body", "words"),
    [
        ("x".join("1" * 33), _READ.format(0), "33 axes"),
        (2**41, _READ.format(0), "1,099,511,627,776 elements"),
        (4, "".join(_DOUBLING.format(n, n + 1) for n in range(100)) + _READ.format(100), "10,000"),
    ],
    ids=["rank", "size", "index"],
)
def test_the_limits_hold_for_mlir_too(shape, body, words):
    module = parse_module(_as_mlir(shape, body), "large.mlir")
    with pytest.raises(tenfold.TenfoldError, match=words):
        run_passes(module, tensors_to_loops())
