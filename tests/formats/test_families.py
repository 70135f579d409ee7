"""The table of docs/models.md: each real file against the library that owns its format."""

import base64
import json

import pytest

import support
from fasttok import Tokenizer
from support.formats import assert_same, assert_same_as_tiktoken, hard_texts, read_ranks, tiktoken_encoding

JSON_FILES = [*support.HUB, *support.LOCAL]
RANK_FILES = {
    "cl100k_base": "cl100k_base.tiktoken",
    "o200k_base": "o200k_base.tiktoken",
    "llama3": "tokenizer.model",
    "qwen2.5": "qwen.tiktoken",
    "glm-4": "tokenizer.model",
}
MODEL_FILES = {
    "llama2": None,
    "mistral-v1": None,
    "mistral-v3": None,
    "t5": "spiece.model",
    "xlmr": "sentencepiece.bpe.model",
}


@pytest.fixture(params=["sample", pytest.param("10MB", marks=pytest.mark.slow)])
def texts(request):
    """Hard text, and real text from each corpus that is at hand."""
    is_full = request.param == "10MB"
    corpora = support.CORPORA if is_full or (support.DATA / "corpora").exists() else []
    size = (10_000_000,) if is_full else (12_000, 1500)
    special = ["<|endoftext|>", "<s>", "</s>", "[SEP]", "<|eot_id|>", "<|im_end|>"]
    return hard_texts(60, special) + [text for name in corpora for text in support.corpus_sample(name, *size)]


@pytest.mark.parametrize("name", JSON_FILES)
def test_tokenizer_json_matches_tokenizers(name, texts):
    assert_same(support.load(name), support.reference(name), texts)


def stated_by_maker(name, ranks, monkeypatch):
    """Return a rank file's pattern and special tokens from a source other than our table."""
    if name.endswith("_base"):
        from tiktoken_ext import openai_public

        monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
        made = getattr(openai_public, name)()
        return made["pat_str"], made["special_tokens"]
    data = support.tokenizer_path(name).read_bytes()
    file = json.loads(data[: data.index(b'"model":')] + b'"model": null}')
    # Releases that share a rank file differ in their other special tokens.
    added = [token for token in file["added_tokens"] if "reserved" not in token["content"]]
    special = {token["content"]: token["id"] for token in added[: 3 if name == "qwen2.5" else None]}
    return file["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"], special


@pytest.mark.parametrize("name", RANK_FILES)
def test_rank_files_are_recognised_and_match_tiktoken(name, texts, monkeypatch):
    path = support.unpacked(f"tokenizers/{name}/{RANK_FILES[name]}")
    ranks = read_ranks(path)
    pattern, special = stated_by_maker(name, ranks, monkeypatch)
    encoding = tiktoken_encoding(ranks, pattern, special)
    assert_same_as_tiktoken(Tokenizer.from_pretrained(path), encoding, [*texts, " ".join(special)])


def test_tekken_matches_tiktoken_as_mistral_calls_it(texts):
    path = support.unpacked("tokenizers/tekken/tekken.json")
    file = json.loads(path.read_bytes())
    ranks = {base64.b64decode(t["token_bytes"]): t["rank"] + 1000 for t in file["vocab"][: 131072 - 1000]}
    encoding = tiktoken_encoding(ranks, file["config"]["pattern"], {"<s>": 1, "</s>": 2, "[TOOL_CALLS]": 9})
    assert_same_as_tiktoken(Tokenizer.from_pretrained(path), encoding, [*texts, "[TOOL_CALLS]"])


@pytest.mark.parametrize("name", MODEL_FILES)
def test_model_files_match_sentencepiece(name, texts):
    import sentencepiece

    on_hub = MODEL_FILES[name]
    path = (
        support.hub_file(name, on_hub) if on_hub else support.unpacked(f"tokenizers/{name}/tokenizer.model")
    )
    tok, reference = Tokenizer.from_pretrained(path), sentencepiece.SentencePieceProcessor(str(path))
    for role in ("bos", "eos", "pad", "unk"):
        id = getattr(reference, f"{role}_id")()
        assert getattr(tok, f"{role}_token_id") == (None if id < 0 else id)
    for text in texts:
        ids = reference.encode(text)
        assert tok.encode(text) == ids, text
        assert tok.decode(ids) == reference.decode(ids), text
