"""Loads, compiles and runs one case."""

import traceback

import numpy as np

import tenfold
from tests.onnx.nodes.cases import with_constants

PASS, REFUSED, WRONG, CRASH = VERDICTS = "pass", "refused", "wrong", "crash"

NOISY = ("test_dft_inverse", "test_dft_inverse_opset19")
"""Where the exact result is 0, these expect NumPy's rounding error, which exceeds their `atol`."""


def judge(case, folder):
    """The verdict, and the reason for it. Only `tenfold.load` may refuse a case."""
    model, feeds = with_constants(case)
    (path := folder / "case.onnx").write_bytes(model.SerializeToString())
    pairs = zip(model.graph.input, feeds, strict=True)
    shapes = {each.name: x.shape for each, x in pairs if _is_open(each)}
    try:
        try:
            loaded = tenfold.load(path, shapes=shapes)
        except tenfold.TenfoldError as error:
            reason = " ".join(error.message.partition("': ")[2].partition("\n`tenfold")[0].split())
            return WRONG if "is damaged" in reason else REFUSED, reason
        found = loaded.compile()(*feeds)
    except Exception:
        return CRASH, traceback.format_exc(-3)
    found = found if isinstance(found, tuple) else (found,)
    if len(found) != len(case.outputs):
        return WRONG, f"it gives {len(found)} outputs, not {len(case.outputs)}"
    for declared, ours, theirs in zip(model.graph.output, found, case.outputs, strict=True):
        if difference := _difference(ours, theirs, case):
            return WRONG, f"{declared.name!r} {difference}"
    return PASS, ""


def _is_open(declared):
    sizes = declared.type.tensor_type.shape.dim
    return not all(size.HasField("dim_value") for size in sizes)


def _difference(ours, theirs, case):
    if not isinstance(theirs, np.ndarray):
        return f"is a tensor, not a {type(theirs).__name__}"
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    if ours.dtype.kind == "f":
        atol = 1e-6 if case.name in NOISY else case.atol
        bad = ~np.isclose(ours.astype(float), theirs, case.rtol, atol, equal_nan=True)
    else:
        bad = ours != theirs
    if bad.any():
        return f"differs in {bad.sum()} of {bad.size}: {ours[bad][:4]}, not {theirs[bad][:4]}"
    return None
