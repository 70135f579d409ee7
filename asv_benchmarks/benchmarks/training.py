"""Each trainer from a file to a tokenizer, and adapting one."""

from pathlib import Path

import fasttok

from .common import documents

SCRIPTS = ["latin", "cjk"]
TRAINERS = {
    "bpe": {"model": "bpe"},
    "char-bpe": {"model": "char-bpe"},
    "sentencepiece-bpe": {"model": "sentencepiece-bpe"},
    "wordpiece": {"model": "wordpiece"},
    "wordpiece-likelihood": {"model": "wordpiece", "criterion": "likelihood"},
    "unigram": {"model": "unigram"},
}
VOCAB_SIZE = 16_000


def write_corpora():
    for script in SCRIPTS:
        texts = documents(script, 4_000_000)
        Path(f"{script}.txt").write_text("\n".join(texts[20:]), "utf-8")
        Path(f"{script}-held-out.txt").write_text("\n".join(texts[:20]), "utf-8")


def train(trainer, script):
    return fasttok.train(f"{script}.txt", vocab_size=VOCAB_SIZE, progress=False, **TRAINERS[trainer])


class Train:
    params = (list(TRAINERS), SCRIPTS)
    param_names = ("trainer", "script")
    number, warmup_time, repeat, rounds = 1, 0, 10, 1

    def setup_cache(self):
        write_corpora()

    def time_train(self, trainer, script):
        train(trainer, script)

    def peakmem_train(self, trainer, script):
        train(trainer, script)

    def track_held_out_tokens(self, trainer, script):
        return len(train(trainer, script).encode(Path(f"{script}-held-out.txt").read_text("utf-8")))

    track_held_out_tokens.unit = "tokens"


class Adapt:
    number, warmup_time, repeat, rounds = 1, 0, 10, 1

    def setup_cache(self):
        write_corpora()
        train("bpe", "latin").save("latin.json")

    def setup(self):
        self.tokenizer = fasttok.Tokenizer.from_pretrained("latin.json")

    def time_extend(self):
        fasttok.extend(self.tokenizer, "cjk.txt", vocab_size=2 * VOCAB_SIZE, progress=False)

    def time_prune(self):
        fasttok.prune(self.tokenizer, "latin.txt", vocab_size=VOCAB_SIZE // 2, progress=False)
