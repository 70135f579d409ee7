"""Reading a tokenizer's files: compression, encodings, and the limit on their size."""

from __future__ import annotations

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fasttok._base.files import StrPath
from fasttok.errors import TokenizerFileError

MAX_FILE_BYTES = 256_000_000  # unpacked; Gemma 3's tokenizer.json has 33 MB
PACKED_SUFFIXES = (".zst", ".gz")

_CHUNK_BYTES = 1 << 20
_ZSTD_STEP = 1024  # this much can unpack to 32 MB
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Turn a complaint about content into a TokenizerFileError that starts with the file's name."""
    try:
        yield
    except TokenizerFileError:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise TokenizerFileError(f"{place}: {error}") from None


def read_bytes(path: StrPath) -> bytes:
    """Return a file's content, unpacked if it is zstd or gzip, whatever its name."""
    with blame(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        data = _gather(iter(lambda: file.read(max(size, _CHUNK_BYTES)), b""))
        # pzstd starts with a skippable frame.
        if data.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            data = _gather(_unpack_zstd(data))
        elif data.startswith(b"\x1f\x8b"):
            data = _gather(_unpack_gzip(data))
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(
                "this is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder"
            )
        return data


def pack(data: bytes, suffix: str) -> bytes:
    """Compress `data` if `suffix` is one of PACKED_SUFFIXES."""
    if suffix == ".zst":
        import zstandard

        return zstandard.compress(data)
    if suffix == ".gz":
        import gzip

        return gzip.compress(data, mtime=0)
    return data


def plain_name(name: str) -> str:
    """Return a file's name without the suffix of its compression."""
    return name.rpartition(".")[0] if name.endswith(PACKED_SUFFIXES) else name


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(f"the file holds more than {MAX_FILE_BYTES // 10**6} MB, the limit for a tokenizer")


def _gather(chunks: Iterator[bytes]) -> bytes:
    parts, n_bytes = [], 0
    for chunk in chunks:
        n_bytes += len(chunk)
        _check_size(n_bytes)
        parts.append(chunk)
    return b"".join(parts)


def _unpack_zstd(data: bytes) -> Iterator[bytes]:
    import zstandard

    # Frame by frame, because the library's reader takes a cut-off frame for the end of the file.
    context, position = zstandard.ZstdDecompressor(), 0
    try:
        while position < len(data):
            frame = context.decompressobj()
            while not frame.eof:
                if position == len(data):
                    raise ValueError("the zstd data is cut off; download or copy the file again")
                step = data[position : position + _ZSTD_STEP]
                yield frame.decompress(step)
                position += len(step) - len(frame.unused_data)
    except zstandard.ZstdError as error:
        raise ValueError(f"the zstd data is damaged: {error}") from None


def _unpack_gzip(data: bytes) -> Iterator[bytes]:
    import gzip
    import zlib

    try:
        with gzip.open(io.BytesIO(data)) as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
    except EOFError:
        raise ValueError("the gzip data is cut off; download or copy the file again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"the gzip data is damaged: {error}") from None


def to_utf8(data: bytes) -> bytes:
    """Return a text file as UTF-8 without a byte order mark. Other content comes back as it is."""
    encoding = next((name for bom, name in _BOMS.items() if data.startswith(bom)), None)
    return data if encoding is None else decode_text(data, encoding).encode()


def text_lines(data: bytes) -> list[str]:
    """Return the lines of a UTF-8 file, without their ends and without blank lines at its end."""
    text = decode_text(data)
    lines = text.replace("\r\n", "\n").split("\n" if "\n" in text else "\r")
    while lines and not lines[-1].strip(" \t\r"):
        lines.pop()
    return lines


def decode_text(data: bytes, encoding: str = "utf-8") -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line:,} is not valid {error.encoding.upper()}; save the file as UTF-8"
        ) from None
