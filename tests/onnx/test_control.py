"""If, Scan and Loop, against onnxruntime."""

import numpy as np
import onnx.parser
import pytest

import tenfold
from tenfold import TenfoldError
from tests.onnx import oracle
from tests.onnx.support import results

ROWS = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)


def load(folder, text, opset=17, shapes=None):
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> net {text}')
    for node in proto.graph.node:  # The parser of onnx 1.17 cannot leave an input out.
        node.input[:] = ["" if name == "absent" else name for name in node.input]
    (path := folder / "net.onnx").write_bytes(proto.SerializeToString())
    return tenfold.load(path, shapes=shapes), proto


def check(folder, text, *feeds, **options):
    model, proto = load(folder, text, **options)
    run, feeds = model.compile(), [{k: np.array(v) for k, v in each.items()} for each in feeds]
    for feed, expected in zip(feeds, oracle.runtime(proto, feeds), strict=True):
        for found, wanted in zip(results(run, feed), expected, strict=True):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(found, wanted, 1e-6, 1e-6)
    return model, run


def test_only_the_taken_branch_runs(tmp_path):
    text = """(float[5, 3] x, int64 at) => (float[3] y, int64 z) <int64 rows = {5}> {
        inside = Less(at, rows)
        y, z = If(inside) <
            then_branch = a () => (float[3] row, int64 n) { row = Gather(x, at)  n = Identity(at) },
            else_branch = b () => (float[3] top, int64 n) {
                top = ReduceMax <axes = [0], keepdims = 0> (x)
                n = Constant <value = int64 {-1}> ()
            }>
    }"""
    check(tmp_path, text, *({"x": ROWS, "at": at} for at in (0, 4, 5, 2**40)))


NESTED = """(float[5, 3] x, bool c, int64[N] unused) => (float[?, ?] y) <int64 five = {5}> {
    y = If(c) <
        then_branch = a () => (float[?, ?] t) {
            shape = Shape <end = 1> (x)
            is_five = Equal(shape, five)
            t = If(is_five) <
                then_branch = c () => (float[?, ?] u) { u = Neg(x) },
                else_branch = d () => (float[?] v) { v = ReduceMax <axes = [0], keepdims = 0> (x) }>
        },
        else_branch = b () => (float[?, ?] e) { e = OTHER }>
}"""


def test_a_branch_that_is_invalid_for_the_shapes_fails_when_it_is_taken(tmp_path):
    model, _ = load(tmp_path, NESTED.replace("OTHER", "MatMul(x, x)"))
    run, unused = model.compile(), np.zeros(1, np.int64)
    assert str(model).count("nn.if") == 1
    np.testing.assert_array_equal(run(ROWS, np.array(True), unused), -ROWS)
    with pytest.raises(TenfoldError, match="took its else_branch, which does not work on inputs"):
        run(ROWS, np.array(False), unused)


def test_a_branch_that_suits_only_some_open_sizes_names_the_axis(tmp_path):
    text = """(float[N] x, bool c) => (float[?] y) <int64[2] sizes = {2, 3}> {
        y = If(c) <then_branch = a () => (float[?] t) { t, rest = Split(x, sizes) },
            else_branch = b () => (float[?] e) { e = Neg(x) }>
    }"""
    run = load(tmp_path, text, shapes={"x": (range(5, 9),)})[0].compile()
    with pytest.raises(TenfoldError, match=r"took its then_branch.*open axis '\w+' a fixed size"):
        run(ROWS[:, 0], np.array(True))


@pytest.mark.parametrize(
    ("other", "cause"),
    [("Transpose(x)", "A shape cannot depend on data"), ("Unique(x)", "not supported: Unique")],
)
def test_branches_that_are_refused(other, cause, tmp_path):
    with pytest.raises(TenfoldError, match=rf"\(If\): .*{cause}"):
        load(tmp_path, NESTED.replace("OTHER", other))


def test_scan_with_axes_and_directions(tmp_path):
    text = """(float[3] s, float[5, 3] x, float[3, 5] w) => (float[3] t, float[3, 5] y, float[5, 3] z) {
        t, y, z = Scan(s, x, w) <num_scan_inputs = 2, scan_input_axes = [0, -1],
            scan_input_directions = [1, 0], scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
            body = b (float[3] old, float[3] a, float[3] b) => (float[3] new, float[3] p, float[3] q) {
                p = Mul(old, a)  new = Add(p, b)  q = Sub(new, s)
            }>
    }"""  # noqa: E501
    check(tmp_path, text, {"s": ROWS[0], "x": ROWS, "w": ROWS.T * 2})


