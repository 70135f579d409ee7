"""Corpus jobs: files to stored ids."""

import csv
import gzip
import json
import shutil
import tempfile
from pathlib import Path

import zstandard

import fasttok
from fasttok._sources import read_texts

from . import common

N_BYTES = 20_000_000
LAYOUTS = {
    "plain": {},
    "megatron": {"format": "megatron"},
    "shuffled": {"shuffle": True, "shard_tokens": 1_000_000},
    "best-fit": {"shuffle": True, "seq_len": 2048, "pack": "best-fit"},
    "deduplicated": {"dedup": True},
}
INPUTS = ["in.jsonl", "in.jsonl.zst", "in.jsonl.gz", "in.json", "in.csv", "in.txt"]


def setup_cache():
    fasttok.Tokenizer.from_pretrained(common.HUB["byte-bpe"]).save("byte-bpe.json")
    texts = common.documents("latin", N_BYTES)
    common.write_jsonl("in.jsonl", texts)
    lines, text = Path("in.jsonl").read_bytes(), "\n".join(texts).encode()
    Path("in.jsonl.zst").write_bytes(zstandard.compress(lines))
    Path("in.jsonl.gz").write_bytes(gzip.compress(lines, 1))
    Path("in.json").write_text(json.dumps([{"text": text} for text in texts]))
    Path("in.txt").write_bytes(text)
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["text"], *zip(texts)])
    for name, content in [("tenfold.jsonl", lines), ("tenfold.txt", text)]:
        with open(name, "wb") as file:
            file.writelines([content] * 10)


class _Job:
    # Each sample starts with a cold word cache.
    number = 1
    warmup_time = 0

    def setup(self, *_):
        self.tok = common.load("byte-bpe")
        self.folder = tempfile.mkdtemp(dir=".")

    def teardown(self, *_):
        shutil.rmtree(self.folder)

    def encode(self, source, **options):
        fasttok.encode_corpus(self.tok, source, f"{self.folder}/out", eos=True, overwrite=True, **options)


class FileJob(_Job):
    params = (list(LAYOUTS), [1, 2])
    param_names = ("layout", "threads")

    def time_job(self, layout, threads):
        self.encode("in.jsonl", threads=threads, **LAYOUTS[layout])


class JobMemory(_Job):
    params = (["in.jsonl", "tenfold.jsonl", "tenfold.txt"], ["plain", "shuffled"])
    param_names = ("input", "layout")

    def peakmem_job(self, source, layout):
        self.encode(source, threads=2, **LAYOUTS[layout])


class Mix(_Job):
    params = (list(LAYOUTS),)
    param_names = ("layout",)

    def setup(self, layout):
        super().setup()
        self.encode("tenfold.jsonl")

    def time_mix(self, layout):
        fasttok.mix_corpora(f"{self.folder}/out", f"{self.folder}/mix", threads=1, **LAYOUTS[layout])


class Reading:
    params = (INPUTS,)
    param_names = ("input",)

    def time_read(self, source):
        for _ in read_texts(source, split="line"):
            pass
