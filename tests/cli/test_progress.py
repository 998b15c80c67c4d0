import io
import sys
import time

import pytest

from hpcclust.cli import progress
from hpcclust.kernels.compiling import compiling
from hpcclust.parallel.team import Team


def work(monkeypatch, is_terminal, quiet, until):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(sys, "stdout", screen)
    for waits in ("BAR_SECONDS", "LINE_SECONDS"):
        monkeypatch.setattr(progress, waits, (0.001, 0.001, 0.001))
    with Team() as team, progress.attach(team, quiet), team.phase("iterate"):
        compiling.on_cache_miss()
        compiling.on_cache_miss()
        team.progress(1500, 3000)
        for _ in range(3000):
            time.sleep(0.01)
            if until in screen.getvalue():
                break
        print("summary")
    return screen.getvalue()


@pytest.mark.parametrize(
    ("is_terminal", "expected"), [(True, "iterate  50%|"), (False, "iterate 1,500 of 3,000\n")]
)
def test_a_terminal_gets_a_bar_and_a_log_gets_lines(monkeypatch, is_terminal, expected):
    shown = work(monkeypatch, is_terminal, False, expected)
    assert expected in shown
    assert shown.count("Compiling") == 1
    assert ("\rsummary\n" in shown) if is_terminal else ("\r" not in shown)


def test_quiet_shows_nothing(monkeypatch):
    assert work(monkeypatch, True, True, "") == "summary\n"
