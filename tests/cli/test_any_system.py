"""What differs between Windows and the other systems, and must come to the same."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest

import fcm_cli
from fcm_cli.io.formats.image_files import _stems
from fcm_cli.io.formats.streams import identity_of
from fcm_cli.io.store import locks
from fcm_cli.io.store.locks import is_locked, locked, patiently
from fcm_cli.io.store.run_folder import whole_run
from fcm_cli.io.store.staging import stage_in
from fcm_cli.report.repeat import windows_quoted
from tests.helpers import (
    IRIS,
    ROOT,
    TRIANGLE,
    blobs,
    contents,
    fcm,
    posix_only,
    program,
    refusal,
    saved,
    summary,
    windows_only,
    written,
)

HERE = Path()
APPENDS = r"""
import sys
from fcm_cli.io.store.locks import append
with open("shared.log", "ab", buffering=0) as log:
    print(flush=True)
    input()
    for _ in range(2000):
        append(log, sys.argv[1].encode() * 50 + b"\n")
"""


def test_readers_share_a_folder_and_a_writer_has_it_alone():
    with locked(HERE, shared=True), locked(HERE, shared=True, wait=False):
        assert is_locked(HERE)
    is_busy = pytest.raises((BlockingIOError, PermissionError))
    with locked(HERE), is_busy, locked(HERE, shared=True, wait=False):
        pass
    assert not is_locked(HERE)
    assert os.listdir() == []


@pytest.mark.parametrize("to_write", [False, True])
def test_only_a_writer_keeps_readers_out_of_a_run(to_write):
    fcm("fit", IRIS, "-k", 2, "-o", run := Path("run"))
    outcome = pytest.raises((BlockingIOError, PermissionError)) if to_write else nullcontext()
    with whole_run(run, to_write), outcome, locked(run, shared=True, wait=False):
        assert is_locked(run)


@posix_only
def test_no_other_account_can_enter_a_stage():
    with stage_in(HERE) as stage:
        assert stage.stat().st_mode & 0o777 == 0o700


def test_images_are_told_apart_by_the_folders_that_differ():
    assert _stems(["s/a/raw/x.png", "s/b/raw/x.png"]) == ["a_raw_x", "b_raw_x"]


@pytest.mark.parametrize("name", ["a/../../b", pytest.param(r"a\..\..\b", marks=windows_only)])
def test_a_stored_image_s_name_is_no_path(name):
    fcm("fit", ROOT / "sample_data/cells.png", "-k", 2, "--smooth", 0, "-o", "run")
    (stored := summary())["image"]["areas"][0]["name"] = name
    written(json.dumps(stored), "run/summary.json")
    assert "must be that of a folder" in refusal("name", "run", "0=ground")


def test_writers_take_turns():
    def add_one(_):
        with locked(HERE):
            count.write_text(str(int(count.read_text("utf-8")) + 1))

    count = written("0", "count")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(200)))
    assert count.read_text("utf-8") == "200"


def test_jobs_that_share_a_log_lose_no_line():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", APPENDS, each], **pipes) for each in "ab"]
    for job in jobs:
        job.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job.communicate(b"\n"), jobs))
    assert (
        sorted(Path("shared.log").read_text("utf-8").split())
        == ["a" * 50] * 2000 + ["b" * 50] * 2000
    )


@pytest.mark.parametrize(("is_windows", "n_tries"), [(True, 3), (False, 1)])
def test_only_windows_tries_a_denied_file_again(monkeypatch, is_windows, n_tries):
    def action():
        if denials:
            raise denials.pop()
        return "done"

    monkeypatch.setattr(locks, "IS_WINDOWS", is_windows)
    denials = [PermissionError] * (n_tries - 1)
    assert patiently(action, 3) == "done"
    denials = [PermissionError] * n_tries
    with pytest.raises(PermissionError):
        patiently(action, 3)


@windows_only
@pytest.mark.parametrize(
    "command",
    [("fit", IRIS, "-k", 3, "-o", "run"), ("name", "run", "0=first")],
    ids=["fit", "name"],
)
def test_a_run_with_an_open_or_read_only_file_stays_whole(command):
    fcm("fit", IRIS, "-k", 2, "-o", "run")
    earlier, path = contents("run"), Path("run/summary.json")
    with path.open("rb"):
        assert "summary.json seems to be open in another program" in refusal(*command)
    path.chmod(0o444)
    assert "summary.json is read-only" in refusal(*command)
    assert contents("run") == earlier
    path.chmod(0o666)
    fcm(*command)


@windows_only
def test_an_open_output_stays_as_it_was():
    with written("a\n1\n", "out.csv").open("rb"):
        assert "out.csv seems to be open" in refusal("init", "subtractive", IRIS, "-o", "out.csv")
    assert contents(".") == {"out.csv": b"a\n1\n"}


def test_a_pattern_is_expanded_in_the_data_and_in_no_option():
    for part, name in enumerate(["part[1]-b.csv", "part[1]-a.csv", "other.csv"]):
        saved(pd.DataFrame(blobs(TRIANGLE, 4, seed=part)[0], columns=["x", "y"]), name)
    written("", "z")  # which `?` would match
    program("fit", "part[1]*.csv", "-k", 3, "--na", "?", "-o", "run")
    start = json.loads(Path("run/log.jsonl").read_bytes().splitlines()[0])["arguments"]
    assert (start["files"], start["na"]) == (["part[1]-a.csv", "part[1]-b.csv"], ["?"])
    assert json.loads(fcm("compare", "run", "run", "part*.csv", "--json").stdout)["rows"] == 24
    assert "Cannot read none*.csv" in refusal("fit", "none*.csv", "-k", 3)


def test_pipes_carry_utf_8_and_plain_line_ends_both_ways():
    rows = "größe,東京\r\n1.5,1\r\n2.5,3\r\n9.5,9\r\n8.5,8\r\n".encode()
    done = program("fit", "-", "-k", 2, "-o", "run", "--print", "centers", input=rows)
    assert done.stdout == Path("run/centers.csv").read_bytes()
    assert done.stdout.startswith("cluster,größe,東京\n".encode())
    assert "東京".encode() in done.stderr
    assert summary()["rows"] == 4


def test_a_drive_that_numbers_no_files_loses_none(monkeypatch):
    def unnumbered(path, **keywords):
        (mode, _, *others), named = stat(path, **keywords).__reduce__()[1]
        return os.stat_result((mode, 0, *others), named)

    Path("parts").mkdir()
    for part in range(2):
        saved(blobs(TRIANGLE, 4, seed=part)[0], f"parts/{part}.csv")
    stat = os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", unnumbered)
        assert identity_of("parts/0.csv") == identity_of(Path("parts/../parts/0.csv"))
        assert len(fcm_cli.fit("parts", 3, out="run").memberships) == 24


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\data\größe.csv", r"C:\data\größe.csv"),
        ("--noise=auto", "--noise=auto"),
        ("a,b", '"a,b"'),
        ("it's a&calc", '"it\'s a&calc"'),
        ("", '""'),
        ("$(calc)", "'$(calc)'"),
        ("5% of Jo’s 'a'", "'5% of Jo’’s ''a'''"),
        ("my folder\\", "'my folder\\'"),
    ],
)
def test_a_word_of_a_command_stays_text_on_windows(word, quoted):
    assert windows_quoted(word) == quoted


def test_a_tilde_is_the_home_folder_in_every_path(monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, os.getcwd())
    fcm("fit", IRIS, "-k", 2, "-o", "~/run", "--log=~/job.log")
    fcm("name", "~/run", "0=first")
    assert (summary()["names"], sorted(os.listdir())) == (["first", ""], ["job.log", "run"])


@windows_only
def test_a_map_replaces_no_file_whose_name_differs_only_in_case():
    image = written((ROOT / "sample_data/cells.png").read_bytes(), "Labels.png")
    earlier = contents(".")
    assert "not part of a run" in refusal("fit", image, "-k", 3, "-o", ".")
    assert contents(".") == earlier


@windows_only
def test_images_on_two_drives_get_names_that_a_folder_can_have():
    assert _stems(["C:/a/x.png", "D:/a/x.png"]) == ["C_a_x", "D_a_x"]
    assert _stems(["scan .png", "b.png"]) == ["scan _", "b"]


def test_a_bad_cell_is_named_though_a_workbook_was_being_written():
    fcm("fit", saved(blobs(TRIANGLE, 4)[0]), "-k", 2, "-o", "run")
    data = written("v0,v1\n1,2\n3,inf\n")
    assert "is infinite" in refusal("assign", "run", data, "-o", "out.xlsx")
