"""Normalizers built twice, here and in `tokenizers`, and text that exercises them."""

import functools

import tokenizers

import fasttok
from fasttok import normalizers, pre_tokenizers
from fasttok._compile.charsmap import builtin_map, compile_rules
from fasttok._compile.step import compile_steps

# Marks of several classes, letters that compose or decompose oddly, and every part of a grapheme.
TRICKY = [
    *"\u0301\u0316\u0334\u0338\u0344\u0345\u0f73\u0f71\u05b0\u1dfb\u212b\u1e69\u1fee\u2260<=\u0958\u093c",
    *"\u0bc6\u0bbe\u0dd9\u0dcf\u0dca\u1100\u1161\u11a8\uac00\uac01\u3131\u314f\u30a6\u309b\ufdfa\u037a",
    *"\u0915\u094d\u200c\u200d\u2122\xa9\xaa\xa8\u0600\u0d4e\u0e33\U0001d15e\U0001d165\U000110bd\U000e0001",
    *" \r\n\x01\x1e\xa0",
]
ODD_RULES = {
    "a": "", "ab": "X", "b": "bb b", "e\u0301": "", "\r\n": "N", "\u0600": "P", "\u0915": "K", "\u0301": "^",
    "\u1161": "V", "\u2122": "TM", "\uac01": "G", "s\u0323\u0308": "S", "\n": "  ",
}  # fmt: skip
NAMES = [name for name in normalizers.__all__ if name not in ("Normalizer", "Sequence")]


@functools.cache
def charsmap(name):
    return compile_rules(ODD_RULES) if name == "odd" else builtin_map(name)


def draw_recipe(rng):
    """Return a normalizer's class name and arguments. A pattern in a list is a regex."""
    name = rng.choice([*NAMES, "Replace", "Precompiled"])
    flip = functools.partial(rng.choice, [True, False])
    patterns = [" ", "a", "ab", "  ", "é", [" {2,}"], [r"\s+"], [r"\p{M}"], ["[a-e]+"], ["s$"]]
    arguments = {
        "BertNormalizer": lambda: (flip(), flip(), rng.choice([None, True, False]), flip()),
        "Strip": lambda: (flip(), flip()),
        "Replace": lambda: (rng.choice(patterns), rng.choice(["", " ", "▁", "xÉ "])),
        "Prepend": lambda: (rng.choice(["▁", " ", "aÉ"]),),
        "Precompiled": lambda: (charsmap(rng.choice(["odd", "nmt_nfkc"])),),
    }
    return name, arguments.get(name, tuple)()


def build(recipes, library=fasttok):
    module = normalizers if library is fasttok else tokenizers.normalizers
    return module.Sequence(
        [
            getattr(module, name)(*(library.Regex(a[0]) if isinstance(a, list) else a for a in arguments))
            for name, arguments in recipes
        ]
    )


def aligner(normalizer):
    """Return a function that gives each normalized character with the bytes that it came from."""
    if isinstance(normalizer, normalizers.Normalizer):
        return compile_steps(normalizer._steps() + pre_tokenizers.FixedLength(1)._steps()).apply

    def align(text):
        pieces = tokenizers.PreTokenizedString(text)
        pieces.normalize(normalizer.normalize)
        tokenizers.pre_tokenizers.FixedLength(1).pre_tokenize(pieces)
        return [(piece, span) for piece, span, _ in pieces.get_splits(offset_type="byte")]

    return align
