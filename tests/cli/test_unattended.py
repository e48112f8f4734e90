"""The real program, in subprocesses, when things go wrong."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fcm_cli.cli.exits import SIGPIPE
from fcm_cli.core.machine import IS_WINDOWS
from fcm_cli.io.store.locks import locked
from tests.helpers import (
    IRIS,
    PENGUINS,
    PROGRAM,
    TRIANGLE,
    blobs,
    contents,
    fcm,
    killed_by,
    limited,
    posix_only,
    program,
    refusal,
    saved,
    written,
)

FOR_EVER = ("-k", 3, "--init", "random", "--tol", 0, "--max-iter", 10**9)


@pytest.fixture
def earlier():
    fcm("fit", IRIS, "-k", 2, "-o", "run")
    written("mine", "run/notes.txt")
    return contents("run")


@contextmanager
def running(*arguments, **keywords):
    keywords.setdefault("stderr", subprocess.PIPE)
    with subprocess.Popen([*PROGRAM, *map(str, arguments)], **keywords) as job:
        try:
            yield job
        finally:
            job.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_iterating(log="job.jsonl"):
    return Path(log).exists() and b'"event": "iteration"' in Path(log).read_bytes()


def last_event(log="job.jsonl"):
    return json.loads(Path(log).read_text("utf-8").splitlines()[-1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@posix_only
def test_a_signal_cleans_up_and_then_kills(number, earlier):
    def as_from_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with running(
        "fit",
        IRIS,
        *FOR_EVER,
        "-o",
        "run",
        "--log",
        "job.jsonl",
        "-q",
        preexec_fn=as_from_a_terminal,
    ) as job:
        wait_for(is_iterating)
        job.send_signal(number)
        assert (job.wait(), job.stderr.read()) == (-number, b"")
    assert contents("run") == earlier
    assert number.name in last_event()["reason"]


def test_sigkill_leaves_the_run_whole_and_the_next_job_tidies_up(earlier):
    with running("fit", IRIS, *FOR_EVER, "-o", "run", "--log", "job.jsonl"):
        wait_for(is_iterating)
    assert earlier.items() <= contents("run").items()
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    assert contents("run").keys() == earlier.keys()


def test_a_kill_between_renames_leaves_a_folder_that_is_refused(earlier):
    code = (
        "import os, sys; from fcm_cli.cli.main import fcm; replace = os.replace\n"
        "os.replace = lambda *paths: (replace(*paths), os.kill(os.getpid(), 9)); fcm(sys.argv[1:])"
    )
    assert subprocess.run(
        [sys.executable, "-c", code, "fit", IRIS, "-k", "3", "-o", "run", "-q"]
    ).returncode in (-9, 9)
    for reader in (("assign", "run", IRIS), ("assign", "run/model.json", IRIS), ("explain", "run")):
        assert "incomplete" in refusal(*reader)
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    assert "Cluster 2" in fcm("explain", "run").stdout


def test_a_signal_between_renames_waits_until_the_run_is_whole(earlier):
    code = (
        "import os, sys; from fcm_cli.cli.main import fcm; replace = os.replace\n"
        "os.replace = lambda *paths: (replace(*paths), signal.raise_signal(15))\n"
        "import signal; fcm(sys.argv[1:])"
    )
    done = subprocess.run([sys.executable, "-c", code, "fit", IRIS, "-k", "3", "-o", "run", "-q"])
    assert done.returncode == killed_by(signal.SIGTERM)
    fcm("fit", IRIS, "-k", 3, "-o", "undisturbed")
    written("mine", "undisturbed/notes.txt")
    assert contents("run", log=False) == contents("undisturbed", log=False)


def test_two_jobs_wait_for_the_lock_and_never_mix(earlier):
    with (
        running("fit", IRIS, "-k", 3, "-o", "run") as one,
        running("fit", PENGUINS, "-k", 4, "-o", "run") as two,
    ):
        with locked(Path("run"), shared=True):
            wait_for(lambda: len(list(Path("run").glob(".fcm-stage-*/log.jsonl"))) == 2)
            assert earlier.items() <= contents("run").items()
        assert (one.wait(), two.wait()) == (0, 0)
    data = {3: IRIS, 4: PENGUINS}[json.loads(Path("run/summary.json").read_text("utf-8"))["k"]]
    assert fcm("assign", "run", data).stdout_bytes == Path("run/memberships.csv").read_bytes()


def test_a_full_disk_leaves_the_earlier_results(earlier):
    small_disk = limited("RLIMIT_FSIZE", 20_000)
    # Coverage's own data file would not fit either.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    for arguments in (
        ("fit", PENGUINS, "-k", 3, "-o", "run"),
        ("assign", "run", saved_iris(), "-o", "run/notes.txt"),
    ):
        done = program(*arguments, code=1, preexec_fn=small_disk, env=env)
        assert b"Cannot write run" in done.stderr
        assert contents("run") == earlier


def saved_iris(times=200):
    header, *rows = IRIS.read_text("utf-8").splitlines(keepends=True)
    return written(header + "".join(rows) * times)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_stdout_is_one_message():
    with open("/dev/full", "wb") as full, running("fit", IRIS, "-k", 3, "-q", stdout=full) as job:
        assert (job.wait(), job.stderr.read()) == (
            1,
            f"Error: Cannot write to stdout: No space left on device.{os.linesep}".encode(),
        )


def test_bad_data_leaves_the_run_and_ends_the_log_with_the_reason(earlier):
    data = written("a,b\n1,2\n3,x\n5,6\n")
    message = refusal("fit", data, "-k", 2, "-o", "run", "--log", "job.jsonl")
    assert (last_event()["event"], f"Error: {last_event()['reason']}") == ("end", message)
    assert contents("run") == earlier
    assert "Cannot read absent.csv" in refusal("fit", "absent.csv", "-k", 2, "-o", "new/run")
    assert not Path("new").exists()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_head_ends_it_quietly(earlier, unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with running("assign", "run", saved_iris(), stdout=subprocess.PIPE, env=environment) as job:
        job.stdout.read(1000)
        job.stdout.close()
        assert (job.wait(), job.stderr.read()) == (killed_by(SIGPIPE), b"")


def test_only_the_earlier_runs_own_files_are_replaced(earlier):
    Path("run/model.json").chmod(0o600)
    mode = Path("run/model.json").stat().st_mode
    fcm("fit", IRIS, "-k", 3, "-o", "run", "--format", "parquet")
    assert contents("run").keys() ^ earlier.keys() == {"memberships.csv", "memberships.parquet"}
    assert Path("run/model.json").stat().st_mode == mode
    written("converted by hand", "run/memberships.csv")
    fcm("fit", IRIS, "-k", 3, "-o", "run", "--format", "parquet")
    assert Path("run/memberships.csv").read_text("utf-8") == "converted by hand"

    written("mine", "centers.csv")
    assert "not part of a run" in refusal("fit", IRIS, "-k", 3, "-o", ".")
    assert Path("centers.csv").read_text("utf-8") == "mine"


def test_an_output_never_replaces_an_input(earlier):
    data = written(IRIS.read_bytes())
    (Path.hardlink_to if IS_WINDOWS else Path.symlink_to)(Path("link.csv"), data)
    for arguments in (
        ("assign", "run", data, "-o", "link.csv"),
        ("assign", "run", data, "-o", "run/model.json"),
        ("init", "subtractive", data, "-o", data),
        ("fit", data, "-k", 2, "--log", data),
        ("fit", "run/memberships.csv", "-k", 2, "-o", "run"),
    ):
        assert "would change the input" in refusal(*arguments)
    with data.open() as stdin:
        program("assign", "run", "-", "-o", data, stdin=stdin, code=1)
    assert (data.read_bytes(), contents("run")) == (IRIS.read_bytes(), earlier)


def test_outputs_are_checked_before_the_input_is_read():
    for arguments in (
        ("fit", "-", "-k", 2, "-o", written("", "file")),
        ("init", "subtractive", "-", "-o", "no/such.csv"),
    ):
        with running(*arguments, stdin=subprocess.PIPE) as job:
            assert job.wait(120) == 1


@posix_only
def test_odd_paths_pipes_and_an_ascii_locale():
    data = written("größe,東京\n1,1\n2,3\n9,9\n", "http:mes données (2).CSV")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = program(
        "fit",
        data,
        "-k",
        2,
        "--columns",
        "größe",
        "-o",
        "résultat",
        "--print",
        "centers",
        env=ascii_only,
    )
    assert done.stdout.decode().startswith("cluster,größe\n")
    script = '"$@" fit data.csv --init <("$@" fit <(cat data.csv) -k 2) -q'
    saved(blobs(TRIANGLE, 10)[0])
    assert subprocess.check_output(["bash", "-c", script, "-", *PROGRAM]).count(b"\n") == 3


def test_limits_are_refused_under_a_memory_cap():
    capped = limited("RLIMIT_DATA", 1 << 30)
    for content in (b"1," * 4_000_000, b'a,b\n1,"' + b"x\n" * 30_000_000):
        assert (
            b"limit"
            in program(
                "fit", "-", "-k", 2, "--threads", 1, input=content, code=1, preexec_fn=capped
            ).stderr
        )


@pytest.mark.parametrize("no_color", ["", "1"])
@posix_only
def test_a_terminal_shows_e_falling(no_color):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color, "COLUMNS": "100"}
    shown, deadline = b"", time.monotonic() + 120
    with running("fit", IRIS, *FOR_EVER, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while b"fall" not in shown.partition(b"Fitting")[2]:
                assert time.monotonic() < deadline, shown[-500:]
                if select.select([ours], [], [], 1)[0]:
                    shown += os.read(ours, 4096)
    os.close(ours)
    assert b"fall" in shown
    assert (b"\x1b[36m" in shown) == (not no_color)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity")
def test_threads_follow_cpu_affinity():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from fcm_cli.core.machine import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"1\n"


def test_help_imports_nothing_heavy():
    imports = program("fit", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"click" in imports
    assert not any(name in imports for name in (b"numpy", b"pandas", b"pyarrow"))
