"""Compressed data, known by its first bytes. It is read whole or refused."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO

SUFFIXES = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}
MAX_ZSTD_WINDOW = 1 << 31  # what `zstd --long=31` writes; it is allocated only for a file that asks

_STEP_BYTES = 4 << 20  # the libraries release the GIL for one step at a time
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a skippable frame
    "bzip2": rb"BZh.(1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}


class DamagedData(ValueError):
    """Compressed data is cut off or damaged. Whoever catches this knows the file's name."""


def detect(head: bytes) -> str | None:
    """Name the compression of data that begins with `head`, of which ten bytes are enough."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head)), None)


def compress(data: bytes, compression: str) -> bytes:
    """Compress with "zstd" or "gzip". Equal data gives equal bytes."""
    import gzip

    import zstandard

    return gzip.compress(data, mtime=0) if compression == "gzip" else zstandard.compress(data)


def decompress(file: BinaryIO, compression: str) -> Iterator[bytes]:
    """Yield the content of every member, frame or stream, a few megabytes at a time.

    An error in reading `file` passes as it is, so that a lost connection is never called damage.

    >>> import io
    >>> b"".join(decompress(io.BytesIO(compress(b"one ", "zstd") + compress(b"two", "zstd")), "zstd"))
    b'one two'
    """
    try:
        read = {"gzip": _members, "zstd": _frames}.get(compression)
        yield from read(file) if read else _streams(file, compression)
    except EOFError:
        raise DamagedData(f"the {compression} data is cut off; download or copy the file again") from None


def _damaged(compression: str, error: Exception) -> DamagedData:
    return DamagedData(f"the {compression} data is damaged or cut off: {error}")


def _frames(file: BinaryIO) -> Iterator[bytes]:
    """Read zstd with `zstandard`, since `compression.zstd` copies all its output while it holds the GIL.

    This reader takes a cut-off frame for the end of the file. So a frame of our own is fed after the file's
    last byte, and its content comes out only if the file ended between frames.
    """
    import zstandard

    proof = b"end of the frames " * 20  # so repetitive that its frame does not hold it as it is
    rest = [zstandard.compress(proof)]
    fed: Any = SimpleNamespace(read=lambda n_bytes: file.read(n_bytes) or (rest.pop() if rest else b""))
    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
    reader = decompressor.stream_reader(fed, _STEP_BYTES // 2, read_across_frames=True)
    try:
        while (data := reader.read(_STEP_BYTES)) and rest:
            yield data
        data += b"".join(iter(partial(reader.read, _STEP_BYTES), b""))
    except zstandard.ZstdError as error:
        raise (_damaged("zstd", error) if rest else EOFError) from None
    if not data.endswith(proof):
        raise EOFError
    yield data[: -len(proof)]


def _members(file: BinaryIO) -> Iterator[bytes]:
    try:  # isal is three times as fast, but has no wheels for some processors
        gzip, zlib = map(importlib.import_module, ("isal.igzip", "isal.isal_zlib"))
    except ImportError:
        gzip, zlib = map(importlib.import_module, ("gzip", "zlib"))
    try:
        yield from iter(partial(gzip.open(file).read, _STEP_BYTES), b"")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise _damaged("gzip", error) from None


def _streams(file: BinaryIO, compression: str) -> Iterator[bytes]:
    """Decompress stream after stream.

    `lzma.open` and `bz2.open` would take padding, or damage early in a later stream, for the end of the
    file.
    """
    import bz2
    import lzma

    start: Any = (
        partial(lzma.LZMADecompressor, lzma.FORMAT_XZ) if compression == "xz" else bz2.BZ2Decompressor
    )
    stream: Any = None
    data, at, step = b"", 0, 0
    while True:
        fed = memoryview(b"")
        if stream is None or stream.needs_input:
            if at == len(data):
                data, at = file.read(_STEP_BYTES), 0
            if not data:
                break
            if stream is None and data[at] == 0:  # padding
                data, at = data[at:].lstrip(b"\0"), 0
                continue
            # What is fed past a stream's end is copied, so a short stream must not be fed much.
            step = min(4 * step, _STEP_BYTES) if stream else 1 << 12
            stream, fed = stream or start(), memoryview(data)[at : at + step]
            at += len(fed)
        try:
            yield stream.decompress(fed, _STEP_BYTES)
        except (lzma.LZMAError, OSError) as error:
            raise _damaged(compression, error) from None
        if stream.eof:
            stream, at = None, at - len(stream.unused_data)
    if stream is not None:
        raise EOFError
