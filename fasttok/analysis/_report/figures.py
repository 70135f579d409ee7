"""Every figure of a report, as plain values: the page shows them, and `--json` writes them."""

from __future__ import annotations

import heapq
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttok._sources.blocks import Block
from fasttok.analysis._boundaries import boundary_scores, segment_words
from fasttok.analysis._breakdown import Breakdown
from fasttok.analysis._checks import Pieces
from fasttok.analysis._codes import code_stats
from fasttok.analysis._gold import Gold
from fasttok.analysis._laws import (
    Relation,
    evenness,
    length_frequency,
    menzerath,
    rank_frequency,
    word_lengths,
)
from fasttok.analysis._merges import merge_curve
from fasttok.analysis._parallel import Parallel, language_costs
from fasttok.analysis._report.samples import Passages, cut_passage
from fasttok.analysis._survey import TokenStats, letter_words, survey

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

Figures = dict[str, Any]

FORMAT_VERSION = 1
# Words are cut and merged from a bounded list, so that a larger corpus takes no longer.
MAX_WORDS = 100_000
MAX_WORD_CHARS = 50
N_MERGES = 8_000
N_POINTS = 200  # kept of a long curve


def measure(
    tokenizers: Mapping[str, Tokenizer],
    blocks: Iterable[Block],
    files: Sequence[str],
    *,
    parallel: Parallel | None = None,
    gold: Gold | None = None,
    threads: int | None = None,
) -> Figures:
    """Read the corpus once, and compare the named tokenizers on it. `files` are the names of its sources."""
    passages, breakdown = Passages(), Breakdown(files, len(tokenizers))
    stats, spaced_words = survey(list(tokenizers.values()), passages.watch(blocks), threads, breakdown)
    words = letter_words(spaced_words.items())
    short_words = (word for word in words if len(word) <= MAX_WORD_CHARS)
    common = {word: words[word] for word in heapq.nlargest(MAX_WORDS, short_words, key=words.__getitem__)}
    return {
        "version": FORMAT_VERSION,
        "corpus": {
            name: getattr(stats[0], name) for name in ("n_documents", "n_bytes", "n_chars", "n_words")
        },
        **breakdown.describe(),
        "words": _words(words, common) if common else None,
        "tokenizers": [
            {"name": name, **_usage(usage), **_shapes(segment_words(tokenizer, common))}
            for (name, tokenizer), usage in zip(tokenizers.items(), stats, strict=True)
        ],
        "samples": [
            {"text": text, "runs": [cut_passage(tokenizer, text) for tokenizer in tokenizers.values()]}
            for text in passages.chosen()
        ],
        "parallel": parallel and _languages(tokenizers.values(), parallel),
        "gold": gold and _morphology(tokenizers.values(), gold),
    }


def _usage(stats: TokenStats) -> Figures:
    codes = code_stats(stats.counts)
    names = (
        "n_tokens bytes_per_token chars_per_token tokens_per_word unknown_rate byte_fallback_rate "
        "partial_char_rate vocabulary_use fixed_bits_per_char huffman_bits_per_char"
    )
    return {
        "vocab_size": len(stats.counts),
        **{name: getattr(stats, name) for name in names.split()},
        **{name: getattr(codes, name) for name in ("entropy", "redundancy", "renyi_efficiency")},
        "rank_frequency": _table(rank_frequency(stats.counts)),
    }


def _shapes(segmentations: list[Pieces]) -> Figures:
    return {
        "menzerath": _table(menzerath(segmentations)) if segmentations else None,
        "evenness": _table(evenness(segmentations)) if segmentations else None,
    }


def _words(words: Mapping[str, int], common: Mapping[str, int]) -> Figures:
    lengths = word_lengths(words)
    lowered: Counter[str] = Counter()
    for word, count in common.items():
        lowered[word.lower()] += count
    curve = merge_curve(lowered, N_MERGES)
    merges = np.union1d(_thin(len(curve.entropy)), [curve.turning_point])
    columns = ("entropy", "redundancy", "vocab_size", "n_tokens", "chars_per_token")
    return {
        "n_types": len(words),
        "n_segmented": len(common),
        "median_length": lengths.median,
        "mean_length": lengths.mean,
        "length_counts": lengths.counts[: MAX_WORD_CHARS + 1].tolist(),
        "rank_frequency": _table(rank_frequency(words)),
        "length_frequency": _table(length_frequency(words)),
        "merge_curve": {
            "turning_point": curve.turning_point,
            "merges": merges.tolist(),
            **{name: getattr(curve, name)[merges].tolist() for name in columns},
        },
    }


def _languages(tokenizers: Collection[Tokenizer], parallel: Parallel) -> Figures:
    costs = [language_costs(each, parallel.texts, reference=parallel.reference) for each in tokenizers]
    languages = []
    for code in sorted(parallel.texts, key=lambda code: -sum(cost[code] for cost in costs)):
        text = parallel.texts[code]
        words = letter_words(Counter(text.split()).items())
        languages.append(
            {
                "lang": code,
                "name": parallel.names.get(code, code),
                "median_word_length": word_lengths(words).median if words else None,
                "costs": [cost[code] for cost in costs],
                "unknown_rates": [_unknown_rate(tokenizer, text) for tokenizer in tokenizers],
            }
        )
    return {
        "reference": parallel.reference,
        "median_costs": [statistics.median(cost.values()) for cost in costs],
        "max_costs": [max(cost.values()) for cost in costs],
        "languages": languages,
    }


def _unknown_rate(tokenizer: Tokenizer, text: str) -> float:
    if (unknown_id := tokenizer._spec.model._unknown_id) is None:
        return 0.0
    ids = tokenizer._pipeline.encode(text, False, True)
    return ids.count(unknown_id) / max(1, len(ids))


def _morphology(tokenizers: Iterable[Tokenizer], gold: Gold) -> Figures:
    first_analyses = {"".join(pieces): pieces for pieces in reversed(gold.analyses)}
    scored = []
    for tokenizer in tokenizers:
        predicted = segment_words(tokenizer, first_analyses)
        scored.append({**asdict(boundary_scores(predicted, gold.analyses)), **_shapes(predicted)})
    return {
        "n_words": len(first_analyses),
        "n_skipped": gold.n_skipped,
        **_shapes(list(first_analyses.values())),
        "tokenizers": scored,
    }


def _table(relation: Relation) -> Figures:
    rows = _thin(len(relation.x))
    columns = {name: getattr(relation, name)[rows].tolist() for name in "xyn"}
    return {**columns, "fit": relation.fit and asdict(relation.fit)}


def _thin(n_rows: int) -> NDArray[np.int64]:
    """Choose rows that are evenly spread on a logarithmic axis."""
    if n_rows <= N_POINTS:
        return np.arange(n_rows)
    return np.unique(np.geomspace(1, n_rows, N_POINTS).round().astype(np.int64)) - 1
