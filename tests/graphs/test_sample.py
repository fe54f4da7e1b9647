"""A fixed sample of the random graphs. `make graphs` tries thousands."""

import pytest

from tests.graphs.cases import draw, judge


@pytest.mark.parametrize("number", range(18))
def test_a_random_graph_agrees_with_its_runtime(number, tmp_path):
    assert judge(draw(0, number, tmp_path))[0] in ("outputs agree", "layers agree")
