"""Writing results so that a failure at any moment leaves the earlier ones whole."""

import fcntl
import io
import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from fcm_cli.core.errors import FcmError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STAGE_PREFIX = ".fcm-stage-"
DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class KeepEarlierFile(Exception):
    """Ends an `output` block quietly, and drops what it wrote."""


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Lock the folder itself: no lock file is left behind, and a killed job lets go."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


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
            if any(stale.iterdir()):
                with locked(stale, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(stale)
    stage = Path(tempfile.mkdtemp(prefix=f"{STAGE_PREFIX}{purpose}-", dir=folder))
    with locked(stage):
        try:
            (stage / ".owned").touch()
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def is_being_staged(folder: Path, purpose: str) -> bool:
    """Does a live job hold a stage for this purpose? That of a killed job has no lock."""
    for stage in folder.glob(f"{STAGE_PREFIX}{purpose}-*"):
        try:
            with locked(stage, fcntl.LOCK_SH | fcntl.LOCK_NB):
                pass
        except FileNotFoundError:
            continue
        except (BlockingIOError, PermissionError):  # another account's stage cannot be tested
            return True
    return False


@contextmanager
def durable(path: Path) -> Iterator[IO[bytes]]:
    """A new file that is on the disk when the block ends."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def move_into_place(staged: Path, target: Path) -> None:
    """Replace `target`, and keep its permissions: a private result stays private."""
    if target.is_file() and staged.is_file():
        shutil.copymode(target, staged)
    target.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(target)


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
            found = os.fstat(0) if source == "-" else os.stat(source)
            if not stat.S_ISCHR(found.st_mode):
                sources[found.st_dev, found.st_ino] = source
    for target in targets:
        for path in (target, *Path(os.path.realpath(target)).parents):
            with suppress(OSError):
                if source := sources.get(((found := path.stat()).st_dev, found.st_ino), ""):
                    problem = f"Writing {target} would change the input {source}."
                    where = "another name" if path == target else "a place outside that folder"
                    raise FcmError(f"{problem} Choose {where}.")


def is_appended_to(path: Path) -> bool:
    """A pipe, a device or an open descriptor cannot be replaced by a rename."""
    return path.exists() and (not path.is_file() or path.parent in DESCRIPTOR_FOLDERS)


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
                move_into_place(staged, real)
