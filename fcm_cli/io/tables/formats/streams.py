"""Opening input: files, pipes and stdin, compressed or not."""

import io
import lzma
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, cast

import pyarrow as pa

from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.formats.signatures import PEEK_BYTES, kind_of

STDIN = "-"
PIPE_BYTES_IN_MEMORY = 1 << 25

STREAMED = ("text", "gzip", "zstd", "bz2", "xz")  # these are read from start to end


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
    """The stream and its kind. A pipe is copied if it must seek."""
    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        kind = kind_of(display_name(path), stream.peek(PEEK_BYTES)[:PEEK_BYTES])
        if (stream.seekable() and stream.tell() == 0) or (kind in STREAMED and not reread):
            yield stream, kind
            return
        with scratch_file() as copy:
            shutil.copyfileobj(stream, copy)
        yield stack.enter_context(copy), kind


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """A private file to fill. It is then ready to be read, and goes when it is closed."""
    file = tempfile.SpooledTemporaryFile(PIPE_BYTES_IN_MEMORY)  # noqa: SIM115
    with temporary_space():
        yield file
        file.seek(0)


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
    plain: Any = raw
    if kind != "text":
        plain = (
            lzma.LZMAFile(cast(IO[bytes], raw))  # noqa: SIM115
            if kind == "xz"
            else pa.CompressedInputStream(raw, kind)
        )
    return io.TextIOWrapper(io.BufferedReader(plain, 1 << 20), encoding, "surrogateescape", "")
