"""Loading, encoding and decoding, on one thread."""

import zlib

import fasttok

from .common import MODELS, SCRIPTS, documents, load, save_tokenizers

N_BYTES = 4_000_000


def setup_cache():
    save_tokenizers()


class Load:
    params, param_names = [MODELS], ["model"]

    def time_load(self, model):
        fasttok.Tokenizer.from_pretrained(f"{model}.json").encode("One sentence to encode.")

    def peakmem_load(self, model):
        self.time_load(model)


class ColdBatch:
    """Each timing has a new tokenizer, since a second pass would find every word in the cache."""

    params, param_names = [MODELS, list(SCRIPTS)], ["model", "script"]
    number, warmup_time, repeat, rounds = 1, 0, 15, 1

    def setup(self, model, script):
        self.texts = documents(script, N_BYTES)
        self.tokenizer = load(model)

    def time_encode(self, model, script):
        self.tokenizer.encode_batch(self.texts, threads=1)

    def peakmem_encode(self, model, script):
        self.tokenizer.encode_batch(self.texts, threads=1)

    def track_checksum(self, model, script):
        """A change here is a change of ids."""
        return zlib.crc32(self.tokenizer.encode_batch(self.texts).ids)


class WarmBatch:
    params, param_names = [MODELS, list(SCRIPTS)], ["model", "script"]
    number, warmup_time, repeat, rounds = 5, 0, 15, 1

    def setup(self, model, script):
        self.texts = documents(script, N_BYTES)
        self.tokenizer = load(model)
        self.tokenizer.encode_batch(self.texts, threads=1)

    def time_encode(self, model, script):
        self.tokenizer.encode_batch(self.texts, threads=1)


class SingleCalls:
    params, param_names = [MODELS], ["model"]
    repeat, rounds = 15, 1

    def setup(self, model):
        texts = documents("latin", 1_000_000)
        self.lines = [line for text in texts for line in text.splitlines()]
        self.tokenizer = load(model)
        self.rows = self.tokenizer.encode_batch(texts).tolist()

    def time_encode_lines(self, model):
        for line in self.lines:
            self.tokenizer.encode(line)

    def time_decode(self, model):
        for row in self.rows:
            self.tokenizer.decode(row)
