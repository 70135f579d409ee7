"""Measure corpus jobs on a gigabyte: beside the batch, on two cores, with each flag, and `mix` and `stats`.

    python asv_benchmarks/compare/corpus_job.py corpus.jsonl -t openai-community/gpt2 [CASE...]

The corpus is repeated to --megabytes, each copy with a number before every text so that none is a duplicate.
Each figure comes from a new process with a cold word cache, pinned to its cores (Linux only). Times are the
best of --repeat, with the cases interleaved, and leave out imports and loading the tokenizer. Every case but
`cp` and `datatrove` syncs its output. The temporary folder needs about five times --megabytes.
"""

import argparse
import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

import fasttok
from fasttok._cli import main as command
from fasttok._sources import read_texts

N_FILES = 64
SHUFFLED = {"shuffle": True, "shard_tokens": 50_000_000, "eos": True}
FLAGS = {
    "where": {"where": ["score>=0", "lang=en"]},
    "template": {"text_template": "{title}\n\n{text}"},
    "keep": {"keep": ["id", "url"]},
    "dedup": {"dedup": True},
}
# name -> (the function below, its input, cores, options, the case that it is compared with)
CASES = {
    "batch": ("batch", "one.jsonl", 1, {}, None),
    "jsonl": ("encode", "one.jsonl", 1, {}, "batch"),
    "jsonl-2": ("encode", "one.jsonl", 2, {}, "jsonl"),
    **{f"jsonl-{name}": ("encode", "one.jsonl", 1, options, "jsonl") for name, options in FLAGS.items()},
    "jsonl-shuffled": ("encode", "one.jsonl", 1, SHUFFLED, "jsonl"),
    "zst": ("encode", "zst", 1, {}, "jsonl"),
    "zst-2": ("encode", "zst", 2, {}, "zst"),
    "parquet": ("encode", "parquet", 1, {}, "jsonl"),
    "parquet-2": ("encode", "parquet", 2, {}, "parquet"),
    **{f"parquet-{name}": ("encode", "parquet", 1, options, "parquet") for name, options in FLAGS.items()},
    "cp": ("copy", "stored.npy", 1, {"syncs": False}, None),
    "cp-and-sync": ("copy", "stored.npy", 1, {"syncs": True}, "cp"),
    "mix": ("mix", "stored.npy", 1, {}, "cp"),
    "mix-2": ("mix", "stored.npy", 2, {}, "cp"),
    "mix-shuffled-2": ("mix", "stored.npy", 2, {"shuffle": True}, "cp"),
    "stats": ("stats", "stored.npy", 1, {}, None),
    "datatrove-2": ("datatrove", "zst", 2, {}, None),
    "zst-shuffled-2": ("encode", "zst", 2, SHUFFLED, "datatrove-2"),
}


def texts_of(source):
    return [block[row] for block in read_texts(source, progress=False) for row in range(len(block))]


def batch(tok, source, output, options):
    texts = texts_of(source)
    return lambda: tok.encode_batch(texts)


def encode(tok, source, output, options):
    fasttok.encode_corpus(tok, texts=["imports"], output=output / "first.npy")
    return lambda: fasttok.encode_corpus(tok, source, output / "out.npy", progress=False, **options)


def copy(tok, source, output, options):
    script = 'cp --reflink=never "$0" "$1"' + (' && sync "$1"' if options["syncs"] else "")
    return lambda: subprocess.run(["sh", "-c", script, source, output / "out.npy"], check=True)


def mix(tok, source, output, options):
    mix_corpora = fasttok.mix_corpora
    return lambda: mix_corpora(source, output / "out.npy", progress=False, **options)


def stats(tok, source, output, options):
    return lambda: command(["stats", str(source), "--json"]) and sys.exit("stats failed")


