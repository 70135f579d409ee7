"""Reading and writing each file format, and decoding as a stream."""

import fasttok

from .common import HUB, documents, load

# Each file, and the tokenizer that is saved in it.
FILES = {
    "bpe.json": "byte-bpe",
    "bpe.json.zst": "byte-bpe",
    "unigram.json": "unigram",
    "r50k.tiktoken": "byte-bpe",
    "vocab.txt": "wordpiece",
}


def setup_cache():
    for model, name in HUB.items():
        fasttok.Tokenizer.from_pretrained(name).save(f"{model}.json")
    for file, model in FILES.items():
        load(model).save(file)


class Files:
    params, param_names = [list(FILES)], ["file"]
    repeat, rounds = 15, 1

    def setup(self, file):
        self.tokenizer = load(FILES[file])

    def time_read(self, file):
        fasttok.Tokenizer.from_pretrained(file)

    def time_write(self, file):
        self.tokenizer.save(f"written.{file}")


class Decoding:
    params, param_names = [list(HUB), ["latin", "cjk"]], ["model", "script"]
    repeat, rounds = 15, 1

    def setup(self, model, script):
        self.tokenizer = load(model)
        self.ids = self.tokenizer.encode_batch(documents(script, 1_000_000)).ids

    def time_array(self, model, script):
        self.tokenizer.decode(self.ids)

    def time_stream(self, model, script):
        stream = self.tokenizer.decode_stream()
        for id in self.ids[:10_000].tolist():
            stream.step(id)
