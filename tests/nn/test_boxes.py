"""Non-maximum suppression against its definition."""

import numpy as np

from tenfold import nn
from tests.qnn.support import Batch


def overlap(a, b):
    both = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    areas = [(box[2:] - box[:2]).prod() for box in (a, b)]
    return both / (sum(areas) - both) if min(areas) > 0 else 0


def greedy(boxes, scores, count, least):
    kept = []
    for n in np.argsort(-scores, kind="stable"):
        if scores[n] >= least and all(overlap(boxes[n], boxes[k]) <= 0.25 for k in kept):
            kept.append(n)
    return (kept + [-1] * count)[:count]


def test_ties_empty_boxes_and_scores_that_are_no_numbers():
    batch, rng = Batch(), np.random.default_rng(0)
    for size, count, least in [(1, 2, -np.inf), (2, 1, 0), (37, 40, -np.inf), (64, 5, 0)]:
        corners = rng.integers(0, 5, (size, 2))
        boxes = np.hstack([corners, corners + rng.integers(0, 5, (size, 2))]).astype(np.float32)
        scores = rng.choice(np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2]), (3, size))
        kept = nn.non_max_suppression(batch.input(boxes), batch.input(scores), count, 0.25, least)
        batch.expect(kept, [greedy(boxes, line, count, least) for line in scores], size)
    batch.check(audit=True)
