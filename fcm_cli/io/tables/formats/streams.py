"""Opening input: files, pipes and stdin, compressed or not."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, cast

import pyarrow as pa

from fcm_cli.core.errors import FcmError

STDIN = "-"
PIPE_BYTES_IN_MEMORY = 1 << 25

SIGNATURES = {
    b"PAR1": "parquet",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
}


def display_name(path: str) -> str:
    return "stdin" if path == STDIN else path


@contextmanager
def open_bytes(path: str) -> Iterator[io.BufferedReader]:
    source = sys.stdin.fileno() if path == STDIN else path
    try:
        stream = open(source, "rb", buffering=1 << 16, closefd=path != STDIN)  # noqa: SIM115
    except OSError as error:
        raise unreadable(display_name(path), error) from error
    with stream:
        yield cast(io.BufferedReader, stream)


def read_bytes(path: str) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()


def unreadable(name: str, error: OSError) -> FcmError:
    return FcmError(f"Cannot read {name}: {error.strerror or error}.")


@contextmanager
def open_data(path: str, reread: bool) -> Iterator[tuple[IO[bytes], str]]:
    """The stream and its kind: text, parquet, gzip or zstd. A pipe is copied if it must seek."""
    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        start = stream.peek(4)
        kind = next((kind for magic, kind in SIGNATURES.items() if start.startswith(magic)), "text")
        if "Excel" in kind:
            raise FcmError(f"{display_name(path)} is {kind}. Save the table as CSV or Parquet.")
        if (stream.seekable() and stream.tell() == 0) or not (reread or kind == "parquet"):
            yield stream, kind
            return
        copy = stack.enter_context(tempfile.SpooledTemporaryFile(PIPE_BYTES_IN_MEMORY))
        with temporary_space():
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
        yield copy, kind


@contextmanager
def temporary_space() -> Iterator[None]:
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


def as_text(stream: IO[bytes], kind: str, encoding: str) -> io.TextIOWrapper:
    """Bytes that do not decode become surrogates, so that the reader can name their line."""
    raw = _Borrowed(stream)
    plain = raw if kind == "text" else pa.CompressedInputStream(raw, kind)
    return io.TextIOWrapper(io.BufferedReader(plain, 1 << 20), encoding, "surrogateescape", "")
