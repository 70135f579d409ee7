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
from fasttok._pipeline.encoding import LONG_TEXT_CHARS, Pipeline, Trace
from fasttok._spec.config import Config
from fasttok._spec.lexicon import Lexicon

MAX_KINDS_OF_CALL = 64
Pair = tuple[Any, Any]


class InputMaker:
    """Makes model inputs with one pipeline. Settings come with each call."""

    read_options = staticmethod(read_options)

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._lexicon = pipeline, Lexicon(pipeline.spec)
        self._table = TokenTable(pipeline.spec)
        self._singles: tuple[Config | None, dict[Any, Single]] = None, {}

    def call(self, config: Config, text: Any, text_pair: Any, keywords: dict[str, Any]) -> BatchEncoding:
        """Serve ``tok(text, text_pair, **keywords)``."""
        if keywords and keywords.pop("max_target_length", None) is not None:
            raise ValueError("max_target_length needs text_target")
        if isinstance(text_pair, str) and not text_pair and isinstance(text, str):
            text_pair = None  # `transformers` drops an empty pair.
        single = self._single(
            config, text_pair is not None, keywords.pop("add_special_tokens", True), keywords
        )
        if single.is_bare and type(text) is str and len(text) <= LONG_TEXT_CHARS:
            return single.bare_inputs(text)
        if example := single.example(text, text_pair):
            return single.inputs(example)
        return self.batch(text, text_pair, single.options).inputs()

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

    def ids(self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]) -> Any:
        """Serve `Tokenizer.encode`."""
        single = self._single(config, text_pair is not None, adds, _for_one_row(keywords, "return_tensors"))
        if example := single.example(text, text_pair):
            return single.ids(example)
        return self._one(text, text_pair, single.options, False).inputs()["input_ids"]

    def encoding(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> Encoding:
        """Serve `Tokenizer.encode_detailed`."""
        single = self._single(config, text_pair is not None, adds, keywords and _for_one_row(keywords))
        if example := single.example(text, text_pair):
            return single.encoding(example)
        return self._one(text, text_pair, single.options, True)[0]

    def tokens(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> list[str]:
        """Serve `Tokenizer.tokenize`."""
        single = self._single(config, text_pair is not None, adds, keywords and _for_one_row(keywords))
        if example := single.example(text, text_pair):
            return single.tokens(example)
        return self._one(text, text_pair, single.options, True)[0].tokens

    def _single(self, config: Config, is_pair: bool, adds: bool, keywords: Mapping[str, Any]) -> Single:
        """Read a call's keywords. A loop repeats one call, so the result is kept while the config lasts."""
        owner, singles = self._singles
        if owner is not config or len(singles) > MAX_KINDS_OF_CALL:
            _, singles = self._singles = config, {}
        # By repr, since True equals 1 and a bad value may have no hash.
        kind = is_pair, bool(adds), repr(keywords) if keywords else ""
        single = singles.get(kind)
        if single is None:
            pad_id = self._lexicon.id_of_role("pad_token", config)
            options = read_options(config, pad_id, add_special_tokens=adds, **keywords)
            single = Single(self._pipeline, self._table, options, is_pair)
            if options.truncation or keywords.get("padding") is not True or "max_length" not in keywords:
                singles[kind] = single  # Otherwise the call is warned about, each time.
        return single

    def _one(self, text: Any, text_pair: Any, options: Options, traced: bool) -> Batch:
        if not (isinstance(text, str) or options.is_split_into_words):
            raise TypeError(f"expected a str, got {type(text).__name__}; for many texts, call the tokenizer")
        return self.batch(text, text_pair, options._replace(outputs=("input_ids",)), traced)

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
