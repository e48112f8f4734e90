"""A text file as chunks of whole lines. Handling lines one by one would double the time."""

import io
import lzma
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_LINE_CHARS
from fcm_cli.io.formats.streams import PEEK_BYTES, decoded, unreadable

CHUNK_CHARS = 1 << 22


def read_chunks(name: str, stream: IO[bytes], kind: str, encoding: str) -> Iterator[str]:
    """Decompress and decode a stream, in chunks of about `CHUNK_CHARS` that end with a line."""
    text = decoded(stream, kind, encoding)
    try:
        is_first = True
        while chunk := text.read(CHUNK_CHARS):
            if is_first and _is_binary(chunk[:PEEK_BYTES]):
                problem = f"{name} is a binary file of a kind that fcm does not read."
                raise FcmError(problem, "If it is text after all, name its `encoding`.")
            is_first = False
            if len(rest := text.readline(MAX_LINE_CHARS + 1)) > MAX_LINE_CHARS:
                raise FcmError(
                    f"{name} has a line past the limit of {MAX_LINE_CHARS:,} characters."
                )
            yield chunk + rest
    except UnicodeError as error:
        raise wrong_encoding(name, encoding) from error
    except (OSError, EOFError, lzma.LZMAError) as error:
        if kind == "text" and isinstance(error, OSError):
            raise unreadable(name, error) from error
        raise FcmError(
            f"{name}: the {kind} archive is truncated or damaged ({error}). Fetch it again."
        ) from error


def _is_binary(start: str) -> bool:
    """Text may have control characters as its delimiter, and UTF-16 has them among its bytes."""
    if start.startswith(("\udcff\udcfe", "\udcfe\udcff")) or not re.search(
        "[\0\udc80-\udcff]", start
    ):
        return False
    return "\0" * 4 in start or len(re.findall("[\x01-\x08\x0e-\x1a]", start)) > len(start) / 50


def in_pairs(chunks: Iterator[str]) -> Iterator[str]:
    """Chunks of twice the size, after the first."""
    yield next(chunks, "")
    yield from (chunk + next(chunks, "") for chunk in chunks)


def wrong_encoding(where: str, encoding: str) -> FcmError:
    """The error for bytes that are not text in this encoding."""
    return FcmError(
        f"{where}: this is not {encoding.removesuffix('-sig').upper()} text.",
        "Name the file's encoding, such as `encoding=cp1252` or `encoding=utf-16`.",
    )


def encoded(name: str, chunk: str, first: int, encoding: str) -> bytes:
    """A chunk that starts at line `first`, as UTF-8. Refuses bytes that failed to decode."""
    try:
        return chunk.encode()
    except UnicodeEncodeError as error:
        line = first + len(lines_of(chunk[: error.start + 1])) - 1
        raise wrong_encoding(f"{name}, line {line}", encoding) from error


def lines_of(chunk: str) -> list[str]:
    """Unlike `str.splitlines`, this ends a line only at CR, LF or CRLF."""
    return io.StringIO(chunk, newline="").readlines()


def first_lines(chunk: str, most: int) -> list[str]:
    """As `lines_of`, without the cost of splitting the rest."""
    return [found[0] for found in islice(re.finditer(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+", chunk), most)]


def holds_anything(line: str) -> bool:
    """Has it more than blanks and separators?"""
    return bool(line.strip(",;|\t \r\n"))


def without_byte_order_marks(chunk: str) -> str:
    """Remove the mark from the start of any line."""
    return chunk.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def line_lengths(data: bytes) -> Ints:
    """The length of each line in bytes, with its CR, LF or CRLF. `data` must not be empty."""
    codes = np.frombuffer(data, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in data:
        is_end[:-1] |= (codes[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1] = True
    return np.diff(np.flatnonzero(is_end), prepend=-1)


def without_footer(chunks: Iterable[str], count: int) -> Iterator[str]:
    """Drop the last `count` lines that hold anything, and the blank ones among them."""
    held: deque[list[str]] = deque([[]])
    for chunk in chunks:
        kept = []
        for line in lines_of(chunk):
            if holds_anything(line):
                held.append([])
            held[-1].append(line)
            if len(held) > count:
                kept += held.popleft()
        if kept:
            yield "".join(kept)
