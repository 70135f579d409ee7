"""A file as UTF-8 bytes: decompressed, transcoded, and without its byte-order mark."""

from __future__ import annotations

import codecs
import io
import os
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from fasttok._base import compression
from fasttok._base.text import marked_encoding
from fasttok._sources import blocks
from fasttok._sources.blocks import Bytes

_SNIFF_BYTES = 64


class BadFile(ValueError):
    """Nothing more can be read from a file. Whoever catches this knows its name."""


class IterableFile(io.RawIOBase):
    """A file that reads from an iterator of bytes."""

    def __init__(self, steps: Iterator[bytes]) -> None:
        self._steps = filter(None, steps)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            try:
                self._rest = memoryview(next(self._steps, b""))
            except compression.DamagedData as error:
                raise BadFile(str(error)) from None
        n_bytes = min(len(buffer), len(self._rest))
        memoryview(buffer)[:n_bytes] = self._rest[:n_bytes]
        self._rest = self._rest[n_bytes:]
        return n_bytes


class Stream:
    """Reads ahead on request. Positions count the UTF-8 bytes after the mark."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.position = 0
        self._stored = file
        self._file: Any = file
        self._ahead = b""
        self._origin = 0
        if not file.seekable() and hasattr(file, "read1"):
            # A buffered read would wait for a stalled pipe without looking for Ctrl-C between steps.
            self._file = io.BufferedReader(IterableFile(iter(partial(file.read1, 1 << 18), b"")))
        self._decompress(name)
        self._transcode()
        self.can_seek = self._file is file and file.seekable()

    def _decompress(self, name: str) -> None:
        self.compression = compression.detect(self.peek(_SNIFF_BYTES))
        if self.peek(4) == b"PK\x03\x04":
            raise BadFile("this is a zip archive or a spreadsheet; unpack it, or save it as CSV")
        if self.compression:
            self._file = io.BufferedReader(
                IterableFile(compression.decompress(self.rewound(), self.compression))
            )
        elif named := compression.SUFFIXES.get(os.path.splitext(name)[1].lower()):
            raise BadFile(f"the name says {named}, but the file is cut off or is not {named} data")

    def _transcode(self) -> None:
        head = self.peek(_SNIFF_BYTES)
        if (encoding := marked_encoding(head)) in ("utf-16", "utf-32"):
            self._file = io.BufferedReader(IterableFile(_as_utf8(self.rewound(), encoding)))
        elif encoding == "utf-8-sig":
            self._origin = len(codecs.BOM_UTF8)
            self._ahead = self._ahead[self._origin :]
        elif len(head) >= 8:
            fewer, more = sorted((head[0::2].count(0), head[1::2].count(0)))
            if fewer == 0 and more >= 0.4 * len(head):
                raise BadFile("this looks like UTF-16 without a byte-order mark; save the file as UTF-8")

    def rewound(self) -> BinaryIO:
        """Hand the file over to a decoder, with the bytes that were read ahead."""
        file, ahead, self._ahead = self._file, self._ahead, b""

        def steps() -> Iterator[bytes]:
            yield ahead
            while data := file.read(1 << 18):
                yield data

        return io.BufferedReader(IterableFile(steps()))

    @property
    def stored_position(self) -> int:
        """How far into the file as stored reading has come."""
        return self._stored.tell() if self._stored.seekable() else self.position

    def peek(self, n_bytes: int) -> bytes:
        """Return the next bytes without moving; fewer only at the end of the file."""
        while len(self._ahead) < n_bytes and (more := self._file.read(n_bytes - len(self._ahead))):
            self._ahead += more
        return self._ahead[:n_bytes]

    def skip_to(self, position: int) -> None:
        if self.can_seek and position > self.position + len(self._ahead):
            self._file.seek(self._origin + position)
            self._ahead, self.position = b"", position
        while self.position < position:
            step = min(position - self.position, max(len(self._ahead), blocks.BLOCK_BYTES))
            if len(self._ahead) < step and not self.peek(step):
                raise BadFile("the file is shorter than it was")
            self.position += min(step, len(self._ahead))
            self._ahead = self._ahead[step:]

    def read_lines(self, n_bytes: int) -> Bytes:
        """Read `n_bytes`, and on to the end of the line that they end in."""
        spare = n_bytes // 8  # room for the rest of the line, which saves a copy
        data = np.empty(n_bytes + spare, np.uint8)
        size = min(n_bytes, len(self._ahead))
        data[:size] = np.frombuffer(self._ahead, np.uint8, size)
        self._ahead = self._ahead[size:]
        while size < n_bytes and (n_read := self._file.readinto(data.data[size:n_bytes])):
            size += n_read
        rest = self._rest_of_line() if size == n_bytes and data[size - 1] != ord("\n") else b""
        self.position += size + len(rest)
        if len(rest) > spare:
            return np.concatenate([data[:size], np.frombuffer(rest, np.uint8)])
        data[size : size + len(rest)] = np.frombuffer(rest, np.uint8)
        return data[: size + len(rest)]

    def _rest_of_line(self) -> bytes:
        for window, is_last in self.windows(1 << 14):
            if (end := window.find(b"\n") + 1) or is_last:
                break
        end = end or len(window)
        self._ahead = self._ahead[end:]
        return window[:end]

    def windows(self, n_bytes: int | None = None) -> Iterator[tuple[bytes, bool]]:
        """Offer ever more of what comes next, and whether it is all, until the caller finds a record."""
        n_bytes = n_bytes or blocks.BLOCK_BYTES
        while True:
            window = self.peek(n_bytes)
            yield window, len(window) < n_bytes
            if n_bytes > blocks.MAX_RECORD_BYTES:
                raise BadFile(f"a record is longer than the limit of {blocks.MAX_RECORD_BYTES:,} bytes")
            n_bytes = min(2 * n_bytes, blocks.MAX_RECORD_BYTES + 1)


def _as_utf8(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes, as invalid UTF-8, so that it is reported with its line.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        while data := file.read(1 << 18):
            yield decoder.decode(data).encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise BadFile(f"invalid {encoding.upper()}: {error.reason}") from None
