"""Files that grow at the end, with a checksum kept on the way."""

from __future__ import annotations

import json
import math
import threading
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
_BUFFER_BYTES = 1 << 18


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
    """Writes a local file after room for its header, which depends on the length and so comes last.

    It keeps no file open, since a job on many cores has thousands of these, and it makes none until it has
    something to store. One thread writes, and any may flush. With `mark` it goes on from a checkpoint.
    """

    def __init__(self, location: Location, n_header_bytes: int = 0, mark: Mark | None = None) -> None:
        self.location, self._n_header_bytes = location, n_header_bytes
        self.mark = mark or Mark()  # of what follows the header
        self._buffer, self._position = bytearray(), n_header_bytes + self.mark.size  # where the buffer goes
        self._lock = threading.Lock()
        if self.mark.size:
            require_size(location, self._position)

    def write(self, data: Any) -> None:
        view = memoryview(data)
        if view.nbytes:
            self.mark = Mark(self.mark.size + view.nbytes, crc32(view, self.mark.crc32))
            with self._lock:
                if len(self._buffer) + view.nbytes < _BUFFER_BYTES:
                    self._buffer += view
                else:
                    self._store(view)

    def _store(self, more: memoryview) -> None:
        self.location.write_at(self._position, [self._buffer, more])
        self._buffer, self._position = bytearray(), self._position + len(self._buffer) + more.nbytes

    def flush(self) -> None:
        with self._lock:
            if self._buffer:
                self._store(memoryview(b""))

    def sync(self) -> None:
        self.flush()
        if self._position > self._n_header_bytes:
            self.location.sync()

    def rewind(self, mark: Mark) -> None:
        """Take back what was written since `mark`. Its bytes stay until they are overwritten or cut off."""
        self.flush()
        self.mark, self._position = mark, self._n_header_bytes + mark.size

    def seal(self, header: bytes = b"") -> Mark:
        """Write the header, sync the file, and return the mark of all of it."""
        assert len(header) == self._n_header_bytes
        self.flush()
        self.location.write_at(0, [header])
        self.location.sync(self._position)
        return Mark.of(header) + self.mark

    def seal_as_npy(self, *row_shape: int) -> Mark:
        """Seal a file of int64."""
        n_rows = self.mark.size // (8 * math.prod(row_shape))
        return self.seal(npy_header(np.int64, (n_rows, *row_shape)))


def require_size(location: Location, n_bytes: int) -> None:
    if location.status().size < n_bytes:
        raise OSError(f"{location} is shorter than its checkpoint says; start again with --overwrite")


def write_marked(location: Location, buffers: Buffers) -> Mark:
    file = Appender(location)
    for buffer in buffers:
        file.write(buffer)
    return file.seal()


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
    except FileNotFoundError:
        return None
    return msgspec.convert(json.loads(text), kind, dec_hook=lambda name, text: name(text)) if text else None
