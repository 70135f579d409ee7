import csv
import functools
import itertools
import math
import random
import statistics
import string
from collections import Counter

import numpy as np
import pytest

import fasttok
from fasttok import analysis
from support import corpus_sample, data_path, hard_text, load, reference


def test_codes_of_a_textbook_distribution():
    stats = analysis.code_stats([45, 13, 12, 16, 9, 5, 0, 0, 0])
    assert (stats.n_types, stats.fixed_bits, stats.huffman_bits) == (6, 4, 2.24)
    assert stats.entropy == pytest.approx(2.21988, abs=1e-5)
    assert stats.redundancy == pytest.approx(1 - 2.21988 / math.log2(6), abs=1e-5)
    renyi = math.log2(sum((count / 100) ** 2.5 for count in (45, 13, 12, 16, 9, 5))) / -1.5
    assert stats.renyi_efficiency == pytest.approx(renyi / math.log2(9))


def test_huffman_length_is_the_least_of_any_prefix_code():
    rng = random.Random(0)
    codes = [code for code in itertools.product(range(1, 5), repeat=5) if sum(2**-n for n in code) <= 1]
    for _ in range(50):
        counts = [rng.randint(1, 40) for _ in range(5)]
        assert analysis.code_stats(counts).huffman_bits == min(np.dot(codes, counts)) / sum(counts)


@pytest.mark.parametrize("alpha", [0, 1, 2.5, 5000])
def test_an_even_distribution_is_fully_efficient(alpha):
    assert analysis.code_stats([7] * 16, alpha=alpha).renyi_efficiency == pytest.approx(1)


def test_a_single_type_has_no_entropy_and_takes_one_bit():
    assert analysis.code_stats({"a": 9}) == analysis.CodeStats(1, 0, 0, 1, 1, 1)


def test_zipf_fits_recover_known_exponents():
    ranks = analysis.rank_frequency([0, *(round(1e9 * rank**-1.2) for rank in range(500, 0, -1))])
    assert (ranks.fit.a, ranks.fit.b, ranks.fit.r_squared) == pytest.approx((1e9, -1.2, 1), rel=1e-5)
    assert ranks.fit(ranks.x) == pytest.approx(ranks.y, rel=1e-5)
    lengths = analysis.length_frequency({"a": 40, "b": 32, "ab": 9, "abc": 4, "unused": 0})
    assert (lengths.fit.a, lengths.fit.b, lengths.n.tolist()) == (
        pytest.approx(36),
        pytest.approx(-2),
        [2, 1, 1],
    )
    assert analysis.rank_frequency([5]).fit is None


def test_rank_fit_weighs_every_decade_alike():
    table = analysis.rank_frequency(analysis.count_words(texts=corpus_sample("en", 300_000, 5000)))
    b, log_a = np.polyfit(np.log(table.x), np.log(table.y), 1, w=table.x**-0.5)
    assert (table.fit.a, table.fit.b) == pytest.approx((math.exp(log_a), b))
    assert table.fit.b == pytest.approx(-1, abs=0.15)


def test_word_lengths_weigh_words_by_use():
    rng = random.Random(1)
    for _ in range(50):
        words = ["x" * rng.randint(1, 9) for _ in range(rng.randint(1, 12))]
        lengths, sizes = analysis.word_lengths(Counter(words)), list(map(len, words))
        assert (lengths.median, lengths.mean) == (statistics.median(sizes), pytest.approx(np.mean(sizes)))


def test_menzerath_reproduces_gerlachs_german_table():
    n_words, means = [2391, 6343, 4989, 1159, 112, 13], [4.53, 3.25, 2.93, 2.78, 2.65, 2.58]
    words = []
    for n_pieces, (n, mean) in enumerate(zip(n_words, means, strict=True), 1):
        pieces = ["x" * len(part) for part in np.array_split(range(round(n * n_pieces * mean)), n * n_pieces)]
        words += [pieces[start : start + n_pieces] for start in range(0, len(pieces), n_pieces)]
    table = analysis.menzerath(words)
    assert (table.x.tolist(), table.n.tolist(), table.y.round(2).tolist()) == (
        [1, 2, 3, 4, 5, 6],
        n_words,
        means,
    )
    assert (table.fit.a, table.fit.b, table.fit.c) == pytest.approx((4.09, -0.561, 0.093), abs=0.005)
    fit = analysis.fit_law(table.x, means, exponential=True)
    assert (round(fit.a, 2), round(fit.b, 3), round(fit.c, 3)) == (4.09, -0.561, 0.093)


def test_evenness_averages_by_word_length():
    table = analysis.evenness([("a", "bcde"), ("ab", "cd", "e"), ("abcde",), ("a", "b")])
    assert (table.x.tolist(), table.y.tolist(), table.n.tolist()) == ([2, 5], [0, 4 / 3], [1, 3])


def test_merge_curve_reproduces_the_published_english_curve():
    text = data_path("turning-point/eng.txt").read_text(encoding="utf-8").lower()
    words = Counter(word for word in text.split() if word not in set(string.punctuation))
    curve = analysis.merge_curve(words, 350)
    assert curve.turning_point in (134, 135)
    assert 0.067 <= curve.redundancy.min() <= 0.069
    with data_path("turning-point/eng.measures.tsv").open() as file:
        published = list(csv.DictReader(file, delimiter="\t"))
    # Where two pairs are equally common, the other may come first, and the curves part for a step.
    errors = abs(curve.entropy - [float(row["entropy"]) for row in published])
    assert np.median(errors) < 0.002
    assert errors.max() < 0.03
    assert curve.n_tokens == pytest.approx([int(row["tokens"]) for row in published], rel=0.002)


