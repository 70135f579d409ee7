"""Reading a stored corpus back."""

import contextlib
import os
import time
from itertools import islice

import fasttok
from fasttok._cli import main

from . import common

N_IDS = 200_000_000
N_READS = 20_000
LAYOUTS = {"plain": {}, "packed": {"seq_len": 2048, "pack": "best-fit", "shard_tokens": 50_000_000}}


class StoredCorpus:
    params = (list(LAYOUTS),)
    param_names = ("layout",)
    timeout = 300

    def setup_cache(self):
        tok = fasttok.Tokenizer.from_pretrained(common.HUB["byte-bpe"])
        texts = common.documents("latin", 10_000_000)
        fasttok.encode_corpus(tok, texts=texts, output="source.npy", eos=True)
        for name, options in LAYOUTS.items():
            fasttok.mix_corpora("source.npy", f"{name}.npy", tokens=N_IDS, **options)

    def setup(self, layout):
        self.corpus = fasttok.open_corpus(f"{layout}.npy")

    def stats(self, layout):
        with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
            assert main(["stats", f"{layout}.npy", "--json"]) == 0

    def track_stats(self, layout):
        start = time.perf_counter()
        self.stats(layout)
        return 1e9 * (time.perf_counter() - start) / self.corpus.n_tokens

    track_stats.unit = "ns per id"

    def peakmem_stats(self, layout):
        self.stats(layout)

    def time_documents(self, layout):
        for index in range(N_READS):
            self.corpus[index]

    def time_windows(self, layout):
        windows = self.corpus.windows(2048)
        for index in range(N_READS):
            windows[index]

    def time_batches(self, layout):
        for _ in islice(self.corpus.batches(32, 2048), N_READS // 32):
            pass
