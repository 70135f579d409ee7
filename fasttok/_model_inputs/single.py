"""The inputs of one text or pair, made as lists and without a `Batch`'s arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from fasttok._compile.assembly import SPECIAL
from fasttok._core.run.pad import trim_offsets
from fasttok._core.run.row import COLUMNS, Row
from fasttok._model_inputs.batch import cut_to_fit, template_of
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.encoding import Encoding
from fasttok._model_inputs.options import Options, Padding
from fasttok._model_inputs.tokens import SPACES, TokenTable
from fasttok._pipeline.encoding import LONG_TEXT_CHARS, Pipeline

Example = tuple[Any, ...]  # a text, a pair of texts, or one tuple of words


class Single:
    """Serves one kind of call: a pipeline, options, and either texts or pairs."""

    def __init__(self, pipeline: Pipeline, table: TokenTable, options: Options, is_pair: bool) -> None:
        self._pipeline, self._table, self.options = pipeline, table, options
        self._template = template_of(pipeline.spec.post_processor, is_pair, options.add_special_tokens)
        self._row, slots = Row(self._template.assembly), self._template.assembly.slots
        self._padding = None if options.padding == Padding() else options.padding
        self._names = [name for name in options.outputs if name in COLUMNS]
        self._has_offsets = "offset_mapping" in options.outputs
        self._trims = [(slot.source, trim) for slot in slots if slot.source != SPECIAL for trim in slot.trims]
        self._encoder: Any = pipeline.compile()
        self._is_able = (
            self._encoder is not None
            and len(slots) - self._template.n_special == len({slot.source for slot in slots} - {SPECIAL})
            and "overflow_to_sample_mapping" not in options.outputs
            and not (options.tensor_type and self._has_offsets)
        )
        self.is_bare = self._is_able and not (  # Its inputs are one text's ids, laid out.
            is_pair
            or options.is_split_into_words
            or options.truncation
            or options.tensor_type
            or self._has_offsets
            or "length" in options.outputs
        )

    def example(self, text: Any, text_pair: Any) -> Example | None:
        """Return None for what a batch does better, which includes saying which of several texts is bad."""
        if not self._is_able:
            return None
        if self.options.is_split_into_words:
            return (tuple(text),) if type(text) is list and text_pair is None and _are_plain(text) else None
        if text_pair is None:
            return (text,) if type(text) is str and len(text) <= LONG_TEXT_CHARS else None
        return (text, text_pair) if _are_plain([text, text_pair]) else None

    def ids(self, example: Example) -> Any:
        data = self._row.columns(("input_ids",), self._own_ids(example), self._padding)
        if self.options.tensor_type:
            return BatchEncoding(data).convert_to_tensors(self.options.tensor_type, True)["input_ids"]
        return data["input_ids"]

    def tokens(self, example: Example) -> list[str]:
        texts = []
        for ids in self._own_ids(example):
            if not self._table.spelled_by_text.isdisjoint(ids):
                return self.encoding(example).tokens
            texts.append(self._table.tokens_of(ids))
        return self._row.columns(("tokens",), texts, self._padding)["tokens"]

    def inputs(self, example: Example) -> BatchEncoding:
        if self._has_offsets:
            fields = self._fields(example)
            data = {name: fields[COLUMNS.index(name)].copy() for name in self._names}
            inputs = BatchEncoding(data, [Encoding(*fields)])
        else:
            data = self._row.columns(self._names, self._own_ids(example), self._padding)
            inputs = BatchEncoding(data, partial(self._encodings, example))
        if tensor_type := self.options.tensor_type:
            inputs.convert_to_tensors(tensor_type, prepend_batch_axis=True)
        if "length" in self.options.outputs:
            inputs.update(BatchEncoding({"length": [len(data["input_ids"])]}).convert_to_tensors(tensor_type))
        return inputs

    def bare_inputs(self, text: str) -> BatchEncoding:
        """`inputs` without its questions, which take a fifth of the time for a line."""
        ids = self._encoder.encode(text, False, self.options.split_special)
        data = self._row.columns(self._names, (ids,), self._padding)
        return BatchEncoding(data, partial(self._encodings, (text,)))

    def encoding(self, example: Example) -> Encoding:
        return Encoding(*self._fields(example))

    def _encodings(self, example: Example) -> list[Encoding]:
        return [self.encoding(example)]

    def _fields(self, example: Example) -> list[Any]:
        traces = list(map(self._trace_words if self.options.is_split_into_words else self._trace, example))
        if self.options.truncation and (kept := self._kept([trace[0] for trace in traces])):
            traces = [[values[own] for values in trace] for trace, own in zip(traces, kept, strict=True)]
        for source, trim in self._trims:
            _, tokens, offsets, _ = traces[source]
            trim_offsets(offsets, tokens, SPACES, trim.keeps_prefix_space, trim.text_is_first)
        return self._row.fields(traces, self._padding)

    def _trace(self, text: str) -> list[list[Any]]:
        ids, offsets, word_ids, surfaces = self._pipeline.trace(text, self.options.split_special)
        tokens = self._table.tokens_of(ids)
        for index in surfaces:
            tokens[index] = surfaces[index]
        return [ids, tokens, offsets, word_ids]

    def _trace_words(self, words: Sequence[str]) -> list[list[Any]]:
        joined: list[list[Any]] = [[], [], [], []]
        ids, tokens, offsets, word_ids = joined
        for number, (own_ids, own_tokens, own_offsets, _) in enumerate(map(self._trace, words)):
            ids += own_ids
            tokens += own_tokens
            offsets += own_offsets
            word_ids += [number] * len(own_ids)
        return joined

    def _own_ids(self, example: Example) -> list[list[int]]:
        encode, splits = self._encoder.encode, self.options.split_special
        if self.options.is_split_into_words:
            texts = [[id for word in example[0] for id in encode(word, False, splits)]]
        else:
            texts = [encode(example[0], False, splits)]
            if len(example) == 2:
                texts.append(encode(example[1], False, splits))
        if self.options.truncation and (kept := self._kept(texts)):
            return [ids[own] for ids, own in zip(texts, kept, strict=True)]
        return texts

    def _kept(self, texts: Sequence[list[int]]) -> list[slice] | None:
        """Return what truncation leaves of each text, or None if that is all."""
        bounds, cut = [0, len(texts[0]), sum(map(len, texts))][: len(texts) + 1], self.options.truncation
        if cut is None or bounds[-1] + self._template.n_special <= cut.max_length:
            return None
        window = cut_to_fit(bounds, len(texts), self._template, cut)[0].tolist()
        places = zip(window[1::3], window[2::3], bounds[:-1], strict=False)
        return [slice(start - base, start - base + length) for start, length, base in places]


def _are_plain(texts: list[Any]) -> bool:
    try:
        return 0 < len("".join(texts).encode()) <= LONG_TEXT_CHARS
    except (TypeError, UnicodeEncodeError):
        return False
