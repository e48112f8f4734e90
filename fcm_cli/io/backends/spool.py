"""Blocks in memory as far as a budget allows, and on disk past it."""

import mmap
import pickle
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.io.formats.streams import temporary_space


@dataclass(frozen=True)
class _Record:
    """A block on disk: its skeleton, and where the bytes of its arrays lie."""

    skeleton: bytes
    offset: int
    sizes: list[int]


class Spool:
    """A list of blocks. Its file has no name, so it is private and dies with the process."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.entries: list[Any] = []
        self.reserved: list[int] = []  # of the budget, by each entry
        self.file: Any = None
        self.size = 0
        self.turn = Lock()  # the threads share the file's position

    def append(self, block: Points) -> None:
        """Add a block: in memory if the budget has room for it, and otherwise on disk."""
        self.entries.append(None)
        self.reserved.append(0)
        self[len(self) - 1] = block
        if self.entries[-1] is block:
            self.entries[-1] = block.with_values(_in_own_pages(block.values))

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Any:
        entry = self.entries[index]
        if not isinstance(entry, _Record):
            return entry
        buffers = [np.empty(size, np.uint8) for size in entry.sizes]
        with self.turn:
            self.file.seek(entry.offset)
            for buffer in buffers:
                self.file.readinto(buffer)
        return pickle.loads(entry.skeleton, buffers=buffers)

    def __setitem__(self, index: int, block: Points | Block) -> None:
        n_columns = block.values.shape[1] if isinstance(block, Points) else len(block.columns)
        size = len(block) * (9 * n_columns + 32)  # in bytes, once it has become a `Block`
        self.budget += self.reserved[index]
        fits = size <= self.budget
        self.reserved[index] = size if fits else 0
        self.budget -= self.reserved[index]
        self.entries[index] = block if fits else self._write(block)

    def _write(self, block: object) -> _Record:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(block, protocol=5, buffer_callback=buffers.append)
        with temporary_space(), self.turn:
            self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115
            self.file.seek(self.size)
            sizes = [self.file.write(buffer.raw()) for buffer in buffers]
            self.file.flush()
        self.size += sum(sizes)
        return _Record(skeleton, self.size - sum(sizes), sizes)

    def __del__(self) -> None:
        if self.file:
            with suppress(OSError):  # a full disk has been reported already
                self.file.close()


def _in_own_pages(values: Floats) -> Floats:
    """A copy whose memory goes back to the system when it is freed.

    Other threads make the blocks that replace it, and glibc would not give them this thread's heap.
    """
    pages = mmap.mmap(-1, values.nbytes, access=mmap.ACCESS_COPY)
    copy: Floats = np.ndarray(values.shape, values.dtype, pages, order="F")
    copy[:] = values
    return copy
