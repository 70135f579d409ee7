"""The examples that docs/reference/exactness.md gives for added tokens and BPE, in both libraries."""

import json

import pytest
import tokenizers

import fasttok


def added(content, **flags):
    return tokenizers.AddedToken(content, **{"normalized": False, **flags})


def encode(tmp_path, text, merges=(), tokens=(), steps=None, **options):
    pairs = [tuple(merge.split()) for merge in merges]
    vocab = dict.fromkeys([*"abc▁", "<unk>", "<0x21>", *map("".join, pairs)])
    model = tokenizers.models.BPE({token: id for id, token in enumerate(vocab)}, pairs, **options)
    reference = tokenizers.Tokenizer(model)
    for name, step in (steps or {}).items():
        setattr(reference, name, step)
    reference.add_tokens(list(tokens))
    # The reference would save a repeated merge once.
    stored = json.loads(reference.to_str())
    stored["model"]["merges"] = pairs
    (tmp_path / "tokenizer.json").write_text(json.dumps(stored))
    tok = fasttok.Tokenizer.from_pretrained(tmp_path / "tokenizer.json")
    ours, theirs = tok.encode_detailed(text), reference.encode(text)
    assert (tok.encode(text), list(ours.offsets)) == (theirs.ids, theirs.offsets)
    return ours


STRIP_THEN_FIRST = {
    "normalizer": tokenizers.normalizers.Strip(),
    "pre_tokenizer": tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first"),
}
LOWERCASE = {"normalizer": tokenizers.normalizers.Lowercase()}
METASPACE = {"pre_tokenizer": tokenizers.pre_tokenizers.Metaspace()}


@pytest.mark.parametrize(
    ("text", "recipe", "expected"),
    [
        ("abc", {"tokens": [added("ab", normalized=True), added("bc")]}, "a bc"),
        ("abc", {"tokens": [added("ab", single_word=True), added("a")], "merges": ["a b"]}, "ab c"),
        ("ab", {"tokens": [added("AB", normalized=True)], "steps": LOWERCASE}, "ab"),
        ("a<s>b", {"tokens": [added("<s>")], "merges": ["▁ a", "▁ b"], "steps": METASPACE}, "▁a <s> ▁b"),
        (" a", {"steps": STRIP_THEN_FIRST}, "a"),
        ("abab", {"merges": ["ab a", "a b"]}, "aba b"),
        ("abc", {"merges": ["a b", "b c", "a b"]}, "a bc"),
        ("abc", {"merges": ["a b", "b c", "a bc"]}, "ab c"),
        ("abc", {"merges": ["a b", "b c", "a bc"], "ignore_merges": True}, "abc"),
        ("?!", {"byte_fallback": True, "unk_token": "<unk>"}, "<0x21> <unk>"),
    ],
)
def test_tokens(text, recipe, expected, tmp_path):
    assert list(encode(tmp_path, text, **recipe).tokens) == expected.split()


@pytest.mark.parametrize(
    ("text", "recipe", "expected"),
    [
        ("a\n", {"tokens": [added("a", rstrip=True), added("\n")]}, [(0, 2), (1, 2)]),
        ("a?b", {"merges": ["a b"]}, [(0, 2)]),
    ],
)
def test_offsets(text, recipe, expected, tmp_path):
    assert list(encode(tmp_path, text, **recipe).offsets) == expected
