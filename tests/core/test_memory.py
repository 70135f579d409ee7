"""A failed allocation raises MemoryError, and calls leak nothing."""

import contextlib
import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fasttok
import support

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's account of memory, which AddressSanitizer distorts",
)
SLOW = pytest.mark.slow
KINDS = ["gpt2", "bert", "t5", "bpe", "unigram"]


@pytest.mark.parametrize(
    ("name", "growth"), [("bert", 6), ("bpe", 6), *(pytest.param(name, 1.4, marks=SLOW) for name in KINDS)]
)
def test_a_failed_allocation_raises_memory_error_and_spoils_nothing(name, growth):
    source = support.tokenizer_path(name) if name in support.HUB else name
    command = [sys.executable, Path(__file__).with_name("capped_calls.py"), source, str(growth)]
    # Without these, glibc would serve big blocks from memory that it kept, which the cap does not see.
    tuning = {"MALLOC_MMAP_THRESHOLD_": "16384", "MALLOC_TRIM_THRESHOLD_": "0", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | tuning, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert min(json.loads(done.stdout).values()) > 0, done.stdout


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_long_text_leaves_no_scratch_behind():
    searching = fasttok.Tokenizer(fasttok.models.Unigram([("?", 0.0), ("a" * 8, -1.0)], 0))
    shrinking = fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?"))
    shrinking.normalizer = fasttok.normalizers.Replace(fasttok.Regex("[ab]"), "")
    text = "a" * 8_000_000
    for tok in (searching, shrinking):
        before = resident_bytes()
        tok.count_tokens([text], threads=1)
        assert resident_bytes() - before < 64 << 20  # Each needs over 130 MB while it works.


def failing(call, *arguments):
    with contextlib.suppress(ValueError, TypeError):
        call(*arguments)
        pytest.fail("the call succeeded")


TEXT, BROKEN = "Héllo, wörld 123", "Hello \ud800"
IDS, BAD_IDS = [1111, 2222, 3333], [1111, 10**9]
ARRAY, BATCH, BAD_BATCH = np.array(IDS), [TEXT, "a"], [TEXT, None]
CALLS = {
    "encode": lambda tok: tok.encode(TEXT),
    "decode": lambda tok: (tok.decode(IDS), tok.decode(ARRAY)),
    "encode_batch": lambda tok: tok.encode_batch(BATCH),
    "call": lambda tok: tok(BATCH, truncation=True, max_length=4),
    "failing encode": lambda tok: failing(tok.encode, BROKEN),
    "failing decode": lambda tok: failing(tok.decode, BAD_IDS),
    "failing encode_batch": lambda tok: failing(tok.encode_batch, BAD_BATCH),
}


@pytest.mark.parametrize("n_calls", [3000, pytest.param(1_000_000, marks=SLOW)])
@pytest.mark.parametrize("name", CALLS)
def test_calls_leak_nothing(name, n_calls):
    tok, call = support.load("gpt2"), CALLS[name]
    watched = [
        tok,
        tok._pipeline,
        TEXT,
        BROKEN,
        IDS,
        BAD_IDS,
        ARRAY,
        BATCH,
        BAD_BATCH,
        *IDS,
        *tok.encode(TEXT),
    ]
    watched = [value for value in watched if not (isinstance(value, int) and value <= 256)]  # shared by all

    def measure(n_calls):
        for _ in range(n_calls):
            call(tok)
        gc.collect()
        return resident_bytes(), sys.getallocatedblocks(), list(map(sys.getrefcount, watched))

    before, after = measure(1000), measure(n_calls)
    assert after[0] - before[0] < 2 << 20  # The smallest block, lost a million times, is 16 MB.
    assert after[1] - before[1] < 500
    assert after[2] == before[2]
