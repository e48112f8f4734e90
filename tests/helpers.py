import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from click.testing import CliRunner

from fcm_cli.cli.main import fcm as command
from fcm_cli.core.clustering.fit import cluster
from fcm_cli.core.clustering.plan import Centers
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import ignore
from fcm_cli.core.machine import IS_WINDOWS
from fcm_cli.core.options import ClusterOptions
from fcm_cli.io.store.run_reader import read_run
from fcm_cli.io.store.run_view import view_of

ROOT = Path(__file__).parent.parent
IRIS, PENGUINS = ROOT / "sample_data/iris.csv", ROOT / "sample_data/penguins.csv"
TRAIN, TEST = (ROOT / f"sample_data/mackey_glass_{part}.csv" for part in ("train", "test"))
FIXTURES = ROOT / "tests/fixtures"
CASES = FIXTURES / "cases"
PROGRAM = [sys.executable, "-m", "fcm_cli"]

IS_ROOT = not IS_WINDOWS and os.geteuid() == 0
posix_only = pytest.mark.skipif(IS_WINDOWS, reason="needs signals, modes, links or bash")
windows_only = pytest.mark.skipif(not IS_WINDOWS, reason="other systems do not behave so")

IRIS_ROWS = pd.read_csv(IRIS).iloc[:, :4].to_numpy()
IRIS_CENTERS = [
    (5.003966, 3.414089, 1.482816, 0.253546),
    (5.888932, 2.761069, 4.363952, 1.397315),
    (6.775011, 3.052382, 5.646782, 2.053547),
]


def fcm(*arguments, code=0, env=None):
    """Run a command in this process."""
    result = CliRunner().invoke(command, list(map(str, arguments)), env=env, prog_name="fcm")
    assert result.exit_code == code, result.stderr
    assert "Unexpected" not in result.stderr
    return result


def killed_by(number):
    """The exit code of a job that a signal has stopped."""
    return 128 + number if IS_WINDOWS else -number


def limited(resource_name, most):
    """For `preexec_fn`."""
    resource = pytest.importorskip("resource")
    return lambda: resource.setrlimit(getattr(resource, resource_name), (most, most))


def words_of(command):
    """As a shell would split it. PowerShell keeps a backslash, and doubles a quote."""
    if IS_WINDOWS:
        command = command.replace("\\", "/").replace("''", "'\"'\"'")
    return shlex.split(command)


def native(text):
    """With the system's own mark between folders."""
    return text.replace("/", os.sep)


def refusal(*arguments):
    """The one message with which a command fails."""
    [message] = fcm(*arguments, "-q", code=1).stderr.splitlines()
    return message


def program(*arguments, code=0, **keywords):
    """Run the real program."""
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, **keywords)
    assert done.returncode == code, done.stderr
    assert b"Traceback" not in done.stderr
    return done


def succeeds_at_least(share):
    """A property tells `count` whether each input was accepted. Refusing all must not pass."""

    def decorate(check):
        def test():
            outcomes = []
            check(outcomes.append)
            assert np.mean(outcomes) >= share, f"only {sum(outcomes)} of {len(outcomes)} accepted"

        return test

    return decorate


def frame(result, **keywords):
    return pd.read_csv(io.BytesIO(result.stdout_bytes), **keywords)


def centers_of(result):
    return frame(result).to_numpy()[:, 1:]


def saved(rows, name="data.csv"):
    table = pd.DataFrame(rows)
    if isinstance(rows, np.ndarray):
        table.columns = [f"v{index}" for index in table.columns]
    table.to_csv(name, index=False)
    return Path(name)


def written(content, name="data.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def summary(run="run"):
    return json.loads(Path(run, "summary.json").read_text("utf-8"))


def contents(folder, log=True):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in files if log or p.name != "log.jsonl"
    }


def dataset(rows, weights=None, seed=0):
    return Dataset.from_points(Points.from_values(np.asarray(rows, float), weights), seed)


def fit(rows, k, weights=None, start=None, listen=ignore, **settings):
    settings = ClusterOptions(k=k, stability=False, **settings)
    rows = dataset(rows, weights, settings.seed)
    start = None if start is None else Centers(rows.columns, np.asarray(start, float))
    return cluster(rows, settings, start, listen)


def indices(result):
    return result.summed_indices | result.slow.indices


def view(run, by=(), axes=()):
    model, files = read_run(Path(run))
    return view_of(files, model, by, axes)


def memberships(rows, k, **settings):
    return fit(rows, k, **settings).model.label(np.asarray(rows, float)).memberships


def blobs(centers, sizes, deviation=1.0, seed=0):
    centers = np.asarray(centers, float)
    labels = np.repeat(np.arange(len(centers)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), centers.shape[1]))
    return centers[labels] + deviation * noise, labels


def customers(n_rows=300):
    """Three plans, each with its own channel, habits and long-tailed spending."""
    rng, group = np.random.default_rng(0), np.arange(n_rows) % 3
    strays = np.where(rng.random(n_rows) < 0.1, rng.integers(3, size=n_rows), group)
    return pd.DataFrame(
        {
            "name": [f"customer {index}" for index in range(n_rows)],
            "plan": np.array(["basic", "family", "pro"])[group],
            "channel": np.array(["phone", "shop", "web"])[strays],
            "paperless": rng.random(n_rows) < 0.1 + 0.4 * group,
            "spend": rng.lognormal(3 + group, 0.6).round(2),
            "churn": np.where(rng.random(n_rows) < 0.5 - 0.2 * group, "yes", "no"),
        }
    )


def grid(side, step=7.0):
    return step * np.mgrid[:side, :side].reshape(2, -1).T


TRIANGLE = [[0, 0], [12, 0], [6, 11]]


def workbook(name="data.xlsx", /, **sheets):
    """Each sheet's rows, from cell B2."""
    with xlsxwriter.Workbook(name) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index + 1, 1, row)
    return name
