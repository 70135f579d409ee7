"""Files that grow at the end, with a checksum kept on the way."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from fasttok._core.io.digests import join_crcs
from fasttok._corpus.layout.location import Buffers, Location

try:
    from isal.isal_zlib import crc32  # the same sum, several times faster
except ImportError:
    from zlib import crc32  # type: ignore[assignment,unused-ignore]

NPY_HEADER_BYTES = 128
_READ_BYTES = 8 << 20


class Mark(msgspec.Struct, frozen=True):
    """The size and CRC-32 of some bytes."""

    size: int = 0
    crc32: int = 0

    @classmethod
    def of(cls, data: Any) -> Mark:
        view = memoryview(data)
        return cls(view.nbytes, crc32(view) if view.nbytes else 0)

    def __add__(self, other: Mark) -> Mark:
        """Return the mark of these bytes followed by the other's."""
        return Mark(self.size + other.size, join_crcs(self.crc32, other.crc32, other.size))


class Appender:
    """Writes a local file after room for its header, which depends on the length and so comes last."""

    def __init__(self, location: Location, n_header_bytes: int = 0, mark: Mark | None = None) -> None:
        self.location, self.n_header_bytes = location, n_header_bytes
        mark = mark or Mark()
        if mark.size:
            require_size(location, n_header_bytes + mark.size)
        self._file = open(location.path, "r+b" if mark.size else "wb")  # noqa: SIM115
        self._file.seek(n_header_bytes)
        self.mark = mark  # of what follows the header
        if mark.size:
            self.rewind(mark)

    def rewind(self, mark: Mark) -> None:
        self._file.seek(self.n_header_bytes + mark.size)
        self._file.truncate()
        self.mark = mark

    def write(self, data: Any) -> None:
        view = memoryview(data)
        if view.nbytes:
            self._file.write(view)
            self.mark = Mark(self.mark.size + view.nbytes, crc32(view, self.mark.crc32))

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
        return Mark.of(header) + self.mark

    def close(self) -> None:
        """Give up whatever was not synced."""
        with suppress(OSError):
            self._file.close()


def require_size(location: Location, n_bytes: int) -> None:
    if location.status().size < n_bytes:
        raise OSError(f"{location} is shorter than its checkpoint says; start again with --overwrite")


def write_marked(location: Location, buffers: Buffers) -> Mark:
    file = Appender(location)
    try:
        for buffer in buffers:
            file.write(buffer)
        return file.seal()
    finally:
        file.close()


def read_stretches(location: Location, start: int, end: int) -> Buffers:
    """Read a byte range in bounded memory."""
    for at in range(start, end, _READ_BYTES):
        yield location.read_array(np.uint8, min(_READ_BYTES, end - at), at)


def npy_header(dtype: Any, shape: tuple[int, ...]) -> bytes:
    """Return a version 1.0 header of fixed length, which NumPy's own writer does not promise."""
    fields = f"{{'descr': '{np.dtype(dtype).str}', 'fortran_order': False, 'shape': {shape!r}, }}"
    n_text = NPY_HEADER_BYTES - 10
    return b"\x93NUMPY\x01\x00" + n_text.to_bytes(2, "little") + fields.ljust(n_text - 1).encode() + b"\n"


def save_json(location: Location, value: Any, *, syncs: bool = True) -> None:
    # Not msgspec's encoder: a path may hold a lone surrogate.
    location.write([json.dumps(value, indent=1, default=msgspec.structs.asdict).encode(), b"\n"], syncs=syncs)


def load_json(location: Location, kind: Any = Any) -> Any:
    """Return a file of our own work folder as a `kind`, or None if it is not there.

    A loss of power may leave one empty that was not synced.
    """
    try:
        text = location.read()
        return (
            msgspec.convert(json.loads(text), kind, dec_hook=lambda name, text: name(text)) if text else None
        )
    except FileNotFoundError:
        return None
