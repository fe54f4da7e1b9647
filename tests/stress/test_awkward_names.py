"""Names stay text in everything that is generated."""

import ast
import io

import numpy as np
import pytest
from xdsl.dialects.builtin import StringAttr

import tenfold
from tenfold import TenfoldError, te
from tenfold.frontend.mlir import parse_module
from tenfold.tvm.runtime import load_module
from tests.bnn.models import small_dense
from tests.deployment.machines import call, link, run_self_test
from tests.support.environment import require_tool
from tests.tflite.support import Net

AWKWARD = '"\'\'\'"""\n#error\r\\\n\0*/ /* ??/\n??) %s $x ${y} `z` ;@é名אב\u202e\u2028😀\\'


def names(count):
    return [f"{AWKWARD}{number}{AWKWARD}" for number in range(count)]


def assert_round_trip(text):
    assert str(parse_module(text, "<test>")) == text.strip()


def test_a_name_that_is_not_text_is_refused():
    with pytest.raises(TenfoldError, match="undecoded byte"):
        te.placeholder((4,), name=b"caf\xe9".decode(errors="surrogateescape"))
    with pytest.raises(TenfoldError, match="must be a string"):
        tenfold.register_func(te.placeholder((4,)))


def test_a_kernel(tmp_path):
    require_tool("cc")
    size, source, table, inner, result, axis, function, tag = names(8)
    n = te.var(size)
    A, W = te.placeholder((n, 4), "int32", source), te.constant(np.int32([1, 2, 3, 4]), table)
    B = te.compute((n, 4), lambda i, j: A[i, j] * W[j], inner, tag)
    k = te.reduce_axis((0, 4), axis)
    C = te.compute((n,), lambda i: te.sum(B[i, k], axis=k), result)
    s = te.create_schedule(C.op)
    s[C].unroll(s[C].split(k, factor=2)[1])
    s[B].compute_at(s[C], C.op.axis[0])
    s[C].parallel(C.op.axis[0])

    exec(str(s), printed := {"te": te})
    assert str(printed["schedule"](C)) == str(s)
    assert_round_trip(str(s.to_module([A, C], function)))

    lowered = tenfold.lower(s, [A, C], function, check_bounds=True)
    assert_round_trip(str(lowered))
    built = tenfold.build(lowered, dump_ir=(dump := io.StringIO()))
    assert_round_trip(dump.getvalue().split("// -----")[-2].strip().partition("\n")[2])
    assert "#error" not in built.get_source() + built.get_source("asm")

    built.save(tmp_path / "saved")
    built.export_library(tmp_path / "library.so")
    a = np.arange(12, dtype="int32").reshape(3, 4)
    for f in (
        built,
        tenfold.load_compiled(tmp_path / "saved"),
        load_module(tmp_path / "library.so"),
    ):
        f[function](a, c := np.zeros(3, "int32"))
        assert c.tolist() == [20, 60, 100]
        assert [parameter.name for parameter in f.signature.parameters] == [source, result]
        with pytest.raises(TenfoldError):
            f(a, c[:2])

    tenfold.export(lowered, tmp_path, "k", self_test=[a, c], threads=2)
    run_self_test("llvm", tmp_path, "k")


def test_a_model_and_its_layers(tmp_path):
    """An importer replaces a name that cannot be printed, but a .mlir file may have any."""
    source, inner, result = names(3)
    net = Net()
    x = net.input([1, 4], "int8", 0.5, name="name0")
    net.op("ADD", [x, x], y := net.tensor([1, 4], "int8", 0.5, name="name1"))
    net.op("ADD", [x, y], net.output([1, 4], "int8", 0.5, name="name2"))
    text = str(tenfold.load(net.save(tmp_path)))
    for number, name in enumerate((source, inner, result)):
        text = text.replace(f'"name{number}"', str(StringAttr(name)))
    (path := tmp_path / f"{AWKWARD.translate({0: None, ord('/'): None})}.mlir").write_text(text)
    tenfold.load(path).save(path)
    model = tenfold.load(path)
    assert model.layers == (inner, result)
    compiled = model.compile(outputs=[inner, result])
    twice, thrice = compiled(**{source: np.int8([[1, 2, 3, -4]])})
    assert (twice.tolist(), thrice.tolist()) == ([[2, 4, 6, -8]], [[3, 6, 9, -12]])
    tenfold.export(model, tmp_path, "m", self_test=True)
    run_self_test("llvm", tmp_path, "m")


def test_the_classes_of_a_network(tmp_path):
    small_dense().network(classes := names(4)).save(tmp_path / "network.mlir")
    network = tenfold.load(tmp_path / "network.mlir")
    assert list(network.classes) == classes
    tenfold.export(network, tmp_path, "n", board="pynq-z1")

    statements = ast.parse((tmp_path / "n.py").read_bytes()).body
    (value,) = (s.value for s in statements if ast.unparse(s).startswith("CLASSES ="))
    assert list(ast.literal_eval(value)) == classes

    (tmp_path / "main.c").write_text(f"""
        #include <stdio.h>
        #include "n.h"
        static const unsigned char names[N_CLASSES][{len(classes[0].encode()) + 1}] = N_CLASS_NAMES;
        int main(void) {{
            for (size_t i = 0; i < sizeof names; i++) printf("%02x", ((unsigned char *)names)[i]);
            return 0;
        }}\n""")
    printed = call(*link("llvm", tmp_path, tmp_path / "main.c"))
    assert bytes.fromhex(printed).decode() == "".join(f"{name}\0" for name in classes)
