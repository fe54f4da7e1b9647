import pytest

from tenfold.cli import demo, main
from tenfold.cli.demo_programs import Trial


@pytest.mark.parametrize("program", demo.PROGRAMS)
def test_each_program_is_right(program):
    assert program().correct


def right():
    return Trial("good program", lambda: 0.001, lambda: 0.004, True, "bit-exact")


def wrong():
    return Trial("bad program", lambda: 0.001, lambda: 0.004, False, "bit-exact")


def test_a_wrong_result_is_a_mismatch_and_gets_no_speed(monkeypatch, capsys):
    monkeypatch.setattr(demo, "PROGRAMS", (wrong, right))
    monkeypatch.setattr(demo, "_best_seconds", lambda call: call())
    assert main(["demo"]) == 1
    out, err = capsys.readouterr()
    assert "good program 1.000 ms 4.000 ms 4.0x bit-exact" in " ".join(out.split())
    assert "bad program" not in out
    assert err == "tenfold: error: bad program: the result is wrong\n"
