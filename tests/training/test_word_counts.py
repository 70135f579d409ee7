import collections
import random
import sqlite3
import threading

import numpy as np
import pytest
import tokenizers

import fasttok
from fasttok import normalizers, pre_tokenizers
from fasttok._sources import blocks, read_texts
from fasttok._spec.spec import Spec
from fasttok._training.sampling import sample_texts
from fasttok._training.words import WordCounts, count_words
from support import hard_text
from support.training import CYRILLIC, LATIN, prose

PIPELINES = {
    "none": lambda n, p: (None, None),
    "gpt2": lambda n, p: (None, p.ByteLevel(add_prefix_space=False)),
    "bert": lambda n, p: (n.BertNormalizer(), p.BertPreTokenizer()),
    "metaspace": lambda n, p: (n.NFKC(), p.Metaspace()),
    "first": lambda n, p: (n.Strip(), p.Metaspace(prepend_scheme="first")),
    "digits": lambda n, p: (n.Lowercase(), p.Sequence([p.Whitespace(), p.Digits(True), p.ByteLevel()])),
}
SPACES = Spec(fasttok.models.BPE(), pre_tokenizer=pre_tokenizers.WhitespaceSplit())


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)


@pytest.mark.parametrize("name", PIPELINES)
def test_the_words_are_those_of_the_reference_pipeline(name):
    rng = random.Random(1)
    texts = [hard_text(rng) for _ in range(600)] + list(prose(200))
    reference = tokenizers.Tokenizer(tokenizers.models.WordLevel())
    reference.normalizer, reference.pre_tokenizer = PIPELINES[name](
        tokenizers.normalizers, tokenizers.pre_tokenizers
    )
    reference.train_from_iterator(
        texts, tokenizers.trainers.WordLevelTrainer(vocab_size=10**6, show_progress=False)
    )

    spec = Spec(fasttok.models.WordLevel(), *PIPELINES[name](normalizers, pre_tokenizers))
    counts = count_words(spec, read_texts(texts=texts), 3).to_dict()

    expected = sorted(reference.get_vocab(), key=reference.token_to_id)
    assert sorted(counts, key=lambda word: (-counts[word], word)) == [word for word in expected if word]


def test_counts_and_order_are_the_same_at_any_thread_count():
    rng = random.Random(2)  # More words than the cache has slots, of every length around a key's.
    texts = [
        " ".join(rng.randbytes(rng.randint(1, 10)).hex()[rng.randint(0, 1) :] for _ in range(100))
        for _ in range(1200)
    ]
    one, many = (count_words(SPACES, read_texts(texts=texts), threads) for threads in (1, 5))
    assert one.to_dict() == collections.Counter(" ".join(texts).split())
    assert list(many.to_dict().items()) == list(one.to_dict().items())
    assert (np.diff(one.counts) <= 0).all()


def test_words_that_differ_only_in_trailing_nuls_stay_apart():
    counts = {"a": 3, "a\0": 2, "a\0\0": 1, "\0": 5}
    assert WordCounts.from_dict(counts).to_dict() == counts


@pytest.mark.parametrize("counts", [{"a": -1}, {"a": 1.5}, {"abc": 2**61}])
def test_impossible_counts_are_refused(counts):
    with pytest.raises(ValueError, match="count"):
        WordCounts.from_dict(counts)


def test_an_iterator_is_read_only_on_the_calling_thread():
    database = sqlite3.connect(":memory:")
    database.execute("create table lines (text)")
    database.executemany("insert into lines values (?)", [(line,) for line in prose()])
    rows = (text for (text,) in database.execute("select text from lines"))
    assert count_words(SPACES, read_texts(texts=rows), 4).counts.sum() == len(" ".join(prose()).split())
    database.close()


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_error_while_reading_ends_every_thread(error):
    def texts():
        yield from prose()
        raise error

    n_threads = threading.active_count()
    with pytest.raises(error):
        count_words(SPACES, read_texts(texts=texts()), 4)
    assert threading.active_count() == n_threads


def sample(texts, n_texts, seed):
    return [
        block[row]
        for block in sample_texts(read_texts(texts=texts), n_texts, seed)
        for row in range(len(block))
    ]


def test_a_sample_depends_on_the_seed_and_not_on_the_blocks(monkeypatch):
    texts = [str(number) for number in range(5000)]
    drawn = sample(texts, 400, 1)
    assert len(set(drawn)) == 400
    assert 160 < sum(int(text) < 2500 for text in drawn) < 240
    assert sample(texts, 400, 2) != drawn
    assert sample(texts, 9000, 1) == texts
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    assert sample(texts, 400, 1) == drawn


def test_training_on_a_sample_sees_only_the_sample():
    texts = prose(600, (LATIN, CYRILLIC))
    sampled = fasttok.train(texts=texts, vocab_size=400, input_sentence_size=100, seed=7)
    assert sampled.get_vocab() == fasttok.train(texts=sample(texts, 100, 7), vocab_size=400).get_vocab()
