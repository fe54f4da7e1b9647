"""What the commands do for real models: real numbers in and out, tables, open axes and refusals."""

import json
import shlex

import numpy as np
import onnx.parser
import pytest
from PIL import Image

import tenfold
from tenfold import nn
from tenfold.backend.tensors import TensorInfo
from tenfold.cli import main
from tenfold.dialects.model_attributes import Quantization
from tenfold.driver.model.model import Model
from tenfold.errors import TenfoldError
from tenfold.frontend.labels import read_labels
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.programs.classes import classes_of
from tenfold.programs.pixel_scaling import Normalisation
from tenfold.programs.reports import short_names
from tenfold.programs.samples import read_samples

PETS = ["cat", "dog, small", "fish"]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else out + err

    return run


def save_onnx(signature, body):
    head = '<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>'
    onnx.save(onnx.parser.parse_model(f"{head} net {signature} {{ {body} }}"), "net.onnx")


def test_floats_go_into_a_quantised_model_and_scores_come_out(command, tmp_path):
    builder = ModelBuilder()
    x = builder.input("x", (1, 3), "int8", Quantization(0.5, -10))
    y = builder.layer(nn.maximum(x, -100), "y", "TEST", 0)
    Model(builder.finish([Port("y", y, Quantization(0.25, 6))])).save("net.mlir")
    (tmp_path / "pets.csv").write_text('index,display_name\n0,cat\n1,"dog, small"\n2,fish\n')
    np.save("x.npy", np.float64([[1.2, 20, -3]]))
    line = command("run net.mlir x.npy --classes pets.csv --top 2")
    assert line == "x.npy\tdog, small\t[ -8  30 -16]\tdog, small: 6, cat: -3.5\n"
    (top,) = command("run net.mlir x.npy --mean 2 --std 2 --json")["top"]
    assert [(each["class"], each["score"]) for each in top] == [(1, 0.5), (0, -4.25), (2, -5.25)]
    np.save("x.npy", np.float32([[1e9, 0, 0]]))
    assert "1 of 3 values lie outside the range of input 'x', -59 to 68.5" in command(
        "run net.mlir x.npy"
    )
    np.save("x.npy", np.float32([[np.nan, 0, 0]]))
    assert "it holds NaN" in command("run net.mlir x.npy", 1)
    np.save("x.npy", np.int8([[1, 0, 0]]))
    assert "apply to pictures and to arrays of floats" in command("run net.mlir x.npy --mean 1", 1)