def test_scan_with_a_batch(tmp_path):
    text = """(float[2, 3] s, float[2, 5, 3] x) => (float[2, 3] t, float[2, 5, 3] y) {
        t, y = Scan(absent, s, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[3] old, float[3] a) => (float[3] new, float[3] p) {
                new = Add(old, a)  p = Neg(new)
            }>
    }"""
    check(tmp_path, text, {"s": ROWS[:2], "x": [ROWS, ROWS**2]}, opset=8)


def loop(goes_on, trips="most", rows=True, state="Add(old, row)"):
    """Adds up rows of x. `n` doubles in each step."""
    stacked, row = (", float[?, 3] all", ", float[3] shown") if rows else ("", "")
    return f"""(float[5, 3] x, float limit) => (float[3] sum, int64 last{stacked})
        <int64 most = {{4}}, int64 many = {{100000}}, int64 one = {{1}}, int64 five = {{5}},
         bool yes = {{1}}, float[3] zeros = {{0, 0, 0}}, int64[1] zero = {{0}}> {{
        sum, last{", all" * rows} = Loop({trips}, yes, zeros, one) <body =
            b (int64 i, bool c, float[3] old, int64 n) => (bool more, float[3] new, int64 m{row}) {{
                at = Mod(i, five)  row = Gather(x, at)  new = {state}  m = Add(n, n)
                top = ReduceMax <keepdims = 0> (new)  shown = Neg(new)
                more = {goes_on}
            }}>
    }}"""


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        (loop("Identity(c)"), "steps 4"),
        (loop("Less(i, many)", "absent", rows=False), "steps 100001"),
        (loop("Less(m, many)", "absent"), "steps 17"),
        (loop("Less(top, limit)", rows=False), "steps 4 conditional"),
    ],
    ids=["count", "counter", "doubling", "data"],
)
def test_loops(text, steps, tmp_path):
    feeds = ({"x": np.abs(ROWS), "limit": np.float32(limit)} for limit in (0, 2, 99))
    assert steps in str(check(tmp_path, text, *list(feeds)[: 1 if "100001" in steps else 3])[0])


def test_an_open_axis_bounds_a_loop(tmp_path):
    text = """(float[N, 3] x, bool c) => (float[N, 3] y, float[N, 3] z) <bool yes = {1}> {
        rows = Shape <end = 1> (x)
        y, z = Loop(rows, yes, x) <body =
            b (int64 i, bool go, float[N, 3] old) => (bool on, float[N, 3] new, float[3] row) {
                on = Identity(go)  row = Gather(old, i)
                new = If(c) <then_branch = t () => (float[N, 3] sum) { sum = Add(old, row) },
                             else_branch = e () => (float[N, 3] same) { same = Identity(x) }>
            }>
    }"""
    feeds = ({"x": ROWS[:rows], "c": c} for rows, c in ((1, True), (5, True), (3, False)))
    check(tmp_path, text, *feeds, shapes={"x": (range(1, 9), 3)})


def test_a_short_loop_whose_shapes_change_is_unrolled(tmp_path):
    text = """(float[3] x) => (float[?] y, float[?] z) <int64 most = {3}, bool yes = {1}> {
        none = SequenceEmpty()
        y, all = Loop(most, yes, x, none) <body =
            b (int64 i, bool c, float[?] old, seq(float[?]) s)
            => (bool d, float[?] new, seq(float[?]) t) {
                d = Identity(c)  other = Neg(old)  new = Concat <axis = 0> (old, other)
                t = SequenceInsert(s, other)
            }>
        z = ConcatFromSequence <axis = 0> (all)
    }"""
    assert "nn.loop" not in str(check(tmp_path, text, {"x": ROWS[0]})[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (loop("Less(top, limit)", "absent", rows=False), "has no bound"),
        (loop("Identity(c)", "absent"), "has no bound"),
        (loop("Less(top, limit)"), "the number of rows that it gathers"),
    ],
    ids=["data", "endless", "rows"],
)
def test_loops_that_are_refused(text, cause, tmp_path):
    with pytest.raises(TenfoldError, match=rf"\(Loop\): .*{cause}"):
        load(tmp_path, text)
