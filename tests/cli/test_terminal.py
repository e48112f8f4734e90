"""What only a person at a terminal sees: the live line, and completion."""

import io
import os
import re
import sys

import pytest

from fcm_cli.cli.main import fcm as command
from fcm_cli.cli.session import Session
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.cli.terminal.progress import Display, sparkline
from fcm_cli.core.events import Iteration, Move, Peak, Progress, Search
from tests.helpers import fcm, saved


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def live(monkeypatch):
    """Starts a display. pytest replaces stderr after the fixtures, so a test must call this."""

    def start():
        monkeypatch.setattr(sys, "stderr", Terminal())
        displays.append(Display(Screen(quiet=False)))
        displays[-1].start()
        return displays[-1]

    displays = []
    for name, value in {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"}.items():
        monkeypatch.setenv(name, value)
    yield start
    for display in displays:
        display.stop()


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([Progress("Reading rows", 1500, 6000)], ("Reading rows", 0.25, "1,500 of 6,000", "")),
        ([Progress("Reading rows", 1500)], ("Reading rows", None, "1,500", "")),
        ([Iteration(1, 100)], ("Fitting", 0, "#1   E 100       ", "▁")),
        (
            [Iteration(1, 100), Iteration(2, 99.9)],
            ("Fitting", pytest.approx(1 / 3), "#2   E 99.9       fall 1e-03", "█▁"),
        ),
        ([Iteration(1, 0), Iteration(2, 0)], ("Fitting", 0, "#2   E 0         ", "▁▁")),
        (
            [Search("start", 3, 2, 1, 500), Iteration(1, 100)],
            ("Fitting", 0, "#1   E 100       ", "▁"),
        ),
        ([Search("start", 3, 2, 1, 50)], ("Searching k=3 start", 0, "#1   E 50        ", "▁")),
        (
            [Search("start", 3, 2, 1, 50), Move("split", True, 4, {})],
            ("Searching k=4 split", 0, "#1   E 50        ", "▁"),
        ),
        ([Move("merge", False, 2, {})], ("Searching k=2 merge?", None, "", "")),
        ([Peak(0, 1.0, 7)], ("Starting", None, "", "")),
    ],
)
def test_the_live_line_has_a_title_a_bar_figures_and_a_sparkline(live, events, state):
    display = live()
    for event in events:
        display(event)
    assert display.status == state


def test_a_new_task_is_drawn_at_once(live):
    live()(Progress("Reading rows", 1500, 6000))
    assert "1,500 of 6,000" in sys.stderr.getvalue()


def test_a_sparkline_magnifies_the_low_end_but_not_rounding():
    assert sparkline([25, 16, 9, 4, 1, 0], ascii_only=True) == "#*=-._"
    assert sparkline([1 + 1e-15, 1]) == "▁▁"


def test_the_live_line_stops_before_results_reach_the_same_terminal(live, monkeypatch):
    tty = pytest.importorskip("tty")
    display, (ours, theirs) = live(), os.openpty()
    tty.setraw(theirs)
    with (
        open(ours, "rb", 0) as screen,
        open(theirs, "w", encoding="utf-8") as stdout,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", stdout)
        with Session(display.screen, display, None).stdout() as out:
            assert out.isatty()
            assert display.live.is_started
            out.write(b"a,b\n")
        assert not display.live.is_started
        assert screen.read(100) == b"a,b\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("--missing ", ["partial", "drop", "error"]), ("--shape g", ["gaussian"]), ("--tol ", [])],
)
def test_the_shell_completes_an_options_choices(typed, offered):
    env = {"_FCM_COMPLETE": "bash_complete", "COMP_WORDS": f"fcm fit {typed}", "COMP_CWORD": "3"}
    assert fcm(env=env).stdout.split() == [f"plain,{word}" for word in offered]


def test_a_count_with_nothing_to_compare_has_no_chart():
    data = saved({"a": [0.1, 0.4, 0.7], "b": [0.3, 0.1, 0.2]})
    shown = fcm("auto-k", data, "--columns", "a,b", "--max-k", 1).stderr
    assert "\nk = 1.\n" in shown


def test_the_help_of_fit_starts_with_the_few_options_that_most_need():
    _, *parts = re.split(r"^(\w[\w ]*):$", fcm("fit", "--help").stdout, flags=re.MULTILINE)
    flags = {
        heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }
    topics = "Options, Features, Preparation, Method, Files, Images and points, Machine"
    assert ", ".join(flags) == topics
    assert flags["Options"][:3] == ["--clusters", "--fuzziness", "--out"]
    assert len(flags["Options"]) < 9
    assert "--weights" in flags["Features"]
    assert sum(map(len, flags.values())) == len(command.commands["fit"].params)
