"""The way into this package for a tokenizer, which imports it on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fasttok._model_inputs.batch import Batch
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.encoding import Encoding
from fasttok._model_inputs.options import Options, read_options
from fasttok._model_inputs.tokens import Texts, Tokens, TokenTable, gather_texts
from fasttok._pipeline.encoding import Pipeline, Trace
from fasttok._spec.config import Config
from fasttok._spec.lexicon import Lexicon
from fasttok.processors import assembly_of

_PLAIN_KEYWORDS = frozenset(["add_special_tokens", "truncation", "max_length", "return_tensors"])

Pair = tuple[Any, Any]


class InputMaker:
    """Makes model inputs with one pipeline. Settings come with each call."""

    read_options = staticmethod(read_options)

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._lexicon = pipeline, Lexicon(pipeline.spec)
        self._table = TokenTable(pipeline.spec)
        slots = assembly_of(pipeline.spec.post_processor, False, True).slots
        self._is_plain = pipeline.is_plain and not any(slot.type_id for slot in slots)

    def call(self, config: Config, text: Any, text_pair: Any, keywords: dict[str, Any]) -> BatchEncoding:
        """Serve ``tok(text, text_pair, **keywords)``."""
        if keywords.pop("max_target_length", None) is not None:
            raise ValueError("max_target_length needs text_target")
        if isinstance(text, str) and (text_pair is None or text_pair == ""):
            text_pair = None  # `transformers` drops an empty pair.
            if (inputs := self._plain(text, config, keywords)) is not None:
                return inputs
        return self.batch(text, text_pair, read_options(config, self._pad_id(config), **keywords)).inputs()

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
        ids: list[int] = self._one(config, text, text_pair, adds, keywords, False).inputs()["input_ids"]
        return ids

    def encoding(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any]
    ) -> Encoding:
        """Serve `Tokenizer.encode_detailed`."""
        return self._one(config, text, text_pair, adds, keywords, True)[0]

    def _one(
        self, config: Config, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any], traced: bool
    ) -> Batch:
        """Encode for a method that returns one row, and so could honour no other `return_` keyword."""
        if idle := [k for k in keywords if k.startswith("return_") and (traced or k != "return_tensors")]:
            raise TypeError(f"{idle[0]} has no effect here; call the tokenizer instead")
        options = read_options(config, self._pad_id(config), add_special_tokens=adds, **keywords)
        if not (isinstance(text, str) or options.is_split_into_words):
            raise TypeError(f"expected a str, got {type(text).__name__}; for many texts, call the tokenizer")
        return self.batch(text, text_pair, options._replace(outputs=("input_ids",)), traced)

    def _pad_id(self, config: Config) -> int | None:
        return self._lexicon.id_of_role("pad_token", config)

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

    def _plain(self, text: str, config: Config, keywords: Mapping[str, Any]) -> BatchEncoding | None:
        """Serve ``tok(text)`` without a batch's arrays; None if it needs more than ids, ones and zeros."""
        adds, limit = True, None
        if keywords:
            if not _PLAIN_KEYWORDS.issuperset(keywords):
                return None
            adds = bool(keywords.get("add_special_tokens", True))
            if "truncation" in keywords or "max_length" in keywords:
                limit = keywords.get("max_length", config.model_max_length)
                # A long text is likely to be cut, and would then be encoded twice.
                if keywords.get("truncation") is not True or type(limit) is not int or len(text) > 4 * limit:
                    return None
        if not self._is_plain:
            return None
        ids = self._pipeline.encode(text, adds, config.split_special_tokens)
        if limit is not None and len(ids) > limit:
            return None
        data = {"input_ids": ids}
        if "token_type_ids" in config.model_input_names:
            data["token_type_ids"] = [0] * len(ids)
        if "attention_mask" in config.model_input_names:
            data["attention_mask"] = [1] * len(ids)
        inputs = BatchEncoding(data, partial(self._details, text, adds, config.split_special_tokens))
        return inputs.convert_to_tensors(keywords.get("return_tensors"), True) if keywords else inputs

    def _details(self, text: str, adds: bool, split_special: bool) -> Batch:
        return self.batch(text, None, Options(adds, split_special), traced=True)
