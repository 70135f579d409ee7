"""Many small files as one chunk."""

from __future__ import annotations

import os
from functools import partial

import numpy as np

from fasttok._base.ragged import PackedTexts
from fasttok._core.io.small_files import read_plain_files
from fasttok._sources import blocks
from fasttok._sources.blocks import BadFile, BadRecord, Block, Chunk, ReadOptions
from fasttok._sources.formats import read_file
from fasttok._sources.kinds import by_name
from fasttok._sources.source import Source

_FILE_BYTES = 1 << 10  # what opening a file counts for beside its size


def batch_size(sources: list[Source], first: int, options: ReadOptions) -> int:
    """Count the sources from `first` on that can share a chunk: small, local, and unlikely to swell."""
    if not options.batches_files or options.selects:
        return 0
    room, largest = options.chunk_bytes, blocks.BLOCK_BYTES // 4
    for number in range(first, len(sources)):
        path, size, _, _, remote = sources[number]
        if room <= 0 or size is None or size > largest or remote is not None:
            return number - first
        kind, compression = by_name(path)
        if compression or (options.input_format or kind) in ("parquet", "arrow"):
            return number - first
        room -= size + _FILE_BYTES
    return len(sources) - first


def read_batch(sources: list[Source], options: ReadOptions) -> Chunk:
    sizes = [source.size or 0 for source in sources]
    options = options._replace(find_cut=None, batches_files=False, chunk_blocks=1)
    return Chunk(partial(_parse, sources, sizes, options), None, "line", sum(sizes), n_sources=len(sources))


def _read_plain(sources: list[Source], sizes: list[int], options: ReadOptions) -> Block:
    """Read the files that are one document of plain text, just as they are stored."""
    files = []
    if options.text_split == "file" and options.field == "text" and not options.whole_records:
        kinds = [options.input_format or by_name(source.path)[0] for source in sources]
        files = [number for number, kind in enumerate(kinds) if kind in (None, "text")]
    data, ends, is_plain = read_plain_files(
        [os.fsencode(sources[number].path) for number in files],
        [sizes[number] for number in files],
        [int(sources[number].stamp) for number in files],
        may_be_json=bool(files) and None in kinds,
    )
    texts = PackedTexts(data, np.append(np.int64(0), ends[is_plain]))
    return Block(texts, np.zeros(len(texts), np.int64), 0, [], files=np.array(files, np.int64)[is_plain])


def _parse(sources: list[Source], sizes: list[int], options: ReadOptions) -> Block:
    plain = _read_plain(sources, sizes, options)
    if len(plain.texts) == len(sources):
        return plain
    assert plain.files is not None
    rows = {file: row for row, file in enumerate(plain.files.tolist())}
    found: list[tuple[int, Block]] = []
    room = blocks.MAX_RECORD_BYTES + options.chunk_bytes
    for file, source in enumerate(sources):
        if (row := rows.get(file)) is not None:
            start, end = plain.texts.bounds[row : row + 2]
            texts = PackedTexts(plain.texts.data[start:end], np.array([0, end - start], np.int64))
            found.append((file, Block(texts, plain.lines[:1], 0, [])))
            continue
        line = 0
        try:
            for chunk in read_file(source, options):
                found.append((file, block := chunk.parse().after(line)))
                line, room = block.n_lines, room - len(block.texts.data)
                if room < 0:
                    raise BadFile(
                        "it unpacks to far more than its size; give it its format's suffix, such as .gz"
                    )
        except (BadFile, BadRecord) as error:
            if options.on_error == "fail" and any(block.rejects for _, block in found):
                break  # the job stops at that earlier fault
            error.file = file
            if isinstance(error, BadRecord):
                error.line += line
            raise
    return _joined(found) if found else plain


def _joined(found: list[tuple[int, Block]]) -> Block:
    lengths = np.concatenate([[0], *(np.diff(block.texts.bounds) for _, block in found)])
    texts = PackedTexts(
        np.concatenate([block.texts.data for _, block in found]), np.cumsum(lengths, dtype=np.int64)
    )
    lines = np.concatenate([block.lines for _, block in found])
    rejects = [reject._replace(file=file) for file, block in found for reject in block.rejects]
    files = np.repeat(
        np.array([file for file, _ in found], np.int64), [len(block.texts) for _, block in found]
    )
    return Block(texts, lines, 0, rejects, files=files)
