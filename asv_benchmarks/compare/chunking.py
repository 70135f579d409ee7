"""Time `Tokenizer.chunk` beside LangChain's recursive splitter, which counts with `tiktoken`, on one thread.

    python asv_benchmarks/compare/chunking.py TEXTS.jsonl [--megabytes 10] [--max-tokens 512] [--overlap 0]

The records' texts are joined into one, and cut for GPT-2's vocabulary. `tiktoken` checks that each chunk
fits. Both tokenizers are new, and loading them is not timed. The exit status is 1 below the target.
"""

import argparse
import json
import sys
import time

import tiktoken
from langchain_text_splitters import RecursiveCharacterTextSplitter
from tiktoken_ext.openai_public import r50k_pat_str

import fasttok

TARGET = 10


def read_text(path, n_bytes):
    texts = []
    with open(path, encoding="utf-8") as lines:
        while n_bytes > 0 and (line := lines.readline()):
            texts.append(json.loads(line)["text"])
            n_bytes -= len(texts[-1].encode())
    return "\n\n".join(texts)


def as_tiktoken(tok):
    """Build the encoding from the same vocabulary, which spares a second download."""
    ranks = {tok.token_bytes(id): id for id in range(tok.eos_token_id)}
    special = {tok.eos_token: tok.eos_token_id}
    return tiktoken.Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=special)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("texts")
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--max-tokens", type=int, default=512)
    parser.add_argument("--overlap", type=int, default=0)
    options = parser.parse_args()
    text, limit = read_text(options.texts, options.megabytes * 1e6), options.max_tokens
    tok = fasttok.Tokenizer.from_pretrained("openai-community/gpt2")
    encoding = as_tiktoken(tok)

    def count(chunk):
        return len(encoding.encode(chunk, allowed_special="all"))

    splitter = RecursiveCharacterTextSplitter(
        chunk_size=limit, chunk_overlap=options.overlap, length_function=count
    )
    splitters = {
        "fasttok": lambda text: tok.chunk(text, limit, overlap=options.overlap),
        "LangChain": splitter.split_text,
    }
    seconds = {}
    print(f"{len(text.encode()) / 1e6:.1f} MB")
    for name, split in splitters.items():
        start = time.process_time()
        chunks = split(text)
        seconds[name] = time.process_time() - start
        n_over = sum(count(chunk) > limit for chunk in chunks)
        print(f"{name:10} {seconds[name]:6.2f} s  {len(chunks):,} chunks, {n_over:,} over the budget")
        if n_over and name == "fasttok":
            return 1
    ratio = seconds["LangChain"] / seconds["fasttok"]
    print(f"{ratio:.1f}x; the target is {TARGET}x")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
