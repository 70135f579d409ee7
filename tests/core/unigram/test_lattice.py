"""best_segmentations and covering, against an enumeration of every segmentation."""

import random

import pytest

from fasttok import models
from fasttok._core.unigram.sampling import best_segmentations
from fasttok.models._variants import with_segmentation
from support.models import scored_paths, splits


def draw_text(rng, max_chars):
    return "".join(rng.choices("aaé你", k=rng.randint(1, max_chars)))


def test_ranking_lists_the_best_paths_of_all_words_together():
    for seed in range(150):
        rng = random.Random(seed)
        pieces = [*"aé你", *(draw_text(rng, 4) for _ in range(25))]
        scores = {piece: rng.choice([-1.0, -2.0, -rng.random() * 5]) for piece in pieces} | {" ": 0.0}
        model = models.Unigram(list(scores.items()))
        first, second, third = (draw_text(rng, 5) for _ in range(3))
        n = rng.choice([1, 2, 7, 1024])
        space = model.token_to_id(" ")
        rows = best_segmentations(model._segmenter(), [first, space, second, " ", third], n)
        paths = [tuple(map(model.id_to_token, row)) for row in rows]
        expected = scored_paths(f"{first} {second} {third}", scores)
        assert len(set(paths)) == len(paths)
        assert [expected[path] for path in paths] == pytest.approx(list(expected.values())[:n])


def test_ranking_of_no_words_is_one_empty_row():
    assert best_segmentations(models.Unigram()._segmenter(), [], 3) == [[]]


@pytest.mark.parametrize("prefix", ["", "##"])
def test_shortest_has_the_fewest_tokens_and_the_longest_first(prefix):
    for seed in range(200):
        rng = random.Random(seed)
        tokens = ["[UNK]", *(rng.choice(["", prefix]) + draw_text(rng, 3) for _ in range(30))]
        vocab = {token: id for id, token in enumerate(dict.fromkeys(tokens))}
        model = models.WordPiece(vocab, continuing_subword_prefix=prefix, max_input_chars_per_word=7)
        word = draw_text(rng, 8)
        covers = list(splits(word, lambda start, end: prefix * (start > 0) + word[start:end] in vocab))  # noqa: B023
        best = min(covers, key=lambda parts: (len(parts), [-len(part) for part in parts]), default=None)
        expected = (
            [vocab[prefix * (i > 0) + part] for i, part in enumerate(best)]
            if best and len(word) <= 7
            else [0]
        )
        assert [id for id, _ in with_segmentation(model, "shortest")._segmenter().tokenize(word)] == expected
        assert with_segmentation(model, "greedy")._segmenter().tokenize(word) == model._segmenter().tokenize(
            word
        )
