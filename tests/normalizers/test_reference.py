"""Normalized text and its alignment equal those of `tokenizers`."""

import base64
import functools
import json
import random

import pytest
import tokenizers

from fasttok import normalizers
from fasttok._compile.charsmap import compile_rules
from support import CORPORA, corpus_sample, every_character, hard_text, tokenizer_path, unpacked
from support.normalizers import TRICKY, aligner, build, charsmap, draw_recipe

TABLES = [
    *[(name, ()) for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]],
    ("BertNormalizer", (True, True, True, True)),
    ("BertNormalizer", (False, True, False, False)),
]
NAMES = [name for name, _ in TABLES]
SWEEPS = ["planes 0-2 and 14", pytest.param("all", marks=pytest.mark.slow)]


@functools.cache
def sweep(extent):
    """Return every character; or, from planes that hold nothing but ideographs and private use, a sample."""
    return [
        character
        for i, character in enumerate(every_character())
        if extent == "all" or character < "\U00030000" or ord(character) >> 12 == 0xE0 or i % 251 == 0
    ]


def first_difference(recipes, texts, separator="\u2603"):
    ours, theirs = build(recipes), build(recipes, tokenizers)
    for start in range(0, len(texts), 4096):
        block = texts[start : start + 4096]
        if ours.normalize_str(separator.join(block)) != theirs.normalize_str(separator.join(block)):
            return ascii(next((t for t in block if ours.normalize_str(t) != theirs.normalize_str(t)), block))
    return None


@pytest.mark.parametrize("extent", SWEEPS)
@pytest.mark.parametrize("recipe", TABLES, ids=NAMES)
def test_every_character_maps_as_in_the_reference(recipe, extent):
    assert first_difference([recipe], sweep(extent)) is None


@pytest.mark.parametrize("extent", SWEEPS)
def test_every_character_is_ordered_and_composed_as_in_the_reference(extent):
    texts = [f"a\u0316{character}\u0301" for character in sweep(extent)]
    assert first_difference([("NFC", ())], texts) is None


