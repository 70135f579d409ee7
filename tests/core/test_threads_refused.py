"""Work goes on where the system refuses a thread, as it does under a cap on memory."""

import threading

import fasttok


def test_a_batch_is_encoded_by_the_threads_that_could_start(monkeypatch):
    tok, texts, refused = fasttok.Tokenizer.from_pretrained("bytes"), ["ab " * 50_000] * 20, []
    expected = tok.encode_batch(texts, threads=1)

    def refuse(thread):
        refused.append(thread)
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert tok.encode_batch(texts, threads=4).ids.tobytes() == expected.ids.tobytes()
    assert refused
