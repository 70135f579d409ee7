"""``fasttok.extend``."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok import pre_tokenizers
from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.progress import progress_bar
from fasttok._base.ragged import PackedTexts
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._pipeline.encoding import Pipeline
from fasttok._recipes.arguments import check_arguments
from fasttok._recipes.folder import SPELLINGS_FILE, check_folder, write_folder
from fasttok._sources import Inputs
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok._training.adapting import count_for, editable, fallback_tokens
from fasttok._training.alphabet import Characters, most_frequent
from fasttok._training.base import read_corpus, warn_if_short
from fasttok._training.bpe.run import MergeRun
from fasttok._training.spelling import Spelling
from fasttok._training.words import WordCounts
from fasttok._unicode.byte_alphabet import BYTE_TOKENS
from fasttok.models import BPE

# The share of the text's characters that should have a token of their own, as in SentencePiece.
_COVERAGE = 0.9995


def extend(
    tok: Tokenizer,
    inputs: Inputs | None = None,
    *,
    texts: Iterable[Any] | None = None,
    vocab_size: int,
    min_frequency: int = 0,
    output: StrPath | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Tokenizer:
    """Go on with a BPE tokenizer's training, on new text. Every old token keeps its id.

    The new ids go first to common characters that the vocabulary lacks, and then to new merges,
    which rank after the old ones.

    Parameters
    ----------
    tok : Tokenizer
        It is not changed.
    vocab_size : int
        The number of ids afterwards, old ones included.
    min_frequency : int
        Stop when the best pair is rarer.
    inputs, texts, output, overwrite, threads, progress, **reading
        As in `train`; `reading` is its arguments from `field` to `storage_options`.
        The folder also gets ``id_spellings.json``: for each new id, the old ids that spell its token.
        The mean of their embeddings is a good start for its own.

    Examples
    --------
    >>> import fasttok
    >>> old = fasttok.train(texts=["low lower"], vocab_size=258)
    >>> new = extend(old, texts=["slow", "slow"], vocab_size=259)
    >>> old.encode("slow"), new.encode("slow")
    ([82, 257], [258])
    """
    check_arguments("extend", tok, reading)
    spec = editable(tok._spec)
    model = spec.model
    if not isinstance(model, BPE):
        raise ValueError(f"only a BPE tokenizer can be extended, and this one is {type(model).__name__}")
    whole_number("vocab_size, which includes the old tokens,", vocab_size, spec.n_ids + 1)
    whole_number("min_frequency", min_frequency)
    check_folder(output, overwrite=overwrite)
    words = count_for(spec, read_corpus(inputs, texts, progress=progress, **reading), threads)

    # A reader gives an added token the first id after the vocabulary, unless the vocabulary holds it.
    ids = model._vocabulary.to_dict() | {token.content: id for id, token in spec.added_tokens}
    tokens = [""] * spec.n_ids
    for token, id in ids.items():
        tokens[id] = token
    counts = Characters(words, model.continuing_subword_prefix, model.end_of_word_suffix).counts(
        as_tokens=True
    )
    common = [token for token in most_frequent(counts, _COVERAGE) if counts[token] >= min_frequency]
    tokens += [token for token in common if token not in ids][: vocab_size - spec.n_ids]

    def grown(tokens: list[str], merges: Any, **changes: Any) -> BPE:
        new_ids = {token: id for id, token in enumerate(tokens[spec.n_ids :], spec.n_ids)}
        return BPE._from_ids(Vocabulary(ids | new_ids), merges, **model._options() | changes)

    spelling = _segment(grown(tokens, model._merges, dropout=None), words, threads)
    prefix = model.continuing_subword_prefix or ""
    run = MergeRun(spelling, tokens, prefix=prefix, min_count=min_frequency, only_new=True)
    with progress_bar(progress, "merging", vocab_size - len(tokens), " merges") as advance:
        merges = run.take(advance, n_tokens=vocab_size)
    warn_if_short(vocab_size, len(run.tokens))
    spellings = _spell_in_old_ids(model, dict(enumerate(tokens[spec.n_ids :], spec.n_ids)), merges)
    spec = replace(spec, model=grown(run.tokens, np.concatenate([model._merges, merges])))
    extended = tok._from_spec(spec, tok._config)
    write_folder(output, extended, {SPELLINGS_FILE: json.dumps(spellings).encode() + b"\n"})
    return extended


def _spell_in_old_ids(
    old: BPE, characters: dict[int, str], merges: NDArray[np.uint32]
) -> dict[int, list[int]]:
    """Return what the old model wrote in place of each new character, and of each new merge's result."""
    spellings = {id: _stand_ins(old, character) for id, character in characters.items()}
    for left, right, result in merges.tolist():
        spellings[result] = spellings.get(left, [left]) + spellings.get(right, [right])
    return spellings


def _stand_ins(model: BPE, character: str) -> list[int]:
    """Return the ids of a character that the model lacks: its bytes, the unknown token, or none."""
    of_bytes = [model.token_to_id(BYTE_TOKENS[byte]) for byte in character.encode()]
    ids = of_bytes if model.byte_fallback and None not in of_bytes else [model._unknown_id]
    return [id for id in ids if id is not None]


def _segment(model: BPE, words: WordCounts, threads: int | None) -> Spelling:
    """Spell the words in the model's tokens. Nothing may merge with those that stand for unknown text."""
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False) if words.byte_level else None
    pipeline = Pipeline(Spec(model, pre_tokenizer=to_bytes))
    rows = pipeline.encode_rows(
        PackedTexts(words.data, words.bounds), add_special_tokens=False, threads=threads
    )
    symbols = np.arange(model._vocabulary.n_ids, dtype=np.int32)
    symbols[np.array(list(map(model.token_to_id, fallback_tokens(model))), np.intp)] = -1
    return Spelling.from_rows(symbols[rows.ids], rows.bounds, words.counts)
