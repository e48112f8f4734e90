"""How a command ends, seen from inside its process."""

import errno
import json
import os
import signal
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from fcm_cli.cli.exits import SIGPIPE, GuardedGroup
from fcm_cli.cli.session import session
from fcm_cli.core.machine import IS_WINDOWS, STOP_SIGNALS
from fcm_cli.io.store.staging import output, signals_deferred
from tests.helpers import FIXTURES, IRIS, fcm, killed_by, posix_only

RUN = FIXTURES / "v1/run"


def program_that(work):
    @click.command
    def job():
        with session({"log": Path("job.jsonl"), "quiet": True}, ["data.csv"]):
            work()

    return GuardedGroup(commands=[job])


def ending(work, **env):
    result = CliRunner().invoke(program_that(work), ["job"], env=env)
    return result.exit_code, result.stderr


def logged_reason():
    return json.loads(Path("job.jsonl").read_text("utf-8").splitlines()[-1])["reason"]


def raising(error):
    def work():
        raise error

    return work


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (click.ClickException("No such luck."), "No such luck."),
        (
            MemoryError(),
            "Out of memory. Lower --memory or --threads, or use fewer columns or clusters.",
        ),
        (PermissionError(errno.EACCES, "Permission denied", "run"), "run: Permission denied."),
        (OSError("The disk is gone"), "The disk is gone."),
        (KeyError("k"), "Unexpected KeyError: 'k'. Set FCM_TRACEBACK=1 to see where."),
    ],
)
def test_any_failure_is_one_line_on_the_screen_and_in_the_log(error, reason):
    assert ending(raising(error)) == (1, f"Error: {reason}\n")
    assert logged_reason() == reason


def test_a_traceback_is_shown_on_request():
    code, shown = ending(raising(KeyError("k")), FCM_TRACEBACK="1")
    first, *_, cause, message = shown.splitlines()
    assert (code, first, cause) == (1, "Traceback (most recent call last):", "KeyError: 'k'")
    assert message.startswith("Error: Unexpected KeyError")


@pytest.fixture
def deaths(monkeypatch):
    """A signal that would kill this process ends only the command."""
    really_raise = signal.raise_signal

    def raise_signal(number):
        if signal.getsignal(number) != signal.SIG_DFL:
            return really_raise(number)
        sys.exit(killed_by(number))

    monkeypatch.setattr(signal, "raise_signal", raise_signal)
    numbers = STOP_SIGNALS if IS_WINDOWS else (SIGPIPE, *STOP_SIGNALS)
    before = {number: signal.getsignal(number) for number in numbers}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_a_signal_that_a_library_wraps_still_stops_the_program_and_a_second_would_kill(deaths):
    def work():
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException as error:
            handlers.extend(map(signal.getsignal, STOP_SIGNALS))
            raise RuntimeError("A callback failed.") from error

    handlers = []
    assert ending(work) == (killed_by(signal.SIGTERM), "")
    assert logged_reason() == "Stopped by SIGTERM."
    assert handlers == [signal.SIG_DFL] * 3


def test_a_signal_during_the_renames_is_acted_on_after_them(deaths):
    def work():
        with signals_deferred():
            signal.raise_signal(signal.SIGTERM)
            steps.append("renamed")
        steps.append("went on")

    steps = []
    assert ending(work) == (killed_by(signal.SIGTERM), "")
    assert steps == ["renamed"]


def test_a_reader_that_has_left_ends_the_program_without_a_word(deaths):
    def work():
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb", buffering=0) as pipe, output(pipe) as out:
            out.write(b"rows")

    assert ending(work) == (killed_by(SIGPIPE), "")
    assert logged_reason() == "Stopped by SIGPIPE."


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@posix_only
def test_output_that_cannot_be_flushed_is_dropped_and_the_exit_code_stays(capsys, monkeypatch):
    def work():
        print("rows")
        raise click.ClickException("No such luck.")

    with open("/dev/full", "w", encoding="utf-8") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert program_that(work).main(["job"], standalone_mode=False) == 1
        full.flush()  # as Python does on its way out
    assert capsys.readouterr().err == "Error: No such luck.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("assign", "-", "-"), "Only one input can come from stdin."),
        (
            ("assign", RUN, IRIS, "-o", "same", "--summary", "same"),
            "--summary needs a file of its own.",
        ),
        (
            ("fit", IRIS, "-k", 2, "-o", "run", "--log", "run/log.jsonl"),
            "--log needs a file of its own: -o would replace this one.",
        ),
        (
            ("fit", IRIS, "-k", 2, "-o", "-"),
            "Invalid value for '-o' / '--out': this result cannot go to stdout.",
        ),
        (
            ("name", "run", "first=Small"),
            "Invalid value for '[NUMBER=NAME]...': 'first=Small' is not a cluster's number and "
            "name, such as 0='Young savers'.",
        ),
        (
            ("fit", IRIS, "-k", 2, "--init", "mountain", "--restarts", 2),
            "--restarts needs a random start, and this --init is always the same.",
        ),
        (
            ("fit", IRIS, "-k", 2, "--scheduler", "local", "--format", "csv"),
            "With --scheduler the workers write memberships.parquet into -o. "
            "Leave out --format and --print memberships.",
        ),
        *(
            (
                ("report", RUN, "-o", "a.png", *axes),
                "--x and --y go together, and name two columns.",
            )
            for axes in (("--x", "a"), ("--x", "a", "--y", "a"))
        ),
        (
            ("report", RUN, "-o", "a.html", "--figure", "scatter"),
            "--figure is for a PNG or SVG; the page holds every figure.",
        ),
    ],
)
def test_options_that_contradict_each_other_exit_2_and_write_nothing(arguments, message):
    assert fcm(*arguments, code=2).stderr.splitlines()[-1] == f"Error: {message}"
    assert os.listdir() == []
