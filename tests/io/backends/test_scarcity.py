"""Too little room, too few workers and too few rows. The Dask cluster is one in this process."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

from fcm_cli.core import machine
from fcm_cli.core.data.rows import nothing_left
from fcm_cli.core.errors import FcmError
from fcm_cli.io.backends import dask
from tests.helpers import TRIANGLE, blobs, centers_of, fcm, refusal, saved

TABLE = pd.DataFrame(blobs(TRIANGLE, 20)[0], columns=["a", "b"])
FIT = ("fit", "data.parquet", "-k", 1, "--columns", "a,b", "--scale", "none")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="no such limit")
def test_a_limit_on_the_address_space_lowers_the_budget(monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", {psutil.RLIMIT_AS: (4_000_000, -1)}.get)
    assert machine.default_budget() == 1_000_000


def test_a_spool_that_cannot_be_made_names_tmpdir(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(gone := Path("gone").absolute()))
    data = saved(blobs(TRIANGLE, 200)[0])
    assert refusal("fit", data, "-k", 3, "--columns", "v0,v1", "--memory", "1K") == (
        f"Error: Cannot write temporary data in {gone}: No such file or directory. "
        "Free some space there, or point TMPDIR at a larger disk."
    )


def cluster_of(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def address():
    with cluster_of(1) as cluster:
        yield cluster.scheduler_address


def test_a_share_without_usable_rows_is_left_out(address):
    TABLE.assign(w=np.repeat([0, 1.5], 30)).to_parquet("data.parquet", row_group_size=30)
    result = fcm(*FIT, "--weights", "w", "--scheduler", address)
    assert centers_of(result)[0] == pytest.approx(TABLE[30:].mean().to_numpy())


def test_a_table_without_usable_rows_is_refused_as_it_is_without_dask(address):
    TABLE.assign(w=0.0).to_parquet("data.parquet")
    alone = refusal(*FIT, "--weights", "w")
    assert "has no row to fit" in alone
    assert refusal(*FIT, "--weights", "w", "--scheduler", address) == alone


def test_a_preparation_that_leaves_no_row_is_refused(address):
    with Client(address) as client:
        rows = dask.DaskRows(client, [client.submit(dask._Held, [[0.5]])])
        with pytest.raises(FcmError) as caught:
            rows.convert(lambda block: block[:0])
    assert str(caught.value) == str(nothing_left())


def test_work_that_the_cluster_cancels_is_reported(address):
    with Client(address) as client:
        future = client.submit(abs, -1, resources={"absent": 1})
        future.cancel()
        with pytest.raises(FcmError, match=r"^The Dask cluster gave up: "):
            list(dask._results(client, [future]))


def test_a_cluster_without_workers_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr(dask, "WORKER_SECONDS", 0.15)
    monkeypatch.setattr(dask, "CHECK_SECONDS", 0.05)
    TABLE.to_parquet("data.parquet")
    with cluster_of(0) as cluster:
        assert refusal(*FIT, "--scheduler", cluster.scheduler_address) == (
            f"Error: The scheduler at {cluster.scheduler_address} has no workers. "
            "Start `dask worker`."
        )
        with Client(cluster) as client, pytest.raises(FcmError, match="lost all of its workers"):
            list(dask._results(client, [client.submit(abs, -1)]))
