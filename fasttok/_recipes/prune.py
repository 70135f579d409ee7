"""``fasttok.prune``."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.ragged import PackedTexts
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._pipeline.encoding import Pipeline, is_byte_level
from fasttok._recipes.arguments import check_arguments
from fasttok._recipes.folder import ID_MAP_FILE, check_folder, write_folder
from fasttok._sources import Inputs
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok._training.adapting import editable, fallback_tokens, named_tokens, renumber
from fasttok._training.base import read_corpus
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.models import BPE, Model, Unigram, WordLevel, WordPiece


def prune(
    tok: Tokenizer,
    inputs: Inputs | None = None,
    *,
    texts: Iterable[Any] | None = None,
    vocab_size: int | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> tuple[Tokenizer, NDArray[np.int64]]:
    """Remove the tokens that a corpus needs least. The others keep their order.

    Added and special tokens, the tokens of bytes and of the corpus's characters, and the tokens that a
    kept BPE token is merged from always stay.

    Parameters
    ----------
    tok : Tokenizer
        It is not changed.
    vocab_size : int, optional
        How many tokens to keep. By default, all that the corpus uses: it is then cut as before.
    inputs, texts, output, overwrite, threads, progress, **reading
        As in `extend`. The folder also gets the map, as ``id_map.npy``.

    Returns
    -------
    pruned : Tokenizer
    id_map : int64 array
        The new id of each old one, or -1. The new embedding matrix is ``old[id_map >= 0]``.

    Examples
    --------
    >>> from fasttok import models
    >>> old = Tokenizer(models.BPE({"a": 0, "b": 1, "bb": 2, "ab": 3}, ["b b", "a b"]))
    >>> new, id_map = prune(old, texts=["abab"])
    >>> new.encode("abab"), id_map.tolist()
    ([2, 2], [0, 1, -1, 2])
    """
    check_arguments("prune", tok, reading)
    spec = editable(tok._spec)
    if vocab_size is not None:
        whole_number("vocab_size", vocab_size, 1)
    check_folder(output, overwrite=overwrite)
    uses = _count_uses(spec, read_corpus(inputs, texts, progress=progress, **reading), threads)
    is_kept = _choose(spec, tok.all_special_tokens, uses, vocab_size)
    id_map = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    added = tuple((int(id_map[id]), token) for id, token in spec.added_tokens)
    spec = replace(spec, model=_keep(spec, id_map), added_tokens=added)
    spec = renumber(spec, lambda token, id: (token, int(id_map[id]) if id < len(id_map) else id))
    pruned = tok._from_spec(spec, tok._config)
    stored = io.BytesIO()
    np.save(stored, id_map)
    write_folder(output, pruned, {ID_MAP_FILE: stored.getvalue()})
    return pruned, id_map


def _count_uses(spec: Spec, blocks: Iterable[PackedTexts], threads: int | None) -> NDArray[np.int64]:
    if isinstance(spec.model, BPE) and spec.model.dropout:
        spec = replace(spec, model=spec.model._with_dropout(0, None))
    pipeline = Pipeline(spec)
    uses = np.zeros(spec.n_ids, np.int64)
    for block in blocks:
        ids = pipeline.encode_rows(block, add_special_tokens=False, threads=threads).ids
        uses += np.bincount(ids, minlength=len(uses))
    if not uses.any():
        raise ValueError("the corpus is empty: it uses no token")
    return uses


def _choose(
    spec: Spec, special: Iterable[str], uses: NDArray[np.int64], vocab_size: int | None
) -> NDArray[np.bool_]:
    """Flag the tokens to keep."""
    merges = spec.model._live_merges().tolist() if isinstance(spec.model, BPE) else []
    sources: dict[int, list[int]] = {}
    merits = uses.astype(np.float64).tolist()
    for left, right, result in reversed(merges):  # Both are used whenever their result is.
        sources.setdefault(result, []).extend((left, right))
        merits[left] += merits[result]
        merits[right] += merits[result]
    needed = [id for id, merit in enumerate(merits) if merit]
    kept = _with_sources(_required(spec, special, needed), sources, set())
    if vocab_size is None:
        kept |= _with_sources(needed, sources, kept)
    else:
        others = set(spec.model._vocabulary.arrays()[2].tolist()) - kept
        if not len(kept) <= vocab_size <= len(kept) + len(others):
            raise ValueError(
                f"vocab_size is {vocab_size}, but this tokenizer and text allow sizes "
                f"from {len(kept)} to at most {len(kept) + len(others)}"
            )
        for id in sorted(others, key=lambda id: (-merits[id], id)):
            if len(kept) == vocab_size:
                break
            if len(kept) + len(group := _with_sources([id], sources, kept)) <= vocab_size:
                kept |= group
    is_kept = np.zeros(len(uses), bool)
    is_kept[list(kept)] = True
    return is_kept


def _with_sources(ids: Iterable[int], sources: dict[int, list[int]], known: set[int]) -> set[int]:
    """Return the ids and all that they are merged from, less those that are `known`."""
    found: set[int] = set()
    pending = list(ids)
    while pending:
        if (id := pending.pop()) not in found and id not in known:
            found.add(id)
            pending += sources.get(id, ())
    return found


def _required(spec: Spec, special: Iterable[str], used: Iterable[int]) -> list[int]:
    """Return the tokens that are kept at any size."""
    model = spec.model
    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    characters = set(BYTE_CHARS if is_byte_level(spec) else ())
    if not isinstance(model, WordLevel):
        for id in used:
            characters.update((model.id_to_token(id) or "").removeprefix(prefix).removesuffix(suffix))
    spelled = [start + c + end for c in characters for start in {"", prefix} for end in {"", suffix}]
    ids = [
        *map(model.token_to_id, [*spelled, *fallback_tokens(model), *special]),
        *(id for id, _ in spec.added_tokens),
        *(id for _, id in named_tokens(spec)),
    ]
    n_ids = spec.n_ids
    return [id for id in ids if id is not None and id < n_ids]


def _keep(spec: Spec, id_map: NDArray[np.int64]) -> Model:
    model, new_ids = spec.model, id_map.tolist()
    if isinstance(model, Unigram):
        is_kept = id_map[: len(model._scores)] >= 0
        texts = [
            text for text, kept in zip(model._vocabulary.tokens(), is_kept.tolist(), strict=True) if kept
        ]
        unk_id = None if model.unk_id is None else new_ids[model.unk_id]
        return Unigram._from_scores(Vocabulary(texts), model._scores[is_kept], unk_id, model.byte_fallback)
    vocabulary = Vocabulary(
        {text: new_ids[id] for text, id in model._vocabulary.to_dict().items() if new_ids[id] >= 0}
    )
    if isinstance(model, BPE):
        merges = id_map[model._merges]
        return BPE._from_ids(vocabulary, merges[(merges >= 0).all(axis=1)], **model._options())
    if isinstance(model, WordPiece | WordLevel):
        return replace(model, vocab=vocabulary)
    raise TypeError(f"a {type(model).__name__} model cannot be pruned")
