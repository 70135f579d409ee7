"""CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from fasttok._base.wording import counted
from fasttok._core.io.records import Records, scan_csv
from fasttok._core.io.selection import CELLS, TEXTS
from fasttok._sources.blocks import BadFile, BadRecord, Block, Bytes, Chunk, ReadOptions, collect, decode
from fasttok._sources.fields import MissingField, match_name
from fasttok._sources.selection import RECORD, Column, Rows, Selection, as_json
from fasttok._sources.stream import Stream
from fasttok._sources.text import scanned_chunks

MAX_TITLE_LINES = 20
_HEAD_BYTES = 1 << 16
_DELIMITERS = ",;\t|"
_QUOTED = rb'"[^"]*(?:""[^"]*)*"'
# A line, or several if a quoted cell holds line ends.
_ROW = re.compile(rb"(?:(?<![^,;\t|\r\n ])%s(?![^,;\t|\r\n])|[^\r\n])*+(?:\r\n?|\n|\Z)" % _QUOTED)


class _Header(NamedTuple):
    names: list[str]
    delimiter: str
    is_spaced: bool  # a space follows every delimiter
    n_lines: int  # up to its end
    n_bytes: int


def read_csv(stream: Stream, options: ReadOptions, start: int, *, usual: str) -> Iterator[Chunk]:
    head = stream.peek(_HEAD_BYTES)
    if not head.strip():
        return
    selection = Selection(options)
    header = _find_header(head, selection, usual)
    stream.skip_to(start or header.n_bytes)
    n_named = max(index for index, name in enumerate(header.names) if name.strip()) + 1
    is_plain = not (options.selects or options.whole_records)
    keys = selection.spell(dict.fromkeys(header.names))
    shape = header.names.index(keys[0][0]) if is_plain else -1, n_named, len(header.names)

    def scan(data: Bytes, is_last: bool) -> Records:
        return scan_csv(data, is_last, ord(header.delimiter), header.is_spaced, *shape)

    def finish(found: Records, data: Bytes) -> Block:
        block = collect(found, data, partial(_explain, header))
        return block if is_plain else selection.apply(_rows(block, found, header.names, keys))

    chunks = scanned_chunks(stream, options, scan, finish)
    if not start:
        first = next(chunks)
        yield Chunk(lambda: first.parse().after(header.n_lines), first.end)
    yield from chunks


def _rows(block: Block, found: Records, names: list[str], keys: list[list[str]]) -> Rows:
    """Make columns of a scan for all cells."""
    cells, spans = block.texts.data, found.take_spans(len(names))

    def records(rows: list[int]) -> Iterator[dict[str, str]]:
        for row in spans[rows].tolist():
            pairs = zip(names, row, strict=True)
            yield {
                name.strip(): cells[start:end].tobytes().decode()
                for name, (start, end) in pairs
                if start >= 0
            }

    columns = [
        Column(CELLS, cells, spans[:, names.index(path[0])])
        if path
        else Column.of(TEXTS, list(map(as_json, records(list(range(len(spans)))))))
        for path in keys
    ]
    return Rows(columns, block.lines, block.n_lines, block.rejects, records)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # with this delimiter, a line end is outside the quotes
        return []


def _find_header(head: bytes, selection: Selection, usual: str) -> _Header:
    """Find the first row that names the selection's first field, and with it the delimiter.

    The rows above it are a title. If no field is named, the header is the first row of several cells.
    """
    field = next((field for field in selection.fields if field != RECORD), None)
    rows = [row[0] for row in islice(_ROW.finditer(head), MAX_TITLE_LINES + 1)]
    delimiters = usual + _DELIMITERS.replace(usual, "")
    widest: list[str] = []
    narrow = None
    for number, row in enumerate(rows):
        text, above = row.decode(errors="replace").replace("\0", ""), b"".join(rows[: number + 1])
        if number == 0 and re.fullmatch(r"sep=[,;\t|]\r?\n?", text):  # Excel's hint
            delimiters = text[4]
            continue
        for delimiter in delimiters if field else max(delimiters, key=text.count):
            names = _cells(text, delimiter)
            is_spaced = 0 < text.count(delimiter) == text.count(delimiter + " ")
            header = _Header(names, delimiter, is_spaced, len(above.splitlines()), len(above))
            if field is None:
                if _n_filled(_as_header(text, delimiters)) >= 2:
                    return header
                narrow = narrow or (header if _n_filled(names) else None)
            elif match_name(names, field) is not None:
                if _n_filled(widest) >= max(_n_filled(names), 2):
                    break  # a title is narrower than its table, so this is a row that happens to match
                return header
        if _n_filled(widest) < 2:
            widest = max(widest, _as_header(text, delimiters), key=_n_filled)
    if narrow is not None:
        return narrow
    cause = selection.blame(field, MissingField(field, widest)) if field else "there is no header"
    if _n_filled(widest) < 2 and len(above) < len(head):
        cause += f"; at most {MAX_TITLE_LINES} lines may come before the header"
    raise BadFile(cause)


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
