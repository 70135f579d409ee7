"""A file or folder of a corpus, on a mounted file system. `remote` has the same for a URL."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fasttok._base.files import naming, replace_file
from fasttok._core.io.rows import read_ranges

Ints = NDArray[np.int64]
Buffers = Iterable[Any]  # bytes and arrays, end to end
_WRITEBACK_BYTES = 4 << 20


class Status(NamedTuple):
    size: int
    stamp: object  # changes when the file is replaced


class Location:
    """What writing and reading a corpus need of storage. A missing file is a FileNotFoundError."""

    is_remote = False
    separator = os.sep
    n_requests_at_once = 1

    def __init__(self, path: str) -> None:
        self.path = path

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(os.path.join(self.path, name))

    @property
    def parent(self) -> Self:
        return type(self)(os.path.dirname(self.path))

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def status(self) -> Status:
        return status_of(os.stat(self.path))

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def names(self) -> list[str]:
        """List a folder, or nothing if it is not there."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(os.listdir(self.path))
        return []

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            return file.read()

    def read_ranges(self, positions: Ints, sizes: Ints, out: NDArray[np.uint8], targets: Ints) -> None:
        """Copy byte ranges of the file to `targets` in `out`."""
        with open(self.path, "rb", buffering=0) as file:
            read_ranges(file, positions, sizes, out, targets)

    def read_array(self, dtype: Any, n_items: int, position: int = 0) -> NDArray[Any]:
        out = np.empty(n_items, dtype)
        if n_items:
            ranges = np.array([[position], [out.nbytes], [0]], np.int64)
            self.read_ranges(ranges[0], ranges[1], out.view(np.uint8), ranges[2])
        return out

    def make_folder(self) -> None:
        """Make a folder in one that exists: a late worker must not bring back what a job has removed."""
        with suppress(FileExistsError):
            os.mkdir(self.path)

    def write(self, buffers: Buffers, *, syncs: bool = True) -> None:
        """Write a whole file, which appears at once. If it `syncs`, it also survives a loss of power."""
        with replace_file(self.path, syncs=syncs) as file:
            for buffer in buffers:
                file.write(buffer)

    def write_at(self, position: int, buffers: Buffers, *, creates: bool = True) -> None:
        """Write one stretch of a file, beside other writers. Only a mounted file system can."""
        flags = os.O_WRONLY | (os.O_CREAT if creates else 0) | getattr(os, "O_BINARY", 0)
        with naming(self.path), open(os.open(self.path, flags, 0o666), "wb", buffering=0) as file:
            end = file.seek(position)
            for buffer in buffers:
                rest = memoryview(buffer).cast("B")
                end += len(rest)
                while rest:
                    rest = rest[file.write(rest) :]
            _start_writeback(file.fileno(), position, end)

    def sync(self, size: int | None = None) -> None:
        """Make what `write_at` wrote survive a crash, and cut the file to `size`."""
        with naming(self.path), open(self.path, "r+b", buffering=0) as file:
            if size is not None:
                file.truncate(size)
            os.fsync(file.fileno())

    def sync_folder(self) -> None:
        """Make a folder's entries survive a crash, where the system can."""
        with suppress(OSError):
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def move_to(self, target: Self) -> None:
        os.replace(self.path, target.path)

    def remove(self) -> None:
        """Remove a file or a whole folder, if it is there."""
        if self.is_folder() and not os.path.islink(self.path):
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            with suppress(FileNotFoundError):
                os.unlink(self.path)


def status_of(result: os.stat_result) -> Status:
    return Status(result.st_size, (result.st_ino, result.st_mtime_ns))


def _start_writeback(descriptor: int, start: int, end: int) -> None:
    """Hand the disk the windows that a write has completed, so that `sync` has little left to wait for."""
    first, last = start - start % _WRITEBACK_BYTES, end - end % _WRITEBACK_BYTES
    if last > first and hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(descriptor, first, last - first, os.POSIX_FADV_DONTNEED)
