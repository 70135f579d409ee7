"""From the inputs of ``encode`` to encodings, by one fixed state of a tokenizer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.maker import InputMaker
from fasttok._model_inputs.options import read_options
from fasttok._model_inputs.tokens import Texts
from fasttok._pipeline.encoding import Pipeline, Trace
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok.compat.tokenizers._encoding import Encoding

Settings = dict[str, Any]


class Encoder:
    """Never changes, so an encoding can ask it for offsets after its tokenizer has moved on."""

    def __init__(
        self, spec: Spec, split_special: bool, truncation: Settings | None, padding: Settings | None
    ) -> None:
        self.spec, self._padding = spec, padding
        self.tok = Tokenizer._from_spec(spec, Config(split_special_tokens=split_special))
        self._is_random = bool(getattr(spec.model, "dropout", None) or getattr(spec.model, "alpha", None))
        self._cutting: Settings = {}
        if truncation:
            self._cutting = {
                "truncation": truncation["strategy"],
                "truncation_side": truncation["direction"],
                "max_length": truncation["max_length"],
                "stride": truncation["stride"],
            }

    def one(self, text: Any, pair: Any, is_words: bool, adds: bool) -> Encoding:
        if type(text) is str and pair is None and not (is_words or self._is_random):
            ids = self.tok.encode(text, add_special_tokens=adds)
            if not self._cutting or len(ids) <= self._cutting["max_length"]:
                encoding = Encoding(ids, partial(self.tok.encode_detailed, text, add_special_tokens=adds))
                return self._padded([encoding])[0] if self._padding else encoding
        texts = [_sequence(side, is_words) for side in ((text,) if pair is None else (text, pair))]
        return self._padded(self._rows([texts], is_words, adds))[0]

    def many(self, inputs: Any, is_words: bool, adds: bool) -> list[Encoding]:
        if isinstance(inputs, str):
            raise TypeError("the input must be a list of texts or of pairs, not one str")
        inputs = list(inputs)
        if set(map(type, inputs)) == {str} and not (is_words or self._is_random or self._cutting):
            found = self.tok.encode_batch(inputs, add_special_tokens=adds).tolist()
            details = partial(self.tok.encode_detailed, add_special_tokens=adds)
            return self._padded(
                [Encoding(ids, partial(details, text)) for ids, text in zip(found, inputs, strict=True)]
            )
        samples = [_sample(item, is_words) for item in inputs]
        # A call of fasttok's takes only single texts, or only pairs.
        rows = {
            size: iter(self._rows([sample for sample in samples if len(sample) == size], is_words, adds))
            for size in set(map(len, samples))
        }
        return self._padded([next(rows[len(sample)]) for sample in samples])

    def _rows(self, samples: Sequence[Sequence[Any]], is_words: bool, adds: bool) -> list[Encoding]:
        sides = map(list, zip(*samples, strict=True))
        call = partial(
            self.tok,
            *sides,
            add_special_tokens=adds,
            is_split_into_words=is_words,
            return_attention_mask=False,
            **self._cutting,
        )
        windows = cache(lambda: _by_sample(call(return_overflowing_tokens=True), len(samples)))
        if self._is_random:  # A second call would draw other tokens.
            return windows()
        batch = call()

        def overflow(row: int) -> list[Encoding]:
            return windows()[row].overflowing if self._cutting else []

        return [
            Encoding(ids, partial(batch.__getitem__, row), partial(overflow, row))
            for row, ids in enumerate(batch["input_ids"])
        ]

    def post_process(self, encodings: list[Encoding], adds: bool) -> Encoding:
        """Truncate, add special tokens to and pad one encoding or a pair."""
        joined = Encoding.merge(encodings, growing_offsets=False)
        trace = Trace(
            np.array(joined.ids, np.uint32),
            np.cumsum([0, *map(len, encodings)]),
            np.array(joined.offsets, np.int64).reshape(-1, 2),
            np.array([-1 if word is None else word for word in joined.word_ids], np.int64),
            dict(enumerate(joined.tokens)),
        )
        options = read_options(
            Config(), None, add_special_tokens=adds, return_overflowing_tokens=True, **self._cutting
        )
        texts = Texts([""] * len(encodings), is_pair=len(encodings) == 2, is_batch=True)
        batch = InputMaker(Pipeline(self.spec)).batch_of(texts, trace, options)
        return self._padded(_by_sample(batch.inputs(), 1))[0]

    def _padded(self, encodings: list[Encoding]) -> list[Encoding]:
        if self._padding and encodings:
            style = dict(self._padding)
            length, multiple = style.pop("length"), style.pop("pad_to_multiple_of") or 1
            length = max(map(len, encodings)) if length is None else length
            for encoding in encodings:
                encoding.pad(length + -length % multiple, **style)
        return encodings


def _by_sample(batch: BatchEncoding, n_samples: int) -> list[Encoding]:
    """Return each sample's first window, with the others as its overflow."""
    windows: list[list[Encoding]] = [[] for _ in range(n_samples)]
    for row, sample in enumerate(batch["overflow_to_sample_mapping"]):
        windows[sample].append(Encoding(batch["input_ids"][row], partial(batch.__getitem__, row)))
    for first, *rest in windows:
        vars(first)["overflowing"] = rest
    return [first for first, *_ in windows]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _sequence(value: Any, is_words: bool) -> str | list[str]:
    if not is_words:
        if not isinstance(value, str):
            raise TypeError("TextInputSequence must be str")
        return str(value)
    if not _is_list(value) or not all(isinstance(word, str) for word in value):
        raise TypeError("PreTokenizedInputSequence must be Union[List[str], Tuple[str]]")
    return list(map(str, value))


def _sample(item: Any, is_words: bool) -> Sequence[Any]:
    """Return the one or two sequences of a batch's item."""
    if type(item) is str and not is_words:
        return (item,)
    is_pair = _is_list(item) and len(item) == 2 and (not is_words or _is_list(item[0]))
    return [_sequence(side, is_words) for side in (item if is_pair else (item,))]
