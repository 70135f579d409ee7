"""Plain text, and the ways to cut a stream into chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fasttok._base.ragged import PackedTexts
from fasttok._core.common.utf8 import first_invalid_byte
from fasttok._core.io.records import Records, scan_lines, scan_paragraphs, scan_separated
from fasttok._sources.blocks import (
    BadFile,
    BadRecord,
    Block,
    Bytes,
    Chunk,
    ReadOptions,
    Reject,
    collect,
    decode,
    pack,
    ready,
)
from fasttok._sources.source import Source
from fasttok._sources.stream import FileStream, Stream, joined

Parse = Callable[[Bytes], Block]


def line_chunks(
    stream: Stream, source: Source, options: ReadOptions, parse: Parse, start: int, stop: int | None
) -> Iterator[Chunk]:
    """Read the lines that begin in ``[start, stop)``.

    A chunk ends with the line that reaches a multiple of its size, so readers of ranges between such
    multiples make the same chunks as one reader of the whole file.
    """
    size = options.chunk_bytes
    if isinstance(stream, FileStream) and source.has_ranges and not options.has_fixed_chunks:
        # Nobody needs to know where that line ends, so each chunk can read for itself.
        n_bytes = (source.size or 0) - stream.origin
        stop, done = n_bytes if stop is None else min(stop, n_bytes), -stream.origin
        while start < stop:
            end = min(start - start % size + size, stop)
            yield Chunk(
                partial(_read_range, source, stream.origin, start, end, parse), end, "line", end - done
            )
            start = done = end
        return
    if start:
        stream.skip_to(start - 1)
        stream.read_lines(1)
    while stop is None or stream.position < stop:
        n_bytes = size - stream.position % size
        if not (
            buffers := stream.read_lines(n_bytes if stop is None else min(n_bytes, stop - stream.position))
        ):
            return
        yield Chunk(partial(_parse_joined, parse, buffers), stream.position)


def _parse_joined(parse: Parse, buffers: list[Bytes]) -> Block:
    return parse(joined(buffers))


def _read_range(source: Source, origin: int, start: int, stop: int, parse: Parse) -> Block:
    with source.open() as file:
        stream = FileStream(file, origin)
        if start:
            stream.skip_to(start - 1)
            n_bytes = len(stream.view(stop - stream.position))
            stream.skip_to(stream.position + (stream.line_end(0, n_bytes) or n_bytes))
        try:
            buffers = stream.read_lines(stop - stream.position) if stream.position < stop else []
        except BadRecord as error:
            del stream  # the error's traceback would hold all that was read of an over-long line
            raise error.with_traceback(None) from None
    return parse(joined(buffers))


def refuse_bare_returns(stream: Stream) -> None:
    """Refuse the line ends of old Macs, which would make the whole file one line."""
    if stream.line_end(0, 1 << 16) is None and b"\r" in stream.peek(1 << 16).strip():
        raise BadFile("the lines end with CR alone; save the file with LF or CRLF")


def scanned_chunks(
    stream: Stream,
    options: ReadOptions,
    scan: Callable[[Bytes, bool], Records],
    finish: Callable[[Records, Bytes], Block] = collect,
) -> Iterator[Chunk]:
    """Read records whose ends only a scan from the start can tell."""
    is_last = False
    while not is_last:
        for data, is_last in stream.windows(options.chunk_bytes):
            found = scan(data, is_last)
            if found.n_consumed or is_last:
                break
        stream.skip_to(stream.position + found.n_consumed)
        yield Chunk(partial(finish, found, data), None if is_last else stream.position)


def read_text(
    stream: Stream, source: Source, options: ReadOptions, start: int, stop: int | None
) -> Iterator[Chunk]:
    if options.text_split in ("line", "paragraph") and not options.verbatim_lines:
        refuse_bare_returns(stream)
    if options.text_split == "line":
        return line_chunks(
            stream, source, options, partial(_parse_lines, options.verbatim_lines), start, stop
        )
    stream.skip_to(start)
    if options.separator is not None:
        return scanned_chunks(stream, options, partial(scan_separated, separator=options.separator.encode()))
    if options.text_split == "paragraph":
        return scanned_chunks(stream, options, scan_paragraphs)
    return _read_whole(stream, options)


def _parse_lines(verbatim: bool, data: Bytes) -> Block:
    return collect(scan_lines(data, verbatim), data)


def _read_whole(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read a file as one document, in slices if it is long and the tokenizer allows a cut."""
    while True:
        continues = stream.position > 0
        for window, is_last in stream.windows(options.chunk_bytes):
            end = len(window) if is_last else _char_start(window, len(window) - 1)
            data = window[:end]
            if first_invalid_byte(data) is not None:
                yield ready(_reject_whole(window.tobytes(), continues), None)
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


def _char_start(data: Bytes, position: int) -> int:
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
    return Block(pack([]), np.empty(0, np.int64), 0, rejects, continues)
