"""Models: a vocabulary, and the rule that cuts a word into its tokens."""

from fasttok.models._base import Model
from fasttok.models._bpe import BPE
from fasttok.models._unigram import Unigram
from fasttok.models._wordpiece import WordLevel, WordPiece

__all__ = ["BPE", "Model", "Unigram", "WordLevel", "WordPiece"]
