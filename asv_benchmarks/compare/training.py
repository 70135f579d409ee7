"""Train beside the peers on one JSONL file: time, peak memory, and tokens of held-out text.

    python asv_benchmarks/compare/training.py corpus.jsonl.zst [--trainers bpe unigram] [--megabytes 10]

Every twentieth document is held out, and the others are written to a text file that each engine
reads itself, in a process of its own. The time covers reading, training and saving. Ratios are to
fasttok in the same run: above 1, fasttok is better. A peer that is not installed is left out.
"""

import argparse
import importlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENGINES = {
    "bpe": ["fasttok", "gigabpe", "tokenizers"],
    "wordpiece": ["fasttok", "fasttok-likelihood", "tokenizers"],
    "unigram": ["fasttok", "sentencepiece"],
    "sentencepiece-bpe": ["fasttok", "sentencepiece"],
}
HELD_OUT_EVERY = 20


def train_fasttok(fasttok, trainer, text, size, threads, **options):
    fasttok.train(
        text,
        model=trainer,
        vocab_size=size,
        output=".",
        overwrite=True,
        threads=threads,
        progress=False,
        **options,
    )


def train_gigabpe(gigabpe, trainer, text, size, threads):
    gigabpe.train_tokenizer([text], size, "tokenizer.json", pretokenizer="bytelevel", threads=threads)


def train_tokenizers(tokenizers, trainer, text, size, threads):
    if trainer == "bpe":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train([text], size, min_frequency=0, show_progress=False)
    else:
        tokenizer = tokenizers.BertWordPieceTokenizer()
        tokenizer.train([text], size, min_frequency=0, limit_alphabet=sys.maxsize, show_progress=False)
    tokenizer.save("tokenizer.json")


def train_sentencepiece(sentencepiece, trainer, text, size, threads):
    sentencepiece.SentencePieceTrainer.train(
        input=text,
        model_prefix="tokenizer",
        model_type=trainer.removeprefix("sentencepiece-"),
        vocab_size=size,
        hard_vocab_limit=False,
        num_threads=threads,
        minloglevel=2,
    )


def peak_megabytes():
    # On Linux, ru_maxrss starts from the peak of the parent process.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def run_one(engine, trainer, text, size, threads):
    """Train in this process and this folder, and write the measures there."""
    package, _, criterion = engine.partition("-")
    module = importlib.import_module(package)
    options = {"criterion": criterion} if criterion else {}
    started, cpu_started = time.perf_counter(), time.process_time()
    globals()[f"train_{package}"](module, trainer, text, int(size), int(threads), **options)
    measures = [time.perf_counter() - started, time.process_time() - cpu_started, peak_megabytes()]
    Path("measures.json").write_text(json.dumps(measures))


def split_corpus(path, field, n_bytes, text):
    """Write the training text, and return the held-out lines."""
    from fasttok._sources import read_texts

    held_out = []
    documents = (block[row] for block in read_texts(path, field=field) for row in range(len(block)))
    with text.open("wb") as file:
        for number, document in enumerate(documents, 1):
            if number % HELD_OUT_EVERY == 0:
                held_out += document.splitlines(keepends=True)
            elif file.write(document.encode() + b"\n") and file.tell() >= n_bytes:
                break
    return held_out


def measure(engine, trainer, text, held_out, args):
    """Return seconds, CPU seconds, peak megabytes, held-out tokens, and the vocabulary's size."""
    import fasttok

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, "--run", engine, trainer, text, args.vocab_size, args.threads]
        environment = {**os.environ, "RAYON_NUM_THREADS": str(args.threads)}
        rounds = []
        for _ in range(args.rounds):
            subprocess.run(list(map(str, command)), cwd=folder, env=environment, check=True)
            rounds.append(json.loads(Path(folder, "measures.json").read_text()))
        name = "tokenizer.model" if engine == "sentencepiece" else "tokenizer.json"
        tokenizer = fasttok.Tokenizer.from_pretrained(Path(folder, name))
    return [*min(rounds), len(tokenizer.encode_batch(held_out, add_special_tokens=False).ids), len(tokenizer)]


def main():
    from fasttok._base.threads import count_threads

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--field", default="text")
    parser.add_argument("--trainers", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--megabytes", type=float, default=float("inf"), help="use only the first so many")
    parser.add_argument("--vocab-size", type=int, default=32000)
    parser.add_argument("--threads", type=int, default=count_threads(None))
    parser.add_argument("--rounds", type=int, default=1, help="the quickest counts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "train.txt")
        held_out = split_corpus(args.corpus, args.field, args.megabytes * 1e6, text)
        if not held_out:
            parser.error(f"the corpus needs at least {HELD_OUT_EVERY} documents")
        print(f"{text.stat().st_size / 1e6:.1f} MB, {args.threads} threads\n")
        print(
            "| trainer | engine | size | seconds | CPU seconds | peak MB | held-out tokens |\n"
            + "|---" * 7
            + "|"
        )
        for trainer in args.trainers:
            ours = None
            for engine in ENGINES[trainer]:
                if engine in args.skip or importlib.util.find_spec(engine.partition("-")[0]) is None:
                    continue
                *row, size = measure(engine, trainer, text, held_out, args)
                ours = ours or row
                columns = zip(
                    row, ours, (".2f", ".2f", ",.0f", ","), (".1f", ".1f", ".2f", ".4f"), strict=True
                )
                cells = [
                    f"{a:{plain}}" + f" ({a / b:{ratio}}x)" * (row is not ours)
                    for a, b, plain, ratio in columns
                ]
                print(f"| {trainer} | {engine} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    run_one(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main()
