"""Corpus jobs.

A job is planned as units (`plan`). Each unit is encoded (`encoder`, `runner`) to a part (`part`) in a
hidden folder (`workspace`). A finishing pass (`finish`) orders the parts' documents (`arrange`), writes
them in a trainer's layout (`layouts`), and moves the files into place, the `manifest` last.
"""

from fasttok._corpus.read.corpus import Corpus, open_corpus
from fasttok._corpus.summary import CorpusSummary
from fasttok._corpus.write.job import encode_corpus

__all__ = ["Corpus", "CorpusSummary", "encode_corpus", "open_corpus"]
