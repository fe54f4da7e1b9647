"""config.h and parameter folders."""

import tenfold
from tenfold.frontend.bnn.config import Config, format_config
from tenfold.frontend.bnn.folder import read_overlay
from tenfold.target.fpga.overlays import OVERLAYS
from tests.bnn.models import Spec, random_model, small_dense
from tests.readers.mutations import mutate_bytes, mutate_text_file
from tests.readers.reader import Reader, each_file
from tests.support.environment import ROOT

STORED = ROOT / "tests/interface/parameter_folder"


def small_networks():
    specs = [Spec(4, "ternary", 2, (3, 3), pool=2), Spec(4, "bit", 1, (2, 2)), Spec(3, None)]
    return [small_dense().network().refold(40), random_model((8, 8, 1), "int8", specs).network()]


def config(scratch):
    texts = [format_config(Config(overlay)) for overlay in OVERLAYS.values()]
    texts += [(STORED / "config.h").read_text()] * 3
    return Reader(
        [{"config.h": text.encode()} for text in texts],
        each_file(lambda data, random: mutate_text_file(data.decode(), random, texts)),
        read_overlay,
    )


def folder(scratch):
    folders = [STORED]
    for number, network in enumerate(small_networks()):
        network.save(scratch / str(number))
        folders.append(scratch / str(number))

    def mutate(sample, random):
        files = dict(sample)
        name = random.choice(random.choice([list(files), ["config.h", "classes.txt"]]))
        match random.randrange(10):
            case 0:
                del files[name]
            case 1:
                files[name] = files[random.choice(list(files))]
            case 2:
                number, pe = random.choice([0, 1, 3, 10**30]), random.choice([0, 1, 2, "00"])
                files[f"{number}-{pe}-{random.choice(['weights', 'thres'])}.bin"] = files[name]
            case _ if name.endswith(".bin"):
                files[name] = mutate_bytes(files[name], random)
            case _:
                files[name] = mutate_text_file(files[name].decode(), random)
        return files

    def read(path):
        network = tenfold.load(path.parent)
        network.register_program("upstream").verify()
        str(network)

    samples = [{path.name: path.read_bytes() for path in sorted(f.iterdir())} for f in folders]
    return Reader(samples, mutate, read)
