"""`token_bytes` and `decode_bytes`."""

import random

import pytest

import support
from fasttok import Tokenizer
from fasttok._unicode.byte_alphabet import BYTE_CHARS

EVERY_BYTE = bytes(range(256))


@pytest.mark.parametrize(
    ("name", "spell"), [("gpt2", BYTE_CHARS.__getitem__), ("llama2", "<0x{:02X}>".format)]
)
def test_every_byte_comes_back_as_it_is(name, spell):
    tok = support.load(name)
    ids = [tok.token_to_id(spell(byte)) for byte in EVERY_BYTE]
    assert tok.decode_bytes(ids) == EVERY_BYTE == b"".join(map(tok.token_bytes, ids))


@pytest.mark.parametrize("name", ["gpt2", "llama2", "bert", "t5"])
def test_the_bytes_of_whole_text_are_its_decoded_text(name):
    tok, rng = support.load(name), random.Random(0)
    for _ in range(50):
        ids, skips = tok.encode(support.hard_text(rng)), rng.random() < 0.5
        assert tok.decode_bytes(ids, skips) == support.reference(name).decode(ids, skips).encode()


@pytest.mark.parametrize(
    ("name", "token", "expected"),
    [
        ("gpt2", "Ġthe", b" the"),
        ("gpt2", "<|endoftext|>", b"<|endoftext|>"),
        ("llama2", "▁the", b" the"),
        ("t5", "▁the", b" the"),
        ("bert", "the", b" the"),
        ("bert", "##able", b"able"),
    ],
)
def test_a_token_has_the_bytes_that_it_has_inside_a_text(name, token, expected):
    tok = support.load(name)
    assert tok.token_bytes(tok.token_to_id(token)) == expected


def test_an_id_outside_the_vocabulary_is_refused_unless_ignored():
    tok = Tokenizer.from_pretrained("bytes")
    assert tok.decode_bytes([100, -100], errors="ignore") == b"a"
    for call in (lambda: tok.decode_bytes([100, -100]), lambda: tok.token_bytes(10**6)):
        with pytest.raises(ValueError, match="not in the vocabulary"):
            call()
