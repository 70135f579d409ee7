"""The most common call, ``tok(text)``, without the arrays that a batch needs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from fasttok._config import Config
from fasttok._inputs.batch import Batch
from fasttok._inputs.batch_encoding import BatchEncoding
from fasttok._inputs.options import Options
from fasttok._inputs.tokens import Texts, Tokens, TokenTable
from fasttok._pipeline import Pipeline

_PLAIN_KEYWORDS = frozenset(["add_special_tokens", "truncation", "max_length"])


def plain_inputs(
    pipeline: Pipeline, table: TokenTable, config: Config, text: str, keywords: Mapping[str, Any]
) -> BatchEncoding | None:
    """Return one text's inputs, or None if it needs more than its ids, ones and zeros."""
    adds, limit = True, None
    if keywords:
        if not _PLAIN_KEYWORDS.issuperset(keywords):
            return None
        adds = keywords.get("add_special_tokens", True)
        if "truncation" in keywords or "max_length" in keywords:
            limit = keywords.get("max_length", config.model_max_length)
            # A long text is likely to be cut, and would then be encoded twice.
            if keywords.get("truncation") is not True or type(limit) is not int or len(text) > 4 * limit:
                return None
    if not (pipeline._is_plain and table.has_plain_frame):
        return None
    ids = pipeline.encode(text, adds, config.split_special_tokens)
    if limit is not None and len(ids) > limit:
        return None
    data = {"input_ids": ids}
    if "token_type_ids" in config.model_input_names:
        data["token_type_ids"] = [0] * len(ids)
    if "attention_mask" in config.model_input_names:
        data["attention_mask"] = [1] * len(ids)
    return BatchEncoding(data, partial(_encodings, pipeline, table, text, adds, config.split_special_tokens))


def _encodings(pipeline: Pipeline, table: TokenTable, text: str, adds: bool, split_special: bool) -> Batch:
    return Batch(Tokens(pipeline, Texts((text,)), split_special, traced=True), table, Options(bool(adds)))
