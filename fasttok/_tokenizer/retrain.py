"""``Tokenizer.train_new_from_iterator``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fasttok import trainers
from fasttok._pipeline.encoding import is_byte_level
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._training.adapting import count_for, editable, fallback_tokens, named_tokens, renumber
from fasttok._training.base import as_special
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.models import BPE, Unigram, WordLevel, WordPiece


def retrain(
    spec: Spec,
    config: Config,
    texts: Iterable[Any],
    vocab_size: int | str,
    new_special_tokens: Sequence[str | AddedToken] | None = None,
    special_tokens_map: Mapping[str, str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> tuple[Spec, Config]:
    """Return a tokenizer with the same pipeline and special tokens, trained on `texts`.

    `options` go to the trainer.
    """
    if "special_tokens" in options:
        raise TypeError("the special tokens are kept; add some with new_special_tokens")
    spec, names = editable(spec), dict(special_tokens_map or {})

    def rename(token: str) -> str:
        return names.get(token, token)

    roles = {role: rename(token) for role, token in config.special_tokens.items()}
    new = as_special(new_special_tokens or ())
    kept = [replace(token, content=rename(token.content)) for _, token in spec.added_tokens if token.special]
    special = as_special([*kept, *roles.values(), *new])
    # These need ids too, but are not matched in text.
    unmatched = [*map(rename, [*fallback_tokens(spec.model), *(token for token, _ in named_tokens(spec))])]
    for old, name in names.items():
        if name not in [*map(str, special), *unmatched]:
            raise ValueError(f"special_tokens_map renames {old!r}, which is not a special token here")
    spec, trainer = _trainer_for(
        spec, names, vocab_size=vocab_size, special_tokens=[*special, *unmatched], **options
    )

    model = trainer._fit(spec, count_for(spec, trainer._wrap(texts), threads), threads).model
    if isinstance(model, Unigram) and isinstance(spec.model, Unigram):
        model = Unigram._from_scores(model._vocabulary, model._scores, model.unk_id, spec.model.byte_fallback)
    spec = replace(spec, model=model, added_tokens=()).with_added(special)
    spec = renumber(spec, lambda token, _: (rename(token), model.token_to_id(rename(token)) or 0))
    extra = tuple(token.content for token in special if token.content not in roles.values())
    return spec, replace(config, special_tokens=roles, extra_special_tokens=extra)


def _trainer_for(spec: Spec, names: Mapping[str, str], **options: Any) -> tuple[Spec, trainers.Trainer]:
    """Return `spec` with its unknown token renamed, and the trainer that keeps its model's conventions."""
    model = spec.model
    unknown = None if model._unknown_id is None else model.id_to_token(model._unknown_id)
    unknown = unknown and names.get(unknown, unknown)
    if isinstance(model, WordLevel | WordPiece):
        spec = replace(spec, model=replace(model, unk_token=unknown or model.unk_token))
    if isinstance(model, WordLevel):
        return spec, trainers.WordLevelTrainer(**options)
    if is_byte_level(spec):
        options.setdefault("initial_alphabet", list(BYTE_CHARS))
    if isinstance(model, Unigram):
        return spec, trainers.UnigramTrainer(**{"unk_token": unknown, **options})
    if isinstance(model, WordPiece):
        options.setdefault("continuing_subword_prefix", model.continuing_subword_prefix)
        return spec, trainers.WordPieceTrainer(**options)
    if isinstance(model, BPE):
        options.setdefault("continuing_subword_prefix", model.continuing_subword_prefix)
        options.setdefault("end_of_word_suffix", model.end_of_word_suffix)
        empty = BPE(**{**model._options(), "unk_token": unknown})
        return replace(spec, model=empty), trainers.BpeTrainer(**options)
    raise TypeError(f"a {type(model).__name__} model cannot be trained")
