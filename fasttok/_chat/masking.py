"""Ids and masks of rendered conversations, without offsets where they can be done without.

A byte-level token stands for a known number of the text's bytes, so a running sum tells where each token is.
That fails if bytes are dropped, as by a token that swallows whitespace. The sum then falls short of the
text's size, and that conversation is traced.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._chat.encoding import mask_of
from fasttok._chat.renderer import Rendered
from fasttok._compile.added import MatchAdded
from fasttok._compile.forms import NormalForm
from fasttok._compile.plan import ends_in_byte_chars
from fasttok._compile.splits import SplitStep
from fasttok._pipeline.encoding import Pipeline
from fasttok._sources.blocks import pack
from fasttok.models import BPE


class Masked(NamedTuple):
    ids: NDArray[np.uint32]
    mask: NDArray[np.uint8]
    bounds: NDArray[np.int64]


class Masker:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._sizes = _token_sizes(pipeline)
        self._forms: list[Any] = [
            step.name.upper() for step in pipeline.steps if isinstance(step, NormalForm)
        ]

    def encode(self, rows: Sequence[Rendered], first_row: int) -> Masked:
        """`first_row` fixes the random stream of a tokenizer that samples, which is always traced."""
        if self._sizes is None:
            return self._trace(rows, first_row)
        texts = pack([row.text.encode() for row in rows])
        encoded = self._pipeline.encode_rows(texts, add_special_tokens=False, threads=1)
        positions = np.zeros(len(encoded.ids) + 1, np.int64)
        np.cumsum(self._sizes.take(encoded.ids), out=positions[1:])
        starts = positions[encoded.bounds]
        is_whole = (np.diff(starts) == np.diff(texts.bounds)).tolist()
        edges, unsure = [], []
        for number, (row, start) in enumerate(zip(rows, starts.tolist(), strict=False)):
            is_ascii = row.text.isascii()
            if is_whole[number] and (
                is_ascii or all(unicodedata.is_normalized(f, row.text) for f in self._forms)
            ):
                in_row = [edge for span in row.spans for edge in span]
                edges += [start + edge for edge in (in_row if is_ascii else _in_bytes(row.text, in_row))]
            else:
                unsure.append(number)
        mask = np.zeros(len(encoded.ids), np.uint8)
        firsts = positions.searchsorted(edges[::2], side="right") - 1
        for first, end in zip(firsts.tolist(), positions.searchsorted(edges[1::2]).tolist(), strict=True):
            mask[first:end] = 1
        if unsure:
            is_unsure = np.isin(np.arange(len(rows)), unsure).repeat(np.diff(encoded.bounds))
            mask[is_unsure] = self._trace([rows[number] for number in unsure]).mask
        return Masked(encoded.ids, mask, encoded.bounds)

    def _trace(self, rows: Sequence[Rendered], first_row: int = 0) -> Masked:
        trace = self._pipeline.trace_rows([row.text for row in rows], threads=1, first_row=first_row)
        return Masked(trace.ids, mask_of(trace, rows), trace.bounds)


def _in_bytes(text: str, positions: list[int]) -> list[int]:
    """Turn positions in characters into positions in UTF-8. Spans may overlap, so they come in any order."""
    found, n_bytes, before = {}, 0, 0
    for position in sorted(positions):
        found[position] = n_bytes = n_bytes + len(text[before:position].encode())
        before = position
    return [found[position] for position in positions]


def _token_sizes(pipeline: Pipeline) -> NDArray[np.int64] | None:
    """Return each token's size in bytes, if the tokenizer adds no text of its own."""
    steps, model = pipeline.steps, pipeline.spec.model
    if not (
        ends_in_byte_chars(steps)
        and all(isinstance(step, MatchAdded | SplitStep | NormalForm) for step in steps[:-1])
        and isinstance(model, BPE)
        and not (model.dropout or model.unk_token or model.byte_fallback)
        and not (model.continuing_subword_prefix or model.end_of_word_suffix)
    ):
        return None
    blob, bounds, ids = model._vocabulary.arrays()
    # Each character of a token stands for one byte, so count the bytes that begin a character.
    n_chars = np.append(0, np.cumsum(np.frombuffer(blob, np.uint8) & 0xC0 != 0x80))
    sizes = np.zeros(pipeline.spec.n_ids, np.int64)
    sizes[ids] = np.diff(n_chars[bounds])
    for id, text in pipeline.spec.added_texts().items():
        sizes[id] = len(text.encode())
    return sizes