def datatrove(tok, source, output, options):
    """Its usual two stages: each task shuffles its own file, and a merger shuffles across them."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer, DocumentTokenizerMerger

    tok.save(path := str(output / "tokenizer.json"))
    tokenizer = DocumentTokenizer(str(output / "parts"), tokenizer_name_or_path=path, eos_token=tok.eos_token)
    merger = DocumentTokenizerMerger(
        str(output / "parts"), str(output / "shards"), "out", SHUFFLED["shard_tokens"]
    )
    first = LocalPipelineExecutor(
        [JsonlReader(str(source)), tokenizer], 2, 2, str(output / "log"), start_method="fork"
    )
    return lambda: (first.run(), LocalPipelineExecutor([merger], logging_dir=str(output / "log2")).run())


def measure_here(case, tokenizer, folder):
    function, source, n_cores, options, _ = CASES[case]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:n_cores])
    tok = fasttok.Tokenizer.from_pretrained(tokenizer)
    with (
        tempfile.TemporaryDirectory(dir=folder) as output,
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
    ):
        work = globals()[function](tok, Path(folder, source), Path(output), options)
        os.sync()  # or the job's own sync would wait for other files
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    # Unlike ru_maxrss, this does not start from the parent's peak.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps([seconds, peak]))


def prepare(args, folder):
    """Write the corpus as one JSONL file, as zstd and Parquet files, and as ids. Return their counts."""
    texts = texts_of(args.corpus)
    n_records = round(len(texts) * args.megabytes * 1e6 / sum(len(text.encode()) for text in texts))
    for name in ("zst", "parquet"):
        (folder / name).mkdir()
    with (folder / "one.jsonl").open("wb") as whole:
        for file in range(N_FILES):
            records = [
                {
                    "id": n,
                    "url": f"https://example.org/{n}",
                    "lang": "en",
                    "score": n % 6,
                    "title": f"Page {n}",
                }
                | {"text": f"{n // len(texts)} {texts[n % len(texts)]}"}
                for n in range(n_records * file // N_FILES, n_records * (file + 1) // N_FILES)
            ]
            lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
            whole.write(lines)
            (folder / "zst" / f"{file:02}.jsonl.zst").write_bytes(zstandard.compress(lines))
            pq.write_table(pa.Table.from_pylist(records), folder / "parquet" / f"{file:02}.parquet")
    tok = fasttok.Tokenizer.from_pretrained(args.tokenizer)
    return fasttok.encode_corpus(tok, folder / "one.jsonl", folder / "stored.npy", progress=False)


def main():
    if sys.argv[1:2] == ["--child"]:
        return measure_here(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", help="a JSONL file with a field `text`; it may be compressed")
    parser.add_argument("cases", nargs="*", help=f"default: all but datatrove-2, of {', '.join(CASES)}")
    parser.add_argument("-t", "--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_intermixed_args()
    runs = {case: [] for case in args.cases or CASES if args.cases or case != "datatrove-2"}
    with tempfile.TemporaryDirectory() as folder:
        counts = prepare(args, Path(folder))
        for case in [*runs] * args.repeat:
            child = [sys.executable, __file__, "--child", case, args.tokenizer, folder]
            runs[case].append(json.loads(subprocess.check_output(child).splitlines()[-1]))
    print(f"{counts.n_text_bytes / 1e6:,.0f} MB, {counts.n_documents:,} documents, {counts.n_tokens:,} ids\n")
    print("| case | seconds | MB/s of text | million ids/s | peak MB | speed beside |\n" + "|---" * 6 + "|")
    best = {case: min(seconds for seconds, _ in found) for case, found in runs.items()}
    for case, seconds in best.items():
        other, peak = CASES[case][-1], max(peak for _, peak in runs[case])
        figures = (
            f"{count / 1e6:,.0f}"
            for count in (counts.n_text_bytes / seconds, counts.n_tokens / seconds, peak)
        )
        ratio = f"{best[other] / seconds:.2f} × {other}" if other in best else ""
        print(f"| {case} | {seconds:.2f} | {' | '.join(figures)} | {ratio} |")


if __name__ == "__main__":
    main()
