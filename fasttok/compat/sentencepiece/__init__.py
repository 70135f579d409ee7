"""In place of ``import sentencepiece``."""

from fasttok.compat.sentencepiece._normalizer import SentencePieceNormalizer
from fasttok.compat.sentencepiece._processor import (
    SentencePieceProcessor,
    ThreadPool,
    set_random_generator_seed,
)
from fasttok.compat.sentencepiece._trainer import SentencePieceTrainer


def set_min_log_level(level: int) -> None:
    """Do nothing: fasttok writes no log that a level could silence."""


SetMinLogLevel, SetRandomGeneratorSeed = set_min_log_level, set_random_generator_seed

__version__ = "0.2.3"  # whose behaviour this follows
__all__ = [
    "SentencePieceNormalizer",
    "SentencePieceProcessor",
    "SentencePieceTrainer",
    "SetMinLogLevel",
    "SetRandomGeneratorSeed",
    "ThreadPool",
    "set_min_log_level",
    "set_random_generator_seed",
]
