"""Two threads against one, on the models that take about a millisecond or more.

The suite is empty without TENFOLD_REFERENCE_DATA, and runs only when it is named.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import tenfold
from benchmarks.harness import Setting, Side, speed_at_least
from benchmarks.suites import models, zoo

_LONG = (
    *("mobilenet_v2_i8", "coral_traffic_model", "coral_deeplabv3", "coral_movenet"),
    *("coral_posenet", "ultraface_rfb", "qonnx_subpixel_quant_model", "basic_pitch"),
    *("mediapipe_face_detection_full_range_sparse", "mediapipe_hand_landmark_lite"),
    *("ppocr_v4_det", "minilm", "minilm_quantized", "resnet18"),
)


def _two_threads(prepare: Callable[[Setting], Sequence[Side]], setting: Setting) -> list[Side]:
    ours = prepare(setting)[0]

    def on(threads: int, call: Callable[[], object]) -> None:
        tenfold.set_num_threads(threads)
        try:
            call()
        finally:
            tenfold.set_num_threads(setting.threads)

    return [
        Side("two threads", partial(on, 2, ours.run), partial(on, 2, ours.check)),
        Side("tenfold on one thread", partial(on, 1, ours.run)),
    ]


BENCHMARKS = [
    replace(
        row,
        goal=speed_at_least(1.7),
        prepare=partial(_two_threads, row.prepare),
        mean=None,
        threaded=False,
    )
    for row in (*models.BENCHMARKS, *zoo.BENCHMARKS)
    if row.name in _LONG
]
