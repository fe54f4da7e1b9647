from xml.etree import ElementTree

import pytest

from benchmarks import plot, plot_models
from benchmarks.__main__ import table_row
from benchmarks.harness import Benchmark, Timing, speed_at_least
from benchmarks.worker import Outcome


def row(name, peer, ratio):
    timings = Timing("tenfold", 2e-6, 3e-6), Timing(peer, 2e-6 * ratio, 1e-3)
    benchmark = Benchmark(name, speed_at_least(3), list, threaded=False)
    return table_row(benchmark, 1, Outcome(timings))


def test_bars_are_as_long_as_the_ratios(tmp_path):
    rows = [("bnn/a-batch", "C popcount", 6), ("bnn/b", "other", 9), ("bnn/a-one", "C popcount", 2)]
    (tmp_path / "table").write_text("\r\n".join(row(*each) for each in rows))
    plot.main([str(tmp_path / "table"), str(tmp_path / "plot.svg"), "--title", "<&>"])
    svg = ElementTree.parse(tmp_path / "plot.svg")
    _, first, second = (rect.get("width") for rect in svg.iterfind("{*}rect"))
    assert float(first) / float(second) == pytest.approx(3, abs=0.01)
    texts = [text.text for text in svg.iterfind("{*}text")]
    assert texts == ["<&>", "a, a batch", "6.0x", "a, one image", "2.0x", "C popcount = 1"]


def test_a_table_without_timings_is_refused(tmp_path, capsys):
    (tmp_path / "table").write_text("bnn/a-batch  -  results are right\n")
    with pytest.raises(SystemExit):
        plot.main([str(tmp_path / "table"), str(tmp_path / "plot.svg")])
    assert "no timed row" in capsys.readouterr().err


def test_models_lie_on_a_logarithmic_axis(tmp_path):
    rows = [("zoo/a", "LiteRT", 2), ("threads/a", "one thread", 9), ("models/b", "onnxruntime", 8)]
    (tmp_path / "all").write_text("\n".join(row(*each) for each in rows))
    (tmp_path / "held").write_text(row("zoo/a", "LiteRT", 4))
    plot_models.main([str(tmp_path / name) for name in ("all", "held", "plot.svg")])
    circles = ElementTree.parse(tmp_path / "plot.svg").iterfind("{*}circle")
    _, _, eight, four, two = (float(circle.get("cx")) for circle in circles)
    assert eight - four == pytest.approx(four - two, abs=0.2)
