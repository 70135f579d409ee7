"""The `Tokenizer`."""

from fasttok._tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
