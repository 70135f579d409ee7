"""Pre-tokenizers split text into the words that a model encodes one by one.

Names and arguments are those of the ``tokenizers`` package. Each is a frozen value.
"""

from __future__ import annotations

import functools
import itertools
import sys
from abc import ABC, abstractmethod
from collections import abc

from fasttok import _unicode
from fasttok._base.checks import PREPEND_SCHEMES, check_character, check_choice
from fasttok._base.frozen import frozen
from fasttok._compile.patterns.pattern import GPT2_PATTERN, Regex, tree_of
from fasttok._compile.patterns.split_rule import BEHAVIORS, rule_of
from fasttok._compile.patterns.tree import Repeat, choice
from fasttok._compile.rewrites import Prepend, SwapChar, ToByteChars
from fasttok._compile.splits import LengthSplit, PatternSplit, ScriptSplit
from fasttok._compile.step import Step, compile_steps
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok._unicode.charsets import WHITESPACE

__all__ = [
    "BertPreTokenizer",
    "ByteLevel",
    "CharDelimiterSplit",
    "Digits",
    "FixedLength",
    "Metaspace",
    "PreTokenizer",
    "Punctuation",
    "Sequence",
    "Split",
    "UnicodeScripts",
    "Whitespace",
    "WhitespaceSplit",
]

_compiled = functools.lru_cache(maxsize=16)(compile_steps)


def _check_flags(component: object, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(component, name), bool):
            raise TypeError(f"{name} must be True or False; got {value!r}")


class PreTokenizer(ABC):
    """The base class of pre-tokenizers."""

    __slots__ = ()

    @abstractmethod
    def _steps(self) -> tuple[Step, ...]: ...

    def pre_tokenize_str(self, sequence: str) -> list[tuple[str, tuple[int, int]]]:
        """Split one text, to see what the model would be given.

        Parameters
        ----------
        sequence : str
            The text.

        Returns
        -------
        list of (str, (int, int))
            Each word, with the range of characters that it came from.

        Examples
        --------
        >>> Whitespace().pre_tokenize_str("Ça va?")
        [('Ça', (0, 2)), ('va', (3, 5)), ('?', (5, 6))]
        """
        words = _compiled(self._steps()).apply(sequence)
        edges = itertools.accumulate(map(len, map(str.encode, sequence)), initial=0)
        char_at = dict(zip(edges, itertools.count()))
        return [(word, (char_at[start], char_at[end])) for word, (start, end) in words]


@frozen(slots=True)
class Split(PreTokenizer):
    """Split at the matches of a pattern.

    Parameters
    ----------
    pattern : str or fasttok.Regex
        A plain string matches itself.
    behavior : {"removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"}
        What becomes of a match.
    invert : bool
        Treat the text between the matches as the matches.

    Examples
    --------
    >>> Split("-", "merged_with_next").pre_tokenize_str("a-b")
    [('a', (0, 1)), ('-b', (1, 3))]
    """

    pattern: str | Regex
    behavior: str
    invert: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str | Regex):
            raise TypeError(f"pattern must be a str or a fasttok.Regex, not {type(self.pattern).__name__}")
        check_choice("behavior", self.behavior, BEHAVIORS)
        _check_flags(self, "invert")

    def _steps(self) -> tuple[Step, ...]:
        return (PatternSplit(tree_of(self.pattern), rule_of(self.behavior, self.invert), self.pattern),)


@frozen(slots=True)
class ByteLevel(PreTokenizer):
    """Split as GPT-2 does, and spell each byte as one printable character.

    Parameters
    ----------
    add_prefix_space : bool
        Put a space before text that does not start with one.
    trim_offsets : bool
        Only stored, as in ``tokenizers``: ``processors.ByteLevel`` is what trims.
    use_regex : bool
        Split with GPT-2's pattern. Otherwise the text stays whole.

    Examples
    --------
    >>> ByteLevel().pre_tokenize_str("I'm é")
    [('ĠI', (0, 1)), ("'m", (1, 3)), ('ĠÃ©', (3, 5))]
    """

    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True

    def __post_init__(self) -> None:
        _check_flags(self, "add_prefix_space", "trim_offsets", "use_regex")

    @staticmethod
    def alphabet() -> list[str]:
        """Return the 256 characters that stand for bytes, in byte order.

        >>> ByteLevel.alphabet()[32]
        'Ġ'
        """
        return list(BYTE_CHARS)

    def _steps(self) -> tuple[Step, ...]:
        prefix = (Prepend(" ", unless_present=True),) if self.add_prefix_space else ()
        split = Split(Regex(GPT2_PATTERN), "isolated")._steps() if self.use_regex else ()
        return (*prefix, *split, ToByteChars())


@frozen(slots=True)
class Metaspace(PreTokenizer):
    """Replace each space by a visible character, and start a word there.

    Parameters
    ----------
    replacement : str
        The character that stands for a space.
    prepend_scheme : {"always", "first", "never"}
        Whether to put it before every stretch of text between added tokens, or only at the very start.
    split : bool
        Start a word at each one. Otherwise the text stays whole.

    Examples
    --------
    >>> Metaspace().pre_tokenize_str("a b")
    [('▁a', (0, 1)), ('▁b', (1, 3))]
    """

    replacement: str = "▁"
    prepend_scheme: str = "always"
    split: bool = True

    def __post_init__(self) -> None:
        check_character("replacement", self.replacement)
        check_choice("prepend_scheme", self.prepend_scheme, PREPEND_SCHEMES)
        _check_flags(self, "split")

    def _steps(self) -> tuple[Step, ...]:
        steps: list[Step] = [SwapChar(" ", self.replacement)]
        if self.prepend_scheme != "never":
            only_first = self.prepend_scheme == "first"
            steps.append(Prepend(self.replacement, unless_present=True, only_first=only_first))
        if self.split:
            steps += Split(self.replacement, "merged_with_next")._steps()
        return tuple(steps)


