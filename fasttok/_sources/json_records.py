"""JSON Lines, and a JSON array of records."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fasttok._core.io.json_records import MAX_DEPTH, scan_json_array, scan_json_lines
from fasttok._sources.blocks import BadRecord, Block, Bytes, Chunk, ReadOptions, collect, decode, ready
from fasttok._sources.fields import encode_text, find_keys, pick
from fasttok._sources.stream import BadFile, Stream
from fasttok._sources.text import line_chunks, refuse_bare_returns

_SPACE = b" \t\r\n"
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"


def parse_record(record: bytes) -> Any:
    try:
        return json.loads(decode(record), parse_int=lambda digits: int(digits[:100]))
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


def _first_record(stream: Stream, *, in_array: bool = False) -> Any:
    """Parse the first record without moving, or return None if it is broken."""
    for window, is_last in stream.windows(1 << 14):
        head = window.lstrip(_SPACE)
        if in_array:
            found, is_broken = scan_json_array(head, ())
            text, bounds, _, _ = found.take()
            record = text[: bounds[:2][-1]].tobytes()
            is_done = found.n_consumed > 0 or is_broken or head.startswith(b"]")
        else:
            record, newline, _ = head.partition(b"\n")
            is_done = bool(newline)
        if is_done or is_last:
            break
    with suppress(BadRecord):
        return parse_record(record)
    return None


def _choose_keys(stream: Stream, options: ReadOptions, *, in_array: bool = False) -> list[str]:
    """Spell the field as the file's first record does, as if that were a header."""
    if options.whole_records:
        return []
    with suppress(BadRecord):
        return find_keys(_first_record(stream, in_array=in_array), options.field)
    return options.field.split(".")


def read_json_lines(stream: Stream, options: ReadOptions, start: int, stop: int | None) -> Iterator[Chunk]:
    refuse_bare_returns(stream)
    keys = _choose_keys(stream, options)

    def parse(data: Bytes) -> Block:
        return collect(scan_json_lines(data, keys), data, partial(_explain, keys))

    return line_chunks(stream, parse, start, stop)


def read_json_array(stream: Stream, options: ReadOptions, start: int) -> Iterator[Chunk]:
    opening = stream.peek(1 << 16).partition(b"[")[0]
    stream.skip_to(len(opening) + 1)
    keys = _choose_keys(stream, options, in_array=True)
    stream.skip_to(start)
    n_skipped = 0 if start else opening.count(b"\n")
    while True:
        for window, is_last in stream.windows():
            data = np.frombuffer(window, np.uint8)
            found, is_broken = scan_json_array(data, keys)
            rest = window[found.n_consumed :]
            if found.n_consumed or is_broken or is_last or rest.startswith(b"]"):
                break
        block = collect(found, data, partial(_explain, keys)).after(n_skipped)
        n_skipped = 0
        stream.skip_to(stream.position + found.n_consumed)
        if rest.startswith(b"]"):
            _expect_end(stream)
            yield ready(block, None)
            return
        yield ready(block, stream.position)
        if is_broken or is_last:
            raise _broken_array(rest)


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
