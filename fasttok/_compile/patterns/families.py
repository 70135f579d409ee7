r"""Recognises the split patterns that have a mask kernel, and gives each kernel its classes.

Most models copy one of a few patterns. They are compared as syntax trees, so the spelling does not matter:
`\p{Letter}` is `\p{L}`, and `\x20{0,1}` is ` ?`. A pattern that differs in any other way gets the general
tables of `bimachine`, which are exact too, and a little slower.
"""

from __future__ import annotations

import functools
import string
from collections.abc import Callable, Sequence

from fasttok._compile.patterns.parser import parse
from fasttok._compile.patterns.partition import table_of_flags
from fasttok._compile.patterns.pattern import GPT2_PATTERN
from fasttok._compile.patterns.tree import Choice, Node
from fasttok._core.common.classes import ClassTable
from fasttok._core.common.stage import Marker
from fasttok._core.split.mask_markers import FLAGS, DeepSeekMarker, Gpt2Marker, Llama3Marker, O200kMarker
from fasttok._unicode import charset
from fasttok._unicode.charsets import WHITESPACE, CharSet

_WHITE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_WHITE}"
_QWEN35 = rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_WHITE}"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_WHITE}"
)
_TEKKEN = _O200K.replace(f"{_CONTRACTION}?", "").replace("{1,3}", "")
_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++\z|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|(?>\p{N}{1,3})| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++\z|\s*[\r\n]|\s+(?!\S)|\s"
)
_HAN_AND_KANA = CharSet([0x3040, 0x3100, 0x4E00, 0x9FA6])
_DEEPSEEK = (
    r"\p{N}{1,3}",
    r"[\u3040-\u30ff\u4e00-\u9fa5]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _WHITE,
)


def _table(**sets: CharSet) -> ClassTable:
    sets |= {
        "digit": charset("N"),
        "white": WHITESPACE,
        "space": CharSet.of(" "),
        "newline": CharSet.of("\r\n"),
    }
    return table_of_flags([(chars, FLAGS[name]) for name, chars in sets.items()])


def _contractions(any_case: bool) -> dict[str, CharSet]:
    letters = {
        name: CharSet.of(name + (name.upper() + "ſ" * ("s" in name)) * any_case)
        for name in ("dmst", "rv", "e", "l")
    }
    return {"apostrophe": CharSet.of("'"), **letters}


@functools.cache
def _gpt2() -> Marker:
    return Gpt2Marker(_table(letter=charset("L"), **_contractions(any_case=False)))


@functools.cache
def _llama3(single_digits: bool = False, whole_final_white: bool = False, marks: bool = False) -> Marker:
    letter = charset("L") | charset("M") if marks else charset("L")
    table = _table(letter=letter, **_contractions(any_case=True))
    return Llama3Marker(table, single_digits, whole_final_white)


@functools.cache
def _o200k(single_digits: bool = False, contractions: bool = True) -> Marker:
    table = _table(
        letter=charset("Ll"),
        upper=charset("Lu") | charset("Lt"),
        caseless=charset("Lm") | charset("Lo"),
        mark=charset("M"),
        slash=CharSet.of("/"),
        **(_contractions(any_case=True) if contractions else {}),
    )
    return O200kMarker(table, single_digits)


def _deepseek() -> Marker:
    letter, sign = charset("L") | charset("M"), charset("P") | charset("S")
    in_ascii = CharSet.of(string.ascii_letters + string.punctuation)
    return DeepSeekMarker(_table(letter=letter, sign=sign, ascii=in_ascii, cjk=_HAN_AND_KANA))


# A chain of patterns, the number of alternatives in its last one, and its kernel. The number spares
# parsing most of those that cannot be meant.
_FAMILIES: list[tuple[tuple[str, ...], int, Callable[[], Marker]]] = [
    ((GPT2_PATTERN,), 12, _gpt2),
    ((_R50K,), 7, _gpt2),
    ((_LLAMA3,), 13, _llama3),
    ((_LLAMA3.replace("{1,3}", ""),), 13, functools.partial(_llama3, single_digits=True)),
    ((_CL100K,), 8, functools.partial(_llama3, whole_final_white=True)),
    ((_QWEN35,), 13, functools.partial(_llama3, single_digits=True, marks=True)),
    ((_O200K,), 7, _o200k),
    ((_TEKKEN,), 7, functools.partial(_o200k, single_digits=True, contractions=False)),
    (_DEEPSEEK, 6, _deepseek),
]


def family_marker(trees: Sequence[Node]) -> Marker | None:
    """Return the mask kernel for a chain of splits that each isolate their matches, if there is one."""
    n_alternatives = len(trees[-1].parts) if isinstance(trees[-1], Choice) else 1
    for patterns, n_expected, make in _FAMILIES:
        alike = (len(patterns), n_expected) == (len(trees), n_alternatives)
        if alike and [parse(pattern, "oniguruma") for pattern in patterns] == list(trees):
            return make()
    return None
