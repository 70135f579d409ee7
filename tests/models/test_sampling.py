"""Random segmentations and n-best lists, against exact probabilities and the reference libraries."""

import io
import itertools
import math
import pickle
from collections import Counter

import pytest
import sentencepiece
import tokenizers

from fasttok import Tokenizer, models, pre_tokenizers
from support import hub_file, load
from support.models import assert_frequencies, path_probabilities, scored_paths

SCORES = {"a": -1.5, "é": -2.0, "你": -2.75, "aé": -2.5, "éa": -3.125, "aéa": -4.3, "a你": -3.9, " ": -0.5}
N_DRAWS = 20_000
SENTENCES = ["Tokenization of unbelievably international text", "a  b", "naïve 你好 café", "", "walked 1234"]


def unigram(**options):
    return Tokenizer(models.Unigram(list(SCORES.items()), **options))


def draw(tokenizer, text):
    rows = Counter(map(tuple, tokenizer.encode_batch([text] * N_DRAWS, add_special_tokens=False).tolist()))
    return Counter({tuple(map(tokenizer.id_to_token, row)): count for row, count in rows.items()})


@pytest.fixture(scope="module")
def spiece():
    path = hub_file("t5", "spiece.model")
    return Tokenizer.from_pretrained(path), sentencepiece.SentencePieceProcessor(model_file=str(path))


@pytest.mark.parametrize(
    ("alpha", "n_best"), [(1.0, None), (0.2, None), (0.0, None), (0.5, 3), (1.0, 1), (0.3, 500)]
)
def test_unigram_draws_follow_the_lattice(alpha, n_best):
    tokenizer = unigram().with_sampling(alpha=alpha, nbest_size=n_best, seed=1)
    assert_frequencies(draw(tokenizer, "aéaéa你"), path_probabilities("aéaéa你", SCORES, alpha, n_best))


def test_words_are_drawn_independently():
    tokenizer = unigram()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "isolated")
    samples = draw(tokenizer.with_sampling(alpha=0.5, seed=2), "aéa aéa")
    assert_frequencies(samples, path_probabilities("aéa aéa", SCORES, 0.5))


def test_a_model_with_alpha_samples_as_it_does_in_tokenizers():
    assert set(draw(unigram(alpha=0.5, nbest_size=2), "aéa")) == set(
        path_probabilities("aéa", SCORES, 0.5, 2)
    )
    assert len(draw(unigram(alpha=0.0), "aéa")) == 1


def test_a_character_without_a_piece_of_its_own_is_not_drawn_as_unknown_when_there_is_no_unk_id():
    tokenizer = Tokenizer(models.Unigram([("a", -1.0), ("ab", -1.0)]))
    assert draw(tokenizer.with_sampling(alpha=0.0, seed=0), "ab") == {("ab",): N_DRAWS}
    assert tokenizer.encode_nbest("ab", 5) == [[1]]
    with pytest.raises(ValueError, match="unk_id"):
        tokenizer.with_sampling(alpha=1.0).encode("bab")


@pytest.mark.parametrize("n_best", [None, 4])
def test_sentencepiece_draws_follow_the_lattice_of_the_whole_text(spiece, n_best):
    ours, theirs = spiece
    scores = {theirs.id_to_piece(id): theirs.get_score(id) for id in range(3, len(theirs))}
    samples = draw(ours.with_sampling(alpha=0.2, nbest_size=n_best, seed=3), "the cat")
    assert_frequencies(samples, path_probabilities("▁the▁cat", scores, 0.2, n_best))


@pytest.mark.parametrize("text", SENTENCES)
def test_nbest_has_the_scores_of_sentencepiece(spiece, text):
    ours, theirs = spiece
    found, expected = ours.encode_nbest(text, 30), theirs.nbest_encode(text, nbest_size=30)
    assert found[0] == ours.encode(text)
    assert len(set(map(tuple, found))) == len(found)
    assert {theirs.decode(ids) for ids in found} == {theirs.decode(expected[0])}
    totals = [[sum(map(theirs.get_score, ids)) for ids in rows] for rows in (found, expected)]
    assert totals[0] == pytest.approx(totals[1], abs=1e-3)


def test_nbest_ranks_the_whole_text_and_keeps_special_tokens():
    tokenizer = load("t5")
    scores = dict(tokenizer.model.vocab)
    rows = tokenizer.encode_nbest("the<extra_id_0>cat", 12)
    assert rows[0] == tokenizer.encode("the<extra_id_0>cat")
    halves = itertools.product(scored_paths("▁the", scores).items(), scored_paths("▁cat", scores).items())
    expected = sorted(halves, key=lambda pair: -pair[0][1] - pair[1][1])[:12]
    assert [list(map(tokenizer.id_to_token, row)) for row in rows] == [
        [*first, "<extra_id_0>", *second, "</s>"] for (first, _), (second, _) in expected
    ]


