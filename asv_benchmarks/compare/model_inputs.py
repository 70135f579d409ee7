"""Time the `transformers` calls of a preprocessing script, in fasttok and in `transformers`, in one run.

    python asv_benchmarks/compare/model_inputs.py [--texts FILE.jsonl] [--cpu-time] [TOKENIZER ...]

Both libraries get the same texts and must give the same result. Every timing has texts that neither has
seen, the two take turns, and the median counts. The exit status is 1 if a ratio misses its target.
"""

import argparse
import json
import os
import pydoc_data.topics
import statistics
import subprocess
import sys
import time

import numpy as np
from transformers import AutoTokenizer

import fasttok

BATCH_SIZE, N_ROUNDS, WORDS_PER_TEXT = 1000, 5, 12
PADDED = {"padding": True, "truncation": True, "return_tensors": "np"}
CASES = [
    ("padded batch to numpy", 20, lambda tok, texts: [tok(texts, **PADDED)]),
    ("the same with offsets", 10, lambda tok, texts: [tok(texts, **PADDED, return_offsets_mapping=True)]),
    ("tok(text), one by one", 5, lambda tok, texts: [tok(text) for text in texts]),
]


def short_texts(path):
    """Cut real prose into short texts; by default, that of Python's own reference manual."""
    n_texts = BATCH_SIZE * N_ROUNDS
    words = []
    if path is None:
        words = " ".join(pydoc_data.topics.topics.values()).split()
    else:
        with open(path, encoding="utf-8") as lines:
            while len(words) < n_texts * WORDS_PER_TEXT and (line := lines.readline()):
                words += json.loads(line)["text"].split()
    texts = [" ".join(words[i : i + WORDS_PER_TEXT]) for i in range(0, len(words), WORDS_PER_TEXT)]
    if len(texts) < n_texts:
        sys.exit(f"there are only {len(texts):,} short texts; {n_texts:,} are needed")
    return texts[:n_texts]


def compare(name, call, texts, clock):
    """Return the median milliseconds of each library. The first round builds tables, and is left out."""
    libraries = fasttok.Tokenizer.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    for tok in libraries:
        tok.pad_token = tok.pad_token or tok.eos_token
    seconds = [], []
    for start in range(0, len(texts), BATCH_SIZE):
        results = []
        for tok, times in zip(libraries, seconds, strict=True):
            before = clock()
            results.append(call(tok, texts[start : start + BATCH_SIZE]))
            times.append(clock() - before)
        for ours, theirs in zip(*results, strict=True):
            if list(ours) != list(theirs) or not all(np.array_equal(ours[key], theirs[key]) for key in ours):
                sys.exit(f"{name}: the results differ")
    return [1e3 * statistics.median(times[1:]) for times in seconds]


def import_seconds(module, clock):
    script = f"import time; t = time.{clock.__name__}(); import {module}; print(time.{clock.__name__}() - t)"
    # An installed package has its bytecode; let a checkout write its own.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return float(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, check=True, env=environment
        ).stdout
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "tokenizers", nargs="*", default=["google-bert/bert-base-uncased", "openai-community/gpt2"]
    )
    parser.add_argument("--texts", help="a JSONL file with a `text` field")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    texts = short_texts(args.texts)
    is_met = True
    print(
        f"| Tokenizer | {BATCH_SIZE:,} texts | fasttok, ms | transformers, ms | Ratio | Target |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name in args.tokenizers:
        for label, target, call in CASES:
            ours, theirs = compare(name, call, texts, clock)
            is_met &= theirs / ours >= target
            print(f"| {name} | {label} | {ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}× | {target}× |")
    rounds = [[import_seconds(module, clock) for module in ("fasttok", "numpy")] for _ in range(N_ROUNDS)]
    ours, numpy = 1e3 * np.median(rounds[1:], axis=0)
    print(f"\nimport fasttok {ours:.0f} ms, numpy {numpy:.0f} ms: {ours / numpy:.2f}× (target: 1.5×)")
    return 0 if is_met and ours <= 1.5 * numpy else 1


if __name__ == "__main__":
    sys.exit(main())