@pytest.mark.parametrize("shape", [(1, 3, 2, 2), (1, 2, 2, 3)])
@pytest.mark.parametrize("white", [1, 255])
def test_each_channel_has_a_mean_and_a_deviation(tmp_path, shape, white):
    mean, std, colour = (
        np.array([0.485, 0.456, 0.406]),
        np.array([0.229, 0.224, 0.225]),
        (255, 51, 0),
    )
    Image.new("RGB", (2, 2), colour).save(tmp_path / "a.png")
    real = np.broadcast_to(np.divide(colour, 255), (1, 2, 2, 3))
    order = (0, 3, 1, 2) if shape[1] == 3 else (0, 1, 2, 3)
    np.save(tmp_path / "b.npy", real.transpose(order) * white)
    given = Normalisation(None, (mean * white).tolist(), (std * white).tolist())
    expected = ((real - mean) / std).transpose(order)
    for (x,) in read_samples([tmp_path], [TensorInfo("x", "float32", shape)], given).inputs:
        np.testing.assert_allclose(x, expected, rtol=1e-6)
    for (x,) in read_samples([tmp_path], [TensorInfo("x", "int8", shape, 0.02, 3)], given).inputs:
        np.testing.assert_array_equal(x, np.rint(expected / 0.02) + 3)
    with pytest.raises(TenfoldError, match="--mean has 2 numbers"):
        read_samples(
            [tmp_path / "a.png"], [TensorInfo("x", "float32", shape)], Normalisation(None, [0, 0])
        )


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("label\nfish\ncat\n", None),
        ("fish\ncat\n", None),
        (",label\r\n0,2\r\n1,0\r\n", None),
        ("\ufeffFile;Animal\nphotos/b.png;cat\nother.png;dog, small\nphotos\\a.png;fish\n\n", None),
        ("b\t0\na\t2\n", None),
        ('guess, truth\ncat, "fish"\ncat, cat\n', "Truth"),
        ("1,2\n1,0\n", "2"),
        (",0\n0,2\n1,0\n", None),
        ("0\n2\n0\n", "0"),
        (",label\n0,2.0\n1,0.0\n", None),
        ("sep=;\r\nid;label\r\n1;fish\r\n2;cat\r\n", None),
        ("out/a.png,cat\nin/b.png,cat\nin/a.png,fish\n", None),
    ],
)
def test_labels_are_a_column(tmp_path, text, column):
    (path := tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_labels(path, PETS, column, ["in/a.png", "in/b.png"]).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("guess,truth\ncat,fish\n", None, "nothing says which column to read.*'guess', 'truth'"),
        ("a,b\ncat,fish\n", "c", "no single column 'c'"),
        ("id,label\n1,dog, small\n", None, "row 2 has 3 cells"),
        ("id,label\n1,cat\n2,bird\n", None, "'bird', is neither a class name nor an index"),
        ("\n", "1", "no single column"),
        ("Pets,\nid,animal\n1,cat\n", None, "delete the rows above the headings"),
        ("b.png,cat\nc.png,fish\n", None, "no row for 'a.png' alone"),
        ("a.png,cat\na.png,fish\nb.png,cat\n", None, "no row for 'a.png' alone"),
    ],
)
def test_a_table_that_is_unclear_is_refused(tmp_path, text, column, message):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(TenfoldError, match=message):
        read_labels(path, PETS, column, ["a.png", "b.png"])


def test_accents_match_in_either_form_and_names_need_classes(tmp_path):
    (path := tmp_path / "labels.txt").write_text("cafe\u0301\nth\u00e9\n", "utf-8")
    assert read_labels(path, ["the\u0301", "caf\u00e9"]).tolist() == [1, 0]
    with pytest.raises(TenfoldError, match="Names need --classes"):
        read_labels(path, ["0", "1"])


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ('0,cat\n1,"dog, small"\n2,fish\n', None),
        ("cat\ndog, small\nfish\n", None),
        ("id;code;english\n0;a;cat\n1;b;dog, small\n2;c;fish\n", "english"),
        (',name,class_id\n0,fish,2\n1,cat,0\n2,"dog, small",1\n', None),
        ("2\tfish\n0\tcat\n1\tdog, small\n", None),
        ("name;rank\ncat;2\ndog, small;0\nfish;1\n", None),
    ],
)
def test_classes_are_a_column(tmp_path, text, column):
    (path := tmp_path / "classes.csv").write_text(text)
    assert classes_of(TensorInfo("y", "float32", (1, 3)), str(path), True, column).names == PETS


def test_a_class_needs_a_name(tmp_path):
    (path := tmp_path / "classes.csv").write_text("id,name\n0,cat\n1,\n")
    with pytest.raises(TenfoldError, match="row 3 names no class"):
        classes_of(TensorInfo("y", "float32", (1, 2)), str(path), True)


