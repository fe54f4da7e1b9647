"""The names of signatures, `shapes=`, and `outputs=`."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tenfold.cli import main
from tests.tflite.support import Net, assert_equal, litert


def difference():
    net = Net()
    b = net.input([1, 1], "float32", name="serving_default_b:0", open_axes=[0, 1])
    a = net.input([2, 3], "float32", name="serving_default_a:0")
    y = net.op("SUB", [a, b], net.output([2, 3], "float32", name="PartitionedCall:0"))
    net.signature({"a": a, "b": b}, {"difference": y})
    return net


def test_signature_names_and_resized_inputs(tmp_path):
    net, a, b = difference(), np.float32([[1], [2], [4]]), np.float32([[8, 16]])
    shapes = {"a": a.shape, "serving_default_b:0": b.shape}
    model = tenfold.load(net.save(tmp_path), shapes=shapes, outputs=["difference"])
    assert_equal([model.compile()(a=a, b=b)], litert(net, [b, a]))
    assert model.layer("difference") == model.layer("PartitionedCall:0")
    scheduled = []
    model.compile(schedules={"difference": lambda _, out: scheduled.append(out.name)})
    assert scheduled == ["PartitionedCall:0"]
    (cut,) = tenfold.load(net.save(tmp_path), shapes=shapes, outputs=["a"]).outputs
    assert cut.shape == a.shape


def test_an_open_axis_has_the_signature_name(tmp_path):
    model = tenfold.load(difference().save(tmp_path), shapes={"a": (range(1, 4), 3), "b": (1, 3)})
    assert model.open_axes == {"a_0": range(1, 4)}


def test_a_cut_at_a_tensor_that_is_no_layer_is_verified(tmp_path, capsys):
    net = Net()
    x = net.input([2, 3], "float32", name="x")
    net.op("SHAPE", [x], net.output([2], "int32", name="size"), outType=2)
    assert main(["verify", str(net.save(tmp_path)), "--output", "size", "--output", "x"]) == 0
    assert capsys.readouterr().out.startswith("equal")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"'serving_default_b:0' has the open shape \[\?, \?\]"),
        ({"shapes": {"b": (1, 3), "c": (1,)}}, "names 'c'.*'serving_default_b:0' or 'b', "),
        ({"shapes": {"b": (1, -1)}}, "an open axis needs bounds"),
        ({"shapes": {"b": (None, 3)}}, "an open axis needs bounds"),
        ({"shapes": {"b": (3,)}}, "give a size for each axis"),
        ({"shapes": {"b": (1, 4)}}, "broadcast"),
        ({"outputs": ["diference"]}, "did you mean 'difference'"),
    ],
)
def test_wrong_names_and_shapes(tmp_path, options, cause):
    with pytest.raises(TenfoldError, match=cause) as error:
        tenfold.load(difference().save(tmp_path), **options)
    assert "corrupt" not in str(error.value)


def test_a_cut_comes_before_the_checks(tmp_path):
    net = Net()
    x, text = net.input([4], "float32"), net.input([1], "string")
    kept = net.op("NEG", [x], net.tensor([4], "float32", name="kept"))
    net.op("CUSTOM", [kept, text], net.output([4], "float32", name="last"), "Decoder")
    with pytest.raises(TenfoldError, match=r"(?s)is string.*\(Decoder\).*outputs=\['kept'\]"):
        tenfold.load(path := net.save(tmp_path))
    run = tenfold.load(path, outputs=["kept"]).compile()
    assert run(np.float32([1, 2, 3, 4])).tolist() == [-1, -2, -3, -4]


def test_verify_compares_a_spectrum_as_complex_numbers(tmp_path, capsys):
    net = Net()
    x, lengths = net.input([3, 1, 64], "float32"), net.constant([1, 64])
    net.result("COMPLEX_ABS", [net.op("RFFT2D", [x, lengths], net.tensor([3, 1, 33], "complex64"))])
    assert main(["verify", str(net.save(tmp_path)), "--samples", "2"]) == 0
    assert "2 layers" in capsys.readouterr().out
