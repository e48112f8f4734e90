"""Rows that live on a Dask cluster: workers read, keep and label their own parts."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import compress, repeat
from pathlib import Path
from typing import Any, Generic

import numpy as np
from distributed import Client, KilledWorker, LocalCluster, wait

from fcm_cli.core.data.rows import B, C, Points, Rows, S, blocks_of, nothing_left, total
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import OnEvent, OnProgress, Progress, ignore
from fcm_cli.io.backends.backend import no_usable_rows
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.parquet import ParquetParts, Piece
from fcm_cli.io.formats.streams import stamp_of
from fcm_cli.io.results.memberships import MembershipsWriter, Tally
from fcm_cli.io.store.staging import durable
from fcm_cli.io.tables.batch import Batch, batches_of
from fcm_cli.io.tables.table import Table

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
CHECK_SECONDS = 10
SHARES_PER_THREAD = 2


@dataclass(frozen=True)
class _Share:
    """Consecutive row groups: one task's part of the table."""

    source: ParquetParts
    columns: list[str]

    def batches(self) -> Iterator[Batch]:
        return batches_of(self.source.frames(), self.columns, self.source.pieces[0].first_row)


@dataclass(frozen=True)
class _Held:
    """A share's blocks on a worker. It reports their size, so that Dask moves work to them."""

    blocks: list[Any]

    def __sizeof__(self) -> int:
        return sum(getattr(array, "nbytes", 0) for b in self.blocks for array in vars(b).values())


def _load(share: _Share, reader: FeatureReader) -> _Held:
    return _Held(list(blocks_of(map(reader.points, share.batches()), reader.missing)))


def _count(held: _Held) -> int:
    return len(held.blocks)


def _reduce(held: _Held, function: Callable[[Any], S]) -> S:
    return total(map(function, held.blocks))


def _convert(held: _Held, function: Callable[[Any], Any]) -> _Held:
    return _Held(list(filter(len, map(function, held.blocks))))


def _write(share: _Share, path: Path, writer: MembershipsWriter) -> Tally:
    with durable(path) as file:
        return total(writer.write(file, "parquet", zip(share.batches(), repeat(None))))


def _gets_a_worker(client: Client) -> bool:
    deadline = time.monotonic() + WORKER_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _all_are_paused(client: Client) -> bool:
    states = client.run(lambda dask_worker: dask_worker.status.name, on_error="ignore")
    return set(states.values()) == {"paused"}


def _check_installed(client: Client) -> None:
    """A function that is defined here travels by value, so it runs where fcm is absent."""

    def has_fcm() -> bool:
        import importlib.util

        return importlib.util.find_spec("fcm_cli") is not None

    found = {"the scheduler": client.run_on_scheduler(has_fcm), **client.run(has_fcm)}
    if lacking := [where for where, has in found.items() if not has]:
        raise FcmError(
            f"fcm is not installed on {listed(lacking, 3)} of the Dask cluster. "
            "Install the same version on the scheduler and on every worker."
        )


def _results(client: Client, futures: list[Any], progress: OnProgress = ignore) -> Iterator[Any]:
    """The results in order. Fails if all workers are lost or paused, where Dask would wait."""
    for done, future in enumerate(futures):
        progress(done, len(futures))
        paused = False
        try:
            while not future.done():
                try:
                    wait(future, timeout=CHECK_SECONDS)
                except TimeoutError:
                    if not _gets_a_worker(client):
                        raise FcmError("The Dask cluster has lost all of its workers.") from None
                    paused_before, paused = paused, _all_are_paused(client)
                    if paused and paused_before:
                        raise FcmError(
                            "Every Dask worker has paused for lack of memory.",
                            "Give them more, or leave `scheduler` out and use `memory`.",
                        ) from None
            yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise FcmError(f"The Dask cluster gave up: {error}") from error


@dataclass
class DaskRows(Generic[B]):
    """`Rows` that stay on the workers. Only functions and their sums travel."""

    client: Client
    held: list[Any]  # futures of _Held

    def reduce(self, function: Callable[[B], S], progress: OnProgress = ignore) -> S:
        """The sum of `function` over the blocks: within each share, then share by share."""
        futures = self.client.map(_reduce, self.held, function=function, pure=False)
        result: S = total(_results(self.client, futures, progress))
        return result

    def convert(self, function: Callable[[B], C]) -> Rows[Any]:
        """The blocks after `function`, still on the workers. This object is left empty."""
        held, self.held = self.held, []
        held = self.client.map(_convert, held, function=function, pure=False)
        counts = _results(self.client, self.client.map(_count, held, pure=False))
        if not (filled := list(compress(held, counts))):
            raise nothing_left()
        return DaskRows(self.client, filled)


