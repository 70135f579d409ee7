"""Write ``fasttok/_unicode/normalization.bin`` by asking `tokenizers` about every character.

No published Unicode version gives its tables, so they are measured. Run this when the pinned version changes.
"""

import unicodedata
from pathlib import Path

import numpy as np
from tokenizers import normalizers

from fasttok._compile.charsmap import compile_rules
from fasttok._core.normalize.precompiled import GRAPHEME_KINDS
from fasttok._unicode import normalization
from fasttok._unicode.charsets import N_CODES, CharSet

SEPARATOR = "\u2603"  # no normalizer changes the snowman, or makes one
CHARACTERS = [chr(code) for code in range(N_CODES) if not 0xD800 <= code < 0xE000]
CHARACTERS.remove(SEPARATOR)
# Marks, letters with case and everything else that shapes a grapheme are in planes 0, 1 and 14.
LIVELY = [
    character
    for character in [*CHARACTERS, SEPARATOR]
    if character < "\U00020000" or ord(character) >> 12 == 0xE0
]
SYLLABLES = CharSet.between("\uac00", "\ud7a3")


def changes(normalizer):
    """Return what each character becomes, if it does not stay."""
    results = normalizer.normalize_str(SEPARATOR.join(CHARACTERS)).split(SEPARATOR)
    return {old: new for old, new in zip(CHARACTERS, results, strict=True) if old != new}


def is_syllable(character):
    return "\uac00" <= character <= "\ud7a3"


def edges(characters):
    return CharSet.of(characters).edges


def expansions(name, table):
    return {
        f"{name}.codes": [ord(old) for old in table],
        f"{name}.bounds": np.cumsum([0, *map(len, table.values())]),
        f"{name}.targets": [ord(character) for character in "".join(table.values())],
    }


def form_tables():
    changed = {form: changes(getattr(normalizers, form)()) for form in ("NFC", "NFD", "NFKC", "NFKD")}
    tables = {f"never_in_{form.lower()}": edges(table) for form, table in changed.items()}
    for name, form in (("canonical", "NFD"), ("compatible", "NFKD")):
        tables |= expansions(name, {old: new for old, new in changed[form].items() if not is_syllable(old)})

    # A combining class never changes once given, so the only question is which marks the reference knows:
    # it moves those past the overlay of class 1, or past the iota subscript of class 240.
    decompose = normalizers.NFD().normalize_str
    marks = [
        mark
        for mark in filter(unicodedata.combining, LIVELY)
        if any(decompose(pair) != pair for pair in (mark + "\u0334", "\u0345" + mark))
    ]
    tables["combining_classes"] = [(ord(mark), unicodedata.combining(mark)) for mark in marks]
    tables["starters"] = (~CharSet.of(marks)).edges

    composites = [old for old in changed["NFD"] if old not in changed["NFC"] and not is_syllable(old)]
    triples = sorted(
        (*(int(part, 16) for part in unicodedata.decomposition(c).split()), ord(c)) for c in composites
    )
    jamo = CharSet.between("\u1161", "\u1175") | CharSet.between("\u11a8", "\u11c2")
    tables["compositions"] = triples
    tables["composites"] = edges(composites)
    tables["joins_back"] = (CharSet.from_codes([second for _, second, _ in triples]) | jamo).edges
    return tables


def map_tables():
    def dropped(table):
        return edges(old for old, new in table.items() if not new)

    def replaced(table):
        return {old: new for old, new in table.items() if new}

    cleaned, nmt = changes(normalizers.BertNormalizer(True, False, False, False)), changes(normalizers.Nmt())
    return {
        "nothing": [],
        **expansions("identity", {}),
        **expansions("lowercase", changes(normalizers.Lowercase())),
        **expansions("spaces", replaced(cleaned)),
        **expansions("nmt_spaces", replaced(nmt)),
        "nmt_control": dropped(nmt),
        "marks": dropped(changes(normalizers.StripAccents())),
        "bert_control": dropped(cleaned),
        "bert_chinese": edges(changes(normalizers.BertNormalizer(False, True, False, False))),
        "bert_accents": dropped(changes(normalizers.BertNormalizer(False, False, True, False))),
    }


def grapheme_tables():
    """Find each character's part in graphemes: a short one loses its tail when its head has a rule."""

    def where(template, head, tail):
        # The characters for which the template, which ends in a marked `head`, keeps that head's `tail`.
        normalize = normalizers.Precompiled(compile_rules({head: "\uffff"})).normalize_str
        return CharSet.of(
            c for c in LIVELY if normalize(template.format(c) + head + tail).endswith("\uffff" + tail)
        )

    acute, ka, virama, joiner = "\u0301", "\u0915", "\u094d", "\u200d"
    normalize = normalizers.Precompiled(compile_rules({"a": "b"})).normalize_str
    prepends = where("{}", "a", acute)
    leading = where("{}", "\u1100", acute) - prepends
    conjunct = where(ka + virama + "{}", ka, acute) - prepends
    kinds = {
        "control": CharSet.of(LIVELY) - where("{}", acute, "\u0300"),
        "attaches": CharSet.of(c for c in LIVELY if normalize("a" + c) == "b"),
        "prepends": prepends,
        "pictograph": where("{}" + joiner, "™", acute),
        "extends_emoji": where("™{}" + joiner, "™", acute) - where("{}" + joiner, "™", acute),
        "consonant": where("{}" + virama, ka, acute),
        "linker": where(ka + "{}", ka, acute) - prepends,
        "extends_conjunct": conjunct,
        "leading": leading,
        "vowel": where("{}", "\u1161", acute) - prepends - leading - SYLLABLES,
        "syllable": SYLLABLES,
    }
    kinds["trailing"] = where("{}", "\u11a8", acute) - prepends - kinds["vowel"] - SYLLABLES
    flags = sum(chars.mask() * GRAPHEME_KINDS[kind] for kind, chars in kinds.items())
    starts = np.flatnonzero(np.diff(flags, prepend=-1))
    return {"graphemes.edges": [*starts, N_CODES], "graphemes.kinds": [*flags[starts], 0]}


if __name__ == "__main__":
    tables = form_tables() | map_tables() | grapheme_tables()
    arrays = {name: np.array(values, np.int32) for name, values in tables.items()}
    Path(normalization.PATH).write_bytes(normalization.pack(arrays))
