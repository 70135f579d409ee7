"""Take over the pipeline that `transformers` has built, which may depart from the model's files."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from fasttok import models
from fasttok._base.extras import import_extra
from fasttok._formats import config_files, tokenizer_json
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.errors import TokenizerFileError

_SETTINGS = (
    *("chat_template", "model_max_length", "model_input_names"),
    *("padding_side", "truncation_side", "split_special_tokens"),
)


def load(name_or_path: str, **options: Any) -> tuple[Spec, Config]:
    """Have ``AutoTokenizer`` load a model, without running the model's own code, and take that over."""
    transformers = import_extra("transformers", "via_transformers")
    given = {name: value for name, value in options.items() if value is not None}
    try:
        auto = transformers.AutoTokenizer.from_pretrained(name_or_path, trust_remote_code=False, **given)
        spec, config = take_over(auto)
    except OSError:
        raise
    except Exception as error:  # It raises the bare class for a broken file.
        raise TokenizerFileError(f"{name_or_path}, through `transformers`: {error}") from error
    # Where it finds no file that it can read, it makes a tokenizer of special tokens and perhaps "▁".
    n_added = sum(spec.model.token_to_id(token.content) is not None for _, token in spec.added_tokens)
    if len(spec.model._vocabulary) - n_added <= 1:
        raise TokenizerFileError(
            f"{name_or_path}: `transformers` found no vocabulary there; it reads no compressed files"
        )
    return spec, config


def take_over(auto: Any) -> tuple[Spec, Config]:
    """Copy a tokenizer of `transformers` as it is now, with the tokens and settings that it was given."""
    backend: Any = getattr(auto, "backend_tokenizer", None)
    if not hasattr(backend, "to_str"):
        raise TypeError(
            f"expected a tokenizer of `transformers` that runs on `tokenizers`, not {type(auto).__name__}; "
            "load its files with from_pretrained"
        )
    text = backend.to_str()
    # Padding and truncation are left from its last call.
    spec = replace(tokenizer_json.read(text.encode()), padding=None, truncation=None)
    if isinstance(model := spec.model, models.Unigram):
        # Reading a file rounds each score twice, as `tokenizers` does; these are in memory already.
        pieces = [(piece, score) for piece, score in json.loads(text)["model"]["vocab"]]
        spec = replace(spec, model=models.Unigram(pieces, model.unk_id, model.byte_fallback))
    ids = {token.content: id for id, token in backend.get_added_tokens_decoder().items()}
    added = sorted(((ids[token.content], token) for _, token in spec.added_tokens), key=lambda pair: pair[0])
    settings = {name: getattr(auto, name, None) for name in _SETTINGS}
    settings |= {name: auto.init_kwargs.get(name) for name in config_files.PASSED_ON}
    settings |= auto.special_tokens_map  # Up to version 4, it holds the extra ones too.
    if isinstance(extras := getattr(auto, "extra_special_tokens", None), list):
        settings["extra_special_tokens"] = list(map(str, extras))
    return config_files.apply_settings(replace(spec, added_tokens=tuple(added)), settings, {})
