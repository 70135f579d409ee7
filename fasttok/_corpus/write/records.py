"""The files that say where documents came from: origins, rejects and kept fields.

They are all in the order of the input, so no shuffle touches them. A stored document finds its entry by its
number, which the file of the order gives.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fasttok._base.threads import map_in_order
from fasttok._corpus.layout import names
from fasttok._corpus.layout.files import (
    NPY_HEADER_BYTES,
    Appender,
    Mark,
    read_stretches,
)
from fasttok._corpus.layout.location import Ints, Location
from fasttok._corpus.layout.manifest import Fields, InputCounts, Name
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.fields import join_fields
from fasttok._corpus.write.first_pass.part import BALANCE, REJECTS, RUNS, Part
from fasttok._corpus.write.first_pass.units import Unit

RECORDS = "records"  # their folder in the work folder
_ROWS_AT_ONCE = 1 << 20


class Records(Struct):
    by_input: InputCounts
    origins: Name | None
    fields: list[Fields]
    files: dict[str, Mark]
    first_cause: str = ""  # for which a record was skipped

    @classmethod
    def empty(cls) -> Records:
        return cls(InputCounts([], [], []), None, [], {})

    def write_origins(self, location: Location, breaks: Iterator[Ints]) -> None:
        """Write the file only if there is a break."""
        file = Appender(location, NPY_HEADER_BYTES)
        for rows in breaks:
            file.write(rows)
        if file.mark.size:
            self.origins = Name(location.name)
            self.files[location.name] = file.seal_as_npy(2)

    def write_fields(self, folder: Location, stem: str, sources: list[tuple[Location, Fields | int]]) -> None:
        fields, files = join_fields(folder, stem, sources)
        self.fields = [fields]
        self.files |= files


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
    """The one task of the step that traces documents."""
    return draft.complete(Records, write)


def join_parts(
    parts: list[Finished], paths: list[str], stem: str, joins_fields: bool, folder: Location
) -> Records:
    """Write the records of a job from its parts' logs. `paths` are those of its inputs."""
    n_encoded, n_skipped, balance = np.zeros((3, len(paths)), np.int64)
    records = Records.empty()
    records.write_origins(folder / (stem + names.ORIGINS), _find_breaks(parts, n_encoded))
    for _, rows in _logged(parts, BALANCE, 2):
        np.add.at(balance, rows[:, 0], rows[:, 1])
    rejects = Appender(folder / (stem + names.REJECTS))
    for part in parts:
        for source, line, cause in map(json.loads, _lines(part.folder / REJECTS, part.part.logs[REJECTS])):
            n_skipped[source] += 1
            records.first_cause = records.first_cause or cause
            entry = {"file": paths[source], "line": part.first_line + line + 1, "cause": cause}
            rejects.write(json.dumps(entry).encode() + b"\n")
    if rejects.mark.size:
        records.files[rejects.location.name] = rejects.seal()
    if joins_fields:
        records.write_fields(folder, stem, [(part.folder, part.part.fields or 0) for part in parts])
    n_read = n_encoded + n_skipped + balance
    records.by_input = InputCounts(n_read.tolist(), n_encoded.tolist(), n_skipped.tolist())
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
    return map_in_order(read, pages, parts[0].folder.n_requests_at_once)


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
