"""Reading a tokenizer's files: compression, encodings, and the limit on their size."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fasttok._base import compression
from fasttok._base.files import StrPath
from fasttok._base.text import marked_encoding
from fasttok.errors import TokenizerFileError

MAX_FILE_BYTES = 256_000_000  # unpacked; Gemma 3's tokenizer.json has 33 MB
PACKED_SUFFIXES = (".zst", ".gz")

_CHUNK_BYTES = 1 << 20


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
    """Return a file's content, unpacked if it is compressed, whatever its name."""
    with blame(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        data = _gather(iter(lambda: file.read(max(size, _CHUNK_BYTES)), b""))
        if packing := compression.detect(data):
            data = _gather(compression.decompress(io.BytesIO(data), packing))
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(
                "this is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder"
            )
        return data


def pack(data: bytes, suffix: str) -> bytes:
    """Compress `data` if `suffix` is one of PACKED_SUFFIXES."""
    return compression.compress(data, compression.SUFFIXES[suffix]) if suffix in PACKED_SUFFIXES else data


def plain_name(name: str) -> str:
    """Return a file's name without the suffix of its compression."""
    return name.rpartition(".")[0] if name.endswith(PACKED_SUFFIXES) else name


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(f"the file holds more than {MAX_FILE_BYTES // 10**6} MB, the limit for a tokenizer")


def _gather(chunks: Iterator[bytes]) -> bytes:
    held, n_bytes = [], 0
    for chunk in chunks:
        n_bytes += len(chunk)
        _check_size(n_bytes)
        held.append(chunk)
    return b"".join(held)


def to_utf8(data: bytes) -> bytes:
    """Return a text file as UTF-8 without a byte order mark. Other content comes back as it is."""
    encoding = marked_encoding(data)
    return data if encoding == "utf-8" else decode_text(data, encoding).encode()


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
