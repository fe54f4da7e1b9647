"""Files as people save them give what clean ones give, or a message with the cause."""

import io
import json
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import tenfold
from tenfold import TenfoldError
from tenfold.analysis.tuning_log import read_log
from tenfold.backend.tensors import TensorInfo
from tenfold.cli import main
from tenfold.frontend.images import read_images
from tenfold.frontend.labels import read_labels
from tenfold.programs.network import NetworkProgram
from tenfold.programs.protocol import Options
from tenfold.programs.samples import read_samples
from tests.bnn.models import npy_bytes
from tests.onnx import support as onnx_support
from tests.support.environment import ROOT
from tests.tflite import support as tflite_support

FOLDER = ROOT / "tests/interface/parameter_folder"
MODEL = ROOT / "tests/interface/ir_version_1/model.mlir"
LOG = ROOT / "tests/tuning/version1.jsonl"

EDITORS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines at the end": lambda text: (text + "\n \n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}


@pytest.fixture(params=EDITORS)
def editor(request):
    return request.param


def test_a_header_and_its_classes(tmp_path, editor):
    folder = shutil.copytree(FOLDER, tmp_path / "mes réseaux")
    for name in ("config.h", "classes.txt"):
        (folder / name).write_bytes(EDITORS[editor]((FOLDER / name).read_text()))
    if editor == "blank lines":  # BNN-PYNQ takes each for a class.
        with pytest.warns(UserWarning, match="line 1 of"), pytest.raises(TenfoldError):
            tenfold.load(folder)
        shutil.copy(FOLDER / "classes.txt", folder)
    assert str(tenfold.load(folder)) == str(tenfold.load(FOLDER))


def test_labels(tmp_path, editor):
    (tmp_path / "labels").write_bytes(EDITORS[editor]("café\nt shirt\ncafé\n"))
    assert read_labels(tmp_path / "labels", ["t shirt", "café"]).tolist() == [1, 0, 1]


def test_mlir(tmp_path, editor):
    (tmp_path / "a.mlir").write_bytes(EDITORS[editor](MODEL.read_text() + "// déjà vu\n"))
    assert str(tenfold.load(tmp_path / "a.mlir")) == str(tenfold.load(MODEL))


def test_a_tuning_log(tmp_path, editor):
    (tmp_path / "log").write_bytes(EDITORS[editor](LOG.read_text()))
    assert read_log(tmp_path / "log") == read_log(LOG)


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "utf-16"])
@pytest.mark.parametrize("name", ["config.h", "classes.txt", "a.mlir", "labels", "log"])
def test_text_that_is_not_utf8_is_refused_by_name(tmp_path, name, encoding):
    folder = shutil.copytree(FOLDER, tmp_path / "net")
    (path := folder / name).write_text("鳥\n魚\n", encoding)
    read = {"a.mlir": tenfold.load, "labels": lambda p: read_labels(p, "鳥魚"), "log": read_log}
    with pytest.raises(TenfoldError, match=f"{name}.* not UTF-8"):
        read.get(name, lambda _: tenfold.load(folder))(path)


@pytest.mark.parametrize("support", [onnx_support, tflite_support], ids=["onnx", "tflite"])
def test_a_model_under_any_name(tmp_path, support):
    path = support.classifier().save(tmp_path)
    renamed = shutil.copy(path, tmp_path / f"Modèle (2){path.suffix.upper()}")
    assert str(tenfold.load(renamed)) == str(tenfold.load(path))


