"""What a job would read, for ``--dry-run``."""

from __future__ import annotations

from typing import NamedTuple

from fasttok._base.wording import counted
from fasttok._sources.blocks import BadFile, BadRecord, ReadOptions
from fasttok._sources.formats import open_source
from fasttok._sources.kinds import by_name, named_format
from fasttok._sources.reader import fatal_error, read_chunks, total_size
from fasttok._sources.source import Source
from fasttok.errors import InputError

_SHOWN_CHARS = 300
_MAX_CHUNKS = 16  # to look through for a row that passes the filters


class Previewed(NamedTuple):
    name: str
    format: str  # with its compression, as in "jsonl, zstd"
    size: int | None
    document: str | None  # the first one, if no file of this kind before it had any


def preview(sources: list[Source], options: ReadOptions) -> list[Previewed]:
    """Describe each source. A fault that would stop the job before a first document raises InputError."""
    found, shown = [], set()
    # Any cut will do for a text of which only the start is shown.
    options = options._replace(find_cut=lambda _, start: start, chunk_blocks=1, batches_files=False)
    for source in sources:
        kind, compression = _format(source, options), by_name(source.path)[1]
        document = None if kind in shown else _first_document(source, options)
        if document is not None:
            shown.add(kind)
        found.append(
            Previewed(source.name, f"{kind}, {compression}" if compression else kind, source.size, document)
        )
    return found


def _format(source: Source, options: ReadOptions) -> str:
    kind = named_format(source, options)
    if source.size is None:  # it can be read only once
        return "items" if source.items is not None else kind or "stream"
    if kind is not None and (kind != "json" or source.remote is not None):
        return kind
    try:
        with open_source(source, options) as (_, _, kind):
            return kind
    except BadFile as error:
        raise InputError(f"{source.name}: {error}") from None


def _first_document(source: Source, options: ReadOptions) -> str | None:
    line = 0
    for _, chunk in zip(range(_MAX_CHUNKS), read_chunks(source, options), strict=False):
        try:
            block = chunk.parse()
        except (BadFile, BadRecord) as error:
            raise fatal_error(source, chunk.place, line, error) from None
        if block.rejects and options.on_error == "fail":
            raise fatal_error(source, chunk.place, line, block.rejects[0])
        if len(block.texts):
            return block.texts[0]
        line += block.n_lines
    return None


def describe_preview(files: list[Previewed]) -> list[str]:
    """Word a preview as lines. Documents are quoted as Python would, so that none can steer a terminal."""
    width = max(len(file.format) for file in files)
    lines = [f"{file.format:{width}}  {_bytes(file.size):>19}  {file.name}" for file in files]
    total = total_size(Source(file.name, file.size) for file in files)
    lines.append(counted(len(files), "input") + ("" if total is None else f", {_bytes(total)}"))
    for file in files:
        if file.document is not None:
            more = "..." * (len(file.document) > _SHOWN_CHARS)
            lines.append(f"first document of {file.name}: {file.document[:_SHOWN_CHARS]!r}{more}")
    if all(file.document is None for file in files):
        lines.append("no document was found near the start of any input")
    return lines


def _bytes(size: int | None) -> str:
    return "size unknown" if size is None else counted(size, "byte")
