"""Write ``fasttok/_unicode/charsmaps.npz``: the rule sets that SentencePiece knows by name.

They are derived from the data of Unicode 17, the version of the pinned `sentencepiece`.
"""

import itertools
from collections import defaultdict

import numpy as np
import unicodedata2

from fasttok._compile.charsmap import BUILTIN_PATH, compile_rules
from fasttok.normalizers import Lowercase

CHARACTERS = [chr(code) for code in range(1, 0x30000) if not 0xD800 <= code < 0xE000]
# The other tables need unicodedata2 16, and this is the one decomposition that Unicode 17 adds.
NEWER = str.maketrans({"\ua7f1": "S"})
NMT_SPACES = "\t\n\f\r\u061c\u1680\u200b\u200c\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd"
NMT_DROPPED = map(chr, [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F])


def nfkc_rules():
    """Map each character to its NFKC form, and every spelling of a decomposed character to that too."""
    rules, spellings, decompositions = {}, defaultdict(list), set()
    for character in CHARACTERS:
        composed, parts = (
            unicodedata2.normalize(form, character.translate(NEWER)) for form in ("NFKC", "NFKD")
        )
        if composed != character:
            rules[character] = composed
        if len(parts) == 1:
            spellings[parts].append(character)
        else:
            decompositions.add(parts)
    for parts in sorted(decompositions):
        composed = unicodedata2.normalize("NFKC", parts)
        if composed != parts:
            olds = map("".join, itertools.product(*(spellings[part] for part in parts)))
            rules.update((old, composed) for old in olds if old != composed)
    return without_redundant(rules)


def without_redundant(rules):
    """Leave out each rule whose result the shorter ones give as well."""
    kept = {}
    for old in sorted(rules, key=len):
        if len(old) == 1 or apply(kept, old) != rules[old]:
            kept[old] = rules[old]
    return kept


def apply(rules, text):
    result = ""
    while text:
        length = next((n for n in range(len(text), 1, -1) if text[:n] in rules), 1)
        result, text = result + rules.get(text[:length], text[0]), text[length:]
    return result


def for_translation(rules):
    rules = rules | dict.fromkeys(NMT_SPACES, " ") | dict.fromkeys(NMT_DROPPED, "")
    del rules["\uff5e"]  # Japanese tells the full-width tilde from the plain one.
    return without_redundant(rules)


def case_folded(rules):
    folds = simple_folds()
    table = str.maketrans(folds)
    return without_redundant(folds | {old: new.translate(table) for old, new in rules.items()})


def simple_folds():
    """Return Unicode's case folding of one character to one."""
    folds, lower = {}, Lowercase().normalize_str
    for character in CHARACTERS:
        # Letters too new for this interpreter all fold to their lower case.
        is_known = character.swapcase() != character
        choices = (character.casefold(), character.lower()) if is_known else (lower(character),)
        folded = next((choice for choice in choices if len(choice) == 1), character)
        if folded != character:
            folds[character] = folded
    return folds


def all_rules():
    nfkc = nfkc_rules()
    nmt = for_translation(nfkc)
    return {"nfkc": nfkc, "nfkc_cf": case_folded(nfkc), "nmt_nfkc": nmt, "nmt_nfkc_cf": case_folded(nmt)}


if __name__ == "__main__":
    maps = {name: np.frombuffer(compile_rules(rules), np.uint8) for name, rules in all_rules().items()}
    np.savez_compressed(BUILTIN_PATH, **maps)
