"""The files that say where documents came from: origins, rejects and kept fields.

They are all in the order of the input, so no shuffle touches them. A stored document finds its entry by its
number, which the file of the order gives.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fasttok._base.threads import map_in_order
from fasttok._corpus.layout import names
from fasttok._corpus.layout.files import (
    NPY_HEADER_BYTES,
    Appender,
    Mark,
    npy_header,
    read_stretches,
    write_marked,
)
from fasttok._corpus.layout.location import Buffers, Ints, Location
from fasttok._corpus.layout.manifest import Fields, InputCounts, Name
from fasttok._corpus.write.first_pass.part import BALANCE, REJECTS, RUNS, Part
from fasttok._corpus.write.first_pass.units import Unit
from fasttok._corpus.write.work.draft import Draft

_ROWS_AT_ONCE = 1 << 20


class Records(Struct):
    by_input: InputCounts
    origins: Name | None
    fields: list[Fields]
    files: dict[str, Mark]
    first_cause: str = ""


class Finished(NamedTuple):
    """A part in its place among the others."""

    folder: Location
    part: Part
    first_number: int
    first_line: int  # A part of a byte range counted lines from its own start.


def line_up(folders: Sequence[Location], units: Sequence[Unit], parts: Sequence[Part]) -> list[Finished]:
    finished, first_number, first_line = [], 0, 0
    for folder, unit, part in zip(folders, units, parts, strict=True):
        first_line = first_line if unit.start else 0
        finished.append(Finished(folder, part, first_number, first_line))
        first_number, first_line = first_number + part.n_numbers, first_line + part.n_lines
    return finished


def write_records(write: Callable[[Location], Records], draft: Draft, _: int) -> Records:
    if records := draft.finished(Records):
        return records
    try:
        records = write(draft.open())
        draft.commit(records, records.files)
    except BaseException:
        draft.abandon()
        raise
    return records


def join_parts(
    parts: list[Finished], paths: list[str], stem: str, joins_fields: bool, folder: Location
) -> Records:
    n_encoded, n_skipped, balance = np.zeros((3, len(paths)), np.int64)
    records = Records(InputCounts([], [], []), None, [], {})
    write_origins(records, folder / (stem + names.ORIGINS), _find_breaks(parts, n_encoded))
    for _, rows in _logged(parts, BALANCE, 2):
        np.add.at(balance, rows[:, 0], rows[:, 1])

    def rejects() -> Buffers:
        for part in filter(lambda part: part.part.logs[REJECTS], parts):
            for source, line, cause in map(
                json.loads, _lines(part.folder / REJECTS, part.part.logs[REJECTS])
            ):
                n_skipped[source] += 1
                records.first_cause = records.first_cause or cause
                yield (
                    json.dumps(
                        {"file": paths[source], "line": part.first_line + line + 1, "cause": cause}
                    ).encode()
                    + b"\n"
                )

    if any(part.part.logs[REJECTS] for part in parts):
        records.files[stem + names.REJECTS] = write_marked(folder / (stem + names.REJECTS), rejects())
    if joins_fields:
        join_fields(records, folder, stem, [(part.folder, part.part.fields or 0) for part in parts])
    records.by_input = InputCounts(
        (n_encoded + n_skipped + balance).tolist(), n_encoded.tolist(), n_skipped.tolist()
    )
    return records


def _lines(location: Location, n_bytes: int) -> Iterator[bytes]:
    rest = b""
    for stretch in read_stretches(location, 0, n_bytes):
        *lines, rest = (rest + stretch.tobytes()).split(b"\n")
        yield from lines


def _logged(parts: list[Finished], log: str, width: int) -> Iterator[tuple[Finished, Ints]]:
    """Read a log of rows of int64, in bounded memory."""

    def read(page: tuple[Finished, int]) -> tuple[Finished, Ints]:
        part, start = page
        n_items = min(width * _ROWS_AT_ONCE, (part.part.logs[log] - start) // 8)
        return part, (part.folder / log).read_array(np.int64, n_items, start).reshape(-1, width)

    pages = (
        (part, start) for part in parts for start in range(0, part.part.logs[log], 8 * width * _ROWS_AT_ONCE)
    )
    return map_in_order(read, pages, parts[0].folder.n_reads_at_once)


def _find_breaks(parts: list[Finished], n_encoded: Ints) -> Iterator[Ints]:
    """Yield (number, line from 1) of each document that is on neither the next line nor a file's first.

    The logs have more rows than that: one for each block. `n_encoded` gets each source's documents.
    """
    last = np.array([[0, -1, 0]], np.int64)
    for part, rows in _logged(parts, RUNS, 3):
        rows = np.concatenate([last, rows + (part.first_number, 0, part.first_line)])  # noqa: RUF005
        numbers, sources, lines = rows.T
        np.add.at(n_encoded, sources[:-1], np.diff(numbers))
        expected = np.where(np.diff(sources) == 0, lines[:-1] + np.diff(numbers), 0)
        yield np.column_stack([numbers[1:], lines[1:] + 1])[lines[1:] != expected]
        last = rows[-1:]
    n_encoded[last[0, 1]] += parts[-1].first_number + parts[-1].part.n_numbers - last[0, 0]


def write_origins(records: Records, location: Location, breaks: Iterator[Ints]) -> None:
    """Write the file only if there is a break."""
    found = filter(len, breaks)
    if (first := next(found, None)) is not None:
        with closing(Appender(location, NPY_HEADER_BYTES)) as file:
            for rows in chain([first], found):
                file.write(rows)
            records.origins = Name(location.name)
            records.files[location.name] = file.seal(npy_header(np.int64, (file.mark.size // 16, 2)))


def join_fields(
    records: Records, folder: Location, stem: str, sources: list[tuple[Location, Fields | int]]
) -> None:
    """Put files of kept fields end to end. A number stands for so many documents without any."""
    lines_name, bounds_name = Name(stem + names.FIELDS), Name(stem + names.FIELD_BOUNDS)
    with (
        closing(Appender(folder / lines_name)) as lines,
        closing(Appender(folder / bounds_name, NPY_HEADER_BYTES)) as bounds,
    ):
        for source, fields in sources:
            base = lines.mark.size
            if isinstance(fields, int):
                bounds.write(base + 3 * np.arange(fields, dtype=np.int64))
                lines.write(b"{}\n" * fields)
                continue
            end = NPY_HEADER_BYTES + 8 * fields.n_documents
            for stretch in read_stretches(source / fields.bounds, NPY_HEADER_BYTES, end):
                bounds.write(base + stretch.view(np.int64))
            for stretch in read_stretches(source / fields.lines, 0, (source / fields.lines).status().size):
                lines.write(stretch)
        n_documents = bounds.mark.size // 8
        bounds.write(np.array([lines.mark.size], np.int64))
        records.fields = [Fields(lines_name, bounds_name, n_documents)]
        records.files |= {
            lines_name: lines.seal(),
            bounds_name: bounds.seal(npy_header(np.int64, (n_documents + 1,))),
        }
