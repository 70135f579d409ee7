"""What named classes, anchors and case-insensitive text mean in each dialect."""

from __future__ import annotations

import functools
import operator

import numpy as np

from fasttok import _unicode
from fasttok._compile.patterns.tree import Look, Node, Repeat, choice, concat, single
from fasttok._unicode.charsets import EVERYTHING, NOTHING, WHITESPACE, CharSet

_ASCII_CLASSES = {
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ",
    "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip


@functools.lru_cache(maxsize=256)
def union(sets: tuple[CharSet, ...], negated: bool = False) -> CharSet:
    """Join sets. The cache serves the few classes that most patterns share."""
    chars = functools.reduce(operator.or_, sets) if sets else NOTHING
    return ~chars if negated else chars


def word_class(oniguruma: bool, bracketed: bool) -> CharSet:
    chars = _unicode.charset("word")
    if not oniguruma:
        return chars
    chars -= CharSet.of("\u200c\u200d")
    return chars if bracketed else chars | CharSet.of("²³¹¼½¾")


def shorthand_class(letter: str, oniguruma: bool, bracketed: bool) -> CharSet:
    r"""Return ``\s``, ``\d``, ``\h`` or ``\w``."""
    if letter == "w":
        return word_class(oniguruma, bracketed)
    return WHITESPACE if letter == "s" else _unicode.charset("Nd" if letter == "d" else "XDigit")


def property_class(name: str, oniguruma: bool, bracketed: bool) -> CharSet:
    r"""Return ``\p{name}``, or raise KeyError."""
    name = _unicode.loose_name(name)
    if not oniguruma and name.partition("=")[0] in ("gc", "generalcategory", "sc", "script"):
        name = name.partition("=")[2]
    if not name.isalnum():
        raise KeyError(name)
    return word_class(oniguruma, bracketed) if name == "word" else _unicode.charset(name)


def posix_class(name: str, oniguruma: bool) -> CharSet:
    """Return ``[:name:]``, or raise KeyError."""
    ends = _ASCII_CLASSES[name]
    if not oniguruma:
        return union(tuple(map(CharSet.between, ends[::2], ends[1::2])))
    if name == "punct":
        return _unicode.charset("P") | _unicode.charset("S")
    return property_class(name, oniguruma, bracketed=True)


def anchor(name: str, oniguruma: bool) -> Node:
    """Return the line anchor ``^`` or ``$``, or the anchor that is a backslash and `name`."""
    start, end = Look(EVERYTHING, behind=True, negated=True), Look(EVERYTHING, negated=True)
    newline = single("\n")
    if name in "Az":
        return start if name == "A" else end
    if name == "Z":
        return Look(concat([Repeat(newline, 0, 1 if oniguruma else None), end]))
    if name == "$":
        return Look(~newline, negated=True)
    if name == "^":
        # Oniguruma sees no line after a final newline.
        more = [Look(EVERYTHING)] if oniguruma else []
        return choice([start, concat([Look(newline, behind=True), *more])])
    word = word_class(oniguruma, bracketed=False)
    return choice(
        concat([Look(word, behind=True, negated=outside), Look(word, negated=outside == (name == "B"))])
        for outside in (False, True)
    )


@functools.lru_cache(maxsize=256)
def any_case(chars: CharSet) -> CharSet:
    """Add the other cases of each member."""
    codes, folded = _unicode.simple_folds()
    wanted = np.zeros(folded.max() + 1, np.bool_)
    wanted[folded[chars.contains(codes)]] = True
    return chars | CharSet.from_codes(codes[wanted[folded]])


def with_expansions(chars: CharSet) -> Node:
    """Let a case-insensitive class that holds ß match ss too, as Oniguruma does."""
    folds = _unicode.full_folds()
    held = chars.contains([ord(character) for character in folds])
    texts = dict.fromkeys(text for text, is_held in zip(folds.values(), held, strict=True) if is_held)
    return choice([chars, *map(_each_in_any_case, texts)])


def text_in_any_case(text: str, oniguruma: bool) -> Node:
    if not oniguruma:
        return _each_in_any_case(text)
    folds, parts, position = _unicode.full_folds(), [], 0
    while position < len(text):
        heads = (text[position : position + length] for length in (3, 2, 1))
        head = next((head for head in heads if head.casefold() in folds.values()), text[position])
        folded = head.casefold()
        ligatures = [character for character in folds if folds[character] == folded]
        spelt = _each_in_any_case(folded if ligatures else head)
        parts.append(choice([CharSet.of(ligatures), spelt]) if ligatures else spelt)
        position += len(head)
    return concat(parts)


def _each_in_any_case(text: str) -> Node:
    return concat(map(_character_in_any_case, text))


def _character_in_any_case(character: str) -> CharSet:
    # Reading the case tables would take longer than all the rest of parsing a usual pattern.
    if character.isascii() and character.isalpha():
        lower = character.lower()
        others = {"k": [0x212A, 0x212B], "s": [0x17F, 0x180]}.get(lower, [])
        return CharSet([ord(lower) - 32, ord(lower) - 31, ord(lower), ord(lower) + 1, *others])
    return single(character) if character.isascii() else any_case(single(character))
