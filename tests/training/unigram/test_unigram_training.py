import collections
import functools
import logging
import math
import random
import re

import numpy as np
import pytest
import tokenizers

import fasttok
from fasttok._base.progress import progress_bar
from fasttok._training.alphabet import Characters
from fasttok._training.unigram import em as unigram
from fasttok._training.words import WordCounts
from support.training import CYRILLIC, LATIN, count_tokens, prose, segmentations, stored, tiny_counts


def seeded(counts, max_length=16):
    characters = Characters(WordCounts.from_dict(counts))
    alphabet = characters.choose()
    spelling = characters.spell({character: id for id, character in enumerate(alphabet)}.get)
    pieces = unigram.Pieces(spelling, alphabet, max_length, 2, functools.partial(progress_bar, False))
    pieces.seed(10**6, ())
    return pieces


def test_seeds_are_the_characters_and_the_repeated_substrings_that_branch():
    rng = random.Random(1)
    for _ in range(80):
        counts, max_length = tiny_counts(rng, "abc", 60), rng.choice([1, 3, 16])
        seen, followers = collections.Counter(), collections.defaultdict(set)
        for word, count in counts.items():
            for start in range(len(word)):
                for end in range(start + 1, min(start + max_length, len(word)) + 1):
                    seen[word[start:end]] += count
                    followers[word[start:end]].add(word[end : min(end + 1, start + max_length)])
        # A substring that always goes on in the same way is only a part of a longer seed.
        branching = {text for text, after in followers.items() if len(after) > 1 or "" in after}
        expected = {text: n for text, n in seen.items() if len(text) == 1 or (n > 1 and text in branching)}
        pieces = seeded(counts, max_length)
        assert dict(zip(pieces.texts(), pieces.counts, strict=True)) == expected


def test_the_e_step_equals_enumeration(monkeypatch):
    monkeypatch.setattr(unigram, "_CELLS_PER_TASK", 7)
    rng = random.Random(2)
    for _ in range(40):
        counts = {word[:9]: count for word, count in tiny_counts(rng, "abc").items()}
        pieces = seeded(counts)
        pieces.keep_best(np.array([rng.random() for _ in range(len(pieces))]), max(3, len(pieces) * 2 // 3))
        pieces.scores = np.array([-8 * rng.random() for _ in range(len(pieces))])
        scores = dict(zip(pieces.texts(), pieces.scores, strict=True))
        expected, log_likelihood = dict.fromkeys(scores, 0.0), 0
        for word, count in counts.items():
            paths = {path: math.exp(sum(map(scores.get, path))) for path in segmentations(word, scores)}
            total = sum(paths.values())
            log_likelihood += count * math.log(total)
            for path, probability in paths.items():
                for piece in path:
                    expected[piece] += count * probability / total
        assert pieces.expect() == pytest.approx(log_likelihood)
        assert pieces.counts == pytest.approx(list(expected.values()), abs=1e-8)


def test_a_word_whose_probability_is_below_any_double_is_summed_rightly():
    word = "".join(random.Random(3).choices("abcdefgh", k=3000))
    pieces = seeded({word: 1})
    scores = dict(zip(pieces.texts(), pieces.scores, strict=True))
    forward = [0.0]
    for end in range(1, len(word) + 1):
        starts = [start for start in range(max(0, end - 16), end) if word[start:end] in scores]
        forward.append(np.logaddexp.reduce([forward[start] + scores[word[start:end]] for start in starts]))
    assert forward[-1] < -2000
    assert pieces.expect() == pytest.approx(forward[-1])
    assert pieces.counts @ pieces.lengths == pytest.approx(len(word))


def test_digamma_has_its_known_values():
    expected = [
        -np.euler_gamma - 2 * math.log(2),
        -np.euler_gamma,
        sum(1 / n for n in range(1, 1000)) - np.euler_gamma,
    ]
    assert unigram.digamma(np.array([0.5, 1, 1000])) == pytest.approx(expected, abs=1e-8)


def trained(library, texts, **options):
    tok = library.Tokenizer(library.models.Unigram())
    tok.pre_tokenizer = library.pre_tokenizers.Metaspace()
    tok.train_from_iterator(texts, library.trainers.UnigramTrainer(show_progress=False, **options))
    return tok


def test_held_out_text_takes_no_more_tokens_than_with_the_reference():
    lines = prose(2000, (LATIN, CYRILLIC))
    ours, theirs = (
        trained(lib, lines[:1600], vocab_size=900, unk_token="<unk>") for lib in (fasttok, tokenizers)
    )
    assert len(ours) == 900
    assert count_tokens(ours, lines[1600:]) <= 1.005 * sum(
        len(theirs.encode(line).ids) for line in lines[1600:]
    )
    reloaded = tokenizers.Tokenizer.from_str(stored(ours).decode())
    assert [reloaded.encode(line).ids for line in lines[1600:]] == ours.encode_batch(
        list(lines[1600:])
    ).tolist()


def test_reserved_tokens_come_first_and_count_once():
    lines = [line + " <s>" for line in prose(300)]
    tok = trained(
        fasttok,
        lines,
        vocab_size=200,
        special_tokens=["<s>", "e"],
        unk_token="?!",
        initial_alphabet=["Ω"],
        max_piece_length=4,
    )
    tokens = [text for text, _ in tok.model.vocab]
    assert tokens[:3] == ["?!", "<s>", "e"]
    assert len(set(tokens)) == len(tokens) == 200
    assert "Ω" in tokens
    assert max(map(len, tokens)) == 4
    assert tok.encode("☃")[-1] == 0


def test_each_round_is_reported_and_em_lowers_the_objective(caplog):
    with caplog.at_level(logging.INFO, "fasttok.train"):
        trained(fasttok, prose(400), vocab_size=150, n_sub_iterations=3)
    pattern = r"EM round \d+: objective ([\d.]+), (\d+) pieces, (\d+) tokens"
    objectives, n_pieces, n_tokens = np.array(
        [re.fullmatch(pattern, line).groups() for line in caplog.messages], float
    ).T
    assert (objectives[2::3] < objectives[::3]).all()
    assert n_pieces[-1] == 150
    assert n_tokens[-1] > n_tokens[1]


@pytest.mark.filterwarnings("ignore:the text yields only")
@pytest.mark.parametrize("size", [300, 10**6])
def test_every_piece_is_the_best_way_to_spell_itself(size):
    model = trained(fasttok, prose(300), vocab_size=size).model
    segmenter = model._segmenter()
    assert [[id for id, _ in segmenter.tokenize(text)] for text, _ in model.vocab] == [
        [id] for id in range(len(model.vocab))
    ]
