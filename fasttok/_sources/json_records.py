"""JSON Lines, and a JSON array of records."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from fasttok._core.io.json_records import MAX_DEPTH, FieldTree, scan_json_array, scan_json_lines
from fasttok._core.io.records import Records
from fasttok._core.io.selection import JSON, TEXTS
from fasttok._sources.blocks import BadFile, BadRecord, Block, Bytes, Chunk, ReadOptions, collect, decode
from fasttok._sources.fields import encode_text, find_keys, pick
from fasttok._sources.selection import MAX_RECORDS_SEARCHED, Column, Rows, Selection
from fasttok._sources.source import Source
from fasttok._sources.stream import Stream
from fasttok._sources.text import line_chunks, refuse_bare_returns

MAX_BYTES_SEARCHED = 16 << 20  # for a field that not every record has

_SPACE = b" \t\r\n"
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"


def parse_record(record: bytes) -> Any:
    try:
        return json.loads(decode(record), parse_int=lambda digits: int(digits[:4000]))
    except json.JSONDecodeError as error:
        cause = f"invalid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise BadRecord(cause, error.lineno - 1) from None
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None


def _explain(keys: Sequence[str], record: bytes) -> None:
    """Raise the reason for which the scanner refused a record."""
    value = pick(parse_record(record), keys)
    if keys:
        encode_text(value, f"the field {'.'.join(keys)!r}")
    raise BadRecord(_TOO_DEEP)


def _parse_or_fault(record: bytes) -> Any:
    try:
        return parse_record(record)
    except BadRecord as error:
        return error


def _first_records(stream: Stream, in_array: bool) -> Iterator[Any]:
    """Parse the records at the start of a file, without moving. A broken one comes as None."""
    n_seen = 0
    for window, is_last in stream.windows(1 << 14):
        if in_array:
            found, is_broken = scan_json_array(window, ())
            is_last |= is_broken or window[found.n_consumed :][:1].tobytes() == b"]"
        else:
            found = scan_json_lines(window if is_last else window[: window.tobytes().rfind(b"\n") + 1], ())
        text, bounds, lines, faults = found.take()
        if not n_seen and len(faults) and (not len(lines) or faults[0, 0] < lines[0]):
            yield None
        for row in range(n_seen, len(lines)):
            with suppress(BadRecord):
                yield parse_record(text[bounds[row] : bounds[row + 1]].tobytes())
        n_seen = len(lines)
        if is_last or (n_seen + len(faults) and len(window) >= MAX_BYTES_SEARCHED):
            return


class _Fields:
    """What to take from each record of one file. Its first records spell the fields, as a header would."""

    def __init__(self, stream: Stream, options: ReadOptions, *, in_array: bool = False) -> None:
        self.keys: list[str] = []
        self.tree = None
        records = _first_records(stream, in_array)
        if options.selects:
            self._selection = Selection(options)
            whole = (record for record in islice(records, MAX_RECORDS_SEARCHED) if record is not None)
            self._paths = self._selection.spell_by_samples(whole)
            self.tree = FieldTree(self._paths)
            self._nodes = [self.tree.paths.index(tuple(path)) for path in self._paths]
        elif not options.whole_records:
            self.keys, first = options.field.split("."), next(records, None)
            with suppress(BadRecord):
                self.keys = find_keys(first, options.field)

    def parse_lines(self, data: Bytes) -> Block:
        return self.finish(scan_json_lines(data, self.keys, self.tree), data)

    def finish(self, found: Records, data: Bytes, n_lines_before: int = 0) -> Block:
        block = collect(found, data, partial(_explain, self.keys))
        if self.tree is not None:
            spans = found.take_spans(len(self.tree.paths))
            columns = [Column(JSON if node else TEXTS, data, spans[:, node]) for node in self._nodes]

            def records(rows: list[int]) -> Iterator[Any]:
                return (_parse_or_fault(data[start:end].tobytes()) for start, end in spans[rows, 0].tolist())

            rows = Rows(columns, block.lines, block.n_lines, block.rejects, records, self._paths)
            block = self._selection.apply(rows, len(data))
        return block.after(n_lines_before) if n_lines_before else block


def read_json_lines(
    stream: Stream, source: Source, options: ReadOptions, start: int, stop: int | None
) -> Iterator[Chunk]:
    refuse_bare_returns(stream)
    return line_chunks(stream, source, options, _Fields(stream, options).parse_lines, start, stop)


def read_json_array(stream: Stream, options: ReadOptions, start: int) -> Iterator[Chunk]:
    opening = stream.peek(1 << 16).partition(b"[")[0]
    stream.skip_to(len(opening) + 1)
    fields = _Fields(stream, options, in_array=True)
    stream.skip_to(start)
    n_skipped = 0 if start else opening.count(b"\n")
    while True:
        for data, is_last in stream.windows(options.chunk_bytes):
            found, is_broken = scan_json_array(data, fields.keys, fields.tree)
            rest = data[found.n_consumed :]
            is_closed = rest[:1].tobytes() == b"]"
            if found.n_consumed or is_broken or is_last or is_closed:
                break
        parse, n_skipped = partial(fields.finish, found, data, n_skipped), 0
        stream.skip_to(stream.position + found.n_consumed)
        if is_closed:
            _expect_end(stream)
            yield Chunk(parse, None)
            return
        yield Chunk(parse, stream.position)
        if is_broken or is_last:
            raise _broken_array(rest.tobytes())


def _expect_end(stream: Stream) -> None:
    stream.skip_to(stream.position + 1)
    while rest := stream.peek(1 << 16):
        if rest.strip(_SPACE):
            raise BadFile("more follows the end of the JSON array; for JSON Lines, pass --input-format jsonl")
        stream.skip_to(stream.position + len(rest))


def _broken_array(rest: bytes) -> BadRecord:
    """Say why an array cannot be followed past the start of `rest`."""
    try:
        parse_record(b"[" + rest.decode(errors="replace").encode())
    except BadRecord as error:
        cause = str(error).partition(" at column")[0]
        return BadRecord(f"the array is broken or cut off: {cause}", error.line)
    return BadRecord(_TOO_DEEP)
