"""Measures for choosing a tokenizer: compression, information, morphology and cost per language."""

from fasttok.analysis._boundaries import BoundaryScores, boundary_scores, segment_words
from fasttok.analysis._codes import CodeStats, code_stats
from fasttok.analysis._gold import read_gold
from fasttok.analysis._laws import (
    Fit,
    Relation,
    WordLengths,
    evenness,
    fit_law,
    length_frequency,
    menzerath,
    rank_frequency,
    word_lengths,
)
from fasttok.analysis._merges import MergeCurve, merge_curve
from fasttok.analysis._morfessor import Morfessor, train_morfessor
from fasttok.analysis._parallel import language_costs, read_parallel
from fasttok.analysis._survey import TokenStats, count_words, token_stats

__all__ = [
    "BoundaryScores",
    "CodeStats",
    "Fit",
    "MergeCurve",
    "Morfessor",
    "Relation",
    "TokenStats",
    "WordLengths",
    "boundary_scores",
    "code_stats",
    "count_words",
    "evenness",
    "fit_law",
    "language_costs",
    "length_frequency",
    "menzerath",
    "merge_curve",
    "rank_frequency",
    "read_gold",
    "read_parallel",
    "segment_words",
    "token_stats",
    "train_morfessor",
    "word_lengths",
]
