"""What only version 2.0 of tokenizer.json can say. Real files are in test_families.py."""

import json

import pytest

from fasttok import Tokenizer
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.errors import TokenizerFileError
from support.formats import hard_texts, load_bytes
from support.other_versions import run_with

FLAGS = dict.fromkeys(["control", "lstrip", "normalized", "rstrip", "single_word"], False)
TOKENS = [*BYTE_CHARS, "▁▁", "▁", "<unk>", "ab", "Ġa", "▁a", "12"]
BPE = {
    "type": "BPE",
    "vocab": {token: id for id, token in enumerate(TOKENS)},
    "merges": [["a", "b"], ["Ġ", "a"], ["▁", "a"], ["1", "2"]],
    "unk_token": "<unk>",
    "byte_level": False,
}
BYTES = BPE | {"byte_level": True}
FILE = {
    "version": "2.0",
    "added_tokens": [{"id": 0, "content": text, "special": True, **FLAGS} for text in ("<e>", "<|café|>")],
    "model": BPE,
}


def split(pattern, syntax="fancy_regex"):
    return {"type": "Split", "pattern": {"Regex": {"pattern": pattern, "syntax": syntax}}}


def metaspace(prepend, match="only_space"):
    return {"type": "Metaspace", "replacement": "▁", "prepend": prepend, "whitespace_match": match}


AT_METASPACE = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"}
SPACE = {"type": "PrefixSpace"}
CASES = {
    "plain": {"pre_tokenizer": {"type": "Whitespace"}},
    "bytes without a decoder": {"model": BYTES},
    "space, bytes": {"model": BYTES, "piece_normalizer": SPACE},
    "space, digits, bytes": {"model": BYTES, "piece_normalizer": SPACE, "pre_tokenizer": {"type": "Digits"}},
    "space": {"piece_normalizer": SPACE, "pre_tokenizer": split("a")},
    "possessive": {"model": BYTES, "pre_tokenizer": split(r"\p{N}{1}+")},
    "repeat of a repeat": {"model": BYTES, "pre_tokenizer": split(r"\p{N}{1}+", "oniguruma")},
    "first": {"piece_normalizer": metaspace("first")},
    "never": {"piece_normalizer": metaspace("never"), "pre_tokenizer": AT_METASPACE},
    "any space": {"piece_normalizer": metaspace("always", "any_unicode"), "pre_tokenizer": AT_METASPACE},
    "template": {
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"ids": [263, 97]}, {"seq": "A"}],
            "pair": [{"seq": "A"}, {"ids": [263]}, {"seq": "B", "type_id": 1}],
        }
    },
    "no longest word": {
        "model": {
            "type": "WordPiece",
            "vocab": {"?": 0, "a": 1, "##a": 2},
            "unk_token": "?",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": None,
        }
    },
}
TEXTS = [*hard_texts(150, ["<e>", "<|café|>", "ab", "12"]), "a" * 200]
REFERENCE = """
import tokenizers
result = {}
for name, file in given["files"].items():
    tok = tokenizers.Tokenizer.from_str(file).compile()
    rows = [tok.encode(text).ids for text in given["texts"]]
    result[name] = [[ids, tok.decode(ids, skip_special_tokens=False)] for ids in rows]
"""


def load(folder, **changes):
    return load_bytes(folder, json.dumps(FILE | changes).encode())


@pytest.fixture(scope="module")
def expected():
    files = {name: json.dumps(FILE | case) for name, case in CASES.items()}
    return run_with("tokenizers-1", REFERENCE, files=files, texts=TEXTS)


@pytest.mark.parametrize("name", CASES)
def test_ids_and_text_are_those_of_tokenizers_1_and_survive_saving(name, expected, tmp_path):
    tok = load(tmp_path, **CASES[name])
    tok.save(tmp_path / "saved.json")
    for each in (tok, Tokenizer.from_pretrained(tmp_path / "saved.json")):
        for text, (ids, decoded) in zip(TEXTS, expected[name], strict=True):
            assert (each.encode(text), each.decode(ids)) == (ids, decoded), text


def test_the_files_roles_hold_unless_the_config_names_others(tmp_path):
    assert load(tmp_path, role_to_token={"eos_token": "<e>", "pad_token": "a"}).eos_token_id == 263
    (tmp_path / "tokenizer_config.json").write_text('{"pad_token": "b"}')
    assert Tokenizer.from_pretrained(tmp_path).special_tokens_map == {"eos_token": "<e>", "pad_token": "b"}


def test_the_one_case_that_can_differ_is_announced(tmp_path):
    strip = {"type": "Strip", "strip_left": True, "strip_right": True}
    with pytest.warns(UserWarning, match="drops a text's first character"):
        load(tmp_path, normalizer=strip, piece_normalizer=metaspace("first"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": "3.0"}, "version '3.0'"),
        ({"piece_normalizer": {"type": "New"}}, "unknown type 'New'"),
        ({"piece_normalizer": {}}, "`type` is missing"),
        ({"piece_normalizer": metaspace("never", "any_unicode")}, "any_unicode is supported only"),
        ({"pre_tokenizer": split("a", "perl")}, "`syntax`"),
        ({"post_processor": {"type": "TemplateProcessing", "single": [{"ids": [-1]}], "pair": []}}, "item"),
        ({"role_to_token": {"eos_token": 1}}, "`eos_token` must be a string"),
    ],
)
def test_what_is_unknown_is_refused_by_name(changes, cause, tmp_path):
    with pytest.raises(TokenizerFileError, match=cause):
        load(tmp_path, **changes)
