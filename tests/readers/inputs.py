"""The files that `tenfold run` takes images and labels from."""

import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
from PIL import Image

from tenfold import TenfoldError
from tenfold.backend.tensors import TensorInfo
from tenfold.frontend.labels import read_labels
from tenfold.programs.network import NetworkProgram
from tenfold.programs.protocol import Options
from tenfold.programs.samples import read_samples
from tests.bnn.models import Spec, cifar_bytes, idx_bytes, npy_bytes, random_model
from tests.readers.mutations import mutate_bytes, mutate_text, mutate_text_file
from tests.readers.reader import Reader, each_file

_CLASSES = ["ant", "bee", "cow", "dog"]
_LABELS = np.array([2, 0, 3])


def _images(*shape):
    return np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)


def _reader(files, shape, mutate):
    """Each file is tried plain and gzipped, as a network's input, a model's, and as labels."""
    network = random_model(shape, "bit", [Spec(4, None)]).network()
    info = TensorInfo("x", "uint8", (1, *shape))
    uses = [
        lambda path: NetworkProgram(network, Options()).read_samples([path]),
        lambda path: read_samples([path], [info]),
        lambda path: read_labels(path, _CLASSES),
    ]

    def read(path):
        accepted = 0
        for use in uses:
            with suppress(TenfoldError):
                use(path)
                accepted += 1
        if not accepted:
            uses[0](path)

    def mutate_zipped(data, random):
        match random.randrange(5):
            case 0:
                return gzip.compress(mutate(data, random), 1, mtime=0)
            case 1:
                return mutate_bytes(gzip.compress(data, 1, mtime=0), random, head=12)
        return mutate(data, random)

    return Reader([{name: data} for name, data in files.items()], each_file(mutate_zipped), read)


def idx(scratch):
    arrays = {"images": _images(6, 5), "channels": _images(6, 5, 1), "labels": _LABELS}
    files = {f"{name}-idx{a.ndim}-ubyte": idx_bytes(a) for name, a in arrays.items()}
    return _reader(files, (6, 5), lambda data, random: mutate_bytes(data, random, head=20))


def cifar(scratch):
    records = cifar_bytes(_images(32, 32, 3), _LABELS)
    files = {"batch.bin": records, "ONE.BIN.GZ": records[:3073]}
    return _reader(files, (32, 32, 3), lambda data, random: mutate_bytes(data, random, head=8))


def _npz_bytes(member, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("x.npy"), member, method)
    return stream.getvalue()


def arrays(scratch):
    images = _images(6, 5)
    files = {
        "a.npy": npy_bytes(images),
        "b.npy": npy_bytes(np.asfortranarray(images, ">i4")),
        "labels.npy": npy_bytes(_LABELS),
        "labels.txt": b"cow\nant\ndog\n",
        "indices.txt": b"2\n0\n3\n",
    }

    def mutate(data, random):
        if not data.startswith(b"\x93NUMPY"):
            return mutate_text_file(data.decode(), random)
        if random.random() < 0.2:
            return mutate_bytes(_npz_bytes(data, random.choice([0, 8])), random)
        if random.random() < 0.3:
            data = mutate_bytes(data, random, head=80)
        else:
            others = ["'<f4' '|O' '<U9' '|V0' '<M8' '|b1' '<c8' '<u8' '|S0' 'i4,i4' '(2,)u1' True"]
            header = mutate_text(data[10:128].decode(), random, others).encode()[:65535]
            data = data[:8] + len(header).to_bytes(2, "little") + header + data[128:]
        return _npz_bytes(data) if random.random() < 0.2 else data

    return _reader(files, (6, 5), mutate)


def pictures(scratch):
    picture, exif, files = Image.fromarray(_images(9, 12, 3)[0]), Image.Exif(), {}
    exif[0x0112] = 6
    for name in ("RGB.jpg", "RGBA.png", "P.png", "I;16.png", "P.gif", "L.bmp", "RGB.tiff", "L.pgm"):
        source = picture.convert("L") if name.startswith("I") else picture
        source.convert(name.partition(".")[0]).save(scratch / name, exif=exif)
        files[name] = (scratch / name).read_bytes()
    return _reader(files, (8, 8, 3), lambda data, random: mutate_bytes(data, random, head=100))
