"""The other ways to apply a vocabulary, and the tries behind them."""

import fasttok

from .common import HUB, documents

N_BYTES = 1_000_000

VARIANTS = {
    "dropout": ("byte-bpe", lambda tok: tok.with_sampling(dropout=0.1, seed=0)),
    "lattice": ("unigram", lambda tok: tok.with_sampling(alpha=0.1, seed=0)),
    "nbest-16": ("unigram", lambda tok: tok.with_sampling(alpha=0.1, nbest_size=16, seed=0)),
    "greedy": ("byte-bpe", lambda tok: tok.with_segmentation("greedy")),
    "shortest": ("byte-bpe", lambda tok: tok.with_segmentation("shortest")),
}


class Variant:
    params, param_names = [list(VARIANTS), ["latin", "cjk"]], ["variant", "script"]
    number, warmup_time, repeat, rounds = 1, 0, 15, 1

    def setup(self, variant, script):
        model, derive = VARIANTS[variant]
        self.texts = documents(script, N_BYTES)
        self.tokenizer = derive(fasttok.Tokenizer.from_pretrained(HUB[model]))
        self.tokenizer.encode("")

    def time_encode(self, variant, script):
        self.tokenizer.encode_batch(self.texts, threads=1)


class NBest:
    params, param_names = [[2, 256]], ["n"]

    def setup(self, n):
        self.text = documents("latin", 1)[0]
        self.tokenizer = fasttok.Tokenizer.from_pretrained(HUB["unigram"])
        self.tokenizer.encode_nbest("", 1)

    def time_encode_nbest(self, n):
        self.tokenizer.encode_nbest(self.text, n)


class CompileModel:
    params, param_names = [["wordpiece", "unigram"]], ["model"]

    def setup(self, model):
        self.model = fasttok.Tokenizer.from_pretrained(HUB[model]).model

    def time_compile(self, model):
        self.model._segmenter()
