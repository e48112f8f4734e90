"""Opening input: files, pipes and stdin, compressed or not."""

import hashlib
import io
import lzma
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import pyarrow as pa

from fcm_cli.core.errors import FcmError
from fcm_cli.io.formats.signatures import PEEK_BYTES, kind_of

T = TypeVar("T")

STDIN = "-"
PIPE_BYTES_IN_MEMORY = 1 << 25

STREAMED = ("text", "gzip", "zstd", "bz2", "xz")  # these are read from start to end


def display_name(path: str) -> str:
    """What messages call an input: its path, or "stdin" for `-`."""
    return "stdin" if path == STDIN else path


Stamp = tuple[int, int] | None


def stamp_of(file: Path | int) -> Stamp:
    """A file's size and time, which change when it is written to. A pipe has none."""
    status = os.stat(file)
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


class _UnchangingFile(io.FileIO):
    """A file that checks after each read that nobody has written to it since it was opened."""

    def __init__(self, path: str, stamp: Stamp) -> None:
        super().__init__(sys.stdin.fileno() if path == STDIN else path, closefd=path != STDIN)
        self.shown_name, self.stamp = display_name(path), stamp or stamp_of(self.fileno())

    def readinto(self, buffer: Any) -> int | None:
        return self._checked(super().readinto(buffer))

    def readall(self) -> bytes:
        return self._checked(super().readall())

    def _checked(self, result: T) -> T:
        if stamp_of(self.fileno()) != self.stamp:
            raise FcmError(f"{self.shown_name} changed while it was being read. Run this again.")
        return result


@contextmanager
def open_bytes(path: str, stamp: Stamp = None) -> Iterator[io.BufferedReader]:
    """A file or stdin. Reading fails once it differs from `stamp`, or from when it was opened."""
    try:
        stream = io.BufferedReader(_UnchangingFile(path, stamp), 1 << 16)
    except OSError as error:
        raise unreadable(display_name(path), error) from error
    with stream:
        yield cast(io.BufferedReader, stream)


def read_bytes(path: str) -> bytes:
    """All of a file, or of stdin for `-`. Fails if it changes while it is read."""
    with open_bytes(path) as stream:
        return stream.read()


def sha256_of(source: IO[bytes] | str) -> str:
    """The checksum of a file's bytes, as `sha256sum` gives it. An open file stays where it was."""
    with open_bytes(source) if isinstance(source, str) else nullcontext(source) as stream:
        position = stream.tell()
        stream.seek(0)
        digest = hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()
        stream.seek(position)
    return digest


def unreadable(name: str, error: OSError) -> FcmError:
    """The error for an input that cannot be read, with the system's reason."""
    return FcmError(f"Cannot read {name}: {error.strerror or error}.")


@contextmanager
def open_data(path: str, reread: bool, stamp: Stamp = None) -> Iterator[tuple[IO[bytes], str]]:
    """The stream and its kind. A pipe is copied if it must seek."""
    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path, stamp))
        kind = kind_of(display_name(path), stream.peek(PEEK_BYTES)[:PEEK_BYTES])
        if (stream.seekable() and stream.tell() == 0) or (kind in STREAMED and not reread):
            yield stream, kind
            return
        with scratch_file() as copy:
            shutil.copyfileobj(stream, copy)
        yield stack.enter_context(copy), kind


class _Scratch(tempfile.SpooledTemporaryFile[bytes]):
    """A source holds its scratch file for as long as it lives, so the file closes with it."""

    def __del__(self) -> None:
        self.close()


@contextmanager
def scratch_file(in_memory: int = PIPE_BYTES_IN_MEMORY) -> Iterator[IO[bytes]]:
    """A private file to fill. It is then ready to be read, until it is closed or dropped."""
    file = _Scratch(in_memory)
    with temporary_space():
        yield file
        file.seek(0)


@contextmanager
def temporary_space() -> Iterator[None]:
    """Turn a failure to write temporary data into an FcmError that points to TMPDIR."""
    try:
        yield
    except OSError as error:
        raise FcmError(
            f"Cannot write temporary data in {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or point TMPDIR at a larger disk."
        ) from error


class _Borrowed(io.RawIOBase):
    """Lets wrappers read a stream without closing it when they go."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = cast(io.BufferedIOBase, stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self.stream.readinto(buffer)


def decoded(stream: IO[bytes], kind: str, encoding: str) -> io.TextIOWrapper:
    """Bytes that do not decode become surrogates, so that the reader can name their line."""
    raw = _Borrowed(stream)
    plain: Any = raw
    if kind != "text":
        plain = (
            lzma.LZMAFile(cast(IO[bytes], raw))  # noqa: SIM115
            if kind == "xz"
            else pa.CompressedInputStream(raw, kind)
        )
    return io.TextIOWrapper(io.BufferedReader(plain, 1 << 20), encoding, "surrogateescape", "")
