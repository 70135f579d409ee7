"""Race fasttok against the other tokenizers that are installed, on any JSONL files (Linux only).

    python race.py books.jsonl web.jsonl -t openai-community/gpt2 -t path/to/tokenizer.json --job batch
    python race.py --data path/to/test/data        # the standard corpora and tokenizers

Each timing is one pass by a new process, so caches start cold; the best round counts. A sample of each
library's results is compared with those of `tokenizers`. One that differs on over 1% of it is starred
and sets no bar; any difference of fasttok's ends the race. Prints a table of MB/s, or of loads per second.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
from peers import LIBRARIES

JOBS = ("batch", "warm", "file", "short", "decode", "load")
SLOW = {"tokenizers": 2e6, "sentencepiece": 3e6, "tiktoken": 6e6}  # bytes that these are timed on
N_CHECKED = 100
# The standard field. A name that is not on the hub is a folder of the test data.
CORPORA = ("web", "code", "cjk", "multi")
TOKENIZERS = (
    "gpt2",
    "llama3",
    "o200k_base",
    "qwen3.5",
    "deepseek-v3",
    "llama2",
    "gemma-3",
    "bert",
    "t5",
    "xlmr",
)
HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
}


def first_bytes(texts, n_bytes):
    totals = itertools.accumulate(len(text.encode()) for text in texts)
    return texts[: 1 + sum(1 for _ in itertools.takewhile(lambda total: total < n_bytes, totals))]


def prepare(job, library, texts, corpus, folder):
    """Return the call to time, and the texts that it handles."""
    if job == "short":
        texts = first_bytes([line for text in first_bytes(texts, 4e6) for line in text.splitlines()], 3e6)
        return lambda: [len(library.one(text)) for text in texts], texts
    if job == "decode":
        texts = first_bytes(texts, 10e6)
        rows = [np.asarray(row).tolist() for row in library.rows(library.batch(texts))]
        return lambda: [library.decode(row) for row in rows], texts
    if job == "file":
        return lambda: library.file(corpus, f"{folder}/ids.npy"), texts
    if job == "warm":
        library.batch(texts)
    return lambda: library.batch(texts), texts


def measure(job, name, tokenizer, corpus, field):
    """Return one library's speed, and checksums of a sample of its results."""
    with open(corpus, "rb") as lines:
        texts = [json.loads(line)[field] for line in lines]
    module = LIBRARIES[name].load_module()
    start = time.perf_counter()
    library = LIBRARIES[name](module, tokenizer)
    if job == "load":
        library.one("One sentence to encode.")
        speed = 1 / (time.perf_counter() - start)
    else:
        with tempfile.TemporaryDirectory() as folder:
            timed = first_bytes(texts, SLOW[name]) if name in SLOW else texts
            call, timed = prepare(job, library, timed, corpus, folder)
            start = time.perf_counter()
            _result = call()  # kept, so that freeing it is not timed
            seconds = time.perf_counter() - start
        speed = sum(len(text.encode()) for text in timed) / 1e6 / seconds
    rows = library.rows(library.batch(texts[:: max(1, len(texts) // N_CHECKED)]))
    rows = [np.asarray(row, np.uint32) for row in rows]
    results = [library.decode(row.tolist()).encode() if job == "decode" else row.tobytes() for row in rows]
    return speed, [zlib.crc32(result) for result in results]


def in_new_process(*arguments):
    """Not through `multiprocessing`: in its workers, fasttok and gigatoken each keep to one thread."""
    command = [sys.executable, __file__, "--pass", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


def race(job, names, tokenizer, corpus, field, n_rounds):
    """Return each library's best speed, and the share of the sample that it got wrong."""
    speed, expected = in_new_process("load" if job == "file" else job, "tokenizers", tokenizer, corpus, field)
    speeds, wrong = {} if job == "file" else {"tokenizers": speed}, {"tokenizers": 0.0}
    unraced = {"tokenizers", "tiktoken", "sentencepiece"} if job == "load" else {"tokenizers"}
    running = [name for name in names if name not in unraced]
    for _ in range(n_rounds):
        for name in running:
            try:
                speed, sums = in_new_process(job, name, tokenizer, corpus, field)
            except subprocess.CalledProcessError as error:  # A peer refuses the file, or lacks the job.
                if name == "fasttok":
                    raise SystemExit(error.stderr.decode()) from None
                continue
            speeds[name] = max(speed, speeds.get(name, 0))
            wrong[name] = 0.0 if name == "sentencepiece" else float(np.mean(np.not_equal(sums, expected)))
        bar = best_peer(speeds, wrong)
        running = [name for name in running if name == "fasttok" or speeds.get(name, 0) > bar / 2]
    if wrong["fasttok"]:
        raise SystemExit(f"fasttok differs from tokenizers with {tokenizer} on {corpus}")
    return speeds, wrong


def best_peer(speeds, wrong):
    return max(
        (speed for name, speed in speeds.items() if name != "fasttok" and wrong[name] <= 0.01), default=0
    )


def unpack(packed, folder):
    import zstandard

    folder.mkdir(exist_ok=True)
    with zstandard.open(packed) as source, open(folder / packed.stem, "wb") as target:
        shutil.copyfileobj(source, target)
    return target.name


def locate_corpus(corpus, data, scratch):
    if data and not Path(corpus).is_file():
        return unpack(data / "corpora" / f"{corpus}.jsonl.zst", scratch)
    return corpus


def locate(tokenizer, data, scratch):
    """Return a tokenizer's label, and its tokenizer.json, with its .model beside it if it has one."""
    if Path(tokenizer).is_file():
        return Path(tokenizer).parent.name, tokenizer
    if data and (stored := data / "tokenizers" / tokenizer).is_dir():
        for model in stored.glob("*.model.zst"):
            unpack(model, scratch / tokenizer)
        return tokenizer, unpack(stored / "tokenizer.json.zst", scratch / tokenizer)
    from huggingface_hub import snapshot_download

    folder = snapshot_download(HUB.get(tokenizer, tokenizer), allow_patterns=["tokenizer.json", "*.model"])
    return tokenizer.rpartition("/")[2], f"{folder}/tokenizer.json"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", help="uncompressed JSONL files, or names in --data")
    parser.add_argument(
        "-t", "--tokenizer", action="append", help="hub name, tokenizer.json, or name in --data"
    )
    parser.add_argument("--data", type=Path, help="a folder with corpora/NAME.jsonl.zst and tokenizers/NAME/")
    parser.add_argument("--job", choices=JOBS, default="batch")
    parser.add_argument("--field", default="text")
    parser.add_argument("--libraries", nargs="+", choices=list(LIBRARIES), default=list(LIBRARIES))
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not args.data and not (args.corpora and args.tokenizer):
        parser.error("give corpora and -t, or --data")
    return args


def main(args, scratch):
    corpora = [locate_corpus(corpus, args.data, scratch) for corpus in args.corpora or CORPORA]
    tokenizers = [locate(tokenizer, args.data, scratch) for tokenizer in args.tokenizer or TOKENIZERS]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-args.cpus :])
    wanted = {*args.libraries, "tokenizers", "fasttok"}
    names = [n for n in LIBRARIES if n in wanted and LIBRARIES[n].is_installed()]
    if absent := wanted.difference(names):
        print("not installed:", *sorted(absent), file=sys.stderr)
    print("| tokenizer | corpus |", " | ".join(names), "| ratio |\n" + "|---" * (len(names) + 3) + "|")
    ratios = []
    for (label, path), corpus in itertools.product(tokenizers, corpora):
        speeds, wrong = race(args.job, names, path, corpus, args.field, args.rounds)
        cells = [f"{speeds[n]:.1f}{'*' * (wrong[n] > 0.01)}" if n in speeds else "-" for n in names]
        ratio = "-"
        if bar := best_peer(speeds, wrong):
            ratios.append(speeds["fasttok"] / bar)
            ratio = f"{ratios[-1]:.2f}"
        print(f"| {label} | {Path(corpus).stem} |", " | ".join(cells), f"| {ratio} |", flush=True)
    if ratios:
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--pass"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        with tempfile.TemporaryDirectory() as unpacked:
            main(parse_arguments(), Path(unpacked))
