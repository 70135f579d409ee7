"""Work goes on where the system refuses a thread, as it does under a cap on memory."""

import threading

import pytest

import fasttok

TEXTS = [f"ab {number} cd " * 20_000 for number in range(20)]


def encode_batch(threads, folder):
    return fasttok.Tokenizer.from_pretrained("bytes").encode_batch(TEXTS, threads=threads).ids.tobytes()


def encode_corpus(threads, folder):
    output = folder / f"{threads}.npy"
    fasttok.encode_corpus(
        fasttok.Tokenizer.from_pretrained("bytes"), texts=TEXTS, output=output, threads=threads
    )
    return output.read_bytes()


def train(threads, folder):
    return fasttok.train(texts=TEXTS, vocab_size=270, threads=threads).get_vocab()


@pytest.mark.parametrize("n_allowed", [0, 1])
@pytest.mark.parametrize("job", [encode_batch, encode_corpus, train])
def test_the_threads_that_could_start_do_the_work(job, n_allowed, monkeypatch, tmp_path):
    expected, start, tried = job(1, tmp_path), threading.Thread.start, []

    def start_or_refuse(thread):
        tried.append(thread)
        if len(tried) > n_allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_refuse)
    assert job(4, tmp_path) == expected
    assert len(tried) > n_allowed
