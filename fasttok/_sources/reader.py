"""Choosing a file's reader, and reading inputs in order."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fasttok._base import compression
from fasttok._base.progress import progress_bar
from fasttok._base.ragged import PackedTexts
from fasttok._base.wording import counted
from fasttok._sources.blocks import BadRecord, Block, Chunk, ReadOptions, Reject
from fasttok._sources.files import Inputs, Source, find_sources
from fasttok._sources.json_records import read_json_array, read_json_lines
from fasttok._sources.stream import BadFile, Stream
from fasttok._sources.text import read_text
from fasttok.errors import InputError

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


def _named_format(source: Source, options: ReadOptions) -> str | None:
    stem, suffix = os.path.splitext(source.name.lower())
    if suffix in compression.SUFFIXES:
        suffix = os.path.splitext(stem)[1]
    return options.input_format or _FORMATS.get(suffix)


def warn_of_idle_options(sources: list[Source], options: ReadOptions) -> None:
    """Point out an option that applies to none of the inputs; in a mix, each applies to its own kind."""
    kinds = {_named_format(source, options) for source in sources}
    if kinds == {"text"} and options.field != "text" and not options.whole_records:
        idle = "field has no effect, since every input is read as plain text"
    elif (options.split or options.separator) and not kinds & {"text", None}:
        idle = "split and separator have no effect, since no input is read as plain text"
    else:
        return
    warnings.warn(f"{idle}; --input-format overrides a file's name", stacklevel=4)


def _choose_format(stream: Stream, source: Source, options: ReadOptions) -> str:
    kind, head = _named_format(source, options), stream.peek(1 << 12)
    if _is_tar(head):
        raise BadFile("this is a tar archive; unpack it, and name its files or their folder")
    if head.startswith(b"\x93NUMPY"):
        raise BadFile("this is a NumPy array, such as a corpus job writes, and not text")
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


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise InputError(f"{source.name}: {error}") from None


def is_line_delimited(source: Source, options: ReadOptions) -> bool:
    """Tell whether `read_chunks` can take a range of the file without reading what comes before."""
    with _naming(source), source.open() as file:
        stream = Stream(file, source.name)
        kind = _choose_format(stream, source, options)
        return stream.can_seek and (kind == "jsonl" or (kind == "text" and options.text_split == "line"))


def read_chunks(
    source: Source, options: ReadOptions, start: int = 0, stop: int | None = None
) -> Iterator[Chunk]:
    """Read a source from `start`: 0, the `end` of a chunk, or any byte of a line-delimited file.

    A fault after which nothing can be read comes as a last chunk whose `parse` raises it, so that
    it is reported after the faults before it.
    """
    try:
        if source.items is not None:
            from fasttok._sources.iterables import read_items

            yield from read_items(source.items, options)
        else:
            yield from _read_file(source, options, start, stop)
    except (BadFile, BadRecord) as error:
        yield _failing(error)


def _failing(error: Exception) -> Chunk:
    def parse() -> Any:
        raise error

    return Chunk(parse, None)


def _read_file(source: Source, options: ReadOptions, start: int, stop: int | None) -> Iterator[Chunk]:
    with source.open() as file:
        stream = Stream(file, source.name)
        kind = _choose_format(stream, source, options)
        if options.whole_records and kind in ("text", "csv", "tsv"):
            raise BadFile(f"conversations must be in JSON, Parquet or Arrow, not in {kind}")
        if kind in ("parquet", "arrow"):
            from fasttok._sources.tables import read_table

            chunks = read_table(file if stream.can_seek else stream.rewound(), kind, options, start)
        elif kind in ("csv", "tsv"):
            from fasttok._sources.delimited import read_csv

            chunks = read_csv(stream, options, start, usual="," if kind == "csv" else "\t")
        elif kind == "json":
            chunks = read_json_array(stream, options, start)
        else:
            chunks = (read_text if kind == "text" else read_json_lines)(stream, options, start, stop)
        done = 0
        for chunk in chunks:
            position = max(done, stream.stored_position)
            yield chunk._replace(n_stored_bytes=position - done)
            done = position


def locate(source: Source, place: str, line: int) -> str:
    """Word the place of a line or row, given its number from 0. Items are counted as Python does."""
    return f"texts[{line}]" if place == "item" else f"{source.name}, {place} {line + 1}"


def fatal_error(
    source: Source, place: str, first_line: int, fault: Reject | BadRecord | BadFile
) -> InputError:
    """Word the error that stops a job, in a block that begins at `first_line`."""
    if isinstance(fault, Reject):
        return InputError(f"{locate(source, place, first_line + fault.line)}: {fault.cause}")
    if isinstance(fault, BadRecord):
        return InputError(f"{locate(source, place, first_line + fault.line)}: {fault}")
    after = f", after {place} {first_line}" if first_line else ""
    return InputError(f"{source.name}{after}: {fault}")


def total_size(sources: Iterable[Source]) -> int | None:
    sizes = [source.size for source in sources]
    return None if None in sizes else sum(filter(None, sizes))


def read_texts(
    inputs: Inputs | None = None,
    *,
    texts: Iterable[Any] | None = None,
    field: str = "text",
    split: str | None = None,
    separator: str | None = None,
    input_format: str | None = None,
    on_error: str = "fail",
    default_split: str = "file",
    verbatim_lines: bool = False,
    progress: bool | None = None,
) -> Iterator[PackedTexts]:
    """Return the documents of `inputs` or `texts`, in blocks of about a megabyte.

    `default_split` applies to text files when neither `split` nor `separator` is given. With
    `verbatim_lines`, lines keep their ends and blank ones count. Skipped records give one warning.
    """
    options = ReadOptions(field, split, separator, input_format, on_error, default_split, verbatim_lines)
    options.check()
    return (block.texts for block in read_blocks(find_sources(inputs, texts), options, progress))


def read_blocks(sources: list[Source], options: ReadOptions, progress: bool | None) -> Iterator[Block]:
    """Read sources in order, and deal with their bad records. No block is empty."""
    n_skipped, first_skipped = 0, None
    with progress_bar(progress, "reading", total_size(sources)) as advance:
        for source in sources:
            line, place = 0, "line"
            for chunk in read_chunks(source, options):
                try:
                    block, place = chunk.parse(), chunk.place
                except (BadFile, BadRecord) as error:
                    raise fatal_error(source, place, line, error) from None
                if block.rejects:
                    first_skipped = first_skipped or fatal_error(source, place, line, block.rejects[0])
                    if options.on_error == "fail":
                        raise first_skipped
                n_skipped += len(block.rejects)
                line += block.n_lines
                if len(block.texts):
                    yield block
                advance(chunk.n_stored_bytes or len(block.texts.data) * (source.size is None))
    if n_skipped:
        warnings.warn(f"skipped {counted(n_skipped, 'bad record')}; the first: {first_skipped}", stacklevel=2)
