"""The `Tokenizer`, in three layers: `base`, `configured` and `tokenizer`."""

from fasttok._tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
