"""Reading inputs, in order or side by side."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain
from typing import Any

import numpy as np

from fasttok._base.progress import progress_bar
from fasttok._base.ragged import PackedTexts
from fasttok._base.urls import StorageOptions
from fasttok._base.wording import counted
from fasttok._sources.batches import batch_size, read_batch
from fasttok._sources.blocks import BadFile, BadRecord, Block, Chunk, ReadOptions, Reject
from fasttok._sources.files import Inputs, find_sources
from fasttok._sources.formats import open_source, read_file
from fasttok._sources.kinds import by_name, named_format
from fasttok._sources.source import Source
from fasttok.errors import InputError

_FAULTS = (BadFile, BadRecord, OSError)


def warn_of_idle_options(sources: list[Source], options: ReadOptions) -> None:
    """Point out an option that applies to none of the inputs; in a mix, each applies to its own kind."""
    kinds = {named_format(source, options) for source in sources}
    if kinds == {"text"} and options.field != "text" and not options.whole_records:
        idle = "field has no effect, since every input is read as plain text"
    elif (options.split or options.separator) and not kinds & {"text", None}:
        idle = "split and separator have no effect, since no input is read as plain text"
    else:
        return
    warnings.warn(f"{idle}; --input-format overrides a file's name", stacklevel=4)


def is_line_delimited(source: Source, options: ReadOptions) -> bool:
    """Tell whether a range of the file can be read without reading what comes before."""
    try:
        with open_source(source, options) as (_, stream, kind):
            return stream.can_seek and (kind == "jsonl" or (kind == "text" and options.text_split == "line"))
    except BadFile as error:
        raise InputError(f"{source.name}: {error}") from None


def read_strands(
    sources: list[Source], options: ReadOptions, start: int = 0, stop: int | None = None
) -> Iterator[Iterator[Chunk]]:
    """Read sources as strands: runs of chunks that must be read in order.

    A strand is a file, a few row groups of a Parquet file, or a batch of small files. It opens its own
    file, so threads may advance different strands at once. The first source is read from `start`: 0, the
    `end` of a chunk, or any byte of a line-delimited file. `stop` is for one such file alone.

    A fault after which nothing can be read comes as a last chunk whose `parse` raises it, so that it is
    reported after the faults before it.
    """
    number = 0
    while number < len(sources):
        n_small = 0 if start or stop is not None else batch_size(sources, number, options)
        try:
            if n_small > 1:
                yield _numbered([read_batch(sources[number : number + n_small], options)], number)
            else:
                yield from (
                    _numbered(one, number) for one in _strands_of(sources[number], options, start, stop)
                )
        except _FAULTS as error:
            yield iter([_failing(error, number)])
        number, start = number + max(n_small, 1), 0


def read_chunks(
    source: Source, options: ReadOptions, start: int = 0, stop: int | None = None
) -> Iterator[Chunk]:
    """Read the strands of one source, one after the other."""
    return chain.from_iterable(read_strands([source], options, start, stop))


def _strands_of(
    source: Source, options: ReadOptions, start: int, stop: int | None
) -> Iterable[Iterator[Chunk]]:
    if source.items is not None:
        from fasttok._sources.iterables import read_items

        return [read_items(source.items, options)]
    if source.has_ranges and named_format(source, options) == "parquet" and not by_name(source.path)[1]:
        from fasttok._sources.tables import parquet_strands

        if (strands := parquet_strands(source, options, start)) is not None:
            return strands
    return [read_file(source, options, start, stop)]


def _numbered(strand: Iterable[Chunk], number: int) -> Iterator[Chunk]:
    try:
        for chunk in strand:
            yield chunk._replace(source=number) if number else chunk
        return
    except _FAULTS as error:
        last = _failing(error, number)
    yield last


def _failing(error: Exception, number: int) -> Chunk:
    """Make a chunk that raises an error. It keeps none of the reader's frames, which hold its buffers."""
    if not isinstance(error, OSError):
        error = BadRecord(str(error), error.line) if isinstance(error, BadRecord) else BadFile(str(error))

    def parse() -> Any:
        raise error if isinstance(error, OSError) else copy(error)  # a raised error would hold this frame

    return Chunk(parse, None, source=number)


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
    data_split: str | None = None,
    storage_options: StorageOptions = None,
) -> Iterator[PackedTexts]:
    """Return the documents of `inputs` or `texts`, in blocks of about a megabyte.

    `default_split` applies to text files when neither `split` nor `separator` is given. With
    `verbatim_lines`, lines keep their ends and blank ones count. Skipped records give one warning.
    """
    options = ReadOptions(field, split, separator, input_format, on_error, default_split, verbatim_lines)
    options.check()
    sources = find_sources(inputs, texts, data_split=data_split, storage_options=storage_options)
    return (block.texts for block in read_blocks(sources, options, progress))


def read_blocks(sources: list[Source], options: ReadOptions, progress: bool | None) -> Iterator[Block]:
    """Read sources in order, and deal with their bad records. No block is empty; `files` are among all."""
    n_skipped, first_skipped = 0, None
    with progress_bar(progress, "reading", total_size(sources)) as advance:
        for number, source in enumerate(sources):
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
                    yield block._replace(files=np.full(len(block.texts), number, np.int64))
                advance(chunk.n_stored_bytes or len(block.texts.data) * (source.size is None))
    if n_skipped:
        warnings.warn(f"skipped {counted(n_skipped, 'bad record')}; the first: {first_skipped}", stacklevel=2)
