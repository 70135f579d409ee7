"""Show that hard input stays linear, and what 50,000 added tokens cost.

    python hard_input.py corpus.jsonl -t openai-community/gpt2 -t path/to/tokenizer.json

Prints, per tokenizer, the time for 10 MB of each kind of text over the time for 1 MB; then the time for the
corpus's first 20 MB with added tokens over the time without. One thread, cold cache, best of three.
"""

import argparse
import base64
import copy
import json
import random
import string
import time
from pathlib import Path

import fasttok

MB = 1_000_000
N_ADDED = 50_000


def hard_texts():
    rng = random.Random(0)
    return {
        "letter": "a" * (10 * MB),
        "spaces": " " * (10 * MB),
        "newlines": "\n" * (10 * MB),
        "digits": "".join(rng.choices(string.digits, k=10 * MB)),
        "base64": base64.b64encode(rng.randbytes(7_500_000)).decode(),
        "marks": "".join(rng.choices("\u0301\u0323\u0308\u0327", k=5 * MB)),
        "CJK": "".join(map(chr, rng.choices(range(0x4E00, 0x5E00), k=10 * MB // 3))),
    }


def seconds(tokenizer, texts):
    times = []
    for _ in range(3):
        cold = copy.copy(tokenizer)
        cold.encode("")
        cold._pipeline.find_cut(b"", 0)  # Builds the tables that only long texts need.
        start = time.process_time()
        cold.encode_batch(texts, threads=1)
        times.append(time.process_time() - start)
    return min(times)


def added_tokens():
    rng = random.Random(1)
    return {
        "tags": [f"<extra_{i}>" for i in range(N_ADDED)],
        "words": ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 12))) for _ in range(N_ADDED)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("-t", "--tokenizer", action="append", required=True)
    args = parser.parse_args()
    with open(args.corpus, "rb") as lines:
        corpus = [json.loads(line)["text"] for line in lines.readlines(20 * MB)]
    hard, added = hard_texts(), added_tokens()
    columns = [*hard, *(f"added {kind}" for kind in added)]
    print("| tokenizer |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in args.tokenizer:
        tokenizer, cells = fasttok.Tokenizer.from_pretrained(name), []
        for text in hard.values():
            long, short = seconds(tokenizer, [text]), seconds(tokenizer, [text[: len(text) // 10]])
            cells.append(f"{long / short:.1f} ({long:.2f} s)")
        plain = seconds(tokenizer, corpus)
        for tokens in added.values():
            larger = copy.copy(tokenizer)
            larger.add_tokens(tokens)
            cells.append(f"{seconds(larger, corpus) / plain:.2f}")
        label = Path(name).parent.name if Path(name).is_file() else Path(name).name
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
