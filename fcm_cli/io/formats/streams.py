"""Opening files, pipes and stdin, compressed or not, and telling their kind by their start."""

import hashlib
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import pyarrow as pa

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.sidecars import ENVI_HEADER, has_envi_header

T = TypeVar("T")

STDIN = "-"
PIPE_BYTES_IN_MEMORY = 1 << 25

STREAMED = ("text", "gzip", "zstd", "bz2", "xz")  # these are read from start to end

PEEK_BYTES = 512
GZIP_BITS = 31  # how zlib is told to expect a gzip header

NIFTI = rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0n|\0\0\x02\x1cn"  # the size of its header
HDF5, ASCII_GRID = b"\x89HDF", rb"(?i)\s*ncols\s+\d+\s+nrows\s"
READ = {
    rb"PAR1": "parquet",
    rb"ARROW1\0": "feather",
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"BZh[1-9](1AY&SY|\x17)": "bz2",
    rb"\xfd7zXZ": "xz",
    rb"PK\x03\x04": "zip",
    rb"\xd0\xcf\x11\xe0": "workbook",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "stata",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIBRARY": "xport",
    rb"\$FL[23]": "sav",
    rb"\x89PNG": "png",
    rb"\xff\xd8\xff": "jpeg",
    rb"II[*+]\0|MM\0[*+]": "tif",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "jp2",
    rb"CDF[\x01\x02\x05]": "netcdf",
    rb"\x93NUMPY": "npy",
    NIFTI: "nii",
}
OTHER_IMAGE = "a GIF, WebP, BMP, HEIC, AVIF or DICOM image"
NOT_READ = {
    rb"PARE": "an encrypted Parquet file",
    rb"GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|.{4}ftyp(hei|avif)|.{128}DICM": OTHER_IMAGE,
    rb"HEADER RECORD\*{7}LIBV8": "a SAS transport file of version 8",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    HDF5: "an HDF5 file",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"ORC": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"FEA1": "a Feather file of version 1",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an archive of a kind that is not read",
}
# Only these signatures count in a file whose first bytes have no control character.
LOOK_LIKE_TEXT = (b"%PDF-", b"HEADER RECORD", b"<stata_dta>", b"BZh", b"$FL2@", b"$FL3@")


def display_name(path: str) -> str:
    """What messages call an input: its path, or "stdin" for `-`."""
    return "stdin" if path == STDIN else path


Stamp = tuple[int, int] | None


def stamp_of(file: Path | int) -> Stamp:
    """A file's size and time, which change when it is written to. A pipe has none."""
    status = os.stat(file)
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def identity_of(path: str | Path) -> object:
    """The same for all names of one file. Some of Windows' drives do not number their files."""
    status = os.stat(0 if path == STDIN else path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def stamp_of_path(path: str) -> Stamp:
    """As `stamp_of`, for an input."""
    try:
        return None if path == STDIN else stamp_of(Path(path))
    except OSError as error:
        raise unreadable(path, error) from error


def refuse_if_changed(name: str, file: Path | int, stamp: Stamp) -> None:
    """Fail if a file has been written to since its `stamp` was taken."""
    if stamp_of(file) != stamp:
        raise FcmError(f"{name} changed while it was being read. Run this again.")


class _UnchangingFile(io.FileIO):
    """A file that checks after each read that nobody has written to it since it was opened."""

    def __init__(self, path: str, stamp: Stamp) -> None:
        super().__init__(sys.stdin.fileno() if path == STDIN else path, closefd=path != STDIN)
        self.shown_name, self.stamp = display_name(path), stamp or stamp_of(self.fileno())

    def seekable(self) -> bool:
        return self.stamp is not None and super().seekable()  # Windows says so of pipes too

    def readinto(self, buffer: Any) -> int | None:
        return self._checked(super().readinto(buffer))

    def readall(self) -> bytes:
        return self._checked(super().readall())

    def _checked(self, result: T) -> T:
        refuse_if_changed(self.shown_name, self.fileno(), self.stamp)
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
        start = stream.peek(PEEK_BYTES)[:PEEK_BYTES]
        kind = "envi" if has_envi_header(path) else kind_of(display_name(path), start)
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


def kind_of(name: str, start: bytes) -> str:
    """A value of READ, or "text". Any other known kind is refused by name."""
    if re.match(ASCII_GRID, start):
        return "asc"
    if start.startswith(HDF5) and name.lower().endswith((".nc", ".nc4")):
        return "netcdf"
    if re.match(ENVI_HEADER, start):
        raise FcmError(f"{name} is the header of an ENVI image. Give the data file beside it.")
    if looks_like_text(start):
        return "text"  # such as a table whose first column is called PAR1
    if what := unread_kind(start):
        raise not_a_table(name, what)
    return signed_kind(start)


def signed_kind(start: bytes) -> str:
    """A value of READ, "nii.gz" or "text", by the signature alone."""
    kind = next((kind for signature, kind in READ.items() if re.match(signature, start)), "text")
    with suppress(zlib.error):
        if kind == "gzip" and re.match(NIFTI, zlib.decompressobj(GZIP_BITS).decompress(start, 5)):
            return "nii.gz"
    return kind


def looks_like_text(start: bytes) -> bool:
    """Are a file's first bytes free of control characters, and of the signatures that are words?"""
    has_control = re.search(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", start)
    return not has_control and not start.startswith(LOOK_LIKE_TEXT)


def unread_kind(start: bytes) -> str | None:
    """What a file is, if it is a known kind that holds no table for fcm."""
    return next((what for sign, what in NOT_READ.items() if re.match(sign, start, re.DOTALL)), None)


def not_a_table(name: str, what: str) -> FcmError:
    """The error for a kind of file that is not read. `what` is such as "an HDF5 file"."""
    forms = "it as PNG, TIFF or NIfTI" if what == OTHER_IMAGE else "the table as CSV or Parquet"
    return FcmError(f"{name} is {what}, which fcm does not read. Save {forms}.")
