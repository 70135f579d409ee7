"""One pass over a corpus: its words, and how often each token of each tokenizer occurs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts
from fasttok._core.common.utf8 import first_invalid_byte
from fasttok._core.io.tallies import count_ids
from fasttok._pipeline.encoding import is_byte_level
from fasttok._sources import Inputs
from fasttok._sources.blocks import Block
from fasttok._spec.spec import Spec
from fasttok._training import words as training_words
from fasttok._unicode.byte_alphabet import BYTE_CHARS, BYTE_OF_TOKEN
from fasttok.analysis._breakdown import Breakdown
from fasttok.analysis._checks import check_tokenizer
from fasttok.analysis._codes import code_stats
from fasttok.analysis._reading import own_texts, read_corpus
from fasttok.models import WordLevel
from fasttok.pre_tokenizers import WhitespaceSplit

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

# Persian and Indic scripts write the zero-width joiners inside words.
_LETTER_RUN = r"\p{L}[\p{L}\p{M}]*(?:[\u200c\u200d][\p{L}\p{M}]+)*"
_SLICE = 1 << 22  # of a huge document's bytes, to bound numpy's temporary arrays


@dataclass(frozen=True, slots=True, eq=False)
class TokenStats:
    """How a tokenizer fares on a corpus. docs/reference/measures.md has the formulas.

    Attributes
    ----------
    counts : int64 array
        How often each id occurs; it has an entry for every id.
    n_documents, n_bytes, n_chars, n_words, n_tokens : int
        A word is whatever lies between white space.
    bytes_per_token, chars_per_token, tokens_per_word : float
    unknown_rate, byte_fallback_rate, partial_char_rate : float
        The shares of the tokens that are the unknown token, a byte such as ``<0xE4>``, and
        not whole characters.
    vocabulary_use : float
        The share of the ids that occur.
    fixed_bits_per_char, huffman_bits_per_char : float
        The size of the ids under each code, over the characters of the text.
    """

    counts: NDArray[np.int64] = field(repr=False)
    n_documents: int
    n_bytes: int
    n_chars: int
    n_words: int
    n_tokens: int
    bytes_per_token: float
    chars_per_token: float
    tokens_per_word: float
    unknown_rate: float
    byte_fallback_rate: float
    partial_char_rate: float
    vocabulary_use: float
    fixed_bits_per_char: float
    huffman_bits_per_char: float


def token_stats(
    tokenizer: Tokenizer,
    inputs: Inputs | None = None,
    *,
    texts: Iterable[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> TokenStats:
    """Encode a corpus, block by block, and measure the result.

    No special tokens are added, and special-token text stays text.

    Parameters
    ----------
    tokenizer : Tokenizer
    inputs : path, folder or glob, or a list of them
    texts : iterable of str
        In place of `inputs`.
    threads : int, optional
    **options
        How to read the inputs, as in `fasttok.encode_corpus`: `field`, `split`, `separator`,
        `input_format`, `on_error` and `progress`.

    Examples
    --------
    >>> import fasttok
    >>> stats = token_stats(fasttok.Tokenizer.from_pretrained("bytes"), texts=["día a día"])
    >>> stats.n_chars, stats.n_tokens, stats.partial_char_rate == 4 / 11
    (9, 11, True)
    """
    check_tokenizer(tokenizer)
    return survey([tokenizer], read_corpus([tokenizer], inputs, texts, **options), threads)[0][0]


def count_words(
    inputs: Inputs | None = None,
    *,
    texts: Iterable[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Counter[str]:
    """Count the runs of letters in a corpus, keeping their case. The arguments are those of `token_stats`.

    Examples
    --------
    >>> count_words(texts=["to be, or not to be: 2 ways"]).most_common(3)
    [('to', 2), ('be', 2), ('not', 1)]
    """
    blocks = read_corpus([], inputs, texts, **options)
    return letter_words(_spaced_words(map(own_texts, blocks), threads).items())


def letter_words(spaced_words: Iterable[tuple[str, int]]) -> Counter[str]:
    """Turn counts of what lies between spaces into counts of runs of letters."""
    find_runs = regex.compile(_LETTER_RUN).findall
    words: Counter[str] = Counter()
    for spaced, count in spaced_words:
        for word in (spaced,) if spaced.isalpha() else find_runs(spaced):
            words[word] += count
    return words


def survey(
    tokenizers: Sequence[Tokenizer],
    blocks: Iterable[Block],
    threads: int | None,
    breakdown: Breakdown | None = None,
) -> tuple[list[TokenStats], dict[str, int]]:
    """Return each tokenizer's figures, and the counts of what lies between white space."""
    counts = [np.zeros(tokenizer._spec.n_ids, np.int64) for tokenizer in tokenizers]
    sizes: Counter[str] = Counter()

    def tallied() -> Iterator[PackedTexts]:
        for block in blocks:
            texts = own_texts(block)
            text = texts.data[texts.bounds[0] : texts.bounds[-1]]
            n_chars = sum(int(np.count_nonzero(part.view(np.int8) >= -0x40)) for part in _slices(text))
            sizes.update(n_documents=len(texts) - block.continues, n_bytes=len(text), n_chars=n_chars)
            n_tokens = [
                _count_tokens(tokenizer, block, total, threads)
                for tokenizer, total in zip(tokenizers, counts, strict=True)
            ]
            if breakdown:
                breakdown.add(block, n_tokens)
            yield texts

    words = _spaced_words(tallied(), threads)
    if not words:
        raise ValueError("there is nothing to measure: the input holds no text")
    sizes["n_words"] = sum(words.values())
    stats = [_stats(tokenizer, total, sizes) for tokenizer, total in zip(tokenizers, counts, strict=True)]
    return stats, words


