import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext

import pytest

import support
from fasttok._chat.workers import in_workers
from fasttok.errors import InputError
from support.chat import PICKY, said, store, tokenizer_for
from support.corpus import small_blocks  # noqa: F401


@contextmanager
def another_thread():
    is_over = threading.Event()
    thread = threading.Thread(target=is_over.wait)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


STARTS = pytest.mark.parametrize("company", [nullcontext, another_thread], ids=["alone", "threaded"])


@STARTS
def test_workers_store_what_one_thread_stores(tmp_path, company):
    records = [
        [said("user", f"{i}? " * 200), said("assistant" if i % 50 else "critic", "A")] for i in range(200)
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in records))
    with company():
        got, expected = (
            store(tokenizer_for(PICKY), tmp_path / "in.jsonl", threads=n, on_error="skip") for n in (2, 1)
        )
    assert (got.ids, got.masks, got.summary.n_skipped) == (expected.ids, expected.masks, 4)


@pytest.mark.usefixtures("small_blocks")
def test_a_seeded_tokenizer_samples_alike_in_every_job(monkeypatch):
    monkeypatch.setattr("fasttok._corpus.write.first_pass.chat.MIN_WORKER_BYTES", 0)
    tok = support.load("smollm2").with_sampling(dropout=0.3, seed=1)
    tok.chat_template = PICKY.replace("<|start|>", "<|im_start|>").replace("<|end|>", "<|im_end|>")
    texts = ["Something rather different. " * 20, "Something <|im_end|> different. " * 20]
    records = [[said("user", text), said("assistant", text)] for text in texts * 20]
    first, *others = (store(tok, records, threads=n).ids for n in (1, 2, 1))
    assert others == [first, first] and len(set(map(tuple, first))) == len(records)
    with pytest.raises(InputError, match="a tokenizer that samples"):
        store(tok, [{"prompt": "Q", "chosen": "A", "rejected": "B"}])


@STARTS
def test_a_workers_error_and_its_death_reach_the_job(company):
    with company(), in_workers(eval, 1) as call:
        assert call("__import__('os').getpid()") != os.getpid()
        with pytest.raises(ZeroDivisionError):
            call("1 / 0")
        with pytest.raises(ChildProcessError, match="has ended"):
            call("__import__('os')._exit(1)")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("start", ["", "threading.Thread(target=time.sleep, args=[60]).start()"])
def test_workers_need_no_main_guard_and_end_with_a_killed_job(tmp_path, start):
    (tmp_path / "job.py").write_text(
        f"import os, threading, time\nfrom fasttok._chat.workers import in_workers\n{start}\n"
        "with in_workers(abs, 2) as call:\n    print(call(-1), flush=True)\n    os.kill(os.getpid(), 9)\n"
    )
    # The workers hold standard error, so it ends only when they have.
    done = subprocess.run([sys.executable, tmp_path / "job.py"], capture_output=True, timeout=50)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, b"1\n", b"")