def test_a_command_with_spaces_accents_and_capitals(tmp_path, capsys):
    (folder := tmp_path / "mes données").mkdir()
    x = (np.arange(12).reshape(2, 6) * 41 % 256 - 128).astype(np.int8)
    (folder / "entrée 1.NPY").write_bytes(npy_bytes(x))
    model, output = shutil.copy(MODEL, folder / "modèle.MLIR"), folder / "résultat.NPZ"
    assert main(["run", str(model), str(folder), "-o", str(output), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["inputs"] == [str(folder / "entrée 1.NPY")]
    with np.load(output) as saved:
        np.testing.assert_array_equal(saved["y"], tenfold.load(MODEL).compile()(x))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("ends", ["<", ">"])
def test_arrays(tmp_path, version, order, ends):
    def saved(array):
        stored = np.array(array, array.dtype.newbyteorder(ends), order=order)
        np.lib.format.write_array(stream := io.BytesIO(), stored, version)
        (tmp_path / "a.npy").write_bytes(stream.getvalue())
        return tmp_path / "a.npy"

    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    ((found,),) = read_samples([saved(x)], [TensorInfo("x", "float32", x.shape)]).inputs
    np.testing.assert_array_equal(found, x, strict=True)

    network, pixels = tenfold.load(FOLDER), x.reshape(3, 2, 4).astype(np.int16) * 41 % 256
    for given in (pixels, words := network.pack(pixels)):
        ((read,),) = NetworkProgram(network, Options()).read_samples([saved(given)]).inputs
        np.testing.assert_array_equal(read, words, strict=True)


GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
DEEP = GREY.astype(np.uint16) * 257
PICTURES = {
    "grey.png": Image.fromarray(GREY),
    "grey.pgm": Image.fromarray(GREY),
    "rgb.bmp": Image.fromarray(GREY).convert("RGB"),
    "rgba.png": Image.fromarray(GREY).convert("RGBA"),
    "grey and alpha.png": Image.fromarray(GREY).convert("LA"),
    "palette.png": Image.fromarray(GREY).convert("P"),
    "palette.gif": Image.fromarray(GREY).convert("P"),
    "cmyk.tiff": Image.fromarray(GREY).convert("CMYK"),
    "deep.png": Image.fromarray(DEEP),
    "deep.pgm": Image.fromarray(DEEP.astype(np.int32)),
    "deep.tiff": Image.fromarray(DEEP.astype(">u2")),
}


def assert_is_grey(path):
    """To a network and to a model, that takes grey or colour."""
    for channels in (1, 3):
        expected = np.repeat(GREY[None, :, :, None], channels, axis=3)
        np.testing.assert_array_equal(read_images(path, expected.shape[1:]), expected)
        ((found,),) = read_samples([path], [TensorInfo("x", "uint8", expected.shape)]).inputs
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_of_every_mode(tmp_path, name):
    PICTURES[name].save(tmp_path / name)
    assert_is_grey(tmp_path / name)


@pytest.mark.parametrize("name", ["grey.png", "palette.png", "deep.png", "cmyk.tiff"])
@pytest.mark.parametrize(("orientation", "turn"), [(3, "180"), (6, "90"), (8, "270")])
def test_pictures_that_exif_turns(tmp_path, name, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURES[name].transpose(Image.Transpose[f"ROTATE_{turn}"]).save(tmp_path / name, exif=exif)
    assert_is_grey(tmp_path / name)


def transparent(name):
    """A picture of grey 100 whose first row is transparent, and the options to save it with."""
    grey = np.full((4, 4), 100, np.uint8)
    grey[0] = 30
    alpha = np.where(grey == 30, 0, 255).astype(np.uint8)
    plain, palette = Image.fromarray(grey), Image.fromarray(grey).convert("P")
    return {
        "rgba.png": (Image.fromarray(np.dstack([grey] * 3 + [alpha])), {}),
        "rgba.tiff": (Image.fromarray(np.dstack([grey] * 3 + [alpha])), {}),
        "la.png": (Image.fromarray(np.dstack([grey, alpha])), {}),
        "palette.png": (palette, {"transparency": 30}),
        "palette.gif": (palette, {"transparency": 30}),
        "grey.png": (plain, {"transparency": 30}),
        "rgb.png": (plain.convert("RGB"), {"transparency": (30, 30, 30)}),
        "deep.png": (Image.fromarray(grey * np.uint16(257)), {"transparency": 30 * 257}),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        "rgba.png",
        "rgba.tiff",
        "la.png",
        "palette.png",
        "palette.gif",
        "grey.png",
        "rgb.png",
        "deep.png",
    ],
)
def test_the_ground_shows_through_every_kind_of_transparency(tmp_path, name):
    picture, options = transparent(name)
    picture.save(path := tmp_path / name, **options)
    for channels, canvas in ((1, 0), (3, 255)):
        shape = (1, 4, 4, channels)
        ((for_model,),) = read_samples([path], [TensorInfo("x", "uint8", shape)]).inputs
        for found, ground in ((read_images(path, shape[1:]), canvas), (for_model, 255)):
            expected = np.broadcast_to(np.reshape([ground, 100, 100, 100], (4, 1, 1)), shape)
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("depth", "colour", "row", "key", "other"),
    [
        (2, 0, b"\x60", b"\0\1", 170),
        (4, 0, b"\x58", b"\0\5", 136),
        (16, 2, b"\x10\x20" * 3 + b"\x20\x20" * 3, b"\x10\x20" * 3, 32),
    ],
)
def test_a_transparent_colour_that_has_not_8_bits(tmp_path, depth, colour, row, key, other):
    """Pillow cannot write these."""
    header = b"IHDR" + struct.pack(">IIBB3x", 2, 1, depth, colour)
    chunks = [header, b"tRNS" + key, b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert read_images(tmp_path / "a.png", (1, 2)).tolist() == [[[0, other]]]


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_shows_in_a_model_whether_it_is_black_or_white(tmp_path, ink):
    Image.fromarray(np.dstack([np.full_like(GREY, ink), GREY])).save(path := tmp_path / "a.png")
    ((found,),) = read_samples([path], [TensorInfo("x", "uint8", GREY.shape)]).inputs
    np.testing.assert_array_equal(found, GREY if ink else 255 - GREY)
    np.testing.assert_array_equal(read_images(path, GREY.shape)[0], GREY if ink else 0)


def test_pixels_of_no_known_range_are_refused(tmp_path):
    Image.fromarray(GREY / np.float32(255)).save(tmp_path / "a.tiff")
    with pytest.raises(TenfoldError, match=r"a.tiff': .*32-bit pixels"):
        read_images(tmp_path / "a.tiff", GREY.shape)
