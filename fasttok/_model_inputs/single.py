"""The inputs of one text, as lists.

A `Batch` lays rows out with a dozen arrays, which for one line of text cost more than encoding it. With
one text and no padding, each output is only the text's values between those of the special tokens.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from fasttok._compile.assembly import SPECIAL
from fasttok._core.run.pad import trim_offsets
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.encoding import Encoding
from fasttok._model_inputs.options import Options, Padding
from fasttok._model_inputs.tokens import SPACES, TokenTable
from fasttok._pipeline.encoding import Pipeline
from fasttok.processors import assembly_of

MAX_CHARS = 1 << 14  # For a longer text the arrays cost little, and a batch lets other threads run.
_NO_PADDING = Padding()


class Single:
    """One text in the assembly of a plain pipeline, with or without its special tokens."""

    def __init__(self, pipeline: Pipeline, table: TokenTable, add_special_tokens: bool) -> None:
        self._pipeline, self._table = pipeline, table
        self._assembly = assembly_of(pipeline.spec.post_processor, False, add_special_tokens)
        slots = self._assembly.slots
        self._place = place = next(i for i, slot in enumerate(slots) if slot.source != SPECIAL)
        self._slot, self._n_special = slots[place], len(slots) - 1
        self._type_id, self._masked = [self._slot.type_id], [int(self._slot.masked)]
        by_slot: dict[str, list[Any]] = {  # in the order of an Encoding's fields
            "input_ids": [slot.id for slot in slots],
            "tokens": [slot.token for slot in slots],
            "offset_mapping": [(0, 0)] * len(slots),
            "word_ids": [None] * len(slots),
            "token_type_ids": [slot.type_id for slot in slots],
            "attention_mask": [1] * len(slots),
            "special_tokens_mask": [int(slot.masked) for slot in slots],
        }
        # For each output: what stands before the text, the value of the text's slot, and what stands after.
        self._frames = {name: (row[:place], [row[place]], row[place + 1 :]) for name, row in by_slot.items()}

    def serves(self, text: str, options: Options) -> bool:
        """Whether the result is one row of just the text, or of its start or end."""
        cut, outputs = options.truncation, options.outputs
        if len(text) > MAX_CHARS or options.is_split_into_words or options.padding != _NO_PADDING:
            return False
        if "overflow_to_sample_mapping" in outputs or (options.tensor_type and "offset_mapping" in outputs):
            return False
        return cut is None or (cut.max_length > self._n_special and cut.strategy != "only_second")

    def inputs(self, text: str, options: Options) -> BatchEncoding:
        outputs = options.outputs
        if "offset_mapping" in outputs:
            encoding = self.encoding(text, options)
            ids, rows = list(encoding.ids), [encoding]
        else:
            ids, rows = self._framed("input_ids", self._own_ids(text, options)), None
        data: dict[str, Any] = {"input_ids": ids}
        for name in outputs[1:]:
            if name == "offset_mapping":
                data[name] = list(encoding.offsets)
            elif name != "length":
                data[name] = self._constant(name, len(ids) - self._n_special)
        inputs = BatchEncoding(data, rows or partial(self._rows, text, options))
        if options.tensor_type:
            inputs.convert_to_tensors(options.tensor_type, prepend_batch_axis=True)
        if "length" in outputs:
            inputs.update(BatchEncoding({"length": [len(ids)]}).convert_to_tensors(options.tensor_type))
        return inputs

    def tokens(self, text: str, options: Options) -> list[str]:
        ids = self._own_ids(text, options)
        if self._table.spelled_by_text.isdisjoint(ids):
            return self._framed("tokens", self._table.tokens_of(ids))
        return self.encoding(text, options).tokens

    def encoding(self, text: str, options: Options) -> Encoding:
        ids, offsets, word_ids, surfaces = self._pipeline.trace(text, options.split_special)
        tokens = self._table.tokens_of(ids)
        for index, surface in surfaces.items():
            tokens[index] = surface
        if options.truncation:
            kept = self._kept(options)
            ids, tokens, offsets, word_ids = ids[kept], tokens[kept], offsets[kept], word_ids[kept]
        for trim in self._slot.trims:
            trim_offsets(offsets, tokens, SPACES, trim.keeps_prefix_space, trim.text_is_first)
        n_tokens, place = len(ids), self._place
        columns: list[Any] = [ids, tokens, offsets, word_ids]
        columns += self._type_id * n_tokens, [1] * n_tokens, self._masked * n_tokens
        if self._n_special:
            for column, (before, _, after) in zip(columns, self._frames.values(), strict=True):
                column[:0] = before
                column += after
        sequences = {}
        for sequence, (a, b) in self._assembly.sequences:
            sequences[sequence] = range(a + (n_tokens - 1) * (a > place), b + (n_tokens - 1) * (b > place))
        return Encoding(*columns, sequences)  # type: ignore[call-arg]

    def _rows(self, text: str, options: Options) -> list[Encoding]:
        return [self.encoding(text, options)]

    def _own_ids(self, text: str, options: Options) -> list[int]:
        ids = self._pipeline.encode(text, False, options.split_special)
        return ids[self._kept(options)] if options.truncation else ids

    def _kept(self, options: Options) -> slice:
        assert options.truncation
        room = options.truncation.max_length - self._n_special
        return slice(-room, None) if options.truncation.from_left else slice(room)

    def _framed(self, name: str, values: list[Any]) -> list[Any]:
        before, _, after = self._frames[name]
        return [*before, *values, *after] if self._n_special else values

    def _constant(self, name: str, n_tokens: int) -> list[int]:
        before, value, after = self._frames[name]
        return before + value * n_tokens + after if self._n_special else value * n_tokens