def test_merge_curve_gives_the_trade_off_until_words_are_whole():
    curve = analysis.merge_curve({"abc": 3, "ab": 1}, 10)
    assert curve.n_tokens.tolist() == [11, 8, 5, 4]
    assert curve.vocab_size.tolist() == [4, 5, 6, 7]
    assert curve.chars_per_token.tolist() == [1, 11 / 8, 11 / 5, 11 / 4]


def test_boundaries_are_summed_over_words_with_the_best_alternative():
    gold = [("un", "kind", "ness"), ("cat",), ("do", "ing", "s"), ("doing", "s")]
    scores = analysis.boundary_scores(
        [("doing", "s"), ("un", "kin", "dness"), ("c", "at"), ("oth", "er")], gold
    )
    assert scores == analysis.BoundaryScores(2 / 4, 2 / 3, 4 / 7, 3, 4, 3, 2)
    assert analysis.boundary_scores([("cat",)], [("cat",)]).f1 == 0


@pytest.mark.parametrize("name", ["gpt2", "bert-cased", "t5", "llama2"])
def test_words_are_cut_as_in_running_text(name):
    words = ["tokenization", "unbelievably", "the", "Morphologically", "zxqv"]
    for word, pieces in zip(words, analysis.segment_words(load(name), words), strict=True):
        tokens = reference(name).encode(f"so {word}", add_special_tokens=False).tokens[1:]
        assert pieces == tuple(filter(None, (token.lstrip("Ġ▁#") for token in tokens)))


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlmr"])
def test_pieces_always_spell_the_word(name):
    rng = random.Random(2)
    words = [text for _ in range(1000) if (text := hard_text(rng, 6))]
    cut = analysis.segment_words(load(name), words)
    assert ["".join(pieces) for pieces in cut] == words
    assert all(map(all, cut))


def test_tokens_that_share_a_character_are_one_piece():
    assert analysis.segment_words(fasttok.Tokenizer.from_pretrained("bytes"), ["año"]) == [("a", "ñ", "o")]


@pytest.mark.parametrize(("name", "unknown"), [("gpt2", None), ("bert", "[UNK]"), ("llama2", "<unk>")])
def test_token_stats_agree_with_the_reference_encodings(name, unknown):
    texts = [*corpus_sample("multi", 20_000, 2000), *corpus_sample("cjk", 20_000, 2000), ""]
    encodings = reference(name).encode_batch(texts, add_special_tokens=False)
    tokens = [token for encoding in encodings for token in encoding.tokens]
    whole = "".join(texts)
    stats = analysis.token_stats(load(name), texts=texts)
    assert dict(enumerate(stats.counts)) == dict.fromkeys(range(len(load(name))), 0) | Counter(
        id for encoding in encodings for id in encoding.ids
    )
    assert (stats.n_documents, stats.n_chars, stats.n_bytes) == (len(texts), len(whole), len(whole.encode()))
    assert stats.tokens_per_word == len(tokens) / sum(len(text.split()) for text in texts)
    assert stats.unknown_rate == tokens.count(unknown) / len(tokens)
    assert stats.byte_fallback_rate == sum(token.startswith("<0x") for token in tokens) / len(tokens)
    assert stats.vocabulary_use == len(set(tokens)) / len(load(name))
    is_partial = functools.cache(lambda id: "\ufffd" in reference(name).decode([id]))
    n_partial = sum(is_partial(id) for encoding in encodings for id in encoding.ids)
    assert stats.partial_char_rate == n_partial / len(tokens)


def test_bits_per_character_under_both_codes():
    stats = analysis.token_stats(fasttok.train(texts=["abcd"], model="char"), texts=["aaaabbcd"])
    assert (stats.fixed_bits_per_char, stats.huffman_bits_per_char) == (3, 1.75)


def test_words_are_runs_of_letters_with_their_marks():
    words = analysis.count_words(texts=["नमस्ते, it's 3rd", "می\u200cروم it"])
    assert words == {"नमस्ते": 1, "it": 2, "s": 1, "rd": 1, "می\u200cروم": 1}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: analysis.code_stats([0, 0]), ValueError, "nothing to measure"),
        (lambda: analysis.code_stats([0.5]), ValueError, "whole"),
        (lambda: analysis.code_stats("text"), TypeError, "counts must be"),
        (lambda: analysis.code_stats([1], alpha=-1), ValueError, "alpha"),
        (lambda: analysis.merge_curve(["a", "b"], 1), TypeError, "must map each word"),
        (lambda: analysis.merge_curve({"ab": 1}, -1), ValueError, "n_merges"),
        (lambda: analysis.menzerath(["word"]), TypeError, "as its pieces"),
        (lambda: analysis.evenness([("a", "")]), ValueError, "no empty one"),
        (lambda: analysis.fit_law([1, 1], [2, 3]), ValueError, "different values"),
        (lambda: analysis.fit_law([0, 1], [2, 3]), ValueError, "positive"),
        (lambda: analysis.boundary_scores([("a",)], [("b",)]), ValueError, "gold word 'b'"),
        (lambda: analysis.segment_words(load("gpt2"), ["a", ""]), ValueError, "word 1 is empty"),
        (lambda: analysis.token_stats(load("gpt2"), texts=[" "]), ValueError, "no text"),
        (lambda: analysis.language_costs(load("gpt2"), {"de": "ja"}), ValueError, "no English.*'de'"),
    ],
)
def test_bad_arguments_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
