"""Locks between jobs. A job that is killed lets go of them.

filelock would not serve: its locks are files, which a reader of another account's run cannot make.
"""

import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, TypeVar

from fcm_cli.core.machine import IS_WINDOWS

T = TypeVar("T")

LOCK_FILE = ".fcm-lock"  # only on Windows, and only while a job holds it
PAUSE = 0.02  # seconds


def patiently(action: Callable[[], T], tries: int = 50) -> T:
    """Windows denies access to a file that is open, and virus scanners open each for a moment."""
    for _ in range(tries - 1 if IS_WINDOWS else 0):
        with suppress(PermissionError):
            return action()
        time.sleep(PAUSE)
    return action()


if sys.platform == "win32":
    import msvcrt

    FIRST_BYTE = 1 << 40  # past any file's end, since no other job can read a locked byte
    READERS = 1 << 30

    @contextmanager
    def locked(folder: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
        """A folder cannot be locked, so a file in it is: a byte by a reader, all by a writer."""
        path, descriptor = folder / LOCK_FILE, None
        with suppress(PermissionError) if shared else nullcontext():  # it may be read-only
            descriptor = patiently(lambda: os.open(path, os.O_RDONLY | os.O_CREAT, 0o666), 5)
        if descriptor is None:
            yield
            return
        try:
            span = (secrets.randbelow(READERS), 1) if shared else (0, READERS)
            with _bytes_locked(descriptor, *span, wait):
                yield
        finally:
            os.close(descriptor)
            with suppress(OSError):
                path.unlink()  # which fails while another job has it open

    def append(file: IO[bytes], line: bytes) -> None:
        """Windows first seeks the end and then writes, so jobs must take turns."""
        is_shared = os.path.isfile(file.name)
        with _bytes_locked(file.fileno(), 0, 1, wait=True) if is_shared else nullcontext():
            file.write(line)

    @contextmanager
    def _bytes_locked(descriptor: int, start: int, count: int, wait: bool) -> Iterator[None]:
        def change(mode: int) -> None:
            os.lseek(descriptor, FIRST_BYTE + start, os.SEEK_SET)
            msvcrt.locking(descriptor, mode, count)

        while True:
            with suppress(PermissionError) if wait else nullcontext():
                change(msvcrt.LK_NBLCK)
                break
            time.sleep(PAUSE)
        try:
            yield
        finally:
            change(msvcrt.LK_UNLCK)

else:
    import fcntl

    @contextmanager
    def locked(folder: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
        """Lock the folder itself, which needs no right to write there."""
        descriptor, mode = os.open(folder, os.O_RDONLY), fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)

    def append(file: IO[bytes], line: bytes) -> None:
        """One write to an unbuffered file, which no other job's can split."""
        file.write(line)


def is_locked(folder: Path) -> bool:
    """Does a live job hold it? Another account's cannot be tested, and counts as held."""
    try:
        with locked(folder, wait=False):
            return False
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