def test_a_model_that_cannot_be_compiled_is_inspected_and_cut(command):
    save_onnx(
        "(float[1, n] x) => (float[1, n] y)",
        "a = Relu(x) b = Neg(a) c = mine.Odd(b) d = mine.Odd(c) y = mine.Odder(d, a)",
    )
    refusal = command("compile net.onnx", 1)
    assert "open shape [1, ?]" in refusal
    assert "layers 'c', 'd' (mine.Odd): the operator is not supported" in refusal
    assert refusal.count("\n") <= 5

    text = command("inspect net.onnx --shape x=1x4")
    assert [line.split()[1] for line in text.split("\n") if line.startswith("missing")] == list(
        "cdy"
    )
    assert text.endswith("runs with: --output b --output a\n")
    report = command("inspect net.onnx --shape x=1x4 --json")
    assert not report["compiles"]
    assert [layer["alive_bytes"] for layer in report["layers"][:2]] == [16, 32]

    np.save("x.npy", np.float32([[1, -2, 3, -4]]))
    cut = "net.onnx --shape x=1x4 --output b --output a"
    outputs = command(f"run {cut} x.npy --json")["outputs"]
    assert outputs == {"b": [[-1, 0, -3, 0]], "a": [[1, 0, 3, 0]]}
    assert command(f"verify {cut} --samples 2").startswith("equal")


@pytest.mark.parametrize("shape", ["x", "x=1x", "x=0", "x=9..2", "x=1 --shape x=1"])
def test_a_shape_that_means_nothing_is_wrong_usage(command, shape):
    assert "argument --shape" in command(f"inspect net.onnx --shape {shape}", 2)


def test_open_axes_on_the_command_line(command):
    save_onnx("(float[1, n] x, float[1, n] y) => (float[1, n] z)", "s = Add(x, y) z = Softmax(s)")
    shapes = "--shape x=1x2..10:2 --shape y=1x2..10:2"
    report = command(f"inspect net.onnx {shapes} --json")
    assert report["outputs"][0]["shape"] == [1, "2..10:2"]
    assert "on 4 samples" in command(f"verify net.onnx {shapes} --samples 4")
    assert "a call" in command(f"bench net.onnx {shapes} --layers --seconds 0.001")
    np.savez("in.npz", x=np.zeros((1, 4)), y=np.ones((1, 4)))
    report = command(f"run net.onnx {shapes} in.npz --json")
    assert (report["outputs"], len(report["top"][0])) == ({"z": [[0.25] * 4]}, 4)


@pytest.mark.parametrize(("batch", "samples"), [("3", 6), ("1..3", 4)])
def test_a_batch_of_a_file_for_one_sample_is_verified_sample_by_sample(command, batch, samples):
    save_onnx(
        "(float[1, 2, 3] x, float[6] shared) => (float[1, 6] y, float total)",
        "to = Constant<value_ints = [1, -1]>() flat = Reshape(x, to) y = Add(flat, shared) "
        "total = ReduceSum<keepdims = 0>(y)",
    )
    text = command(f"verify net.onnx --batch {batch} --samples 2")
    assert text.startswith("equal")
    assert f"on {samples} samples" in text
    assert "the layers are those of one sample" in command(f"inspect net.onnx --batch {batch}")


def test_the_options_that_a_refusal_suggests_can_be_pasted(command):
    save_onnx(
        "(float[1, n] x) => (float[1, n] y, float[1, n] z)", "a = Neg(x) y = mine.Odd(a) z = Abs(x)"
    )
    model = onnx.load("net.onnx")
    first, second, third = model.graph.node
    model.graph.input[0].name = first.input[0] = third.input[0] = "it's $x=1"
    first.output[0] = second.input[0] = "-a;b"
    onnx.save(model, "net.onnx")
    text = command("inspect net.onnx")
    assert "runs with" not in text
    shape = text.partition(" or --shape ")[2].partition("\n")[0].replace("N", "2")
    cut = command(f"inspect net.onnx --shape {shape}").partition("runs with: ")[2]
    np.save("x.npy", np.float32([[1, -2]]))
    outputs = command(f"run net.onnx x.npy --shape {shape} {cut} --json")["outputs"]
    assert outputs == {"-a;b": [[-1, 2]], "z": [[1, 2]]}


def test_an_open_input_alone_is_no_reason_to_cut(command):
    save_onnx("(float[1, n] x, float[1] k) => (float[1, n] y)", "a = Neg(k) y = Add(x, a)")
    assert "--output" not in command("inspect net.onnx")


