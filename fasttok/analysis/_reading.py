"""Reading a corpus for several tokenizers at once, with a long text file in parts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from fasttok._base.ragged import PackedTexts
from fasttok._sources.blocks import Block, Bytes, ReadOptions
from fasttok._sources.files import Inputs, Source, find_sources
from fasttok._sources.reader import read_blocks

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

MAX_CUT_TRIES = 1000  # some tokenizers never agree, and the reader asks again with more text
_BESIDE_SPACE = re.compile(rb"(?=[ \t\r\n])|(?<=[ \t\r\n])")


def read_corpus(
    tokenizers: Sequence[Tokenizer],
    inputs: Inputs | list[Source] | None,
    texts: Iterable[str] | None = None,
    *,
    field: str = "text",
    split: str | None = None,
    separator: str | None = None,
    input_format: str | None = None,
    on_error: str = "fail",
    progress: bool | None = None,
    data_split: str | None = None,
) -> Iterator[Block]:
    """Return blocks whose ends change no word, and no token of any of the tokenizers."""
    # A file is skipped whole, which is too late once some of its parts are counted.
    find_cut = partial(_find_common_cut, tokenizers) if on_error == "fail" else None
    options = ReadOptions(field, split, separator, input_format, on_error, find_cut=find_cut)
    options.check()
    return read_blocks(find_sources(inputs, texts, data_split=data_split), options, progress)


def own_texts(block: Block) -> PackedTexts:
    """Return the block's texts, less the character that a part repeats from the one before."""
    texts = block.texts
    if not block.continues:
        return texts
    n_repeated = len(texts.data[:4].tobytes().decode(errors="ignore")[0].encode())
    return PackedTexts(texts.data[n_repeated:], (texts.bounds - n_repeated).clip(0))


def _find_common_cut(tokenizers: Sequence[Tokenizer], data: Bytes, start: int) -> int | None:
    for _ in range(MAX_CUT_TRIES):
        if not (edge := _BESIDE_SPACE.search(data.data, start)):
            break
        cuts = [tokenizer._pipeline.find_cut(data, edge.start()) for tokenizer in tokenizers]
        if None in cuts:
            break
        start = max(filter(None, cuts), default=edge.start())
        if start == edge.start():
            return start
    return None
