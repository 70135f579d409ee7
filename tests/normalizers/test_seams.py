"""Every seam that a rewriting step claims keeps its promise, and those that speed needs are claimed."""

import random

import pytest

from fasttok import Regex, normalizers, pre_tokenizers
from fasttok._compile.rewrites import Prepend
from fasttok._compile.step import Seam, compile_steps
from fasttok._formats.sentencepiece import text_normalizer
from fasttok._unicode.charsets import EVERYTHING, WHITESPACE, CharSet
from support import FRAGMENTS
from support.normalizers import TRICKY, build, charsmap, draw_recipe

POOL = sorted({*"".join(FRAGMENTS), *TRICKY, *"Xx≮ḿ"})
SPACES = CharSet.of(" ▁Ġ")


def draw_steps(rng):
    steps = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        flags = [rng.random() < 0.6 for _ in range(4)]
        if rng.random() < 0.1:
            steps.append(Prepend(rng.choice(["▁", " ", "ab"]), flags[0], not flags[1]))
        elif rng.random() < 0.15:
            steps += text_normalizer(
                charsmap(rng.choice(["identity", "odd", "nmt_nfkc"])),
                add_dummy_prefix=flags[0],
                remove_extra_whitespaces=flags[1],
                escape_whitespaces=flags[2],
                treat_whitespace_as_suffix=rng.random() < 0.1,
                user_defined_symbols=rng.choice([[], ["ab", "\xa0e"], ["a b"]]),
            )._steps()
        else:
            steps += build([draw_recipe(rng)])._steps()
    return steps


def draw_set(rng):
    some = CharSet.of(rng.sample(POOL, len(POOL) // 2))
    return rng.choice([EVERYTHING, WHITESPACE, SPACES, ~SPACES, ~WHITESPACE, some, ~some])


def seams_of(steps, after, alone):
    for step in reversed(steps):
        after = step.seams(after, alone)
    return after


def word_cutter(steps, seam):
    """Return the steps, followed by the worst model that has this seam: it cuts there, and nowhere else."""
    stages = compile_steps(steps)

    def words(text):
        text = "".join(piece for piece, _ in stages.apply(text))
        codes = [ord(character) for character in text]
        is_cut = seam.left.contains(codes[:-1]) & seam.right.contains(codes[1:])
        cuts = [0, *(i + 1 for i, flag in enumerate(is_cut) if flag)]
        return [text[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True) if text]

    return words


@pytest.mark.parametrize("n_chains", [250, pytest.param(6000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("alone", [True, False])
def test_cutting_at_a_claimed_seam_changes_no_word(alone, n_chains):
    rng = random.Random(n_chains)
    n_checked = 0
    for _ in range(n_chains):
        steps, after = draw_steps(rng), Seam(draw_set(rng), draw_set(rng))
        words = word_cutter(steps, after)
        for seam in seams_of(steps, [after], alone):
            lefts, rights = (
                [c for c, held in zip(POOL, side.contains(list(map(ord, POOL))), strict=True) if held]
                for side in seam
            )
            for _ in range(20 * bool(lefts and rights)):
                last, first = rng.choice(lefts), rng.choice(rights)
                near = rng.choices([*TRICKY, *"abe   "], k=4)
                head = "".join(near[: rng.randint(0, 2)]) + last
                tail = first + "".join(near[2 : rng.randint(2, 4)])
                rest = words(tail) if alone else words(last + tail)[len(words(last)) :]
                assert words(head + tail) == words(head) + rest, (steps, after, ascii(head), ascii(tail))
                n_checked += 1
    assert n_checked > 8 * n_chains


def cuts(steps, pairs, alone, after=()):
    seams = seams_of(steps, list(after), alone)
    return [pair for pair in pairs if any(pair[0] in left and pair[1] in right for left, right in seams)]


def test_bert_is_cut_around_whitespace_punctuation_and_chinese():
    steps = normalizers.BertNormalizer()._steps() + pre_tokenizers.BertPreTokenizer()._steps()
    wanted = [
        "A ",
        "é\n",
        "\x01 ",
        "\u0301 ",
        "한 ",
        "a,",
        ",a",
        ",\u0301",
        "中中",
        "の中",
        "中の",
        "。\x01",
        "ि।",
    ]
    assert cuts(steps, [*wanted, "ab", "a\x01", "a\x0b"], alone=True) == wanted


@pytest.mark.parametrize("splits_at_whitespace", [True, False])
def test_sentencepiece_chains_are_cut_before_a_space(splits_at_whitespace):
    chain = [normalizers.Precompiled(charsmap("nmt_nfkc"))]
    wanted = ["a ", ". ", "é ", "я ", "中 ", "， ", "한 ", "क ", "😀 ", "a\n"]
    if splits_at_whitespace:
        chain.append(pre_tokenizers.WhitespaceSplit())
        wanted.append("ि ")
    else:
        chain += normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")
    steps = [step for part in [*chain, pre_tokenizers.Metaspace()] for step in part._steps()]
    assert cuts(steps, [*wanted, "ab"], alone=True) == wanted


@pytest.mark.parametrize(
    "normalizer", [normalizers.NFC(), normalizers.NFKC(), normalizers.Prepend("▁"), normalizers.Strip()]
)
def test_a_long_text_can_be_cut_between_a_letter_and_a_space(normalizer):
    wanted = ["a ", "é ", "中\n", "한 "]
    assert cuts(normalizer._steps(), [*wanted, "  "], False, [Seam(~WHITESPACE, WHITESPACE)]) == wanted


@pytest.mark.parametrize(("letter", "composite"), [("e", "é"), ("가", "각"), ("\u1100", "각"), ("ạ", "ậ")])
def test_no_cut_is_claimed_before_a_letter_that_can_compose_out_of_the_seam(letter, composite):
    after = [Seam(EVERYTHING, ~CharSet.of(composite))]
    assert cuts(normalizers.NFC()._steps(), [" " + letter, " 1"], False, after) == [" 1"]
