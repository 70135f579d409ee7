"""`truncate` and `chunk`."""

import random

import pytest

import support
from fasttok import Tokenizer
from fasttok._pipeline.encoding import Pipeline

NAMES = ["gpt2", "bert", "t5", "llama2"]
STORY = "The mill stood still. Nobody came.\n\nThe miller slept until noon, and then he left. It rained."


@pytest.fixture
def bytes_tok():
    return Tokenizer.from_pretrained("bytes")


def texts_for(name):
    rng = random.Random(name)
    real = [text for corpus in support.CORPORA for text in support.corpus_sample(corpus, 6000, 3000)]
    return real + [support.hard_text(rng, 80) for _ in range(40)]


def reference_count(name, text):
    return len(support.reference(name).encode(text, add_special_tokens=False))


@pytest.mark.parametrize("name", NAMES)
def test_chunks_join_to_the_text_and_each_fits(name):
    tok = support.load(name)
    for text, limit in zip(texts_for(name), random.Random(0).choices([20, 33, 200], k=999), strict=False):
        chunks = tok.chunk(text, limit)
        assert "".join(chunks) == text
        assert all(chunk and reference_count(name, chunk) <= limit for chunk in chunks)
        assert all(reference_count(name, chunk) >= min(limit // 2, limit - 20) for chunk in chunks[:-1])


@pytest.mark.parametrize("name", NAMES)
def test_a_truncated_text_is_a_prefix_that_fits(name):
    tok = support.load(name)
    for text in texts_for(name):
        n_tokens = reference_count(name, text)
        assert tok.truncate(text, n_tokens) == text == tok.truncate(text, 10**30)
        for limit in (0, 1, 7, n_tokens // 2):
            kept = tok.truncate(text, limit)
            assert text.startswith(kept)
            assert limit - 32 <= reference_count(name, kept) <= limit


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("space", [" ", ""])
def test_overlapping_chunks_cover_the_text_in_order(name, space):
    tok = support.load(name)
    text = space.join(f"{number}," for number in range(1000, 1400))
    start = end = 0
    for chunk in tok.chunk(text, 50, overlap=12):
        start = text.index(chunk, start)
        assert start <= end < start + len(chunk)
        assert reference_count(name, chunk) <= 50
        assert end == 0 or 6 <= reference_count(name, text[start:end]) <= 12
        end = start + len(chunk)
    assert end == len(text)


@pytest.mark.parametrize(
    ("text", "limit", "kept"),
    [
        (STORY, 60, "The mill stood still. Nobody came.\n\n"),
        (STORY, 30, "The mill stood still."),
        (STORY, 12, "The mill"),
        (STORY, 2, "Th"),
        ('He said "go." Then he went', 22, 'He said "go."'),
        ("A whole one. And a\nwrapped one", 22, "A whole one."),
        ("x = first(1)\r\ny = second(2)", 20, "x = first(1)\r\n"),
        ("下雨了。我们在家", 20, "下雨了。"),
        ("a " + "中" * 100, 62, "a " + "中" * 20),
        ("cafe\u0301s", 5, "caf"),
        ("🇫🇷🇩🇪", 12, "🇫🇷"),
        ("x👩‍🔬", 10, "x"),
        ("中", 2, ""),
    ],
)
def test_the_cut_is_at_the_strongest_end_that_is_near(bytes_tok, text, limit, kept):
    assert bytes_tok.truncate(text, limit) == kept


def test_truncating_reads_little_more_than_it_keeps(bytes_tok, monkeypatch):
    lengths, count = [], Pipeline.count
    monkeypatch.setattr(Pipeline, "count", lambda *given: lengths.append(len(given[1])) or count(*given))
    assert len(bytes_tok.truncate("word " * 1_000_000, 100)) == 99
    assert 100 < sum(lengths) < 2000


def test_an_overlap_gives_way_to_the_next_character(bytes_tok):
    assert bytes_tok.chunk("a b c🍵", 5, overlap=4) == ["a b", " b c", "🍵"]
    assert bytes_tok.chunk("", 5) == []


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tok: tok.chunk("ab🍵", 3), ValueError, "'🍵' at position 2 takes 4 tokens"),
        (lambda tok: tok.chunk("a", 0), ValueError, "max_tokens"),
        (lambda tok: tok.chunk("a", 4, overlap=4), ValueError, "overlap must be a whole number from 0 to 3"),
        (lambda tok: tok.truncate("a", -1), ValueError, "max_tokens"),
        (lambda tok: tok.truncate(["a"], 1), TypeError, "expected a str"),
        (lambda tok: tok.with_sampling(dropout=0.5).truncate("a", 1), ValueError, "samples"),
    ],
)
def test_what_cannot_be_met_is_refused(bytes_tok, call, error, message):
    with pytest.raises(error, match=message):
        call(bytes_tok)
