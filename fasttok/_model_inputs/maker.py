"""The way into this package for a tokenizer, which imports it on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from fasttok._model_inputs.batch import Batch
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.encoding import Encoding
from fasttok._model_inputs.options import Options, read_options
from fasttok._model_inputs.single import Single
from fasttok._model_inputs.tokens import Texts, Tokens, TokenTable, gather_texts
from fasttok._pipeline.encoding import Pipeline, Trace
from fasttok._spec.config import Config
from fasttok._spec.lexicon import Lexicon

Pair = tuple[Any, Any]


class InputMaker:
    """Makes model inputs with one pipeline. Settings come with each call."""

    read_options = staticmethod(read_options)

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._lexicon = pipeline, Lexicon(pipeline.spec)
        self._table = TokenTable(pipeline.spec)
        self._singles = [Single(pipeline, self._table, adds) for adds in (False, True) if pipeline.is_plain]
        self._usual: tuple[Config | None, list[Options]] = None, []

    def call(self, config: Config, text: Any, text_pair: Any, keywords: dict[str, Any]) -> BatchEncoding:
        """Serve ``tok(text, text_pair, **keywords)``."""
        if keywords.pop("max_target_length", None) is not None:
            raise ValueError("max_target_length needs text_target")
        if isinstance(text, str) and (text_pair is None or text_pair == ""):
            text_pair = None  # `transformers` drops an empty pair.
        options = self._options(config, keywords.pop("add_special_tokens", True), keywords)
        if single := self._single(text, text_pair, options):
            return single.inputs(text, options)
        return self.batch(text, text_pair, options).inputs()

    @staticmethod
    def with_labels(
        call: Callable[..., BatchEncoding], texts: Pair, targets: Pair, keywords: dict[str, Any]
    ) -> BatchEncoding:
        """Serve a call that has targets, by one call for them and one for the texts."""
        if targets[0] is None:
            raise ValueError(
                "pass text, or text_target" if texts[0] is None else "text_pair_target needs text_target"
            )
        length = keywords.pop("max_target_length", None)
        labels = call(*targets, **(keywords if length is None else keywords | {"max_length": length}))
        if texts[0] is None:
            return labels
        inputs = call(*texts, **keywords)
        inputs["labels"] = labels["input_ids"]
        return inputs

    def ids(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> list[int]:
        """Serve `Tokenizer.encode`."""
        options = self._options(config, adds, _for_one_row(keywords, "return_tensors"))
        options = options._replace(outputs=("input_ids",))
        single = self._single(text, text_pair, options)
        inputs = (
            single.inputs(text, options) if single else self._one(text, text_pair, options, False).inputs()
        )
        ids: list[int] = inputs["input_ids"]
        return ids

    def encoding(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> Encoding:
        """Serve `Tokenizer.encode_detailed`."""
        options = self._options(config, adds, keywords and _for_one_row(keywords))
        single = self._single(text, text_pair, options)
        return single.encoding(text, options) if single else self._one(text, text_pair, options, True)[0]

    def tokens(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> list[str]:
        """Serve `Tokenizer.tokenize`."""
        options = self._options(config, adds, keywords and _for_one_row(keywords))
        single = self._single(text, text_pair, options)
        return single.tokens(text, options) if single else self._one(text, text_pair, options, True)[0].tokens

    def _options(self, config: Config, adds: bool, keywords: Mapping[str, Any]) -> Options:
        if keywords:
            pad_id = self._lexicon.id_of_role("pad_token", config) if keywords.get("padding") else None
            return read_options(config, pad_id, add_special_tokens=adds, **keywords)
        usual = self._usual  # Most calls have no keywords, and then the config alone decides.
        if usual[0] is not config:
            usual = self._usual = (
                config,
                [read_options(config, None, add_special_tokens=a) for a in (False, True)],
            )
        return usual[1][bool(adds)]

    def _single(self, text: Any, text_pair: Any, options: Options) -> Single | None:
        if text_pair is None and isinstance(text, str) and self._singles:
            single = self._singles[options.add_special_tokens]
            return single if single.serves(text, options) else None
        return None

    def _one(self, text: Any, text_pair: Any, options: Options, traced: bool) -> Batch:
        if not (isinstance(text, str) or options.is_split_into_words):
            raise TypeError(f"expected a str, got {type(text).__name__}; for many texts, call the tokenizer")
        return self.batch(text, text_pair, options, traced)

    def batch(self, text: Any, text_pair: Any, options: Options, traced: bool = False) -> Batch:
        """Encode any shape of input. With `traced`, offsets and words come from the same pass as the ids."""
        texts = gather_texts(text, text_pair, options.is_split_into_words)
        traced = traced or "offset_mapping" in options.outputs
        return Batch(
            Tokens(self._pipeline, texts, options.split_special, traced=traced), self._table, options
        )

    def batch_of(self, texts: Texts, trace: Trace | None, options: Options) -> Batch:
        """Lay out texts whose tokens may be known already."""
        return Batch(Tokens(self._pipeline, texts, options.split_special, trace), self._table, options)


def _for_one_row(keywords: Mapping[str, Any], allowed: str = "") -> Mapping[str, Any]:
    """A method that returns one output of one row could honour no `return_` keyword."""
    for name in keywords:
        if name.startswith("return_") and name != allowed:
            raise TypeError(f"{name} has no effect here; call the tokenizer instead")
    return keywords
