"""Measure the corpus job on a JSONL file: beside the batch, on two cores, and at ten times the size.

    python asv_benchmarks/compare/corpus_job.py corpus.jsonl -t openai-community/gpt2

Each figure comes from a new process with a cold word cache, pinned to its cores (Linux only). Times are
the best of --repeat, and leave out loading the tokenizer. The temporary folder needs about 20 times the
plain file's size. The exit status is 1 if a goal is missed.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fasttok
from fasttok._sources import read_texts


def texts_of(source):
    return (block[row] for block in read_texts(source, progress=False) for row in range(len(block)))


def measure_here(tokenizer, job, source, n_cores):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:n_cores])
    tok = fasttok.Tokenizer.from_pretrained(tokenizer)
    tok.encode("")
    texts = list(texts_of(source)) if job == "batch" else None
    with tempfile.TemporaryDirectory(dir=Path(source).parent) as folder:
        start = time.perf_counter()
        if job == "batch":
            tok.encode_batch(texts, threads=n_cores)
        else:
            fasttok.encode_corpus(tok, source, f"{folder}/out.npy", threads=n_cores, progress=False)
        seconds = time.perf_counter() - start
    # Unlike ru_maxrss, this does not start from the parent's peak.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps([seconds, peak]))


def measure(args, label, job, source, n_cores, n_bytes):
    command = [sys.executable, __file__, "--child", json.dumps([args.tokenizer, job, str(source), n_cores])]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(args.repeat)]
    seconds, peak_mb = min(run[0] for run in runs), max(run[1] for run in runs) / 1e6
    print(f"{label:<34}{seconds:8.2f} s{n_bytes / 1e6 / seconds:8.0f} MB/s{peak_mb:8.0f} MB peak", flush=True)
    return seconds, peak_mb


def prepare(source, jsonl, text):
    with jsonl.open("w", encoding="utf-8") as lines, text.open("wb") as plain:
        for document in texts_of(source):
            lines.write(json.dumps({"text": document}, ensure_ascii=False) + "\n")
            plain.write(document.encode())
    return text.stat().st_size


def tenfold(path):
    larger = path.with_stem("tenfold")
    with larger.open("wb") as out:
        for _ in range(10):
            with path.open("rb") as file:
                shutil.copyfileobj(file, out)
        out.flush()
        os.fsync(out.fileno())  # or the job's own sync would wait for this file
    return larger


def compare(args, folder):
    """Return the goals, each as its wording, the figure, and whether that meets it."""
    jsonl, text = folder / "once.jsonl", folder / "once.txt"
    n_bytes = prepare(args.corpus, jsonl, text)
    os.sync()
    batch, _ = measure(args, "batch in memory, 1 core", "batch", jsonl, 1, n_bytes)
    one, _ = measure(args, "JSONL job, 1 core", "file", jsonl, 1, n_bytes)
    two, _ = measure(args, "JSONL job, 2 cores", "file", jsonl, 2, n_bytes)
    goals = [
        ("job / batch speed, at least 0.7", batch / one, batch / one >= 0.7),
        ("2 cores / 1 core, at least 1.7", one / two, one / two >= 1.7),
    ]
    text_once, _ = measure(args, "one text file, 1 core", "file", text, 1, n_bytes)
    for name, source, once in [("JSONL", jsonl, one), ("one text file", text, text_once)]:
        larger = tenfold(source)
        ten, _ = measure(args, f"{name} x 10, 1 core", "file", larger, 1, 10 * n_bytes)
        both, peak = measure(args, f"{name} x 10, 2 cores", "file", larger, 2, 10 * n_bytes)
        larger.unlink()
        goals += [
            (f"{name} x 10: time / time at x 1, at most 11", ten / once, ten / once <= 11),
            (f"{name} x 10: 2 cores / 1 core, at least 1.7", ten / both, ten / both >= 1.7),
            (f"{name} x 10: peak MB, under 500", peak, peak < 500),
        ]
    return goals


def main():
    if sys.argv[1:2] == ["--child"]:
        return measure_here(*json.loads(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", help="a JSONL file with a field `text`; it may be compressed")
    parser.add_argument("-t", "--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        goals = compare(args, Path(folder))
    for wording, figure, is_met in goals:
        print(f"{wording:<52}{figure:8.2f}  {'met' if is_met else 'MISSED'}")
    return int(not all(is_met for *_, is_met in goals))


if __name__ == "__main__":
    sys.exit(main())
