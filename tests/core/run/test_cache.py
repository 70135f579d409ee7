"""The word cache: it changes no ids, keeps frequent words, and serves all threads."""

import random
import string
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fasttok
from fasttok import models, pre_tokenizers

LETTERS = string.ascii_lowercase


def speller():
    """A tokenizer whose ids are the text's own letters, so that any text has a known answer."""
    vocab = {prefix + letter: ord(letter) for letter in LETTERS for prefix in ("", "##")}
    model = models.WordPiece(vocab, max_input_chars_per_word=10_000)
    return fasttok.Tokenizer(model, pre_tokenizer=pre_tokenizers.WhitespaceSplit())


def random_words(seed, n_words, length):
    """Return texts of a thousand words each."""
    letters = np.random.default_rng(seed).integers(ord("a"), ord("z") + 1, (n_words, length + 1), np.uint8)
    letters[:, 0] = ord(" ")
    return [row.tobytes().decode() for row in letters.reshape(-1, 1000 * (length + 1))]


def check(tokenizer, texts, threads=1):
    ids = tokenizer.encode_batch(texts, threads=threads).ids
    assert ids.astype(np.uint8).tobytes().decode() == "".join(texts).replace(" ", "")


@pytest.mark.portable
def test_words_that_differ_in_one_byte_or_in_length_are_told_apart():
    words = [
        "a" * at + last + "a" * (length - at - 1)
        for length in (1, 2, 7, 8, 9, 31, 32, 33, 64, 65, 254, 255, 256, 1023, 1025, 3000)
        for at in {0, length // 2, min(length, 32) - 1, length - 1}
        for last in "ab"
    ] * 3
    random.Random(0).shuffle(words)
    tokenizer = speller()
    check(tokenizer, [" ".join(words)])
    check(tokenizer, words)


@pytest.mark.parametrize("threads", [1, 8])
def test_frequent_words_outlive_full_tables(threads):
    tokenizer, frequent = speller(), random_words(0, 2000, 7)
    encoder = tokenizer._pipeline._encoder
    for seed in range(1, 11):
        check(tokenizer, [*frequent, *random_words(seed, 30_000, 60)], threads)
    assert encoder.cache.generation >= 4
    n_misses = encoder.n_misses
    check(tokenizer, frequent, threads)
    assert encoder.n_misses - n_misses < 20
    check(tokenizer, random_words(1, 30_000, 60), threads)
    assert encoder.n_misses - n_misses > 29_000


def test_threads_share_what_any_of_them_has_met():
    tokenizer, texts = speller(), random_words(0, 50_000, 6)
    check(tokenizer, texts)
    n_misses = tokenizer._pipeline._encoder.n_misses
    check(tokenizer, texts * 8, threads=8)
    assert n_misses > 49_000 and tokenizer._pipeline._encoder.n_misses - n_misses < 500


def test_single_calls_keep_their_ids_while_other_threads_replace_the_table():
    tokenizer, frequent = speller(), random_words(0, 2000, 7)

    def work(seed):
        for text in random_words(seed, 10_000, 60):
            for each in (text, *frequent, text[:500]):
                assert bytes(tokenizer.encode(each)).decode() == each.replace(" ", "")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(1, 17)))
    assert tokenizer._pipeline._encoder.cache.generation >= 3


def test_a_table_that_many_workspaces_fill_a_little_each_is_replaced():
    tokenizer = fasttok.Tokenizer(
        models.WordPiece({"[UNK]": 0}), pre_tokenizer=pre_tokenizers.WhitespaceSplit()
    )
    for start in range(0, 25_000, 500):
        with pytest.raises(ValueError, match="surrogate"):  # The next call gets a new workspace.
            tokenizer.encode_batch([" ".join(map(str, range(start, start + 500))), "\ud800"])
    encoder, texts = tokenizer._pipeline._encoder, random_words(0, 2000, 7)
    tokenizer.encode_batch(texts)
    n_misses = encoder.n_misses
    tokenizer.encode_batch(texts)
    assert encoder.n_misses - n_misses < 20
