"""The two files of kept fields: a line of JSON for each document, and the byte at which each line begins."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from fasttok._corpus.layout import names
from fasttok._corpus.layout.files import NPY_HEADER_BYTES, Appender, Mark, read_stretches
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.manifest import Fields, Name

_NO_FIELDS = b"{}\n"
_LINES_AT_ONCE = 1 << 20


def append_no_fields(lines: Appender, bounds: Appender, n_documents: int) -> None:
    for first in range(0, n_documents, _LINES_AT_ONCE):
        n_lines = min(_LINES_AT_ONCE, n_documents - first)
        bounds.write(lines.mark.size + len(_NO_FIELDS) * np.arange(n_lines, dtype=np.int64))
        lines.write(_NO_FIELDS * n_lines)


def seal_fields(lines: Appender, bounds: Appender) -> tuple[Fields, dict[str, Mark]]:
    """Complete the files, and return their entry in the manifest and their marks."""
    fields = Fields(Name(lines.location.name), Name(bounds.location.name), bounds.mark.size // 8)
    bounds.write(np.array([lines.mark.size], np.int64))
    return fields, {fields.lines: lines.seal(), fields.bounds: bounds.seal_as_npy()}


def join_fields(
    folder: Location, stem: str, sources: Iterable[tuple[Location, Fields | int]]
) -> tuple[Fields, dict[str, Mark]]:
    """Put the fields of several folders end to end. A number stands for so many documents without any."""
    lines = Appender(folder / (stem + names.FIELDS))
    bounds = Appender(folder / (stem + names.FIELD_BOUNDS), NPY_HEADER_BYTES)
    for source, fields in sources:
        if isinstance(fields, int):
            append_no_fields(lines, bounds, fields)
            continue
        end = NPY_HEADER_BYTES + 8 * fields.n_documents
        for stretch in read_stretches(source / fields.bounds, NPY_HEADER_BYTES, end):
            bounds.write(lines.mark.size + stretch.view(np.int64))
        for stretch in read_stretches(source / fields.lines, 0, (source / fields.lines).status().size):
            lines.write(stretch)
    return seal_fields(lines, bounds)