@pytest.mark.parametrize(
    "template",
    [
        "{0}\u0301\u0301a{0}",
        pytest.param(
            "{0}a\u0301 \u0600{0} {0}\u1161\u0301 {0}\u11a8\u0301 \u1100{0}\u0301", marks=pytest.mark.slow
        ),
        pytest.param(
            "{0}\u094d\u0915\u0301 \u0915{0}\u0915\u0301 \u0915\u094d{0}\u0915\u0301", marks=pytest.mark.slow
        ),
        pytest.param(
            "{0}\u200d™\u0301 ™{0}\u200d™\u0301 ™\u200d{0}\u0301 \u0915\u094d{0}\u0301",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["marks", "prefixes and Hangul", "conjuncts", "emoji"],
)
def test_every_character_joins_graphemes_as_in_the_reference(template):
    marks_only = template.startswith("{0}\u0301")
    heads = "a\u0301" if marks_only else map(chr, [*range(0x21, 0xD800), *range(0xE000, 0x10000)])
    recipe = ("Precompiled", (compile_rules(dict.fromkeys(heads, "X")),))
    texts = [template.format(character) for character in sweep("planes 0-2 and 14" if marks_only else "all")]
    assert first_difference([recipe], texts, "\n") is None


def test_strip_knows_every_whitespace_character():
    ours, theirs = normalizers.Strip(), tokenizers.normalizers.Strip()
    for character in every_character()[:0x3100]:
        text = f"{character}a{character}"
        assert ours.normalize_str(text) == theirs.normalize_str(text)


def test_unicodes_own_cases_pass_where_unicode_9_has_their_characters():
    lines = unpacked("unicode/NormalizationTest.txt").read_text(encoding="utf-8").splitlines()
    rows = [
        ["".join(chr(int(code, 16)) for code in column.split()) for column in line.split(";")[:5]]
        for line in lines
        if line[:1] not in "#@"
    ]
    for form, expected in {"NFC": "11133", "NFD": "22244", "NFKC": "33333", "NFKD": "44444"}.items():
        ours, theirs = getattr(normalizers, form)(), getattr(tokenizers.normalizers, form)()
        results = [ours.normalize_str("\n".join(row)) for row in rows]
        assert results == [theirs.normalize_str("\n".join(row)) for row in rows]
        standard = ["\n".join(row[int(column)] for column in expected) for row in rows]
        assert sum(map(str.__eq__, results, standard)) > 0.95 * len(rows)


@pytest.mark.parametrize("n_chains", [400, pytest.param(6000, marks=pytest.mark.slow)])
@pytest.mark.portable
def test_random_chains_give_the_references_text_and_alignment(n_chains):
    rng = random.Random(n_chains)
    for _ in range(n_chains):
        recipes = [draw_recipe(rng) for _ in range(rng.choice([1, 1, 2, 4]))]
        ours, theirs = build(recipes), build(recipes, tokenizers)
        our_spans, their_spans = aligner(ours), aligner(theirs)
        for _ in range(25):
            text = hard_text(rng, rng.choice([6, 60]), extra=TRICKY)
            assert ours.normalize_str(text) == theirs.normalize_str(text), (ours, ascii(text))
            assert our_spans(text) == their_spans(text), (ours, ascii(text))


@pytest.mark.parametrize("name", ["odd", "nmt_nfkc"])
def test_precompiled_finds_the_references_graphemes(name):
    rng = random.Random(0)
    recipes = [("Precompiled", (charsmap(name),))]
    ours, theirs = aligner(build(recipes)), aligner(build(recipes, tokenizers))
    for _ in range(5000):
        text = "".join(rng.choices(rng.sample([*TRICKY, *"abes"], 5), k=8))
        assert ours(text) == theirs(text), ascii(text)


@pytest.mark.parametrize("corpus", CORPORA)
def test_real_text_normalizes_as_in_the_reference(corpus):
    t5 = json.loads(tokenizer_path("t5").read_bytes())["normalizer"]["precompiled_charsmap"]
    for recipe in [*TABLES[:4], TABLES[8], ("Precompiled", (base64.b64decode(t5),))]:
        assert first_difference([recipe], corpus_sample(corpus, 100_000, 2000)) is None


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_long_run_of_marks_is_sorted_stably(form):
    text = "a" + "".join(random.Random(0).choices("\u0301\u0300\u0316\u0323\u0334\u0345\u0344", k=3000))
    recipes = [(form, ())]
    assert aligner(build(recipes))(text) == aligner(build(recipes, tokenizers))(text)


@pytest.mark.parametrize("pattern", ["", ["x*"], ["^"], ["$"], [r"\b"]])
def test_replace_writes_at_empty_matches(pattern):
    recipes = [("Replace", (pattern, "-é"))]
    for text in ["", "a", "axxb c\nxé"]:
        assert aligner(build(recipes))(text) == aligner(build(recipes, tokenizers))(text)


@pytest.mark.parametrize(
    ("recipe", "text", "expected"),
    [
        (("Lowercase", ()), "ΑΣ", [("α", (0, 2)), ("σ", (2, 4))]),
        (("NFC", ()), "e\u0301", [("é", (0, 1))]),
        (("NFKC", ()), "\u32ff", [("\u32ff", (0, 3))]),
        (("BertNormalizer", ()), "\x0b\x85\u0378", [("\u0378", (3, 5))]),
        (("StripAccents", ()), "é\u093f", [("é", (0, 2))]),
        (("Replace", ("ab", "$0")), "ab", [("$", (1, 2)), ("0", (1, 2))]),
        (("Prepend", ("",)), "ab", [("a", (0, 0)), ("b", (1, 2))]),
        (("Precompiled", "nmt_nfkc"), "\r\n", [(" ", (0, 1))]),
        (("Precompiled", "nmt_nfkc"), "Ａ\u0301", [("A", (0, 3))]),
        (("Precompiled", "nmt_nfkc"), "\x01\x02ab", [("a", (0, 1)), ("b", (1, 2))]),
    ],
)
def test_documented_quirks_are_the_references(recipe, text, expected):
    name, arguments = recipe
    recipes = [(name, (charsmap(arguments),) if name == "Precompiled" else arguments)]
    assert aligner(build(recipes))(text) == aligner(build(recipes, tokenizers))(text) == expected


def test_text_written_at_an_empty_first_match_is_normalized_where_the_reference_panics():
    recipes = [("Replace", (["^"], "X")), ("Lowercase", ())]
    assert build(recipes).normalize_str("Ab") == "xab"
    with pytest.raises(BaseException, match="index out of bounds"):
        build(recipes, tokenizers).normalize_str("Ab")
