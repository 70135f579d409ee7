"""A fast, exact tokenizer: from raw text to training ids."""

from fasttok._compile.pattern import Regex

__all__ = ["Regex"]
