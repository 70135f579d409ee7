"""Write ``fasttok/_unicode/properties.txt``; needs the ``test`` and ``dev`` extras.

A row is its names, a tab, and numbers: for a set, the distances between the edges of its ranges.
Tables that follow no one Unicode version are read off the behaviour of the pinned ``tokenizers``.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import regex
import unicodedata2
from fontTools.unicodedata import Scripts
from tokenizers import Regex, pre_tokenizers

from fasttok._unicode import loose_name
from fasttok._unicode.charsets import N_CODES, NOTHING, CharSet

TARGET = Path(__file__).resolve().parent.parent / "fasttok" / "_unicode" / "properties.txt"
CATEGORIES = """
    L Letter, Lu Uppercase_Letter, Ll Lowercase_Letter, Lt Titlecase_Letter, Lm Modifier_Letter,
    Lo Other_Letter, M Mark Combining_Mark, Mn Nonspacing_Mark, Mc Spacing_Mark, Me Enclosing_Mark,
    N Number, Nd Decimal_Number Digit, Nl Letter_Number, No Other_Number, P Punctuation Punct,
    Pc Connector_Punctuation, Pd Dash_Punctuation, Ps Open_Punctuation, Pe Close_Punctuation,
    Pi Initial_Punctuation, Pf Final_Punctuation, Po Other_Punctuation, S Symbol, Sm Math_Symbol,
    Sc Currency_Symbol, Sk Modifier_Symbol, So Other_Symbol, Z Separator, Zs Space_Separator,
    Zl Line_Separator, Zp Paragraph_Separator, C Other, Cc Control Cntrl, Cf Format, Cs Surrogate,
    Co Private_Use, Cn Unassigned
"""
BINARY_PROPERTIES = """
    Alphabetic Alpha, Uppercase Upper, Lowercase Lower, White_Space Space WSpace, Alnum, Blank, Graph, Print,
    XDigit, ASCII, Any, Assigned, Cased, LC Cased_Letter, Ideographic Ideo, Unified_Ideograph UIdeo, Emoji,
    Emoji_Presentation EPres, Emoji_Modifier EMod, Emoji_Modifier_Base EBase, Emoji_Component EComp,
    Extended_Pictographic ExtPict, Regional_Indicator RI
"""
# Planes 4 to 13 are empty and 15 and 16 private, so a few characters stand for all of theirs.
PROBED = [*range(0xD800), *range(0xE000, 0x40001), *range(0xE0000, 0xE1001)]
PROBED += [0xF0000, 0xFFFFE, 0x100000, 0x10FFFE]


def spread(values):
    """Give every code point the value of the last probed one at or before it."""
    return np.repeat(values, np.diff(PROBED, append=N_CODES))


def removed_by(pre_tokenizer):
    kept = np.zeros(len(PROBED), bool)
    for start in range(0, len(PROBED), 2048):
        text = "".join(map(chr, PROBED[start : start + 2048]))
        for _, (first, end) in pre_tokenizer.pre_tokenize_str(text):
            kept[start + first : start + end] = True
    return CharSet.from_mask(spread(~kept))


def cuts_between(pre_tokenizer, left, right):
    return len(pre_tokenizer.pre_tokenize_str(left + right)) > 1


def categories():
    codes = defaultdict(list)
    for code in range(N_CODES):
        codes[unicodedata2.category(chr(code))].append(code)
    for names in CATEGORIES.split(","):
        members = [codes[category] for category in codes if category.startswith(names.split()[0])]
        yield names, CharSet.from_codes(np.concatenate(members))


def scripts(assigned):
    members = defaultdict(lambda: NOTHING)
    for start, end, tag in zip(Scripts.RANGES, [*Scripts.RANGES[1:], N_CODES], Scripts.VALUES, strict=True):
        members[tag] |= CharSet([start, end])
    for tag, chars in sorted(members.items()):
        if tag == "Zzzz":
            yield "Unknown Zzzz", chars | ~assigned
        elif chars & assigned:
            yield f"{Scripts.NAMES[tag]} {tag}", chars & assigned


def probed_sets():
    for names in BINARY_PROPERTIES.split(","):
        yield names, removed_by(pre_tokenizers.Split(Regex(rf"\p{{{names.split()[0]}}}+"), "removed"))
    joiners = CharSet.of("\u200c\u200d")
    yield "word", removed_by(pre_tokenizers.Split(Regex(r"[\w]+"), "removed")) | joiners
    yield ":bert-punctuation", removed_by(pre_tokenizers.Punctuation("removed"))
    digits = pre_tokenizers.Digits()
    yield ":numeric", CharSet.from_mask(spread([cuts_between(digits, "a", chr(code)) for code in PROBED]))


def script_runs():
    splitter = pre_tokenizers.UnicodeScripts()
    examples, numbers, last = [], [], 0
    for character in map(chr, PROBED):
        if not splitter.pre_tokenize_str(character):
            numbers.append(0)
            continue
        if not examples or cuts_between(splitter, examples[last], character):
            same = (i for i, example in enumerate(examples) if not cuts_between(splitter, example, character))
            last = next(same, len(examples))
            if last == len(examples):
                examples.append(character)
        numbers.append(last + 1)
    dense = spread(numbers)
    starts = np.flatnonzero(np.diff(dense, prepend=-1))
    return np.column_stack([dense[starts], np.diff(starts, append=N_CODES)]).ravel()


def case_folds(cased):
    """Characters are one another's cases when their full foldings are equal."""
    flags = regex.UNICODE | regex.IGNORECASE | regex.FULLCASE
    groups = defaultdict(list)
    for code in np.flatnonzero(cased.mask()).tolist():
        # The regex package keeps the Turkish letters apart in its own way.
        folded = chr(code).casefold() if chr(code) in "Iİı" else regex._regex.fold_case(flags, chr(code))
        groups[folded].append(code)
    simple, full = [], []
    for folded, codes in groups.items():
        if len(codes) > 1:
            simple += [(code, ord(folded) if len(folded) == 1 else codes[0]) for code in codes]
        if len(folded) > 1:
            full += [(code, *map(ord, folded.ljust(3, "\0"))) for code in codes]
    return np.ravel(sorted(simple)), np.ravel(sorted(full))


def main():
    sets = {
        " ".join(map(loose_name, names.split())): chars for names, chars in [*categories(), *probed_sets()]
    }
    for names, chars in scripts(sets["assigned"]):
        sets[" ".join(map(loose_name, names.split()))] = chars
    rows = {names: np.diff(chars.edges, prepend=0) for names, chars in sets.items()}
    rows["=scripts"] = script_runs()
    rows["=simplefolds"], rows["=fullfolds"] = case_folds(sets["cased"])
    lines = [f"{names}\t{' '.join(map(str, numbers))}\n" for names, numbers in rows.items()]
    TARGET.write_text(
        "# Generated by tools/make_property_tables.py; do not edit.\n" + "".join(lines), "ascii"
    )


if __name__ == "__main__":
    main()
