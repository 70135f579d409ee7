"""Which special ids go around each document."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from fasttok._corpus.options import JobOptions
from fasttok._sources.fields import list_names

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


class Frame(NamedTuple):
    prefix: tuple[int, ...]
    suffix: tuple[int, ...]
    # A post-processor that repeats or drops the text is no prefix and suffix: the pipeline applies it.
    is_in_pipeline: bool
    eos_token: str | None
    eos_id: int | None
    pad_id: int


def choose_frame(tok: Tokenizer, options: JobOptions) -> Frame:
    """Join the post-processor's ids and those that the options ask for, never doubling one."""
    runs = tok._pipeline.frame if options.add_special_tokens and not options.chat else ((), ())
    is_in_pipeline = len(runs) != 2
    prefix, suffix = ((), ()) if is_in_pipeline else runs
    eos_token = _end_token(tok, options)
    eos_id = None if eos_token is None else tok.token_to_id(eos_token)
    if options.eos and eos_id is None:
        raise ValueError(f"the end token {eos_token!r} is not in the vocabulary")
    if options.bos and (bos_id := _begin_id(tok, runs[0])) not in runs[0]:
        prefix = (bos_id, *prefix)
    if options.eos and eos_id is not None:
        if options.eos_position == "after":
            suffix = suffix if eos_id in runs[-1] else (*suffix, eos_id)
        else:
            prefix = prefix if eos_id in (*prefix, *runs[0]) else (eos_id, *prefix)
            suffix = tuple(id for id in suffix if id != eos_id)
    pad_id = next(id for id in (_role_id(tok, "pad_token"), eos_id, 0) if id is not None)
    return Frame(prefix, suffix, is_in_pipeline, eos_token, eos_id, pad_id)


def _role_id(tok: Tokenizer, role: str) -> int | None:
    token = tok._config.special_tokens.get(role)
    return None if token is None else tok.token_to_id(token)


def _end_token(tok: Tokenizer, options: JobOptions) -> str | None:
    token = tok._config.special_tokens.get("eos_token") if options.eos_token is None else options.eos_token
    if token is not None:
        return token
    candidates = [added.content for _, added in tok._spec.added_tokens if added.special]
    if len(candidates) == 1:
        return candidates[0]
    if options.eos and not candidates:
        raise ValueError(
            "the tokenizer names no end token, and has no special token: choose a token with --eos-token, "
            "or train it with --eos-token '<|endoftext|>'"
        )
    if options.eos:
        raise ValueError(
            "the tokenizer names no end token: choose one with --eos-token; "
            f"its special tokens are {list_names(candidates)}"
        )
    return None


def _begin_id(tok: Tokenizer, before: tuple[int, ...]) -> int:
    """Return the config's begin token, else the post-processor's, else the only special token."""
    special = [id for id, added in tok._spec.added_tokens if added.special]
    for id in (_role_id(tok, "bos_token"), *before[:1], *(special if len(special) == 1 else ())):
        if id is not None:
            return id
    raise ValueError("the tokenizer names no begin token: set its bos_token, or leave out --bos")