def test_shortened_names_stay_apart():
    names = [f"model/depthwise_conv2d{n}/depthwise;{'bias/' * 12}" for n in ("", "_1", "_12")]
    shown = short_names([*names, "short", "x" * 99])
    assert len(set(shown)) == 5
    assert max(map(len, shown)) < 55
    assert shown[3] == "short"


def test_samples_may_give_outputs_of_different_shapes(command):
    save_onnx("(float[1, n] x) => (float[1, n] y)", "y = Neg(x)")
    np.save("a.npy", np.float32([[1, 2]]))
    np.save("b.npy", np.float32([[3, 4, 5]]))
    run = "run net.onnx a.npy b.npy --shape x=1x1..4"
    assert command(run) == "a.npy\t[-1. -2.]\nb.npy\t[-3. -4. -5.]\n"
    assert command(f"{run} --json")["outputs"] == {"y": [[[-1, -2]], [[-3, -4, -5]]]}
    assert "they make no stack" in command(f"{run} -o y.npy", 1)
    assert "leave out --labels" in command(f"{run} --labels a.npy", 1)
    assert "whole batches of 2" in command("run net.onnx a.npy --shape x=1x2 --batch 2", 1)


def test_a_bad_index_is_told_in_the_words_of_the_model(command):
    save_onnx(
        "(float[2, 3] table, int64[2, 1] ids, int64[1, 2] at) => (float[2, 1] y, float[2, 3] z)",
        "y = GatherElements<axis = 1>(table, ids) one = Constant<value_floats = [1.0]>() "
        "z = ScatterND(table, at, one)",
    )
    table, ids, at = np.zeros((2, 3), np.float32), np.int64([[0], [2]]), np.int64([[0, 2]])
    run = tenfold.load("net.onnx").compile()
    with pytest.raises(TenfoldError, match=r"^layer 'z': an index is out of bounds; correct"):
        run(table, ids, at + 1)
    with pytest.raises(TenfoldError, match=r"as in run\(\*\*inputs\)"):
        run({"table": table, "ids": ids, "at": at})
    with pytest.raises(TenfoldError, match=r"use numpy\.array\(x, 'int64'\)"):
        run(table, ids, at.tolist())
    run.save("net.tenfold")
    assert "load_compiled reads" in command("inspect net.tenfold", 1)
    np.savez("good.npz", table, ids, at)
    np.savez("bad.npz", table, ids + 1, at)
    assert command("run net.onnx good.npz bad.npz", 1) == (
        "tenfold: error: cannot run 'bad.npz': layer 'y': an index from 'ids' is out of bounds "
        "for axis 1 of 'table', whose shape is [2, 3]; correct the model's input\n"
    )


def test_a_classifier_with_state_can_be_reset_for_each_sample(command):
    builder = ModelBuilder()
    before = builder.state("before", np.zeros((1, 2), np.int32))
    y = builder.layer(nn.add(builder.input("x", (1, 2), "int32"), before), "y", "TEST", 0)
    builder.update(before, y)
    Model(builder.finish([Port("y", y)])).save("net.mlir")
    np.save("x.npy", np.int32([[9, 0], [0, 1]]))
    assert "give --reset" in command("run net.mlir x.npy")
    assert "give --reset" not in command("run net.mlir x.npy --reset")
    assert command("run net.mlir x.npy --json")["classes"] == [0, 0]
    assert command("run net.mlir x.npy --reset --json")["classes"] == [0, 1]


def test_one_quantised_score_is_shown_as_a_real_number(command):
    builder = ModelBuilder()
    y = builder.layer(nn.maximum(builder.input("x", (1, 1), "uint8"), 1), "y", "TEST", 0)
    Model(builder.finish([Port("y", y, Quantization(1 / 256, 0))])).save("net.mlir")
    np.save("x.npy", np.uint8([[64], [128]]))
    assert command("run net.mlir x.npy") == "x.npy[0]\t[64]\t0.25\nx.npy[1]\t[128]\t0.5\n"
