"""Other libraries' arrays as outputs, and the advice for arrays that do not fit."""

import gc

import numpy as np
import pytest

import tenfold
import tenfold.tvm as tvm
from tenfold import te


@pytest.fixture(scope="module")
def increment():
    A = te.placeholder((3,), "int16", name="A")
    B = te.compute((3,), lambda i: (A[i] + 1).astype("int16"), name="B")
    return tenfold.build(te.create_schedule(B.op), [A, B])


class Versioned:
    def __init__(self, data):
        self.data, self.__dlpack_device__ = data, data.__dlpack_device__

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)


class Unversioned(Versioned):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class IgnoresVersions(Versioned):
    def __dlpack__(self, **options):
        return self.data.__dlpack__()


def shared(data):
    return tvm.nd.from_dlpack(Unversioned(data))


WRAPPERS = [Versioned, Unversioned, IgnoresVersions, tvm.nd.from_dlpack, shared]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_an_output_is_written_in_place(increment, wrap):
    increment(wrap(np.int16([1, 2, 3])), wrap(b := np.zeros(3, "int16")))
    assert b.tolist() == [2, 3, 4]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_read_only_output_is_refused(increment, wrap):
    data = bytes(6)
    with pytest.raises(tenfold.TenfoldError, match=r"writable|readonly"):
        increment(np.int16([1, 2, 3]), wrap(np.frombuffer(data, "int16")))
    assert not any(data)


def test_the_buffer_protocol_can_say_what_old_dlpack_cannot(increment):
    class Immutable(bytes):
        def __dlpack__(self, stream=None):
            return np.zeros(6, "uint8").__dlpack__()

    assert not np.asarray(tvm.nd.from_dlpack(Immutable(6))).flags.writeable
    increment(tvm.nd.from_dlpack(np.frombuffer(bytes(6), "int16")), b := tvm.nd.empty(3, "int16"))
    assert b.numpy().tolist() == [1, 1, 1]


def test_a_shared_array_keeps_its_memory():
    array = shared(np.arange(1 << 20))
    gc.collect()
    assert (array.numpy() == np.arange(1 << 20)).all()


@pytest.mark.parametrize(
    "output",
    [
        np.zeros(6, "int16")[::2],
        np.zeros(3, "int32"),
        np.zeros(3, ">i2"),
        np.zeros(7, "uint8")[1:].view("int16"),
    ],
)
def test_an_output_is_never_to_be_converted(increment, output):
    with pytest.raises(tenfold.TenfoldError, match=r"; it is an output.*numpy\.empty[^;]*$"):
        increment(np.int16([1, 2, 3]), output)


@pytest.mark.parametrize(
    ("values", "fits"),
    [
        (np.int64([1, -2, 32767]), True),
        (np.float32([1, 2, 3]), True),
        (np.array([1, 2, 3], ">i2"), True),
        (np.uint16([1, 2, 40000]), False),
        (np.float64([1, 2, 0.5]), False),
        (np.float64([1, 2, np.nan]), False),
        (np.array(["1", "2", "x"]), False),
    ],
)
def test_astype_is_advised_only_where_it_keeps_the_values(increment, values, fits):
    with pytest.raises(tenfold.TenfoldError, match="must have dtype int16") as caught:
        increment(values, np.empty(3, "int16"))
    assert ("astype" in str(caught.value)) == fits
