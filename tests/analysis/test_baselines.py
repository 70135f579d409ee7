import random

import pytest

import fasttok
from fasttok._cli import main
from support import hard_text, require

TEXT = "the cat sat, the cats sat.\n"


def tokens(tokenizer, text):
    return [tokenizer.id_to_token(id) for id in tokenizer.encode(text)]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("word", ["the", "cats", ",", "<unk>"]),
        ("char", [*"the cats, ", "<unk>", *"eat"]),
        ("char-bigram", ["th", "e", " ", "ca", "ts", ",", " ", "<unk>", "e", "a", "t"]),
    ],
)
def test_cuts_text_by_its_rule(model, expected):
    assert tokens(fasttok.train(texts=[TEXT], model=model), "the cats, meat") == expected


def test_a_small_vocabulary_keeps_the_commonest():
    assert set(fasttok.train(texts=["a b b c c c"], model="word", vocab_size=3).get_vocab()) == {
        *"bc",
        "<unk>",
    }
    assert set(fasttok.train(texts=["abbccc"], model="char", vocab_size=3).get_vocab()) == {*"bc", "<unk>"}
    bigrams = fasttok.train(texts=["ababba"], model="char-bigram", vocab_size=4)
    assert tokens(bigrams, "abba") == ["ab", "b", "a"]


@pytest.mark.parametrize("model", ["word", "char", "char-bigram", "morfessor"])
def test_command_writes_a_file_that_tokenizers_reads_alike(model, tmp_path):
    rng = random.Random(1)
    (tmp_path / "in.txt").write_bytes((TEXT + " ".join(hard_text(rng) for _ in range(60))).encode())
    assert main(["train", str(tmp_path / "in.txt"), "--model", model, "-o", str(tmp_path / "out")]) == 0
    tokenizer = fasttok.Tokenizer.from_pretrained(tmp_path / "out")
    reference = require("tokenizers").Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    for text in [hard_text(rng) for _ in range(200)]:
        assert tokenizer.encode(text) == reference.encode(text).ids
    if model != "word":
        assert tokenizer.decode(tokenizer.encode(TEXT)) == TEXT
