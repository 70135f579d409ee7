"""From the tokens of some texts to the rows of a model's inputs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok._base.wording import counted
from fasttok._compile.assembly import SPECIAL, Assembly
from fasttok._core.run.pad import Grid, cut_windows
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.encoding import Encoding
from fasttok._model_inputs.options import Options, Truncation
from fasttok._model_inputs.tensors import to_tensor
from fasttok._model_inputs.tokens import Tokens, TokenTable, count_per_row
from fasttok.processors import PostProcessor, assembly_of

Flat = NDArray[np.int64]  # one value per token of a batch, rows end to end


class Template(NamedTuple):
    """An assembly as the arrays that a Grid takes; each but `sources` has its two constants per slot."""

    assembly: Assembly
    n_special: int
    second_leads: bool
    sources: Flat
    ids: Flat
    type_ids: Flat
    masked: Flat
    zeros: Flat
    ones: Flat
    slot_codes: Flat  # -2 - the slot's number: apart from word ids, token positions and the padding's -1


@functools.lru_cache(maxsize=64)
def template_of(processor: PostProcessor | None, is_pair: bool, add_special_tokens: bool) -> Template:
    assembly = assembly_of(processor, is_pair, add_special_tokens)
    texts = [slot.source for slot in assembly.slots if slot.source != SPECIAL]
    constants = [
        [
            (slot.id,) * 2,
            (slot.type_id, slot.overflow_type_id),
            (slot.masked,) * 2,
            (0, 0),
            (1, 1),
            (-2 - i,) * 2,
        ]
        for i, slot in enumerate(assembly.slots)
    ]
    by_kind = np.array(constants, np.int64).reshape(-1, 6, 2).transpose(1, 0, 2).copy()
    sources = np.array([slot.source for slot in assembly.slots], np.int64)
    return Template(assembly, assembly.n_special, texts[:1] == [1], sources, *by_kind)


def cut_to_fit(bounds: ArrayLike, n_texts: int, template: Template, cut: Truncation | None) -> Flat:
    """Return the windows of texts with these bounds, as `cut_windows` does."""
    if cut is None:
        return cut_windows(bounds, n_texts)
    budget = cut.max_length - template.n_special
    if budget < 0:
        special = counted(template.n_special, "special token")
        raise ValueError(f"max_length={cut.max_length} leaves no room for {special}")
    return cut_windows(
        bounds, n_texts, budget, cut.strategy, cut.from_left, cut.stride, template.second_leads
    )


class Batch(Sequence[Encoding]):
    """Rows of model input. Each column is filled anew when asked for, and each `Encoding` on first use."""

    def __init__(self, tokens: Tokens, table: TokenTable, options: Options) -> None:
        self._tokens, self._table, self._options = tokens, table, options
        self._template = template_of(
            table.spec.post_processor, tokens.texts.is_pair, options.add_special_tokens
        )
        self._windows = cut_to_fit(
            tokens.bounds, 1 + tokens.texts.is_pair, self._template, options.truncation
        )
        pad = options.padding
        self._grid = Grid(self._windows, self._template.sources, pad.length, pad.multiple, pad.on_left)
        self._columns: tuple[Flat, list[Flat]] | None = None
        self._encodings: dict[int, Encoding] = {}

    def inputs(self, **per_token: NDArray[Any]) -> BatchEncoding:
        """Return the outputs that the options name; and each of `per_token`, with 0 for added tokens."""
        options = self._options
        data = {}
        for name in options.outputs:
            if name in ("length", "overflow_to_sample_mapping"):
                values = np.diff(self._grid.bounds) if name == "length" else self._windows[:, 0].copy()
                data[name] = (
                    to_tensor(name, values, options.tensor_type) if options.tensor_type else values.tolist()
                )
            else:
                data[name] = self._shape(name, self._column(name))
        for name, values in per_token.items():
            data[name] = self._shape(name, self._grid.fill(values, self._template.zeros, 0))
        return BatchEncoding(data, self)

    def first_sample_without(self, flags: NDArray[Any]) -> int | None:
        """Return the first text none of whose rows keeps a flagged token."""
        per_row = count_per_row(self._grid.fill(flags, self._template.zeros, 0), self._grid.bounds)
        per_sample = np.bincount(self._windows[:, 0], per_row)
        return None if per_sample.all() else int(per_sample.argmin())

    def _column(self, name: str) -> Flat:
        fill, template = self._grid.fill, self._template
        if name == "input_ids":
            return fill(self._tokens.ids, template.ids, self._options.padding.id)
        if name == "attention_mask":
            return fill(None, template.ones, 0)
        if name == "token_type_ids":
            return fill(None, template.type_ids, 0)
        if name == "special_tokens_mask":
            return fill(None, template.masked, 1)
        return self._offsets()

    def _offsets(self) -> Flat:
        trace = self._tokens.trace()
        offsets = self._grid.fill(trace.offsets, self._template.zeros, 0)
        slots = enumerate(self._template.assembly.slots)
        trims = [(i, trim) for i, slot in slots if slot.source != SPECIAL for trim in slot.trims]
        if trims:
            spaces = self._table.count_spaces(trace).astype(np.int64)
            for slot, trim in trims:
                self._grid.trim(offsets, spaces, slot, trim.keeps_prefix_space, trim.text_is_first)
        return offsets

    def _shape(self, name: str, flat: Flat) -> Any:
        options, grid = self._options, self._grid
        if options.tensor_type is None:
            rows = grid.to_lists(flat)
            return (
                rows
                if self._tokens.texts.is_batch or "overflow_to_sample_mapping" in options.outputs
                else rows[0]
            )
        if grid.width < 0:
            return to_tensor(name, grid.to_lists(flat), options.tensor_type)
        return to_tensor(name, flat.reshape(len(self), grid.width, *flat.shape[1:]), options.tensor_type)

    def __len__(self) -> int:
        return len(self._windows)

    @overload
    def __getitem__(self, index: int) -> Encoding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Encoding]: ...
    def __getitem__(self, index: int | slice) -> Encoding | list[Encoding]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"row {index} is out of range for {counted(len(self), 'row')}")
        row = index % len(self)
        if row not in self._encodings:
            self._encodings[row] = self._encoding(row)
        return self._encodings[row]

    def _encoding(self, row: int) -> Encoding:
        if self._columns is None:
            names = ["input_ids", "offset_mapping", "token_type_ids", "attention_mask", "special_tokens_mask"]
            found = [np.arange(len(self._tokens.ids)), self._tokens.word_ids()]
            columns = [self._grid.fill(values, self._template.slot_codes, -1) for values in found]
            self._columns = self._grid.bounds, columns + [self._column(name) for name in names]
        bounds, columns = self._columns
        start, end = bounds[row : row + 2].tolist()
        origins, words, ids, offsets, *masks = (column[start:end].tolist() for column in columns)
        position = self._grid.position
        sequences = {
            i: range(position(row, a), position(row, b)) for i, (a, b) in self._template.assembly.sequences
        }
        word_ids = [None if word < 0 else word for word in words]
        return Encoding(
            ids, self._spell(ids, origins), list(map(tuple, offsets)), word_ids, *masks, sequences
        )  # type: ignore[call-arg]

    def _spell(self, ids: list[int], origins: list[int]) -> list[str]:
        """Return the tokens' text; an origin is a position among the texts' tokens, or a slot's code."""
        slots = self._template.assembly.slots
        known = {-2 - i: slot.token for i, slot in enumerate(slots)} | {-1: self._options.padding.token}
        surfaces, token_of = self._tokens.trace().surfaces, self._table.token_of
        return [
            known[origin] if origin < 0 else surfaces[origin] if origin in surfaces else token_of(id)
            for id, origin in zip(ids, origins, strict=True)
        ]
