"""Small tokenizer files, and the comparison with a reference."""

import base64
import json
import random

import pytest
import tiktoken
import tokenizers

import support
from fasttok import Tokenizer

TOY = {
    "version": "1.0",
    "added_tokens": [],
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, " ": 3, "é": 4}, "merges": ["a b"]},
}


def toy_json(**changes):
    return json.dumps(TOY | changes, ensure_ascii=False, indent=1).encode()


def quick_and_slow(names, quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


def load_bytes(folder, data, name="tokenizer.json", **options):
    (folder / name).write_bytes(data)
    return Tokenizer.from_pretrained(folder / name, **options)


def hard_texts(count=150, extra=()):
    rng = random.Random(0)
    return [support.hard_text(rng, extra=extra) for _ in range(count)]


def assert_same(tok, reference, texts):
    """Compare ids and decoded text with a tokenizer of `tokenizers`."""
    for text in texts:
        ids = reference.encode(text).ids
        assert tok.encode(text) == ids, text
        assert tok.decode(ids) == reference.decode(ids, skip_special_tokens=False), text


def open_reference(path):
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.no_padding()
    reference.no_truncation()
    return reference


def rank_file(tokens):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))


def read_ranks(path):
    lines = map(bytes.split, path.read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


def tiktoken_encoding(ranks, pattern, special):
    return tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)


def assert_same_as_tiktoken(tok, encoding, texts):
    for text in texts:
        ids = encoding.encode(text, allowed_special="all")
        assert tok.encode(text) == ids, text
        assert tok.decode(ids) == encoding.decode(ids), text
        assert tok.decode(ids[1:-1]) == encoding.decode(ids[1:-1]), text
