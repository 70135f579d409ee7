"""Exceptions and warnings. Each is a subclass of a built-in type."""

__all__ = ["InexactWarning", "InputError", "SlowPatternWarning", "TokenizerFileError"]


class TokenizerFileError(ValueError):
    """A tokenizer file is broken or unsupported. The message names the file and the cause."""


class InputError(ValueError):
    """A corpus file is broken or ambiguous. The message names the file, the place and the cause."""


class InexactWarning(UserWarning):
    """A saved file does not hold the tokenizer exactly. The message says what differs."""


class SlowPatternWarning(UserWarning):
    """A pattern cannot be compiled to a table, and its backtracking may be slow on some texts."""