def bpe_arguments(merges):
    tokens = dict.fromkeys([*"abcd", *map("".join, merges)])
    return {token: id for id, token in enumerate(tokens)}, merges


@pytest.mark.parametrize("p", [0.0, 0.1, 0.5, 1.0])
def test_dropout_passes_over_each_merge_anew_at_each_step(p):
    tokenizer = Tokenizer(models.BPE(*bpe_arguments([("a", "b"), ("c", "d"), ("ab", "cd")])))
    q = 1 - p
    both = q * q + p * q * q  # ab and then cd; or ab passed over, cd, and then ab
    expected = {
        ("a", "b", "c", "d"): p * p,
        ("ab", "c", "d"): q * p,
        ("a", "b", "cd"): p * q * p,
        ("ab", "cd"): both * p,
        ("abcd",): both * q,
    }
    assert sum(expected.values()) == pytest.approx(1)
    assert_frequencies(draw(tokenizer.with_sampling(dropout=p, seed=4), "abcd"), expected)


def test_dropout_of_overlapping_merges_is_as_frequent_as_in_tokenizers():
    arguments = bpe_arguments([("b", "c"), ("a", "b"), ("c", "d"), ("a", "bc"), ("ab", "cd"), ("d", "a")])
    ours = draw(Tokenizer(models.BPE(*arguments)).with_sampling(dropout=0.4, seed=5), "abcdab")
    model = tokenizers.models.BPE(*arguments, dropout=0.4)
    theirs = Counter(tuple(token.value for token in model.tokenize("abcdab")) for _ in range(N_DRAWS))
    for path in ours | theirs:  # The reference takes no seed: six deviations fail once in a billion.
        assert abs(ours[path] - theirs[path]) <= 6 * math.sqrt(ours[path] + theirs[path]), path


@pytest.mark.parametrize(
    ("name", "options"), [("gpt2", {"dropout": 0.2}), ("t5", {"alpha": 0.2}), ("t5", {"nbest_size": 4})]
)
def test_a_seed_fixes_the_ids_at_any_thread_count(name, options):
    texts = [" ".join(SENTENCES) * 20] * 400  # enough for several tasks

    def two_epochs(tokenizer, threads):
        return [tokenizer.encode_batch(texts, threads=threads).ids.tobytes() for _ in range(2)]

    sampler = load(name).with_sampling(**options, seed=7)
    copy = pickle.loads(pickle.dumps(sampler))
    first, second = two_epochs(sampler, 1)
    assert first != second
    assert two_epochs(copy, 3) == [first, second]
    other = load(name).with_sampling(**options, seed=8)
    ids = other.encode(texts[0])
    assert ids != load(name).with_sampling(**options, seed=7).encode(texts[0])
    assert other.decode(ids) == other.decode(load(name).encode(texts[0]))


def test_dropout_applies_to_a_sentencepiece_bpe_model(tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES * 5),
        model_writer=model,
        model_type="bpe",
        vocab_size=80,
        minloglevel=2,
    )
    (tmp_path / "bpe.model").write_bytes(model.getvalue())
    tokenizer = Tokenizer.from_pretrained(tmp_path / "bpe.model")
    samples = draw(tokenizer.with_sampling(dropout=0.3, seed=0), "international")
    assert {"".join(path) for path in samples} == {"▁international"}
    assert len(samples) > 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: unigram().with_sampling(), "either dropout"),
        (lambda: unigram().with_sampling(dropout=0.1, alpha=0.1), "either dropout"),
        (lambda: unigram().with_sampling(dropout=0.1), "needs a BPE"),
        (lambda: unigram().with_sampling(alpha=math.nan), "alpha"),
        (lambda: unigram().with_sampling(nbest_size=0), "nbest_size"),
        (lambda: unigram().with_sampling(nbest_size=1025), "1,024"),
        (lambda: unigram().with_sampling(alpha=1, seed=-1), "seed"),
        (lambda: unigram().encode_nbest("a", 0), "1,024"),
        (lambda: models.Unigram(alpha=-1.0), "alpha"),
        (lambda: models.Unigram(alpha=1.0, nbest_size=-5), "nbest_size"),
        (lambda: Tokenizer(models.BPE()).with_sampling(alpha=0.1), "needs a Unigram"),
        (lambda: Tokenizer(models.BPE()).with_sampling(dropout=2), "dropout"),
        (lambda: Tokenizer(models.BPE()).encode_nbest("a", 2), "needs a Unigram"),
        (lambda: unigram().with_segmentation("best"), "'greedy' or 'shortest'"),
    ],
)
def test_options_that_do_not_fit_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("split_special", [False, True])
def test_the_best_of_an_nbest_list_treats_special_text_as_encode_does(split_special):
    tok = Tokenizer(models.Unigram([("a", -1.0), ("b", -1.0)]))
    tok.add_special_tokens(["ab"])
    tok.split_special_tokens = split_special
    assert tok.encode_nbest("ab", 1) == [tok.encode("ab")] == [[0, 1] if split_special else [2]]
