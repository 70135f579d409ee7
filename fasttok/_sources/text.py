"""Plain text, and the two ways to cut a stream into chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fasttok._base.ragged import PackedTexts
from fasttok._core.common.utf8 import first_invalid_byte
from fasttok._core.io.records import Records, scan_lines, scan_paragraphs, scan_separated
from fasttok._sources import blocks
from fasttok._sources.blocks import (
    BadRecord,
    Block,
    Bytes,
    Chunk,
    ReadOptions,
    Reject,
    collect,
    decode,
    ready,
)
from fasttok._sources.stream import BadFile, Stream


def line_chunks(
    stream: Stream, parse: Callable[[Bytes], Block], start: int, stop: int | None
) -> Iterator[Chunk]:
    """Read the lines that begin in ``[start, stop)``.

    A chunk ends with the line that reaches a multiple of BLOCK_BYTES, so readers of ranges
    between such multiples make the same chunks as one reader of the whole file.
    """
    if start:
        stream.skip_to(start - 1)
        stream.read_lines(1)
    while stop is None or stream.position < stop:
        data = stream.read_lines(blocks.BLOCK_BYTES - stream.position % blocks.BLOCK_BYTES)
        if not len(data):
            return
        yield Chunk(partial(parse, data), stream.position)


def refuse_bare_returns(stream: Stream) -> None:
    """Refuse the line ends of old Macs, which would make the whole file one line."""
    head = stream.peek(1 << 16)
    if b"\n" not in head and b"\r" in head.strip():
        raise BadFile("the lines end with CR alone; save the file with LF or CRLF")


def scanned_chunks(
    stream: Stream, scan: Callable[[Bytes, bool], Records], check: Callable[[bytes], object] = decode
) -> Iterator[Chunk]:
    """Read records whose ends only a scan from the start can tell."""
    is_last = False
    while not is_last:
        for window, is_last in stream.windows():
            data = np.frombuffer(window, np.uint8)
            found = scan(data, is_last)
            if found.n_consumed or is_last:
                break
        stream.skip_to(stream.position + found.n_consumed)
        yield ready(collect(found, data, check), None if is_last else stream.position)


def read_text(stream: Stream, options: ReadOptions, start: int, stop: int | None) -> Iterator[Chunk]:
    if options.text_split in ("line", "paragraph") and not options.verbatim_lines:
        refuse_bare_returns(stream)
    if options.text_split == "line":
        return line_chunks(
            stream, lambda data: collect(scan_lines(data, options.verbatim_lines), data), start, stop
        )
    stream.skip_to(start)
    if options.separator is not None:
        return scanned_chunks(stream, partial(scan_separated, separator=options.separator.encode()))
    if options.text_split == "paragraph":
        return scanned_chunks(stream, scan_paragraphs)
    return _read_whole(stream, options)


def _read_whole(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read a file as one document, in slices if it is long and the tokenizer allows a cut."""
    while True:
        continues = stream.position > 0
        for window, is_last in stream.windows():
            end = len(window) if is_last else _char_start(window, len(window) - 1)
            data = np.frombuffer(window, np.uint8, end)
            if first_invalid_byte(data) is not None:
                yield ready(_reject_whole(window, continues), None)
                return
            middle = _char_start(window, end - end // 8) if not is_last else end
            cut = end if is_last else options.find_cut and options.find_cut(data, middle)
            if is_last or (cut and cut < end):
                break
        assert cut is not None
        texts = PackedTexts(data[:cut], np.array([0, cut], np.int64))
        overlap = cut if is_last else _char_start(window, cut - 1)
        n_lines = 0 if is_last else int(np.count_nonzero(data[:overlap] == ord("\n")))
        stream.skip_to(stream.position + overlap)
        block = Block(texts, np.zeros(1, np.int64), n_lines, [], continues, not is_last)
        yield ready(block, None if is_last else stream.position)
        if is_last:
            return


def _char_start(data: bytes, position: int) -> int:
    """Step back over at most three continuation bytes."""
    floor = max(position - 3, 0)
    while position > floor and data[position] & 0xC0 == 0x80:
        position -= 1
    return position


def _reject_whole(window: bytes, continues: bool) -> Block:
    rejects = []
    try:
        decode(window)
    except BadRecord as error:
        rejects.append(Reject(error.line, str(error)))
    nothing = PackedTexts(np.empty(0, np.uint8), np.zeros(1, np.int64))
    return Block(nothing, np.empty(0, np.int64), 0, rejects, continues)
