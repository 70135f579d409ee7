"""A ``.model`` file goes through the word cache, and keeps the ids that float32 rounding gives."""

import itertools
import random

import pytest

from fasttok._formats.sentencepiece import Kind
from support.pieces import both, message_of

UNIGRAM, BPE = 1, 2


def model_of(scores, model_type, kinds=()):
    pieces = [(text, score, dict(kinds).get(text, Kind.NORMAL)) for text, score in scores.items()]
    return both(message_of([("<unk>", 0, Kind.UNKNOWN), *pieces], model_type).SerializeToString())


def spellings(longest):
    return ["".join(letters) for n in range(1, longest + 1) for letters in itertools.product("ab", repeat=n)]


@pytest.mark.parametrize("noise", [0, 0.001, 0.01, 0.1, 1])
def test_near_ties_fall_as_they_do_in_the_reference_at_any_running_sum(noise):
    rng = random.Random(noise)
    texts = ["▁", "b▁a", *spellings(3), *("▁" + text for text in spellings(2))]
    ours, theirs = model_of({text: -3.3 * len(text) - noise * rng.random() for text in texts}, UNIGRAM)
    words = [*spellings(6), "a?b", "??", "ab" * 200]
    text = " ".join(rng.choices(words, k=15_000))  # The sum passes its limit several times.
    ids = theirs.encode(text)
    assert ours.encode(text) == ids
    assert ours._pipeline._encoder.n_misses < 10_000
    if 0 < noise < 0.1:  # Rounding does matter here: the same words alone give other ids.
        halves = text.replace("b a", "b_a").split()
        assert [id for row in theirs.encode([half.replace("_", " ") for half in halves]) for id in row] != ids


@pytest.mark.parametrize(
    ("model_type", "kinds"), [(UNIGRAM, ()), (BPE, ()), (BPE, [("ab", Kind.UNUSED)])], ids=str
)
def test_a_repeated_word_reaches_the_model_once(model_type, kinds):
    ours, theirs = model_of({"▁": -1, "a": -2, "b": -3, "ab": -4, "▁ab": -4.5}, model_type, kinds)
    text = "ab ??a 中文😀 ba? " * 2000
    assert ours.encode(text) == theirs.encode(text)
    assert 0 < ours._pipeline._encoder.n_misses < 20


def test_a_text_with_few_spaces_is_searched_whole():
    ours, theirs = model_of({"▁": -1, "a": -2, "b": -3, "ab": -5.0001, "ba": -4.9999}, UNIGRAM)
    rng = random.Random(0)
    text = " ".join("".join(rng.choices("ab?", [9, 9, 1], k=60)) for _ in range(500))
    assert ours.encode(text) == theirs.encode(text)
    assert ours._pipeline._encoder.n_misses == 0
