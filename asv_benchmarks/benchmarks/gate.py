"""What ``../gate.py`` runs: a few short timings, and checksums of many tokenizers' ids.

It must run on older commits too, so it uses only what the first release had.
"""

import functools
import json
import random
import shutil
import time
import zlib
from pathlib import Path

from huggingface_hub import hf_hub_download

import fasttok

from .common import MODELS, SCRIPTS, documents, load, save_tokenizers

TIMED = ["byte-bpe", "char-bpe", "wordpiece", "unigram"]
_TAIL = r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTION, _LEAD = "(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "llama3": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+{_TAIL}",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    + _TAIL.replace(r"[\r\n]*", r"[\r\n/]*", 1),
}
HARD = [
    *"aZ09 \n\t\r.,'-/\0\x85\xa0\u200d\u0301\ufeffßİΣ½ﬁ…▁한あ猫हिสั😊",
    *[
        "  ",
        "\r\n",
        "'s",
        "'LL",
        " the",
        "Hello",
        "ing",
        "1234567",
        "=" * 70,
        "<|endoftext|>",
        "[SEP]",
        "</s>",
    ],
]


def hard_texts():
    rng = random.Random(0)
    mixed = ["".join(rng.choices(HARD, k=rng.randrange(40))) for _ in range(1000)]
    codes = [*range(0x3400), *range(0x3400, 0xD800, 7), *range(0xE000, 0x20000, 7)]
    return mixed + [" a".join(map(chr, codes[start : start + 50])) for start in range(0, len(codes), 50)]


def setup_cache():
    save_tokenizers()
    fasttok.Tokenizer.from_pretrained("google-bert/bert-base-uncased").save("uncased.json")
    # Files are told apart by their content.
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), "sentencepiece.json")
    texts = {script: documents(script, 1_000_000) for script in SCRIPTS}
    texts["hard"] = hard_texts()
    for name, pattern in PATTERNS.items():
        fasttok.train(texts=texts["hard"] + texts["code"], pattern=pattern, vocab_size=4000).save(
            f"{name}.json"
        )
    Path("texts.json").write_text(json.dumps(texts))


@functools.cache
def stored_texts():
    return json.loads(Path("texts.json").read_text())


class Ids:
    params, param_names = [[*MODELS, *PATTERNS, "uncased", "sentencepiece"]], ["model"]

    def track_checksum(self, model):
        tokenizer, texts = load(model), stored_texts()
        hard = texts["hard"]
        batch = tokenizer.encode_batch([text for group in texts.values() for text in group])
        singles = list(map(tokenizer.encode, hard))
        traced = tokenizer(hard, return_offsets_mapping=True)["input_ids"]
        return zlib.crc32(
            batch.ids.tobytes() + batch.bounds.tobytes() + json.dumps([singles, traced]).encode()
        )


class Timing:
    """Counts the processor's time, so that waiting for a core adds nothing."""

    timer = time.process_time
    number, warmup_time, repeat, rounds = 1, 0, 5, 1


class ColdBatch(Timing):
    params, param_names = [TIMED], ["model"]

    def setup(self, model):
        self.tokenizer = load(model)
        self.texts = [text for script, group in stored_texts().items() if script != "hard" for text in group]

    def time_encode(self, model):
        self.tokenizer.encode_batch(self.texts, threads=1)


class Warm(Timing):
    params, param_names = [["byte-bpe"]], ["model"]
    number = 5

    def setup(self, model):
        if hasattr(self, "rows"):  # asv calls this before every timing.
            return
        self.tokenizer, texts = load(model), stored_texts()
        self.texts = texts["latin"] + texts["code"]
        self.lines = [line for text in texts["code"] for line in text.splitlines()]
        self.rows = self.tokenizer.encode_batch(self.texts, threads=1).tolist()

    def time_encode(self, model):
        self.tokenizer.encode_batch(self.texts, threads=1)

    def time_encode_lines(self, model):
        for line in self.lines:
            self.tokenizer.encode(line)

    def time_decode(self, model):
        for row in self.rows:
            self.tokenizer.decode(row)


class Files(Timing):
    def setup(self):
        self.time_load()  # for its imports
        self.texts = stored_texts()["latin"]

    def time_load(self):
        load("byte-bpe")

    def time_train(self):
        fasttok.train(texts=self.texts, vocab_size=2000, threads=1)
