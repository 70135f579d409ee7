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
from fasttok._core.split.mask_markers import FLAGS, DeepSeekMarker, Gpt2Marker, Llama3Marker
from fasttok._unicode import charset
from fasttok._unicode.charsets import WHITESPACE, CharSet

_WHITE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _WHITE
)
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


@functools.cache
def _contraction_table(any_case: bool) -> ClassTable:
    letters = {
        name: CharSet.of(name + (name.upper() + "ſ" * ("s" in name)) * any_case)
        for name in ("dmst", "rv", "e", "l")
    }
    return _table(letter=charset("L"), apostrophe=CharSet.of("'"), **letters)


def _gpt2() -> Marker:
    return Gpt2Marker(_contraction_table(any_case=False))


def _llama3(single_digits: bool = False, whole_final_white: bool = False) -> Marker:
    return Llama3Marker(_contraction_table(any_case=True), single_digits, whole_final_white)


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
