"""What readers produce.

A reader yields chunks, in order, and does as little as it can for that. Any thread may then parse a chunk to
a block. Where chunks end depends only on the input and the options, never on who reads.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import check_choice
from fasttok._base.ragged import PackedTexts
from fasttok._core.io.records import Records
from fasttok._sources.expressions import Transform, load_transform, parse_filter, parse_template

BLOCK_BYTES = 1 << 20
MAX_RECORD_BYTES = 256 << 20

SPLITS = ("file", "line", "paragraph")
ON_ERROR = ("fail", "skip")
INPUT_FORMATS = ("text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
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
    # A tokenizer that samples draws its seeds from the chunks' ends, so it needs the next two as they are.
    chunk_blocks: int = 1  # a chunk's size, in BLOCK_BYTES
    batches_files: bool = False  # small files that follow each other may share a chunk
    where: tuple[str, ...] = ()
    text_template: str | None = None
    transform: Transform | str | None = None
    keep: tuple[str, ...] = ()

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
        self._check_selection()

    def _check_selection(self) -> None:
        if isinstance(self.keep, str) or not all(isinstance(name, str) and name for name in self.keep):
            raise ValueError(f"keep must be a list of fields' names; got {self.keep!r}")
        if isinstance(self.where, str):
            raise ValueError(f"where must be a list of comparisons; got {self.where!r}")
        for expression in self.where:
            parse_filter(expression)
        makers = {
            "chat": self.whole_records,
            "field": self.field != "text" and not self.whole_records,
            "text_template": self.text_template is not None,
            "transform": self.transform is not None,
        }
        if len(given := [name for name, is_given in makers.items() if is_given]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both: each says what a document is")
        if self.text_template is not None:
            parse_template(self.text_template)
        if self.transform is not None:
            load_transform(self.transform)

    @property
    def text_split(self) -> str:
        return "separator" if self.separator is not None else self.split or self.default_split

    @property
    def chunk_bytes(self) -> int:
        return self.chunk_blocks * BLOCK_BYTES

    @property
    def has_fixed_chunks(self) -> bool:
        return self.chunk_blocks == 1 and not self.batches_files

    @property
    def selects(self) -> bool:
        """Whether more of a record is used than the one field of its text."""
        return bool(self.where or self.keep or self.text_template or self.transform is not None)


class BadFile(ValueError):
    """Nothing more can be read from a file. Whoever catches this knows its name."""

    file = 0  # in a chunk of several files


class BadRecord(ValueError):
    """One record is unusable. Whoever catches this knows its place."""

    file = 0

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line  # within the record, from 0


def changed() -> BadFile:
    return BadFile("the file changed while it was being read; run the job again once it is complete")


class Reject(NamedTuple):
    line: int
    cause: str
    file: int = 0


class Block(NamedTuple):
    """Documents and bad records. Lines (or rows) count from 0 at the start of the block, or of each file."""

    texts: PackedTexts
    lines: Ints
    n_lines: int
    rejects: list[Reject]
    # A slice of a long document is the only text of its block. If it continues another slice, it
    # begins with that one's last character.
    continues: bool = False
    is_unfinished: bool = False
    files: Ints | None = None  # in a chunk of several files, that of each document, from 0
    filtered: Mapping[str, int] = {}  # the rows that each filter was the first to drop
    kept: PackedTexts | None = None  # each document's kept fields, as a line of JSON

    def after(self, n_lines: int) -> Block:
        """Count the lines of a header that comes before the block as its own."""
        rejects = [reject._replace(line=reject.line + n_lines) for reject in self.rejects]
        return self._replace(lines=self.lines + n_lines, n_lines=self.n_lines + n_lines, rejects=rejects)


class Chunk(NamedTuple):
    parse: Callable[[], Block]
    end: int | None  # the `start` from which reading goes on after this chunk; None if nothing follows
    place: str = "line"  # what messages call a line
    n_stored_bytes: int = 0  # its share of the file's size, and for the first all that was passed over
    source: int = 0  # its number among the sources that are read
    n_sources: int = 1  # more if it holds small files, each of them whole


def ready(block: Block, end: int | None, place: str = "line") -> Chunk:
    """Wrap a block that the reader had to parse to know where it ends."""
    return Chunk(lambda: block, end, place)


def pack(texts: list[bytes]) -> PackedTexts:
    """Join texts that are known to be UTF-8."""
    bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return PackedTexts(np.frombuffer(b"".join(texts), np.uint8), bounds)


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
