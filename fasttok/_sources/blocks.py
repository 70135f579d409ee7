"""What readers produce.

A reader yields chunks, in order, on the caller's thread. Any thread may then parse a chunk to a block.
Where chunks end depends only on the input, never on where reading began or on who reads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import check_choice
from fasttok._base.ragged import PackedTexts
from fasttok._core.io.records import Records

BLOCK_BYTES = 1 << 20
MAX_RECORD_BYTES = 256 << 20

SPLITS = ("file", "line", "paragraph")
ON_ERROR = ("fail", "skip")
INPUT_FORMATS = ("text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")

Bytes = NDArray[np.uint8]
FindCut = Callable[[Bytes, int], int | None]


class ReadOptions(NamedTuple):
    """How files become documents."""

    field: str = "text"
    split: str | None = None
    separator: str | None = None
    input_format: str | None = None
    on_error: str = "fail"
    default_split: str = "file"
    verbatim_lines: bool = False  # keep blank lines and line ends
    whole_records: bool = False  # a document is its record, as JSON
    find_cut: FindCut | None = None  # lets a long text file come in slices

    def check(self) -> None:
        check_choice("split", self.split, (None, *SPLITS))
        check_choice("input_format", self.input_format, (None, *INPUT_FORMATS))
        check_choice("on_error", self.on_error, ON_ERROR)
        if not isinstance(self.field, str) or not self.field:
            raise ValueError(f"field must be a name; got {self.field!r}")
        if self.separator is not None and (not isinstance(self.separator, str) or not self.separator):
            raise ValueError(f"separator must be some text; got {self.separator!r}")
        if self.separator is not None and self.split is not None:
            raise ValueError("give split or separator, not both")

    @property
    def text_split(self) -> str:
        return "separator" if self.separator is not None else self.split or self.default_split


class BadRecord(ValueError):
    """One record is unusable. Whoever catches this knows its place."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line  # within the record, from 0


class Reject(NamedTuple):
    line: int
    cause: str


class Block(NamedTuple):
    """Documents and bad records. Lines (or rows) count from 0 at the start of the block."""

    texts: PackedTexts
    lines: NDArray[np.int64]
    n_lines: int
    rejects: list[Reject]
    # A slice of a long document is the only text of its block. If it continues another slice, it
    # begins with that one's last character.
    continues: bool = False
    is_unfinished: bool = False

    def after(self, n_lines: int) -> Block:
        """Count the lines of a header that comes before the block as its own."""
        rejects = [Reject(line + n_lines, cause) for line, cause in self.rejects]
        return self._replace(lines=self.lines + n_lines, n_lines=self.n_lines + n_lines, rejects=rejects)


class Chunk(NamedTuple):
    parse: Callable[[], Block]
    end: int | None  # the `start` from which reading goes on after this chunk; None if nothing follows
    place: str = "line"  # what messages call a line
    n_stored_bytes: int = 0  # its share of the file's size, and for the first all that was passed over


def ready(block: Block, end: int | None, place: str = "line") -> Chunk:
    """Wrap a block that the reader had to parse to know where it ends."""
    return Chunk(lambda: block, end, place)


def decode(record: bytes) -> str:
    try:
        return record.decode()
    except UnicodeDecodeError as error:
        cause = f"invalid UTF-8 (byte 0x{record[error.start]:02X}); save the file as UTF-8"
        raise BadRecord(cause, record.count(b"\n", 0, error.start)) from None


def collect(found: Records, data: Bytes, check: Callable[[bytes], object] = decode) -> Block:
    """Make a block of a scan of `data`. `check` raises BadRecord to say what is wrong with a record."""
    text, bounds, lines, faults = found.take()
    rejects = []
    for line, start, end in faults.tolist():
        try:
            check(data[start:end].tobytes())
            rejects.append(Reject(line, "the record is malformed"))
        except BadRecord as error:
            rejects.append(Reject(line + error.line, str(error)))
    return Block(PackedTexts(text, bounds), lines, found.n_lines, rejects)
