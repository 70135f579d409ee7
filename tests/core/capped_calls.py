"""Run by test_memory.py: print how often each call raised MemoryError as a cap on memory rose.

Each try is a fork of one state, so that one allocation after another is the one to fail.
"""

import json
import os
import resource
import sys
import traceback
from pathlib import Path

import numpy as np

import fasttok

RIGHT, NO_MEMORY, WRONG = 0, 3, 4
TEXT = "Ünïcode, and 12 words. " * 20_000 + "z" * 60_000
IDS = np.tile(np.arange(1000, 2000), 1000)
WORDS = [f"{number * 7919:x}" for number in range(3000)]

# numpy 2.4 allocates a ufunc's casting buffers after it has released the GIL, and segfaults in
# PyErr_NoMemory if that fails. Buffers this small come from malloc's free lists, out of the cap's reach.
np.setbufsize(16)


def calls_of(name):
    """Return calls that take a scale. At a small one they import and compile all that they need."""
    if name in ("bpe", "unigram"):
        options = {"model": name, "vocab_size": 300, "threads": 1}
        return {"train": lambda n: fasttok.train(texts=WORDS[: 300 * n], **options).get_vocab()}
    tok = fasttok.Tokenizer.from_pretrained(name)
    return {
        "load": lambda n: fasttok.Tokenizer.from_pretrained(name).encode("a b"),
        "encode": lambda n: tok.encode(TEXT[-(4**n) :], verbose=False),
        "encode_batch": lambda n: tok.encode_batch([TEXT[-(4**n) :], "a"], threads=1).ids.tobytes(),
        "call": lambda n: tok(TEXT[: 3**n], return_offsets_mapping=True, verbose=False)["offset_mapping"],
        "decode": lambda n: tok.decode(IDS[: 4**n]),
    }


def try_under_cap(call, n_spare_bytes):
    small = call(1)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + n_spare_bytes, limits[1]))
    try:
        result = call(10)
    except MemoryError:
        result = None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    if result is None:
        return NO_MEMORY if call(1) == small else WRONG
    return RIGHT if result == call(10) else WRONG


def in_child(*arguments):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        os._exit(try_under_cap(*arguments))
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def count_failures(name, call, growth):
    call(1)
    n_failures = 0
    while (outcome := in_child(call, int(65536 * growth**n_failures))) == NO_MEMORY:
        n_failures += 1
    if outcome != RIGHT:
        sys.exit(f"{name} ended with {outcome} after {n_failures} clean failures")
    return n_failures


if __name__ == "__main__":
    calls, growth = calls_of(sys.argv[1]), float(sys.argv[2])
    print(json.dumps({name: count_failures(name, call, growth) for name, call in calls.items()}))
