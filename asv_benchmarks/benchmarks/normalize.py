"""Normalizers by themselves, and SentencePiece models."""

import fasttok
from fasttok import normalizers
from fasttok._compile.charsmap import builtin_map
from fasttok._compile.step import compile_steps
from fasttok._formats.sentencepiece import text_normalizer

from .common import SCRIPTS, documents

NORMALIZERS = {
    "nfc": normalizers.NFC,
    "nfkd": normalizers.NFKD,
    "bert": normalizers.BertNormalizer,
    "precompiled": lambda: normalizers.Precompiled(builtin_map("nmt_nfkc")),
    "sentencepiece": lambda: text_normalizer(builtin_map("nmt_nfkc")),
}


class Normalize:
    params, param_names = [list(NORMALIZERS), [*SCRIPTS, "marks"]], ["normalizer", "script"]

    def setup(self, normalizer, script):
        self.normalizer = NORMALIZERS[normalizer]()
        self.text = "\u0301\u0316" * 250_000 if script == "marks" else "".join(documents(script, 1_000_000))
        self.normalizer.normalize_str("")

    def time_normalize(self, normalizer, script):
        self.normalizer.normalize_str(self.text)


class CompileNormalizer:
    params, param_names = [list(NORMALIZERS)], ["normalizer"]

    def setup(self, normalizer):
        self.steps = NORMALIZERS[normalizer]()._steps()

    def time_compile(self, normalizer):
        compile_steps(self.steps)


class SentencePieceModel:
    params, param_names = [["unigram", "sentencepiece-bpe"]], ["model"]
    number, warmup_time, repeat, rounds = 1, 0, 15, 1

    def setup_cache(self):
        for model in self.params[0]:
            texts = documents("latin", 1_000_000, seed=1)
            fasttok.train(texts=texts, model=model, vocab_size=8000, output=model)

    def setup(self, model):
        self.texts = documents("latin", 4_000_000)
        self.tokenizer = self.load(model)

    def load(self, model):
        tokenizer = fasttok.Tokenizer.from_pretrained(f"{model}/tokenizer.model")
        tokenizer.encode("")
        return tokenizer

    def time_load(self, model):
        self.load(model)

    def time_encode(self, model):
        self.tokenizer.encode_batch(self.texts, threads=1)
