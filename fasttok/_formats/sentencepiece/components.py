"""The normalizer and pre-tokenizer of a ``.model`` file, which ``tokenizer.json`` has no names for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from fasttok._compile.added import MatchAdded, Pattern
from fasttok._compile.precompiled import MapLongest, open_map
from fasttok._compile.rewrites import Prepend, SwapChar
from fasttok._compile.step import Step
from fasttok.normalizers import Normalizer
from fasttok.pre_tokenizers import PreTokenizer

SPACE = "▁"


@dataclass(frozen=True, slots=True)
class PieceNormalizer(Normalizer):
    """The normalizer of `sentencepiece`. The settings have the names of its trainer's."""

    charsmap: bytes = field(default=b"", repr=False)
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    treat_whitespace_as_suffix: bool = False
    user_defined_symbols: tuple[str, ...] = field(default=(), repr=False)

    def _steps(self) -> tuple[Step, ...]:
        suffix = self.add_dummy_prefix and self.treat_whitespace_as_suffix
        prefix = self.add_dummy_prefix and not suffix
        space = SPACE if self.escape_whitespaces else " "
        steps: list[Step] = []
        if self.charsmap or self.remove_extra_whitespaces or suffix:
            squeeze = self.remove_extra_whitespaces
            steps.append(MapLongest(self.charsmap, self.user_defined_symbols, squeeze, space, prefix, suffix))
        elif prefix:
            steps.append(Prepend(space))
        if self.escape_whitespaces:
            steps.append(SwapChar(" ", SPACE))
        return tuple(steps)


@dataclass(frozen=True, slots=True)
class PieceSymbols(PreTokenizer):
    """Cut out user-defined pieces, which BPE must neither split nor merge."""

    symbols: tuple[tuple[str, int], ...] = field(repr=False)

    def _steps(self) -> tuple[Step, ...]:
        return (
            MatchAdded(tuple(Pattern(text, id, False, False, False, False) for text, id in self.symbols)),
        )


def text_normalizer(
    charsmap: bytes = b"",
    *,
    add_dummy_prefix: bool = True,
    remove_extra_whitespaces: bool = True,
    escape_whitespaces: bool = True,
    treat_whitespace_as_suffix: bool = False,
    user_defined_symbols: Iterable[str] = (),
) -> PieceNormalizer:
    """Return the normalizer with these settings, or raise ValueError if the map is broken.

    >>> text_normalizer().normalize_str(" a  b ")
    '▁a▁b'
    """
    open_map(charsmap)
    return PieceNormalizer(
        charsmap,
        add_dummy_prefix,
        remove_extra_whitespaces,
        escape_whitespaces,
        treat_whitespace_as_suffix,
        tuple(user_defined_symbols),
    )
