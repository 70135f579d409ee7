"""Each library's quickest call for each job, behind one interface. `race.py` times them."""

import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path

import numpy as np


class Library:
    """`batch` is timed; `rows` turns its result into one id sequence per text, untimed."""

    module = ""

    @classmethod
    def is_installed(cls):
        return importlib.util.find_spec(cls.module) is not None

    @classmethod
    def load_module(cls):
        return importlib.import_module(cls.module)

    def rows(self, result):
        return result

    def file(self, source, target):
        raise NotImplementedError


def cut(ids, bounds):
    return np.split(np.asarray(ids), np.asarray(bounds, np.int64)[1:-1])


def save_narrow(target, ids, n_ids):
    np.save(target, ids.astype(np.uint16 if n_ids <= 65536 else np.uint32, copy=False))


class Fasttok(Library):
    module = "fasttok"

    def __init__(self, library, path):
        self.library, self.tok = library, library.Tokenizer.from_pretrained(path)
        self.decode = self.tok.decode

    def batch(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def one(self, text):
        return self.tok.encode(text, add_special_tokens=False)

    def file(self, source, target):
        options = {"add_special_tokens": False, "special_text": "match", "progress": False}
        self.library.encode_corpus(self.tok, source, target, **options)


class Tokenizers(Library):
    module = "tokenizers"

    def __init__(self, library, path):
        self.tok = library.Tokenizer.from_file(path)
        self.tok.no_padding()
        self.tok.no_truncation()

    def batch(self, texts):
        return [encoding.ids for encoding in self.tok.encode_batch_fast(texts, add_special_tokens=False)]

    def one(self, text):
        return self.tok.encode(text, add_special_tokens=False).ids

    def decode(self, ids):
        return self.tok.decode(ids, skip_special_tokens=False)


class Tokenizers1(Library):
    """Version 1 has the reference's module name, so it is installed apart; see requirements.txt."""

    folder = Path(os.environ.get("TOKENIZERS_1", Path(__file__).parents[1] / ".asv" / "tokenizers-1"))

    @classmethod
    def is_installed(cls):
        return (cls.folder / "tokenizers").is_dir()

    @classmethod
    def load_module(cls):
        sys.path.insert(0, str(cls.folder))
        return importlib.import_module("tokenizers")

    def __init__(self, library, path):
        library.set_max_threads(len(os.sched_getaffinity(0)))
        self.tok = library.Tokenizer.from_file(path).compile()

    def batch(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False, padding=None, truncation=None)

    def rows(self, result):
        return [encoding.ids for encoding in result]

    def one(self, text):
        return self.tok.encode(text, add_special_tokens=False, padding=None, truncation=None).ids

    decode = Tokenizers.decode


class Tiktoken(Library):
    """Given the ranks and pattern of a byte-level `tokenizer.json` with one split; its load is not raced."""

    module = "tiktoken"

    def __init__(self, library, path):
        from tiktoken_ext.openai_public import r50k_pat_str

        spec = json.loads(Path(path).read_bytes())
        *splits, last = spec["pre_tokenizer"].get("pretokenizers", [spec["pre_tokenizer"]])
        if last["type"] != "ByteLevel" or len(splits) > 1:
            raise NotImplementedError
        visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
        byte_of = {chr(byte): byte for byte in visible}
        byte_of |= {chr(256 + i): byte for i, byte in enumerate(b for b in range(256) if b not in visible)}
        special = {token["content"]: token["id"] for token in spec["added_tokens"]}
        vocab = {token: id for token, id in spec["model"]["vocab"].items() if token not in special}
        self.tok = library.Encoding(
            path,
            pat_str=splits[0]["pattern"]["Regex"] if splits else r50k_pat_str,
            mergeable_ranks={bytes(map(byte_of.get, token)): id for token, id in vocab.items()},
            special_tokens=special,
        )
        self.one, self.decode = self.tok.encode_ordinary, self.tok.decode

    def batch(self, texts):
        n_cores = len(os.sched_getaffinity(0))
        if n_cores == 1:
            return [self.tok.encode_to_numpy(text, disallowed_special=()) for text in texts]
        return self.tok.encode_ordinary_batch(texts, num_threads=n_cores)


class SentencePiece(Library):
    """Reads the `.model` beside the file. Its ids are its own, so they are not compared."""

    module = "sentencepiece"

    def __init__(self, library, path):
        self.tok = library.SentencePieceProcessor(str(next(Path(path).parent.glob("*.model"))))
        self.one, self.decode = self.tok.encode, self.tok.decode

    def batch(self, texts):
        return self.tok.encode(texts, num_threads=len(os.sched_getaffinity(0)))


class Gigatoken(Library):
    module = "gigatoken"

    def __init__(self, library, path):
        self.library, self.tok = library, library.Tokenizer(path)

    def batch(self, texts):
        return self.tok.encode_batch(texts)

    def rows(self, result):
        return cut(result.layout.content.data, result.layout.offsets.data)

    def one(self, text):
        return self.tok.encode(text).tolist()

    def decode(self, ids):
        return self.tok.decode(ids).decode(errors="replace")

    def file(self, source, target):
        result = self.tok.encode_files(self.library.JsonlFileSource([source], field="text"))
        save_narrow(target, np.asarray(result.layout.content.data), self.tok.vocab_size)


class GigatokenByText(Gigatoken):
    """On one core, a call per text with bytes often beats its batch call."""

    rows, file = Library.rows, Library.file

    def batch(self, texts):
        return [self.tok.encode(text.encode()) for text in texts]


class Fastokens(Library):
    module = "fastokens"

    def __init__(self, library, path):
        self.tok = library.Tokenizer.from_file(path)
        self.decode = self.tok.decode

    def batch(self, texts):
        return self.tok.encode_batch_flat(texts, add_special_tokens=False)

    def rows(self, result):
        return cut(np.frombuffer(result[0], np.uint32), np.frombuffer(result[1], np.uint64))

    def one(self, text):
        return self.tok.encode(text, add_special_tokens=False).ids


class Snaptokens(Fastokens):
    module = "snaptokens"


class Tokie(Fastokens):
    module = "tokie"

    def __init__(self, library, path):
        self.tok = library.Tokenizer.from_json(path)
        self.decode = self.tok.decode

    def rows(self, result):
        return np.split(result[0], np.cumsum(result[1], dtype=np.int64)[:-1])


class Nanotoken(Library):
    module = "nanotoken"

    def __init__(self, library, path):
        self.library, self.tok = library, library.Tokenizer(path)
        self.decode = self.tok.decode

    def batch(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def rows(self, result):
        return cut(result.ids, result.offsets)

    def one(self, text):
        return self.tok.encode(text, add_special_tokens=False).tolist()

    def file(self, source, target):
        result = self.tok.encode_files(self.library.JsonlFileSource([source], field="text"))
        save_narrow(target, result.ids, self.tok.vocab_size)


class Splintr(Library):
    module = "splintr"

    def __init__(self, library, path):
        self.tok = library.from_json(path)
        self.batch, self.one, self.decode = self.tok.encode_batch_flat, self.tok.encode_raw, self.tok.decode

    def rows(self, result):
        """Its batch call cannot leave out the post-processor's tokens, so they are dropped here."""
        bare, framed = self.one("a"), self.tok.encode("a")
        start = framed.index(bare[0])
        end = start + len(bare) - len(framed)
        return [row[start : end or None] for row in Fastokens.rows(self, result)]


class Toktok(Library):
    """Reads no file. It races where the file's folder is named after one of its own vocabularies."""

    module = "toktok"

    def __init__(self, library, path):
        self.tok = library._encoding(Path(path).parent.name)
        self.batch, self.one, self.decode = (
            self.tok.encode_batch_to_numpy,
            self.tok.encode_ordinary,
            self.tok.decode,
        )

    def rows(self, result):
        return cut(*result)


LIBRARIES = {
    "tokenizers": Tokenizers,
    "tokenizers-1": Tokenizers1,
    "tiktoken": Tiktoken,
    "sentencepiece": SentencePiece,
    "gigatoken": Gigatoken,
    "gigatoken-by-text": GigatokenByText,
    "snaptokens": Snaptokens,
    "fastokens": Fastokens,
    "tokie": Tokie,
    "nanotoken": Nanotoken,
    "splintr": Splintr,
    "toktok": Toktok,
    "fasttok": Fasttok,
}
