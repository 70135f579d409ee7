"""CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from fasttok._base.wording import counted
from fasttok._core.io.records import Records, scan_csv
from fasttok._sources.blocks import BadRecord, Bytes, Chunk, ReadOptions, decode, ready
from fasttok._sources.fields import match_name, missing_field
from fasttok._sources.stream import BadFile, Stream
from fasttok._sources.text import scanned_chunks

MAX_TITLE_LINES = 20
_HEAD_BYTES = 1 << 16
_DELIMITERS = ",;\t|"
_QUOTED = rb'"[^"]*(?:""[^"]*)*"'


class _Header(NamedTuple):
    names: list[str]
    column: int
    delimiter: str
    is_spaced: bool  # a space follows every delimiter
    n_lines: int  # up to its end
    n_bytes: int


def read_csv(stream: Stream, options: ReadOptions, start: int, *, usual: str) -> Iterator[Chunk]:
    head = stream.peek(_HEAD_BYTES)
    if not head.strip():
        return
    header = _find_header(head, options.field, usual)
    stream.skip_to(start or header.n_bytes)
    n_named = max(index for index, name in enumerate(header.names) if name.strip()) + 1

    def scan(data: Bytes, is_last: bool) -> Records:
        shape = header.column, n_named, len(header.names)
        return scan_csv(data, is_last, ord(header.delimiter), header.is_spaced, *shape)

    chunks = scanned_chunks(stream, scan, partial(_explain, header))
    if not start:
        first = next(chunks)
        yield ready(first.parse().after(header.n_lines), first.end)
    yield from chunks


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(head: bytes, field: str, usual: str) -> _Header:
    """Find the first line that names the field, and with it the delimiter. Lines above it are a title."""
    lines = head.splitlines(keepends=True)[: MAX_TITLE_LINES + 1]
    delimiters = usual + _DELIMITERS.replace(usual, "")
    widest: list[str] = []
    for number, line in enumerate(lines):
        text = line.decode(errors="replace").replace("\0", "")
        if number == 0 and re.fullmatch(r"sep=[,;\t|]\r?\n?", text):  # Excel's hint
            delimiters = text[4]
            continue
        for delimiter in delimiters:
            names = _cells(text, delimiter)
            if (name := match_name(names, field)) is not None:
                if _n_filled(widest) >= max(_n_filled(names), 2):
                    break  # a title is narrower than its table, so this is a row that happens to match
                is_spaced = 0 < text.count(delimiter) == text.count(delimiter + " ")
                return _Header(
                    names,
                    names.index(name),
                    delimiter,
                    is_spaced,
                    number + 1,
                    sum(map(len, lines[: number + 1])),
                )
        if _n_filled(widest) < 2:
            widest = max(widest, _as_header(text, delimiters), key=_n_filled)
    raise BadFile(str(missing_field(field, widest)))


def _as_header(line: str, delimiters: str) -> list[str]:
    """Cut a line that lacks the field into names, unless its commas are those of a title's prose."""
    delimiter = max(delimiters, key=line.count)
    names = _cells(line, delimiter)
    is_prose = delimiter == "," and line.count(", ") == line.count(",") and any(" " in name for name in names)
    return [line.strip()] if is_prose else names


def _n_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _explain(header: _Header, record: bytes) -> None:
    """Raise the reason for which the scanner refused a row."""
    decode(record)
    delimiter = re.escape(header.delimiter.encode())
    space = b" ?" if header.is_spaced else b""
    cell = re.compile(rb'(?:%s|(?!")[^%s]*)(%s%s|\Z)' % (_QUOTED, delimiter, delimiter, space))
    position = n_cells = 0
    while match := cell.match(record, position):
        position, n_cells = match.end(), n_cells + 1
        if not match[1]:
            raise BadRecord(
                f"the row has {counted(n_cells, 'cell')} but the header has {len(header.names)}; "
                f"text that holds {header.delimiter!r} or a line break must be in double quotes"
            )
    raise BadRecord("a quoted cell is not closed, or text follows its closing quote; double each inner quote")