@dataclass(frozen=True)
class DaskBackend:
    """A `Backend` for Parquet, in which each worker reads and labels its own row groups."""

    table: Table
    client: Client
    shares: list[_Share]
    on_event: OnEvent

    def read(self, reader: FeatureReader) -> Rows[Points]:
        """Have the workers parse and keep their shares. Raises FcmError if no row is usable."""
        held = self.client.map(_load, self.shares, reader=reader, pure=False)
        counts = _results(self.client, self.client.map(_count, held, pure=False))
        filled, n_rows = [], 0
        for share, future, n_blocks in zip(self.shares, held, counts, strict=True):
            if n_blocks:
                filled.append(future)
            n_rows += sum(piece.n_rows for piece in share.source.pieces)
            self.on_event(Progress("Reading rows", n_rows, self.table.n_rows))
        if not filled:
            raise no_usable_rows(self.table)
        return DaskRows(self.client, filled)

    def check_output(self, folder: Path) -> None:
        """Give the staging folder the run's permissions, and check that workers can write it."""
        shutil.copymode(folder.parent, folder)
        able = self.client.run(os.access, str(folder.absolute()), os.W_OK | os.X_OK)
        if unable := [worker for worker, can in able.items() if not can]:
            raise FcmError(
                f"The Dask workers cannot write into {folder.parent} ({listed(unable, 3)}).",
                "Choose an `out` that they see at the same path, and that their account may write.",
            )

    def write_memberships(self, path: Path, writer: MembershipsWriter) -> Tally:
        """Make `path` a folder, into which the workers write a Parquet file for each share."""
        path.mkdir()
        shutil.copymode(path.parent, path)
        paths = [path.absolute() / f"part-{i:05}.parquet" for i in range(len(self.shares))]
        futures = self.client.map(_write, self.shares, paths, writer=writer, pure=False)

        def progress(done: int, n_parts: int) -> None:
            self.on_event(Progress("Labelling parts", done, n_parts))

        tally: Tally = total(_results(self.client, futures, progress))
        return tally


@contextmanager
def dask_backend(
    table: Table, address: str, threads: int, on_event: OnEvent
) -> Iterator[DaskBackend]:
    """Connect to a scheduler, or for "local" start one, and divide the table among its workers."""
    source, path = table.source, Path(table.name)
    if not isinstance(source, ParquetParts) or not (
        path.is_file() or all(isinstance(piece.file, Path) for piece in source.pieces)
    ):
        raise FcmError(
            "Dask needs a Parquet file or folder that the workers can read.",
            "Convert the table, or leave `scheduler` out and use `memory`.",
        )
    with _connect(address, threads) as client:
        n_shares = SHARES_PER_THREAD * sum(client.nthreads().values())
        shares = [
            _Share(source.narrowed(pieces), table.names)
            for pieces in _divide(source, path.absolute(), n_shares)
        ]
        yield DaskBackend(table, client, shares, on_event)


def _divide(source: ParquetParts, file: Path, n_shares: int) -> list[list[Piece]]:
    """At most `n_shares` runs of row groups, so that traffic follows the workers, not the rows."""
    pieces = [piece for piece in source.pieces if piece.n_rows]
    if file.is_file():  # workers cannot be sent the open stream
        pieces = [replace(piece, file=file, stamp=stamp_of(file)) for piece in pieces]
    owners = np.array([piece.first_row * n_shares // source.n_rows for piece in pieces])
    return [[pieces[i] for i in np.flatnonzero(owners == owner)] for owner in np.unique(owners)]


@contextmanager
def _connect(address: str, threads: int) -> Iterator[Client]:
    with ExitStack() as stack:
        logging.disable()  # Dask's loggers, each with its own level, print faults that it mends
        stack.callback(logging.disable, logging.NOTSET)
        target: str | LocalCluster = address
        if address == "local":
            target = stack.enter_context(
                LocalCluster(
                    n_workers=threads,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise FcmError(
                f"Cannot reach a Dask scheduler at {address}.",
                "Start one with `dask scheduler`, or pass `scheduler=local`.",
            ) from error
        if not _gets_a_worker(client):
            raise FcmError(f"The scheduler at {address} has no workers. Start `dask worker`.")
        _check_installed(client)
        yield client
