"""Decompressing by content, with a cut-off file as an error."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

SUFFIXES = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\x00": "xz",
    b"PK\x03\x04": "zip",
}
_SKIPPABLE_FRAME = rb"[\x50-\x5f]\x2a\x4d\x18"
MAX_ZSTD_WINDOW = 1 << 31  # what `zstd --long=31` writes; it is allocated only for a file that asks


def detect(head: bytes) -> str | None:
    """Name the compression of a file that begins with `head`."""
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    if head[1:4] == b"\x2a\x4d\x18" and re.match(_SKIPPABLE_FRAME, head):
        return "zstd"
    return next((name for magic, name in _MAGIC.items() if head.startswith(magic)), None)


def decompress(file: BinaryIO, compression: str) -> tuple[Any, tuple[type[Exception], ...]]:
    """Return a reader of every member or frame, and the errors by which it reports damage."""
    if compression == "zstd":
        import zstandard

        decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
        frames: Any = Pieces(_zstd_pieces(file))
        return decompressor.stream_reader(frames, read_across_frames=True), (zstandard.ZstdError,)
    if compression == "bzip2":
        import bz2

        return bz2.open(file), ()
    if compression == "xz":
        import lzma

        return lzma.open(file), (lzma.LZMAError,)
    try:
        from isal import igzip, isal_zlib
    except ImportError:
        import gzip
        import zlib

        return gzip.open(file), (zlib.error,)
    damage: Any = isal_zlib.error  # its stubs call the class an instance
    return igzip.open(file), (damage,)  # type: ignore[no-untyped-call]


class Pieces(io.RawIOBase):
    """A file that reads from an iterator of bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._pieces, b""))
        n_bytes = min(len(buffer), len(self._rest))
        memoryview(buffer)[:n_bytes] = self._rest[:n_bytes]
        self._rest = self._rest[n_bytes:]
        return n_bytes


def _zstd_pieces(file: BinaryIO) -> Iterator[bytes]:
    """Pass a file on block by block (RFC 8878), since zstandard's reader takes a cut for the end."""

    def take(n_bytes: int) -> bytes:
        if len(data := file.read(n_bytes)) < n_bytes:
            raise EOFError("it ends inside a frame")
        return data

    while first := file.read(1):
        magic = first + take(3)
        if re.match(_SKIPPABLE_FRAME, magic):
            size = int.from_bytes(take(4), "little")
            for start in range(0, size, 1 << 20):
                take(min(size - start, 1 << 20))
            continue
        if detect(magic) != "zstd":
            raise EOFError("something other than a frame follows a frame")
        flags = take(1)[0]
        is_single = flags >> 5 & 1
        n_header = (1 - is_single) + (0, 1, 2, 4)[flags & 3] + (is_single, 2, 4, 8)[flags >> 6]
        yield magic + bytes([flags]) + take(n_header)
        is_last = False
        while not is_last:
            header = take(3)
            bits = int.from_bytes(header, "little")
            is_last, is_run = bool(bits & 1), bits >> 1 & 3 == 1
            yield header + take(1 if is_run else bits >> 3)
        yield take(4 if flags & 4 else 0)
