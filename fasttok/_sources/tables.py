"""Parquet and Arrow files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from fasttok._base.extras import import_extra
from fasttok._sources import blocks
from fasttok._sources.blocks import BadFile, Chunk, ReadOptions
from fasttok._sources.columns import MAX_BATCH_ROWS, batch_chunks, longest_in_dictionary, members
from fasttok._sources.selection import Selection
from fasttok._sources.source import Source

_STRAND_CHUNKS = 2  # small row groups share a strand, and with it the cost of opening the file
_MAX_WHOLE_BYTES, _MAX_WHOLE_ROWS = 32 << 20, 1 << 20  # of a row group that is read at once
_MAX_SWOLLEN_BYTES = 64 << 20  # of a batch whose every row repeats the dictionary's longest text
_REQUEST_BYTES = 8 << 20


@contextmanager
def _opened(source: Source, kind: str, file: BinaryIO | None = None) -> Iterator[Any]:
    """Give pyarrow a file, and word its errors. It reads a local one by itself, without the GIL."""
    arrow = import_extra("pyarrow", f"reading {kind.capitalize()}")
    try:
        if source.remote is None and source.size and (file is None or file.seekable()):
            handle = arrow.OSFile(os.fsencode(source.path))
        else:
            handle = source.open() if file is None else nullcontext(file)
        with handle as opened:
            yield opened
    except MemoryError:  # a damaged length asks for any amount
        raise BadFile(
            f"the {kind.capitalize()} data is damaged, or needs more memory than there is"
        ) from None
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):
            raise
        _check(source)
        raise BadFile(f"the {kind.capitalize()} data is cut off or damaged: {error}") from None
    _check(source)


def _check(source: Source) -> None:
    if source.remote is None and source.size:
        source.check(os.stat(source.path))


def read_table(
    source: Source, file: BinaryIO, kind: str, options: ReadOptions, start: int
) -> Iterator[Chunk]:
    """Read an open table from end to end."""
    if kind == "parquet":
        if not file.seekable():
            raise BadFile("Parquet cannot be read from a pipe, since its index is at its end")
        for strand in _ParquetFile(source, options, file).strands(start):
            yield from strand
        return
    with _opened(source, kind, file) as opened:
        done = 0
        for chunk in batch_chunks(
            _arrow_batches(opened, source, options), Selection(options), options, start
        ):
            position = max(done, opened.tell() if opened.seekable() else 0)
            yield chunk._replace(n_stored_bytes=position - done)
            done = position


def _arrow_batches(file: Any, source: Source, options: ReadOptions) -> Iterator[Any]:
    ipc = import_extra("pyarrow.ipc", "reading Arrow")
    if file.seekable():
        file.seek(0)
    batches: Iterable[Any]
    if _peek(file, 6) != b"ARROW1":
        batches = _streamed_batches(ipc, file, needs_end=options.input_format is None)
    elif file.seekable():
        reader = ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        file.read(8)  # a stream follows the magic number, and the index follows that
        batches = ipc.open_stream(file)
    for batch in batches:
        _check(source)
        batch.validate()
        yield batch


def _streamed_batches(ipc: Any, file: Any, *, needs_end: bool) -> Iterator[Any]:
    """Read every stream up to its end mark. pyarrow reads one, and lets it stop after any batch."""
    while True:
        reader = ipc.open_stream(file)
        position = file.tell()
        for batch in reader:
            position = file.tell()
            yield batch
        if needs_end and file.tell() == position:  # The format allows that, so the user may.
            raise BadFile(
                "the Arrow data has no end mark, so it may be cut off; "
                "if its writer was merely not closed, pass --input-format arrow"
            )
        if not _peek(file, 1):
            return


def _peek(file: Any, n_bytes: int) -> bytes:
    if not file.seekable():
        return bytes(file.peek(n_bytes)[:n_bytes])
    position, data = file.tell(), file.read(n_bytes)
    file.seek(position)
    return bytes(data)


def parquet_strands(source: Source, options: ReadOptions, start: int) -> Iterator[Iterator[Chunk]] | None:
    """Read the footer of a file that is named as Parquet. Return None if it is not, as it is stored."""
    with source.open() as file:
        if file.read(4) != b"PAR1":
            return None
    return _ParquetFile(source, options).strands(start)


class _Group(NamedTuple):
    metadata: Any
    index_in_file: int
    first_row: int


class _ParquetFile:
    """A footer, from which any thread can read row groups."""

    def __init__(self, source: Source, options: ReadOptions, file: BinaryIO | None = None) -> None:
        self._parquet = import_extra("pyarrow.parquet", "reading Parquet")
        self._source, self._options, self._file = source, options, file
        self._selection = Selection(options)
        with _opened(source, "parquet", file) as opened:
            table = self._parquet.ParquetFile(opened)
            self._metadata, schema = table.metadata, table.schema
            nothing = import_extra("pyarrow", "reading Parquet").BufferReader(b"")
            self._empty = self._parquet.ParquetFile(nothing, metadata=self._metadata, pre_buffer=False)
            self._keys = self._selection.spell(table.schema_arrow, members)
            names = list(dict.fromkeys(path[0] for path in self._keys if path))
            self._names = None if self._selection.needs_records else names
            leaves = list(map(schema.column, range(len(schema))))
            tops = tuple(f"{name}." for name in names) if self._names else ""
            self._leaves = [index for index, leaf in enumerate(leaves) if f"{leaf.path}.".startswith(tops)]
            self._texts = [
                index
                for index in self._leaves
                if leaves[index].physical_type == "BYTE_ARRAY"
                and leaves[index].logical_type.type in ("STRING", "NONE")
            ]
            self._strings = [index for index in self._texts if not leaves[index].max_repetition_level]

    def strands(self, start: int) -> Iterator[Iterator[Chunk]]:
        groups: list[_Group] = []
        row = n_bytes = done = 0
        for index in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(index)
            if group.num_rows and row + group.num_rows > start:
                groups.append(_Group(group, index, row))
                n_bytes += group.total_byte_size
            row += group.num_rows
            if n_bytes >= _STRAND_CHUNKS * self._options.chunk_bytes:
                yield self._read(groups, start, done)
                groups, n_bytes, done = [], 0, row
        if groups:
            yield self._read(groups, start, done)

    def _read(self, groups: list[_Group], start: int, done: int) -> Iterator[Chunk]:
        size, n_rows = self._source.size or 0, max(self._metadata.num_rows, 1)
        with _opened(self._source, "parquet", self._file) as file:
            readers: dict[tuple[int, ...], Any] = {}
            for group in groups:
                batches = self._batches(file, readers, group)
                for chunk in batch_chunks(
                    batches, self._selection, self._options, start, group.first_row, self._keys
                ):
                    end = chunk.end or 0
                    yield Chunk(chunk.parse, end, "row", size * end // n_rows - size * done // n_rows)
                    done = end

    def _batches(self, file: Any, readers: dict[tuple[int, ...], Any], group: _Group) -> Iterator[Any]:
        """Decode a row group in batches of about a chunk, as far as its stored size tells."""
        metadata = group.metadata
        n_rows = self._options.chunk_bytes * metadata.num_rows // max(metadata.total_byte_size, 1)
        n_rows = min(max(n_rows, 1), MAX_BATCH_ROWS * self._options.chunk_blocks)
        stored = {index: self._column_metadata(file, group, index) for index in self._leaves}
        coded, is_whole = self._choose_dictionaries(stored, n_rows)
        for index in set(self._texts) - set(coded):
            n_row_bytes = self._longest_shared_row(file, group, index, stored[index], n_rows)
            if n_row_bytes * n_rows > _MAX_SWOLLEN_BYTES:
                n_rows, is_whole = max(_MAX_SWOLLEN_BYTES // n_row_bytes, 1), False
        if coded not in readers:
            readers[coded] = self._reader(file, coded)

        def decode(n_rows: int) -> Any:
            return readers[coded].iter_batches(n_rows, [group.index_in_file], self._names, use_threads=False)

        # This encoding stores a value as the bytes that it does not share with the one before.
        if any("DELTA_BYTE_ARRAY" in stored[index].encodings for index in self._strings):
            n_first = max((batch.nbytes for batch in islice(decode(1), 2)), default=0)
            if n_first * n_rows > _MAX_WHOLE_BYTES:
                n_rows, is_whole = max(self._options.chunk_bytes // n_first, 1), False
        n_decoded = 0
        for batch in decode(n_rows * max(_MAX_WHOLE_ROWS // n_rows, 1) if is_whole else n_rows):
            _check(self._source)
            n_decoded += batch.num_rows
            yield from (
                (batch.slice(row, n_rows) for row in range(0, batch.num_rows, n_rows))
                if is_whole
                else [batch]
            )
        if n_decoded != metadata.num_rows:
            raise BadFile(f"the Parquet data is damaged: row group {group.index_in_file} lacks rows")

    def _reader(self, file: Any, coded: tuple[int, ...]) -> Any:
        return self._parquet.ParquetFile(
            file,
            metadata=self._metadata,
            read_dictionary=coded,
            buffer_size=blocks.BLOCK_BYTES if self._source.remote is None else _REQUEST_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def _longest_shared_row(self, file: Any, group: _Group, index: int, column: Any, n_rows: int) -> int:
        """Measure a row made of the longest text in a column's dictionary, which comes with the first row."""
        n_values = -(-column.num_values // group.metadata.num_rows)
        if (
            not _has_dictionary(column)
            or column.total_uncompressed_size * n_values * n_rows <= _MAX_SWOLLEN_BYTES
        ):
            return 0
        reader = self._reader(file, (index,)).reader
        batch = next(reader.iter_batches(1, [group.index_in_file], [index], use_threads=False), None)
        return 0 if batch is None else int(n_values * longest_in_dictionary(batch.column(0)))

    def _column_metadata(self, file: Any, group: _Group, index: int) -> Any:
        """Return a column's entry in the footer, once pyarrow's reader has accepted it.

        Asked for a damaged entry directly, pyarrow aborts the process; its reader raises. A reader of an
        empty file is the cheap way to ask, since with a sound entry it gets as far as the missing bytes.
        """

        def read_one_row(table: Any) -> None:
            next(table.reader.iter_batches(1, [group.index_in_file], [index], use_threads=False), None)

        try:
            read_one_row(self._empty)
        except OSError as error:
            if "Invalid column metadata" not in str(error):
                read_one_row(self._parquet.ParquetFile(file, metadata=self._metadata))
        return group.metadata.column(index)

    def _choose_dictionaries(self, stored: dict[int, Any], n_rows: int) -> tuple[tuple[int, ...], bool]:
        """Return the columns to leave as dictionaries, and whether to decode the group at once.

        A dictionary stores a long text once for any number of rows, so a batch of its values could be of any
        size. pyarrow copies a dictionary for each batch, which is why a large one needs the group in one.
        Where the writer gave the dictionary up for most of the rows, the stored size is a fair guide.
        """
        small, large = [], []
        for index in self._strings:
            column = stored[index]
            n_bytes = column.total_uncompressed_size
            if n_bytes * n_rows <= _MAX_WHOLE_BYTES or not _has_dictionary(column):
                continue
            n_stored = column.data_page_offset - (column.dictionary_page_offset or column.data_page_offset)
            if n_bytes <= blocks.BLOCK_BYTES:
                small.append(index)
            elif 2 * n_stored >= column.total_compressed_size:
                large.append(index)
        rest = sum(column.total_uncompressed_size for index, column in stored.items() if index not in large)
        is_whole = bool(large) and rest <= _MAX_WHOLE_BYTES
        return tuple(small + large * is_whole), is_whole


def _has_dictionary(column: Any) -> bool:
    """Tell whether a column has a dictionary that pyarrow can return, which it cannot beside delta pages."""
    encodings = " ".join(column.encodings)
    return "DICTIONARY" in encodings and "BYTE_ARRAY" not in encodings
