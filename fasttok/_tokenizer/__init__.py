"""The public tokenizer class."""

from fasttok._tokenizer.base import TokenizerBase


class Tokenizer(TokenizerBase):
    """A tokenizer."""
