"""Property tests of the promise in `Step.seams`."""

import itertools
import random

import pytest

import support
from fasttok import Regex
from fasttok import pre_tokenizers as pre
from fasttok._compile.step import Seam, compile_steps
from fasttok._unicode.charsets import EVERYTHING, WHITESPACE, CharSet
from support.splitting import BEHAVIORS, REAL, random_pattern, small_text

pytestmark = pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")

# The stand-in for a model cuts words between these, so they are seams of the last split's output.
MODEL_SEAM = Seam(CharSet.of("a1 世"), CharSet.of("b1.世"))


def seams_of(steps, alone, after=()):
    seams = list(after)
    for step in reversed(steps):
        seams = step.seams(seams, alone)
    return seams


def holds(seams, left, right):
    return any(left in seam.left and right in seam.right for seam in seams)


def count_kept_promises(steps, texts):
    stages = compile_steps(steps)

    def tokens(text):
        parts = []
        for word, _ in stages.apply(text, False):
            cuts = [i for i in range(1, len(word)) if word[i - 1] in "a1 世" and word[i] in "b1.世"]
            parts += [word[start:end] for start, end in itertools.pairwise([0, *cuts, None])]
        return parts

    n_checked = 0
    for alone in (True, False):
        seams = seams_of(steps, alone, [MODEL_SEAM])
        for text in texts:
            whole = tokens(text)
            for i in range(1, len(text)):
                if holds(seams, text[i - 1], text[i]):
                    rest = tokens(text[i:]) if alone else tokens(text[i - 1 :])[len(tokens(text[i - 1])) :]
                    assert tokens(text[:i]) + rest == whole, (steps, text, i, alone)
                    n_checked += 1
    return n_checked


NAMED = REAL | {
    "bert": pre.BertPreTokenizer(),
    "whitespace": pre.Whitespace(),
    "digits": pre.Digits(),
    "metaspace": pre.Sequence([pre.WhitespaceSplit(), pre.Split("▁", "merged_with_next")]),
}


@pytest.mark.parametrize("name", NAMED)
def test_published_splits_keep_their_promise(name):
    rng = random.Random(0)
    assert count_kept_promises(NAMED[name]._steps(), [support.hard_text(rng) for _ in range(50)]) > 50


@pytest.mark.parametrize("n_chains", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_random_chains_keep_their_promise(n_chains):
    rng = random.Random(n_chains)
    n_checked = 0
    for _ in range(n_chains):
        patterns = [random_pattern(rng, ["$", "(?=a)", "^"], nested=False) for _ in range(rng.randint(1, 2))]
        patterns = [rng.choice([pattern, rng.choice(pattern.split("|"))]) for pattern in patterns]
        splits = [pre.Split(Regex(p), rng.choice(BEHAVIORS), rng.random() < 0.3) for p in patterns]
        n_checked += count_kept_promises(pre.Sequence(splits)._steps(), [small_text(rng) for _ in range(10)])
    assert n_checked > 5 * n_chains


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("alone", [False, True])
def test_ordinary_text_has_seams(name, alone):
    seams = seams_of(REAL[name]._steps(), alone)
    assert all(holds(seams, *pair) for pair in ["x ", "x\n", "я ", "世。", "x1"])
    assert not holds(seams, " ", "x")


def test_a_split_at_a_class_gives_few_wide_seams():
    seams = seams_of(pre.WhitespaceSplit()._steps(), alone=True)
    assert set(seams) == {(EVERYTHING, WHITESPACE), (WHITESPACE, EVERYTHING)}
    assert len(seams_of(pre.BertPreTokenizer()._steps(), alone=True)) == 2
    assert seams_of(pre.Split("▁", "merged_with_next")._steps(), True) == [(EVERYTHING, CharSet.of("▁"))]
