"""TFLite_Detection_PostProcess against LiteRT."""

import numpy as np
import pytest

import tenfold
from tests.tflite.support import Net, assert_equal, compiled, litert_runner

OPTIONS = {
    "max_detections": 11,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.25,
    "num_classes": 3,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def detector(dtype, anchors=77, columns=4, **options):
    net, is_float = Net(), dtype == "float32"
    offsets = net.input([1, anchors, 4 + 2 * is_float], dtype, *(() if is_float else (0.03, 117)))
    scores = net.input([1, anchors, columns], dtype, *(() if is_float else (1 / 256,)))
    table = net.rng.uniform([0, 0, 0.1, 0.1], [1, 1, 0.6, 0.6], (anchors, 4))
    table = (table if is_float else table * 255).astype(dtype)
    inputs = [offsets, scores, net.constant(table, *(() if is_float else (1 / 255,)))]
    outputs = [net.output([], "float32") for _ in range(4)]
    net.op("CUSTOM", inputs, outputs, "TFLite_Detection_PostProcess", OPTIONS | options)
    return net


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint8", {}),
        ("float32", {"max_classes_per_detection": 4, "columns": 3, "nms_score_threshold": -1.0}),
        ("uint8", {"use_regular_nms": True, "detections_per_class": 5}),
        ("float32", {"use_regular_nms": True, "anchors": 1, "max_classes_per_detection": 2}),
    ],
)
def test_boxes(tmp_path, dtype, options):
    """LiteRT leaves the rows that it has no box for as they were, and we clear them."""
    net, counts = detector(dtype, **options), set()
    run, reference = compiled(net.save(tmp_path)), litert_runner(net)
    each = 1 if options.get("use_regular_nms") else options.get("max_classes_per_detection", 1)
    for share in (1, 1, 0.1, 0.03, 0):
        offsets, scores = net.random_inputs()
        scores = scores & 0xE0 if dtype == "uint8" else scores  # Many are equal.
        scores[:, net.rng.random(scores.shape[1]) >= share] = 0 if dtype == "uint8" else -2
        *tables, count = reference([offsets, scores])
        rows = np.arange(tables[0].shape[1])
        for table in tables:
            table[:, (rows >= count * each) | (rows % each >= OPTIONS["num_classes"])] = 0
        assert_equal(run([offsets, scores]), [*tables, count])
        counts.add(count.item())
    assert 0 in counts
    assert max(counts) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 2}, "4 scores for 77 anchors and 2 classes"),
        ({"max_detections": 0}, "max_detections is 0"),
        ({"y_scale": "ten"}, "y_scale is missing, or is no number"),
        ({"nms_iou_threshold": 1.5}, "nms_iou_threshold is 1.5"),
        ({"soft_nms": True}, "soft_nms"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        tenfold.load(detector("uint8", **options).save(tmp_path))


def suppression(net, boxes, scores, count, overlap, least, *sigma):
    limits = [np.int32(count), *map(np.float32, (overlap, least, *sigma))]
    dtypes = ["int32", *["float32"] * len(sigma), "int32"]
    net.op(
        f"NON_MAX_SUPPRESSION_V{4 + len(sigma)}",
        [boxes, scores, *map(net.constant, limits)],
        [net.output([], dtype) for dtype in dtypes],
    )
    return net


def test_non_max_suppression(tmp_path):
    """The corners are whole numbers in any order, so some overlaps equal the threshold."""
    net = Net()
    inputs = net.input([37, 4], "float32"), net.input([37], "float32")
    for limits in [(5, 0.5, -np.inf), (50, 0.25, 3, 0), (4, 0, 0, 0), (3, 1, 99)]:
        suppression(net, *inputs, *limits)
    run, reference = compiled(net.save(tmp_path)), litert_runner(net)
    for _ in range(8):
        near, sides = net.rng.integers(0, 3, (37, 2)), net.rng.choice([-2, -1, 1, 2], (37, 2))
        feed = [np.float32(np.c_[near, near + sides]), np.float32(net.rng.permutation(37) - 9)]
        for ours, theirs in zip(run(feed), reference(feed), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("boxes", [1, 15, 16, 17, 33, 1000])
def test_every_box_has_its_turn_whatever_their_number(tmp_path, boxes):
    """No two overlap, so they come out by score, and the first of equals first."""
    net = Net()
    inputs = net.input([boxes, 4], "float32"), net.input([boxes], "float32")
    suppression(net, *inputs, boxes, 0.5, -2)
    near, scores = np.arange(boxes)[:, None] * [2, 2], net.rng.integers(-3, 4, boxes)
    chosen, *_ = compiled(net.save(tmp_path))(
        [np.float32(np.c_[near, near + 1]), np.float32(scores)]
    )
    expected = np.argsort(-scores, kind="stable")[: (scores > -2).sum()]
    np.testing.assert_array_equal(chosen[: len(expected)], expected)


def test_soft_suppression_is_refused(tmp_path):
    net = Net()
    suppression(net, net.input([7, 4], "float32"), net.input([7], "float32"), 3, 0.5, 0, 0.25)
    with pytest.raises(tenfold.TenfoldError, match="soft_nms_sigma of 0"):
        tenfold.load(net.save(tmp_path))
