"""``fasttok.prune``."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._byte_alphabet import BYTE_CHARS
from fasttok._core._vocabulary import Vocabulary
from fasttok._files import StrPath
from fasttok._ragged import PackedTexts
from fasttok._sources import Inputs
from fasttok._spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok._training.adapting import editable, fallback_tokens, is_byte_level, named_tokens, renumber
from fasttok._training.base import check_count, read_corpus
from fasttok._training.output import ID_MAP_FILE, check_folder, write_folder
from fasttok.models import BPE, Model, Unigram, WordLevel, WordPiece


def prune(
    tok: Tokenizer,
    inputs: Inputs | None = None,
    *,
    texts: Iterable[Any] | None = None,
    vocab_size: int | None = None,
    output: StrPath | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> tuple[Tokenizer, NDArray[np.int64]]:
    """Remove the tokens that a corpus needs least. The others keep their order.

    Added tokens, the tokens of bytes and of the corpus's characters, and the parts that a kept BPE
    token is merged from always stay.

    Parameters
    ----------
    tok : Tokenizer
        It is not changed.
    vocab_size : int, optional
        How many tokens to keep. By default, all that the corpus uses: it is then cut as before.
    inputs, texts, output, threads, progress, **reading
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
    spec = editable(tok._spec)
    if vocab_size is not None:
        check_count("vocab_size", vocab_size, 1)
    check_folder(output)
    uses = _count_uses(spec, read_corpus(inputs, texts, progress=progress, **reading), threads)
    depths = _credit_parts(spec.model, uses)
    is_kept = _required(spec, tok._config.special_tokens.values(), uses)
    if vocab_size is None:
        is_kept |= uses > 0
    else:
        _fill(spec, is_kept, uses, depths, vocab_size)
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
    pipeline = Tokenizer._from_spec(spec)._pipeline
    uses = np.zeros(spec.n_ids, np.int64)
    for block in blocks:
        ids = pipeline.encode_rows(block, add_special_tokens=False, threads=threads).ids
        uses += np.bincount(ids, minlength=len(uses))
    if not uses.any():
        raise ValueError("the corpus is empty: it uses no token")
    return uses


def _derivations(model: Model) -> dict[int, tuple[int, int]]:
    """Return the two parts that each BPE token is merged from."""
    rows = model._live_merges().tolist() if isinstance(model, BPE) else []
    return {result: (left, right) for left, right, result in rows}


def _credit_parts(model: Model, uses: NDArray[np.int64]) -> NDArray[np.int64]:
    """Add the uses of each BPE token to its parts, and return how many merges deep each token is.

    A part is then used at least as often as its token, and is less deep. So the most used tokens,
    with ties to the least deep, include all of their own parts.
    """
    parts = _derivations(model)
    depths = np.zeros(len(uses), np.int64)
    results = np.array(list(parts), np.intp)
    lefts, rights = np.array(list(parts.values()), np.intp).reshape(-1, 2).T
    while not np.array_equal(deeper := np.maximum(depths[lefts], depths[rights]) + 1, depths[results]):
        depths[results] = deeper
    totals = uses.tolist()
    for result in results[np.argsort(-depths[results])].tolist():
        for part in parts[result]:
            totals[part] += totals[result]
    uses[:] = totals
    return depths


def _required(spec: Spec, roles: Iterable[str], uses: NDArray[np.int64]) -> NDArray[np.bool_]:
    model = spec.model
    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    characters = set(BYTE_CHARS if is_byte_level(spec) else ())
    if not isinstance(model, WordLevel):
        for id in np.flatnonzero(uses).tolist():
            characters.update((model.id_to_token(id) or "").removeprefix(prefix).removesuffix(suffix))
    spelled = [start + c + end for c in characters for start in {"", prefix} for end in {"", suffix}]
    ids = [
        *map(model.token_to_id, [*spelled, *fallback_tokens(model), *roles]),
        *(id for id, _ in spec.added_tokens),
        *(id for _, id in named_tokens(spec)),
    ]
    is_required = np.zeros(len(uses), bool)
    parts, pending = _derivations(model), [id for id in ids if id is not None and id < len(uses)]
    while pending:
        if not is_required[id := pending.pop()]:
            is_required[id] = True
            pending += parts.get(id, ())
    return is_required


def _fill(
    spec: Spec,
    is_kept: NDArray[np.bool_],
    uses: NDArray[np.int64],
    depths: NDArray[np.int64],
    vocab_size: int,
) -> None:
    """Keep the most used of the other tokens, up to `vocab_size` in all."""
    ids = np.sort(spec.model._vocabulary.arrays()[2])
    others = ids[~is_kept[ids] & (np.diff(ids, prepend=-1) != 0)]
    n_required = int(is_kept.sum())
    if not n_required <= vocab_size <= n_required + len(others):
        raise ValueError(
            f"vocab_size is {vocab_size}, but this tokenizer and text allow sizes "
            f"from {n_required} to at most {n_required + len(others)}"
        )
    is_kept[others[np.lexsort((depths[others], -uses[others]))[: vocab_size - n_required]]] = True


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
