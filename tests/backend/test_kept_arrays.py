"""What a `call_packed` function may do with its arrays."""

import threading

import numpy as np
import pytest

import tenfold
from tests.backend.support import build, run_script


def test_kept_arrays_have_their_values_when_the_memory_is_gone():
    script = """
    import gc
    import tenfold.tvm as tvm
    from tenfold import te
    kept = []

    @tvm.register_func
    def keep(*arrays):
        arrays[-1].copyfrom(np.full(arrays[-1].shape, 4))
        views = [np.asarray(each)[::-1] for each in arrays]
        kept.append([arrays, views, np.from_dlpack(arrays[-1])])

    for size in (8, 1 << 20):  # On the stack, and in a mapping of its own.
        A, K = te.placeholder((size,)), te.constant(np.full(size, 3, "float32"))
        T = te.compute((size,), lambda i: A[i] + 1)
        E = te.extern((size,), [A, T, K], lambda i, o: te.call_packed("keep", *i, *o))
        f = tvm.build(te.create_schedule(E.op), [A, E])
        f(np.ones(size, "float32"), out := np.empty(size, "float32"))
        assert (out == 4).all()
        f(np.zeros(size, "float32"), np.empty(size, "float32"))
        kept.pop()
        del f, out
    gc.collect()
    for arrays, views, exported in kept:
        print(*(np.unique(each) for each in [*arrays, *views, exported]))
    """
    line = "[1.] [2.] [3.] [4.] [1.] [2.] [3.] [4.] [4.]\n"
    assert run_script(script, MALLOC_MMAP_THRESHOLD_="65536") == line * 2


def test_an_argument_of_the_kernel_is_not_copied():
    f = build("""
    func.func @f(%a: memref<3xi32>, %b: memref<3xi32> {tenfold.output}) {
      native.call_packed "kept.same"(%a, %b) : (memref<3xi32>, memref<3xi32>) -> ()
      func.return
    }""")
    seen = []
    tenfold.register_func("kept.same", lambda *arrays: seen.extend(arrays), override=True)
    f(a := np.ones(3, "int32"), b := np.ones(3, "int32"))
    assert [np.shares_memory(*pair) for pair in zip(seen, (a, b), strict=True)] == [True, True]
    assert [each.flags.writeable for each in seen] == [False, True]


def test_threads_of_a_loop_keep_each_others_writes():
    f = build("""
    func.func @f(%whole: memref<1x2xf32> {tenfold.output}) {
      %a = memref.reinterpret_cast %whole to offset: [0], sizes: [2], strides: [1]
        : memref<1x2xf32> to memref<2xf32>
      affine.for %i = 0 to 2 {
        %n = arith.index_cast %i : index to i32
        native.call_packed "kept.mine"(%a, %n) : (memref<2xf32>, i32) -> ()
      } {tenfold.loop = "parallel"}
      func.return
    }""")
    both = threading.Barrier(2, timeout=60)

    @tenfold.register_func("kept.mine", override=True)
    def mine(a, i):
        both.wait()
        a[i] = (-0.0, 5)[i]

    before = tenfold.get_num_threads()
    tenfold.set_num_threads(2)
    try:
        f(a := np.float32([[0, np.nan]]))
    finally:
        tenfold.set_num_threads(before)
    assert a.tobytes() == np.float32([-0.0, 5]).tobytes()


@pytest.mark.parametrize("rows", [0, 3])
def test_an_array_that_is_passed_twice_is_one_array(rows):
    f = build("""
    func.func @f(%whole: memref<?x2xi32> {tenfold.output}, %count: index) {
      %a = memref.reinterpret_cast %whole to offset: [0], sizes: [%count], strides: [1]
        : memref<?x2xi32> to memref<?xi32>
      native.call_packed "kept.twice"(%a, %a) : (memref<?xi32>, memref<?xi32>) -> ()
      func.return
    }""")

    @tenfold.register_func("kept.twice", override=True)
    def twice(a, b):
        a += 1
        b *= 3

    f(a := np.ones((rows, 2), "int32"), rows * 2)
    assert a.tolist() == [[6, 6]] * rows
