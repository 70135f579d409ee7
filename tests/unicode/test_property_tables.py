"""Each table against its reference, on every code point.

The default run leaves out planes 4 to 13, 15 and 16, which are empty or private; `-m slow` has them.
"""

import functools

import numpy as np
import pytest
import tiktoken
import tokenizers

import support
from fasttok import Regex, _unicode
from fasttok import pre_tokenizers as pre
from fasttok._compile.patterns.pattern import tree_of
from fasttok._compile.step import compile_steps
from support.splitting import twin

PLANES = pytest.mark.parametrize("all_planes", [False, pytest.param(True, marks=pytest.mark.slow)])
USUAL = [
    r"\p{L}", r"\p{N}", r"\p{M}", r"\p{P}", r"\p{S}", r"\p{Lu}", r"\p{Ll}", r"\p{Lt}", r"\p{Lm}", r"\p{Lo}",
    r"\s", r"\d", r"\w", r"[\w]", r"\h", r"\p{Han}", "[[:punct:]]", "[[:alpha:]]",
]  # fmt: skip


@functools.cache
def characters(all_planes):
    text = "".join(support.every_character())
    return text if all_planes else text[: text.index("\U00040000")] + text[text.index("\U000e0000") :][:0x200]


def members(chars, text):
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    return codes[chars.contains(codes)].tobytes().decode("utf-32-le")


def assert_class_like_oniguruma(pattern, text):
    others = rf"\P{pattern[2:]}+" if pattern.startswith(r"\p") else f"(?:(?!{pattern})(?m:.))+"
    drop_others = tokenizers.normalizers.Replace(tokenizers.Regex(others), "")
    ours, theirs = members(tree_of(Regex(pattern)), text), drop_others.normalize_str(text)
    assert (set() if ours == theirs else set(ours) ^ set(theirs)) == set(), pattern


@PLANES
@pytest.mark.parametrize("pattern", USUAL)
def test_usual_classes_equal_onigurumas(pattern, all_planes):
    assert_class_like_oniguruma(pattern, characters(all_planes))


@pytest.mark.slow
def test_every_property_equals_onigurumas():
    names = {numbers: name for name, numbers in _unicode._rows().items() if name.isalnum()}
    for name in names.values():
        assert_class_like_oniguruma(rf"\p{{{name}}}", characters(True))


@PLANES
@pytest.mark.parametrize("pattern", [r"\p{L}", r"\p{N}", r"\p{M}", r"\p{Lu}", r"\p{Ll}", r"\s", r"\w"])
def test_usual_classes_equal_tiktokens(pattern, all_planes):
    ranks = {bytes([byte]): byte for byte in range(256)}
    reference = tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    text = characters(all_planes)
    assert (
        members(tree_of(Regex(pattern, dialect="tiktoken")), text) == bytes(reference.encode(text)).decode()
    )


@PLANES
@pytest.mark.parametrize(
    "ours", [pre.Whitespace(), pre.BertPreTokenizer(), pre.Digits(True), pre.UnicodeScripts()], ids=repr
)
def test_pre_tokenizers_class_characters_like_the_reference(ours, all_planes):
    # In code point order, a character in the wrong class moves a cut.
    text, stages, theirs = characters(all_planes), compile_steps(ours._steps()), twin(ours)
    for start in range(0, len(text), 4096):
        part = "a" + text[start : start + 4097]
        assert [word for word, _ in stages.apply(part, False)] == [
            w for w, _ in theirs.pre_tokenize_str(part)
        ]


@pytest.mark.slow
def test_other_cases_equal_onigurumas():
    cased = members(_unicode.charset("Cased"), characters(False))
    # Two characters that are wrongly joined or kept apart differ in some bit of their position.
    for bit in range(len(cased).bit_length()):
        chosen = "".join(c for i, c in enumerate(cased) if i >> bit & 1)
        assert_class_like_oniguruma(f"(?i:[^{chosen}])", cased)


def test_ascii_letters_have_the_cases_of_the_table():
    for letter in map(chr, range(ord("a"), ord("z") + 1)):
        assert tree_of(Regex(f"(?i){letter}", dialect="tiktoken")) == tree_of(
            Regex(f"(?i)[{letter}]", dialect="tiktoken")
        )


def test_characters_that_fold_to_several_match_them_as_in_oniguruma():
    text = " ".join([*_unicode.full_folds(), *_unicode.full_folds().values()])
    for character in _unicode.full_folds():
        ours = pre.Split(Regex(f"(?i){character}"), "removed", invert=True)
        assert ours.pre_tokenize_str(text) == twin(ours).pre_tokenize_str(text), character
