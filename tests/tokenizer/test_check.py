import json

import pytest

import fasttok
from fasttok import decoders, models, normalizers, pre_tokenizers
from fasttok._cli import main
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from support.transformers_twins import folder


def byte_level(without="", tokens=(), merges=()):
    vocab = {token: id for id, token in enumerate([*(c for c in BYTE_CHARS if c not in without), *tokens])}
    model = models.BPE(vocab, list(merges))
    return fasttok.Tokenizer(model, pre_tokenizer=pre_tokenizers.ByteLevel(), decoder=decoders.ByteLevel())


@pytest.fixture
def check(tmp_path, capsys):
    def run(tok, *flags, status=0):
        if isinstance(tok, fasttok.Tokenizer):
            tok.save_pretrained(tmp_path)
            tok = tmp_path
        assert main(["check", str(tok), *flags]) == status
        return capsys.readouterr().out.splitlines()

    return run


def test_a_sound_tokenizer_gets_no_warning(check):
    assert check(byte_level(without=BYTE_CHARS[0xFF], tokens=["ab"], merges=[("a", "b")]), "--strict") == []


def test_a_missing_byte_is_named(check):
    (line,) = check(byte_level(without=BYTE_CHARS[4]), "--strict", status=1)
    assert "missing byte tokens" in line and "dropped: 0x04" in line


def test_a_token_whose_merge_never_happens_is_unreachable(check):
    (line,) = check(
        byte_level(tokens=["ab", "bc", "abc", "xyz"], merges=[("a", "b"), ("b", "c"), ("a", "bc")])
    )
    assert "unreachable" in line and line.endswith("'abc', 'xyz'")


def test_unreachable_tokens_of_other_models(check):
    unigram = models.Unigram([("<unk>", 0.0), ("a", -1.0), ("b", -1.0), ("ab", -5.0), ("ba", -1.5)], 0)
    assert check(fasttok.Tokenizer(unigram))[0].endswith(": 'ab'")
    pieces = models.WordPiece({"[UNK]": 0, "cat": 1, "Cat": 2, "##s": 3})
    assert check(fasttok.Tokenizer(pieces, normalizer=normalizers.Lowercase()))[0].endswith(": 'Cat'")


def test_an_added_token_that_decodes_otherwise_is_shown_as_text(check):
    tok = byte_level()
    tok.add_tokens(["čaj", "<fine>"])
    assert check(tok) == ["warning: added tokens that don't decode to themselves: 'čaj' gives '\\raj'"]


def test_stored_truncation(check, tmp_path):
    byte_level().save(path := tmp_path / "stored.json")
    stored = {"direction": "Right", "max_length": 77, "strategy": "LongestFirst", "stride": 0}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"truncation": stored}))
    (line,) = check(path)
    assert "stored truncation" in line and "77" in line


def test_smollm2_lacks_bytes_and_pads_with_eos(check):
    lines = "\n".join(check(folder("smollm2")))
    assert "21 of the 256" in lines and "pad equals EOS" in lines


def test_a_continuation_that_no_word_can_hold_is_unreachable(check):
    pieces = models.WordPiece({t: id for id, t in enumerate(["[UNK]", "a", "!", "##s", "##S", "##!"])})
    tok = fasttok.Tokenizer(pieces, normalizer=normalizers.Lowercase())
    tok.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    assert check(tok)[0].endswith(": '##S', '##!'")
    tok.pre_tokenizer = pre_tokenizers.Whitespace()  # It keeps "!!" together.
    assert check(tok)[0].endswith(": '##S'")
