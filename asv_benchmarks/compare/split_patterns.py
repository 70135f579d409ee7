"""Time GPT-2's encoder on a JSONL file with each way of splitting, in MB per second of processor time."""

import argparse
import json
import sys
import time
from pathlib import Path

import fasttok

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from benchmarks.common import HUB
from benchmarks.splitting import SPLITS, with_split


def seconds(tokenizer, texts):
    start = time.process_time()
    tokenizer.encode_batch(texts, threads=1)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help='a plain JSONL file with a "text" field')
    with parser.parse_args().corpus.open(encoding="utf-8-sig") as lines:
        texts = [json.loads(line)["text"] for line in lines if line.strip()]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print("method   cold   warm")
    for method in SPLITS:
        tokenizer = with_split(fasttok.Tokenizer.from_pretrained(HUB["byte-bpe"]), method)
        tokenizer.encode("")
        cold, *warm = (megabytes / seconds(tokenizer, texts) for _ in range(6))
        print(f"{method:6} {cold:6.0f} {max(warm):6.0f}")


if __name__ == "__main__":
    main()
