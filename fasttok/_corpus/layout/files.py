"""Files that grow at the end, with a checksum kept on the way."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fasttok._base.files import replace_file

try:
    from isal.isal_zlib import crc32  # the same sum, several times faster
except ImportError:
    from zlib import crc32  # type: ignore[assignment,unused-ignore]

NPY_HEADER_BYTES = 128
_WRITEBACK_BYTES = 4 << 20
_CRC_POLYNOMIAL = 0xEDB88320


class Mark(NamedTuple):
    """The size and CRC-32 of some bytes."""

    size: int = 0
    crc32: int = 0


class Appender:
    """Writes a file after room for its header, which depends on the length and so comes last."""

    def __init__(self, path: Path, n_header_bytes: int = 0, mark: Mark | None = None) -> None:
        self.path = path
        self.n_header_bytes = n_header_bytes
        self.mark = Mark()  # of what follows the header
        if mark and mark.size and path.stat().st_size < n_header_bytes + mark.size:
            raise OSError(f"{path} is shorter than its checkpoint says; start again with --overwrite")
        self._file = path.open("r+b" if mark and mark.size else "wb")
        self._n_handed_over = 0
        if n_header_bytes or mark:
            self.rewind(mark or Mark())

    def rewind(self, mark: Mark) -> None:
        self._file.seek(self.n_header_bytes + mark.size)
        self._file.truncate()
        self.mark = mark
        self._n_handed_over = mark.size

    def write(self, data: Any) -> None:
        view = memoryview(data)
        if not view.nbytes:
            return
        self._file.write(view)
        self.mark = Mark(self.mark.size + view.nbytes, crc32(view, self.mark.crc32))
        if self.mark.size - self._n_handed_over >= _WRITEBACK_BYTES and hasattr(os, "posix_fadvise"):
            # This starts the disk's work now, so that `sync` has little left to wait for.
            with suppress(OSError):
                os.posix_fadvise(self._file.fileno(), self._n_handed_over, 0, os.POSIX_FADV_DONTNEED)
            self._n_handed_over = self.mark.size

    def flush(self) -> None:
        self._file.flush()

    def sync(self) -> None:
        self.flush()
        os.fsync(self._file.fileno())

    def seal(self, header: bytes = b"") -> Mark:
        """Write the header, close the file, and return the mark of all of it."""
        assert len(header) == self.n_header_bytes
        self._file.seek(0)
        self._file.write(header)
        self.sync()
        self._file.close()
        return Mark(len(header) + self.mark.size, _join_crcs(crc32(header), self.mark))

    def close(self) -> None:
        """Give up whatever was not synced."""
        with suppress(OSError):
            self._file.close()


def _join_crcs(first: int, second: Mark) -> int:
    """Return the CRC of two runs of bytes: appending n bytes multiplies the first by x**(8 n)."""
    power, n_bytes = 1 << 23, second.size  # x**8, with the bits reflected
    while n_bytes:
        if n_bytes & 1:
            first = _multiply(first, power)
        power, n_bytes = _multiply(power, power), n_bytes >> 1
    return first ^ second.crc32


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_CRC_POLYNOMIAL if b & 1 else 0)
    return product


def mark_of_file(path: Path) -> Mark:
    size = checksum = 0
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            size, checksum = size + len(data), crc32(data, checksum)
    return Mark(size, checksum)


def npy_header(dtype: Any, shape: tuple[int, ...]) -> bytes:
    """Return a version 1.0 header of fixed length, which NumPy's own writer does not promise."""
    fields = f"{{'descr': '{np.dtype(dtype).str}', 'fortran_order': False, 'shape': {shape!r}, }}"
    n_text = NPY_HEADER_BYTES - 10
    return b"\x93NUMPY\x01\x00" + n_text.to_bytes(2, "little") + fields.ljust(n_text - 1).encode() + b"\n"


def save_json(path: Path, value: Any) -> None:
    with replace_file(path) as file:
        file.write(json.dumps(value, indent=1, default=astuple).encode() + b"\n")


def load_json(path: Path) -> Any:
    """Return a file of our own work folder, or None if it is not there."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def sync_folder(folder: Path) -> None:
    """Make renames durable, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
