"""Which format a file has, and what follows from its name alone."""

from __future__ import annotations

import re

from fasttok._base.compression import SUFFIXES
from fasttok._sources.blocks import BadFile, ReadOptions
from fasttok._sources.source import Source

HEAD_BYTES = 1 << 12

_ARRAY = rb'\s*\[\s*\{\s*"'
_FORMATS = {
    ".txt": "text",
    ".text": "text",
    ".md": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
# Of the time of a job on such a file: what decompressing it takes, and what finding its records' ends does.
_SERIAL_SHARES = {"zstd": 0.2, "gzip": 0.35, "xz": 0.9, "bzip2": 0.9}
_SERIAL_SHARES |= {"json": 0.1, "csv": 0.15, "tsv": 0.15, "arrow": 0.05, "text": 0.1}


def by_name(path: str) -> tuple[str | None, str | None]:
    """Return the format and the compression that a file's name gives."""
    dot = path.rfind(".")
    suffix = path[dot:].lower()
    if suffix in SUFFIXES:
        return _FORMATS.get(path[path.rfind(".", 0, dot) : dot].lower()), SUFFIXES[suffix]
    return _FORMATS.get(suffix), None


def named_format(source: Source, options: ReadOptions) -> str | None:
    return options.input_format or by_name(source.path)[0]


def choose_format(head: bytes, source: Source, options: ReadOptions) -> str:
    """Decide by the name and by `head`, the first HEAD_BYTES of the decoded file."""
    kind = named_format(source, options)
    if _is_tar(head):
        raise BadFile("this is a tar archive; unpack it, and name its files or their folder")
    if head.startswith(b"\x93NUMPY"):
        raise BadFile("this is a NumPy array, such as a corpus job writes, and not text")
    if head.startswith(b"version https://git-lfs.github.com/spec/v1\noid "):
        raise BadFile("this is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder")
    if kind == "json":  # many a .json file is JSON Lines
        return "json" if head.lstrip().startswith(b"[") else "jsonl"
    if kind == "jsonl" and not (options.input_format or options.whole_records) and re.match(_ARRAY, head):
        return "json"
    return kind or _format_by_content(head, options)


def _is_tar(head: bytes) -> bool:
    if 0 not in head[:512]:  # spares text the import
        return False
    import tarfile

    try:
        tarfile.TarInfo.frombuf(head[:512], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _format_by_content(head: bytes, options: ReadOptions) -> str:
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "arrow"
    if options.split is not None or options.separator is not None:
        return "text"
    if re.match(_ARRAY, head):
        return "json"
    if options.whole_records or re.match(rb'\s*\{ *"', head):
        return "jsonl"
    if options.field != "text" and head.strip():
        raise BadFile("a field is named, but the file does not look like JSON; pass --input-format")
    return "text"


def serial_share(source: Source, options: ReadOptions) -> float:
    """Estimate the share of a job's work on a source that only one thread at a time can do."""
    if source.items is not None:
        return 0.5
    kind, compression = named_format(source, options) or "text", by_name(source.path)[1]
    if kind == "text" and options.text_split == "line":
        kind = "lines"
    share = _SERIAL_SHARES.get(compression or "", 0.0) + _SERIAL_SHARES.get(kind, 0.0)
    return min(share if source.has_ranges else max(share, 0.1), 1.0)


def may_come_in_slices(source: Source, options: ReadOptions) -> bool:
    """Tell whether a document of the source might span chunks, without opening it.

    Content can belie a name: a short ``.txt`` file may be compressed. Such a file is read as one slice.
    """
    if source.items is not None or options.find_cut is None or options.text_split != "file":
        return False
    if named_format(source, options) not in (None, "text"):
        return False
    # UTF-16 grows by half at most.
    is_short = source.size is not None and 0 < 2 * source.size < options.chunk_bytes
    return not is_short or by_name(source.path)[1] is not None
