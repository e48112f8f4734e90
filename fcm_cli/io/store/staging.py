"""Writing results so that a failure at any moment leaves the earlier ones whole."""

import errno
import io
import os
import secrets
import shutil
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from fcm_cli.core.errors import FcmError
from fcm_cli.core.machine import IS_WINDOWS, STOP_SIGNALS
from fcm_cli.io.formats.streams import identity_of
from fcm_cli.io.store.locks import LOCK_FILE, is_locked, locked, patiently

STAGE_PREFIX = ".fcm-stage-"
DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class KeepEarlierFile(Exception):
    """Ends an `output` block quietly, and drops what it wrote."""


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Let the renames finish, and only then act on a signal."""
    if threading.current_thread() is not threading.main_thread():
        yield  # signals reach only the main thread
        return
    received: list[int] = []
    before = {n: signal.signal(n, lambda number, _: received.append(number)) for n in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def writing(target: Path | str) -> Iterator[None]:
    """Say which output an error of the system is about."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FcmError(f"Cannot write {target}: {error.strerror or error}.") from error


@contextmanager
def stage_in(folder: Path, purpose: str = "file") -> Iterator[Path]:
    """A hidden folder on the same disk, from which files can be renamed into place."""
    for stale in folder.glob(f"{STAGE_PREFIX}*"):
        # A live job locks its stage before it puts anything in it.
        with suppress(OSError):
            if set(os.listdir(stale)) - {LOCK_FILE} and not is_locked(stale):
                shutil.rmtree(stale)
    stage = folder / f"{STAGE_PREFIX}{purpose}-{secrets.token_hex(6)}"
    stage.mkdir(0o777 if IS_WINDOWS else 0o700)  # there a file keeps the rights of its first folder
    try:
        with locked(stage):
            (stage / ".owned").touch()
            yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def is_being_staged(folder: Path, purpose: str) -> bool:
    """Does a live job hold a stage for this purpose? That of a killed job has no lock."""
    return any(map(is_locked, folder.glob(f"{STAGE_PREFIX}{purpose}-*")))


@contextmanager
def durable(path: Path) -> Iterator[IO[bytes]]:
    """A new file that is on the disk when the block ends."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def check_replaceable(paths: Iterable[Path]) -> None:
    """Before the first of several renames: Windows keeps a file that is open or read-only."""
    for path in filter(Path.exists, paths) if IS_WINDOWS else ():
        try:
            patiently(partial(path.rename, path))
        except PermissionError:
            advice = "Close it there, or choose another `out`."
            raise FcmError(f"{path} seems to be open in another program.", advice) from None
        if not os.access(path, os.W_OK):
            raise FcmError(f"{path} is read-only.", "Change that, or choose another `out`.")


def move_into_place(staged: Path, target: Path) -> None:
    """Replace `target`, and keep its permissions: a private result stays private."""
    if target.is_file() and staged.is_file():
        shutil.copymode(target, staged)
    target.parent.mkdir(parents=True, exist_ok=True)
    patiently(lambda: staged.replace(target))


def keep_private(paths: Iterable[Path], rows_from: Iterable[str | Path]) -> None:
    """As `cp` does, let no group and no other user read new files who cannot read their inputs."""
    inputs = {(found.st_gid, found.st_mode) for found in _files_among(rows_from)}
    for path in paths:
        own, denied = path.stat(), 0
        for group, mode in inputs:
            readers_of_group = stat.S_IRGRP if group == own.st_gid else stat.S_IROTH
            denied |= 0 if mode & readers_of_group else stat.S_IRWXG
            denied |= 0 if mode & stat.S_IROTH else stat.S_IRWXO
        if own.st_mode & denied:
            path.chmod(own.st_mode & ~denied)


def _files_among(sources: Iterable[str | Path]) -> Iterator[os.stat_result]:
    """With those in a folder. A pipe's permissions say nothing of its rows."""
    for source in sources:
        for path in [0] if source == "-" else [source, *Path(source).rglob("*")]:
            with suppress(OSError):
                if stat.S_IFMT((found := os.stat(path)).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                    yield found


def protect(inputs: Iterable[str | Path], *targets: Path) -> None:
    """Refuse an output that is one of the inputs, or would become part of one."""
    sources = {}
    for source in inputs:
        with suppress(OSError, ValueError):
            if not stat.S_ISCHR(os.stat(0 if source == "-" else source).st_mode):
                sources[identity_of(source)] = source
    for target in targets:
        for path in (target, *Path(os.path.realpath(target)).parents):
            with suppress(OSError):
                if source := sources.get(identity_of(path), ""):
                    problem = f"Writing {target} would change the input {source}."
                    where = "another name" if path == target else "a place outside that folder"
                    raise FcmError(f"{problem} Choose {where}.")


def is_appended_to(path: Path) -> bool:
    """A pipe, a device or an open descriptor cannot be replaced by a rename."""
    return path.exists() and (not path.is_file() or path.parent in DESCRIPTOR_FOLDERS)


@contextmanager
def _to_a_pipe() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if IS_WINDOWS and error.errno == errno.EINVAL:  # its word for a reader that has left
            raise BrokenPipeError from error
        raise


@contextmanager
def output(target: Path | IO[bytes], rows_from: Iterable[str | Path] = ()) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all; or an open stream, such as stdout."""
    name = (
        target
        if isinstance(target, Path)
        else f"to {str(getattr(target, 'name', 'stdout')).strip('<>')}"
    )
    with writing(name), ExitStack() as stack:
        if not isinstance(target, Path):
            if isinstance(target, io.FileIO):  # without a buffer, a write could stop half way
                target = stack.enter_context(open(target.fileno(), "wb", closefd=False))
            stack.enter_context(_to_a_pipe())
            yield target
            target.flush()
        elif is_appended_to(target):
            yield stack.enter_context(target.open("ab"))
        else:
            real = target.resolve()
            staged = stack.enter_context(stage_in(real.parent)) / "output"
            with suppress(KeepEarlierFile):
                with durable(staged) as file:
                    yield file
                keep_private([staged], rows_from)
                check_replaceable([real])
                move_into_place(staged, real)