@frozen(slots=True)
class WhitespaceSplit(PreTokenizer):
    """Split at white space, and drop it.

    Examples
    --------
    >>> WhitespaceSplit().pre_tokenize_str("Hi, you")
    [('Hi,', (0, 3)), ('you', (4, 7))]
    """

    def _steps(self) -> tuple[Step, ...]:
        return (PatternSplit(WHITESPACE, rule_of("removed")),)


@frozen(slots=True)
class Whitespace(PreTokenizer):
    """Keep runs of word characters and runs of other signs, and drop white space.

    Examples
    --------
    >>> Whitespace().pre_tokenize_str("Hi?! you")
    [('Hi', (0, 2)), ('?!', (2, 4)), ('you', (5, 8))]
    """

    def _steps(self) -> tuple[Step, ...]:
        word = _unicode.charset("word")
        runs = choice(Repeat(chars, 1, None) for chars in (word, ~(word | WHITESPACE)))
        return (PatternSplit(runs, rule_of("removed", invert=True)),)


@frozen(slots=True)
class Punctuation(PreTokenizer):
    """Split at each punctuation mark. All ASCII signs count as punctuation.

    Parameters
    ----------
    behavior : str
        What becomes of a mark; see `Split`.

    Examples
    --------
    >>> Punctuation().pre_tokenize_str("a b$")
    [('a b', (0, 3)), ('$', (3, 4))]
    """

    behavior: str = "isolated"

    def __post_init__(self) -> None:
        check_choice("behavior", self.behavior, BEHAVIORS)

    def _steps(self) -> tuple[Step, ...]:
        return (PatternSplit(_unicode.charset(":bert-punctuation"), rule_of(self.behavior)),)


@frozen(slots=True)
class BertPreTokenizer(PreTokenizer):
    """Split at white space, and make each punctuation mark a word.

    Examples
    --------
    >>> BertPreTokenizer().pre_tokenize_str("a b?!")
    [('a', (0, 1)), ('b', (2, 3)), ('?', (3, 4)), ('!', (4, 5))]
    """

    def _steps(self) -> tuple[Step, ...]:
        return WhitespaceSplit()._steps() + Punctuation()._steps()


@frozen(slots=True)
class Digits(PreTokenizer):
    """Separate numerals, such as 7, ½ and Ⅳ, from the text around them.

    Parameters
    ----------
    individual_digits : bool
        Make each numeral a word. Otherwise a run of them is one.

    Examples
    --------
    >>> Digits(individual_digits=True).pre_tokenize_str("a66")
    [('a', (0, 1)), ('6', (1, 2)), ('6', (2, 3))]
    """

    individual_digits: bool = False

    def __post_init__(self) -> None:
        _check_flags(self, "individual_digits")

    def _steps(self) -> tuple[Step, ...]:
        behavior = "isolated" if self.individual_digits else "contiguous"
        return (PatternSplit(_unicode.charset(":numeric"), rule_of(behavior)),)


@frozen(slots=True)
class CharDelimiterSplit(PreTokenizer):
    """Split at one character, and drop it.

    Parameters
    ----------
    delimiter : str
        The character.

    Examples
    --------
    >>> CharDelimiterSplit(",").pre_tokenize_str("a,,b")
    [('a', (0, 1)), ('b', (3, 4))]
    """

    delimiter: str

    def __post_init__(self) -> None:
        check_character("delimiter", self.delimiter)

    def _steps(self) -> tuple[Step, ...]:
        return Split(self.delimiter, "removed")._steps()


@frozen(slots=True)
class UnicodeScripts(PreTokenizer):
    """Split where the script changes. Kana count as Han, and a space joins the word before it.

    Examples
    --------
    >>> UnicodeScripts().pre_tokenize_str("an 林ご")
    [('an ', (0, 3)), ('林ご', (3, 5))]
    """

    def _steps(self) -> tuple[Step, ...]:
        return (ScriptSplit(),)


@frozen(slots=True)
class FixedLength(PreTokenizer):
    """Split into words of equal length.

    Parameters
    ----------
    length : int
        The characters in each word but the last.

    Examples
    --------
    >>> FixedLength(3).pre_tokenize_str("ACGTA")
    [('ACG', (0, 3)), ('TA', (3, 5))]
    """

    length: int = 5

    def __post_init__(self) -> None:
        if not isinstance(self.length, int) or not 0 < self.length <= sys.maxsize:
            raise ValueError(f"length must be a positive integer; got {self.length!r}")

    def _steps(self) -> tuple[Step, ...]:
        return (LengthSplit(self.length),)


@frozen(slots=True)
class Sequence(PreTokenizer):
    """Apply pre-tokenizers in turn. Each sees the words of the one before as separate texts.

    Parameters
    ----------
    pretokenizers : sequence of PreTokenizer
        Stored as a tuple.

    Examples
    --------
    >>> Sequence([WhitespaceSplit(), Digits()]).pre_tokenize_str("a b2")
    [('a', (0, 1)), ('b', (2, 3)), ('2', (3, 4))]
    """

    pretokenizers: abc.Sequence[PreTokenizer]

    def __post_init__(self) -> None:
        object.__setattr__(self, "pretokenizers", tuple(self.pretokenizers))
        for member in self.pretokenizers:
            if not isinstance(member, PreTokenizer):
                raise TypeError(f"expected fasttok pre-tokenizers; got {member!r}")

    def __getitem__(self, index: int) -> PreTokenizer:
        return self.pretokenizers[index]

    def _steps(self) -> tuple[Step, ...]:
        return tuple(step for member in self.pretokenizers for step in member._steps())
