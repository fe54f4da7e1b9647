"""Choosing among a detector's boxes."""

from __future__ import annotations

from tenfold.dialects import nn
from tenfold.frontend.arguments import Values, apply, as_tensor
from tenfold.language.te import Tensor


def non_max_suppression(
    boxes: Values,
    scores: Values,
    count: int,
    iou_threshold: float = 0.5,
    score_threshold: float = float("-inf"),
    name: str = "non_max_suppression",
) -> Tensor:
    """The best boxes that do not overlap a better one too much, the best first.

    Args:
        boxes: [n, 4] of float32, each as (top, left, bottom, right).
        scores: [..., n] of float32. Each line is treated apart. Of equals, the first wins.
        count: How many boxes to keep at most.
        iou_threshold: The greatest intersection over union that two of them may have.
        score_threshold: The least score that one may have.
        name: The result's name.

    Returns:
        Their indices [..., count], as int32. The rest of a line is -1.
    """
    inputs = [as_tensor(boxes, f"{name}.boxes"), as_tensor(scores, f"{name}.scores")]
    options = {"most_overlap": iou_threshold, "least_score": score_threshold}
    return apply(nn.SuppressOp, name, inputs, None, count=count, **options)
