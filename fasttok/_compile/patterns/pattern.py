"""Regular expressions as values."""

from __future__ import annotations

import contextlib
import re
from dataclasses import field

from fasttok._base.frozen import frozen
from fasttok._compile.patterns.parser import parse
from fasttok._compile.patterns.tree import Node, concat, single, spell

DIALECTS = ("oniguruma", "tiktoken")
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


@frozen(slots=True)
class Regex:
    r"""A regular expression, for ``pre_tokenizers.Split`` and ``normalizers.Replace``.

    Parameters
    ----------
    pattern : str
        The expression.
    dialect : {"oniguruma", "tiktoken"}
        Whose syntax it is in. ``tokenizer.json`` files use Oniguruma's.

    Raises
    ------
    ValueError
        If the pattern is malformed, or uses syntax that is not supported.

    Examples
    --------
    >>> from fasttok.pre_tokenizers import Split
    >>> Split(Regex(r"\d+"), "isolated").pre_tokenize_str("A4")
    [('A', (0, 1)), ('4', (1, 2))]
    """

    pattern: str
    dialect: str = field(default="oniguruma", kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str):
            raise TypeError(f"pattern must be a str, not {type(self.pattern).__name__}")
        if self.dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {DIALECTS}, not {self.dialect!r}")
        parse(self.pattern, self.dialect)

    def _as_oniguruma(self) -> str:
        """Return a pattern that means the same in a ``tokenizer.json``."""
        if self.dialect == "oniguruma":
            return self.pattern
        tree = tree_of(self)
        # Keep the text readable where it needs little or no change.
        mended = re.sub(r"(\\p\{\w+\}\{[\d,]+\})\+", r"(?>\1)", self.pattern).replace("$", r"\z")
        for text in (self.pattern, mended):
            with contextlib.suppress(ValueError):
                if parse(text, "oniguruma") == tree:
                    return text
        return spell(tree)


def tree_of(pattern: str | Regex) -> Node:
    """Return the syntax tree of a pattern. A plain string matches itself."""
    if isinstance(pattern, Regex):
        return parse(pattern.pattern, pattern.dialect)
    return concat(map(single, pattern))
