"""A file as UTF-8 bytes: decompressed, transcoded, and without its byte-order mark."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from fasttok._base import compression
from fasttok._base.text import marked_encoding
from fasttok._sources import blocks
from fasttok._sources.blocks import BadFile, BadRecord, Bytes

_SNIFF_BYTES = 64
_NEWLINE = re.compile(b"\n")


class Stream(io.RawIOBase):
    """Bytes that are read ahead on request. They stay in the buffers in which they came, uncopied."""

    def __init__(self, fetch: Callable[[int], bytes]) -> None:
        """`fetch` is told how many bytes are wanted. It may return any number, but none only at the end."""
        self.position = 0
        self.can_seek = False
        self.stored: Stream | None = None  # what this one decodes
        self._fetch = fetch
        self._ahead: deque[Bytes] = deque()
        self._n_ahead = 0

    @staticmethod
    def of(steps: Iterator[bytes], stored: Stream | None = None) -> Stream:
        filled = filter(None, steps)
        stream = Stream(lambda _: next(filled, b""))
        stream.stored = stored
        return stream

    @property
    def stored_position(self) -> int:
        """How far into the file as stored reading has come."""
        return self.position if self.stored is None else self.stored.stored_position

    def _fill(self, n_bytes: int) -> int:
        """Read ahead, and return how many of `n_bytes` there are."""
        while self._n_ahead < n_bytes and (data := self._fetch(n_bytes - self._n_ahead)):
            self._ahead.append(np.frombuffer(data, np.uint8))
            self._n_ahead += len(data)
        return min(n_bytes, self._n_ahead)

    def _take(self, n_bytes: int) -> list[Bytes]:
        """Move past bytes that were read ahead."""
        self.position += n_bytes
        self._n_ahead -= n_bytes
        taken = []
        while n_bytes:
            data = self._ahead.popleft()
            if len(data) > n_bytes:
                self._ahead.appendleft(data[n_bytes:])
            taken.append(data[:n_bytes])
            n_bytes -= len(taken[-1])
        return taken

    def view(self, n_bytes: int) -> Bytes:
        """Return the next bytes without moving; fewer only at the end of the file."""
        data = joined(self._take(self._fill(n_bytes)))
        if len(data):
            self._ahead.appendleft(data)
            self.position -= len(data)
            self._n_ahead += len(data)
        return data

    def peek(self, n_bytes: int) -> bytes:
        return self.view(n_bytes).tobytes()

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        n_wanted = len(buffer) if self.can_seek else 1  # a pipe gives what it has
        data = joined(self._take(min(len(buffer), len(self._ahead[0]) if self._fill(n_wanted) else 0)))
        np.frombuffer(buffer, np.uint8, len(data))[:] = data  # numpy copies without the GIL
        return len(data)

    def skip_to(self, position: int) -> None:
        while self.position < position:
            if not (n_bytes := self._fill(min(position - self.position, blocks.BLOCK_BYTES))):
                raise blocks.changed()
            self._take(n_bytes)

    def line_end(self, start: int, n_bytes: int) -> int | None:
        """Count the bytes through the first newline from `start` on, unless that is more than `n_bytes`."""
        index = offset = 0
        while offset < n_bytes and self._fill(offset + 1) > offset:
            data = self._ahead[index]
            if found := _NEWLINE.search(data.data, max(start - offset, 0), n_bytes - offset):
                return offset + found.end()
            index, offset = index + 1, offset + len(data)
        return None

    def read_lines(self, n_bytes: int) -> list[Bytes]:
        """Read `n_bytes`, and on to the end of the line that they end in."""
        limit = n_bytes + blocks.MAX_RECORD_BYTES
        self._fill(n_bytes)
        # Without a newline, all is read up to the limit or the end. A read allocates as much as it asks for.
        end = self.line_end(n_bytes - 1, limit) or self._fill(self._n_ahead + 1)
        if end > limit:
            raise _too_long(self.peek(n_bytes).count(b"\n"))
        return self._take(end)

    def windows(self, n_bytes: int) -> Iterator[tuple[Bytes, bool]]:
        """Offer ever more of what comes next, and whether it is all, until the caller finds a record."""
        while True:
            window = self.view(n_bytes)
            yield window, len(window) < n_bytes
            if n_bytes > blocks.MAX_RECORD_BYTES:
                raise _too_long(0)
            n_bytes = min(2 * n_bytes, blocks.MAX_RECORD_BYTES + 1)


class FileStream(Stream):
    """A file that can seek. Positions count from `origin`."""

    def __init__(self, file: BinaryIO, origin: int = 0) -> None:
        # Each read takes some more than is wanted, and more again the next time, since a request is slow.
        spare, most = getattr(file, "spare_bytes", (1 << 16, 1 << 18))

        def fetch(n_bytes: int) -> bytes:
            nonlocal spare
            data, spare = file.read(n_bytes + spare), min(4 * spare, most)
            return data

        super().__init__(fetch)
        self.can_seek, self.origin, self._file = True, origin, file
        if origin:
            file.seek(origin)

    @property
    def stored_position(self) -> int:
        return self.origin + self.position

    def skip_to(self, position: int) -> None:
        if position > self.position + self._n_ahead:
            self._file.seek(self.origin + position)
            self._ahead.clear()
            self.position, self._n_ahead = position, 0
        super().skip_to(position)


def joined(buffers: list[Bytes]) -> Bytes:
    return buffers[0] if len(buffers) == 1 else np.concatenate(buffers or [np.empty(0, np.uint8)])


def _too_long(line: int) -> BadRecord:
    return BadRecord(f"the record is longer than the limit of {blocks.MAX_RECORD_BYTES:,} bytes", line)


def open_stream(file: BinaryIO, name: str) -> Stream:
    """Decode a file. Positions count the UTF-8 bytes after the mark."""
    # One large read would wait for a stalled pipe without looking for Ctrl-C.
    read = getattr(file, "read1", file.read)
    stream = FileStream(file) if file.seekable() else Stream(lambda _: read(1 << 18))
    head = stream.peek(_SNIFF_BYTES)
    if head.startswith(b"PK\x03\x04"):
        raise BadFile("this is a zip archive or a spreadsheet; unpack it, or save it as CSV")
    if found := compression.detect(head):
        stream = Stream.of(decompressed(stream, found), stream)
        head = stream.peek(_SNIFF_BYTES)
    elif named := compression.SUFFIXES.get(os.path.splitext(name)[1].lower()):
        raise BadFile(f"the name says {named}, but the file is cut off or is not {named} data")
    encoding = marked_encoding(head)
    if encoding == "utf-8-sig":
        stream.skip_to(len(codecs.BOM_UTF8))
        if isinstance(stream, FileStream):
            stream.origin = stream.position
        stream.position = 0
    elif encoding != "utf-8":
        return Stream.of(_as_utf8(stream, encoding), stream)
    elif len(head) >= 8:
        fewer, more = sorted((head[0::2].count(0), head[1::2].count(0)))
        if fewer == 0 and more >= 0.4 * len(head):
            raise BadFile("this looks like UTF-16 without a byte-order mark; save the file as UTF-8")
    return stream


def decompressed(stream: Stream, name: str) -> Iterator[bytes]:
    try:
        yield from compression.decompress(io.BufferedReader(stream), name)
    except compression.DamagedData as error:
        raise BadFile(str(error)) from None


def _as_utf8(stream: Stream, encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes, as invalid UTF-8, so that it is reported with its line.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        while data := stream.read(1 << 18):
            yield decoder.decode(data).encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise BadFile(f"invalid {encoding.upper()}: {error.reason}") from None