def _spaced_words(blocks: Iterable[PackedTexts], threads: int | None) -> dict[str, int]:
    spec = Spec(WordLevel(), pre_tokenizer=WhitespaceSplit())
    return training_words.count_words(spec, blocks, threads).to_dict()


def _slices(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (array[start : start + _SLICE] for start in range(0, len(array), _SLICE))


def _count_tokens(
    tokenizer: Tokenizer, block: Block, total: NDArray[np.int64], threads: int | None
) -> NDArray[np.int64]:
    """Add a block's ids to `total`, and return how many each of its texts has."""
    pipe, texts = tokenizer._pipeline, block.texts
    if block.continues:
        ids = pipe.encode_slice(texts.data, continues=True, split_special=True, threads=threads)[0]
        return np.array([count_ids(ids, total)], np.int64)
    rows = pipe.encode_rows(texts, add_special_tokens=False, split_special=True, threads=threads)
    count_ids(rows.ids, total)
    return np.diff(rows.bounds)


def _stats(tokenizer: Tokenizer, counts: NDArray[np.int64], sizes: Counter[str]) -> TokenStats:
    n_tokens = int(counts.sum())
    if not n_tokens:
        raise ValueError("there is nothing to measure: the tokenizer drops all of the text")
    codes = code_stats(counts)
    unknown_id = tokenizer._spec.model._unknown_id
    n_fallbacks, n_partial = _count_byte_tokens(tokenizer._spec, counts)
    return TokenStats(
        counts=counts,
        **sizes,
        n_tokens=n_tokens,
        bytes_per_token=sizes["n_bytes"] / n_tokens,
        chars_per_token=sizes["n_chars"] / n_tokens,
        tokens_per_word=n_tokens / sizes["n_words"],
        unknown_rate=0.0 if unknown_id is None else int(counts[unknown_id]) / n_tokens,
        byte_fallback_rate=n_fallbacks / n_tokens,
        partial_char_rate=n_partial / n_tokens,
        vocabulary_use=codes.n_types / len(counts),
        fixed_bits_per_char=codes.fixed_bits * n_tokens / sizes["n_chars"],
        huffman_bits_per_char=codes.huffman_bits * n_tokens / sizes["n_chars"],
    )


def _count_byte_tokens(spec: Spec, counts: NDArray[np.int64]) -> tuple[int, int]:
    """Return the uses of byte-fallback tokens, and of tokens that are not whole characters."""
    has_byte_chars = is_byte_level(spec)
    byte_of = {char: byte for byte, char in enumerate(BYTE_CHARS)}
    n_fallbacks = n_partial = 0
    used = np.flatnonzero(counts)
    for id, count in zip(used.tolist(), counts[used].tolist(), strict=True):
        token = spec.model.id_to_token(id) or ""
        if has_byte_chars:
            data = bytes(byte_of.get(char, 0) for char in token)
            n_partial += count * (first_invalid_byte(data) is not None)
        elif token in BYTE_OF_TOKEN:
            n_fallbacks += count
            n_partial += count * (BYTE_OF_TOKEN[token] >= 0x80)
    return n_fallbacks, n_partial
