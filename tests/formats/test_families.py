"""The table of docs/reference/tokenizer-files.md: each real file against the library that owns its format."""

import base64
import json

import pytest
import tiktoken
from tiktoken_ext import openai_public

import support
from fasttok import Tokenizer
from support.formats import (
    assert_same,
    assert_same_as_tiktoken,
    hard_texts,
    quick_and_slow,
    read_ranks,
    tiktoken_encoding,
)
from support.other_versions import folder_of, run_with

JSON_FILES = [*support.HUB, *support.LOCAL]
RANK_FILES = {
    "cl100k_base": "cl100k_base.tiktoken",
    "o200k_base": "o200k_base.tiktoken",
    "llama3": "tokenizer.model",
    "qwen2.5": "qwen.tiktoken",
    "glm-4": "tokenizer.model",
    "llama4": "tokenizer.model",
    "qwen3.5": "qwen3_5.tiktoken",
}
MODEL_FILES = {
    "llama2": None,
    "mistral-v1": None,
    "mistral-v3": None,
    "t5": "spiece.model",
    "xlmr": "sentencepiece.bpe.model",
}
LLAMA_4 = """
from llama_models.llama4.tokenizer import Tokenizer
result = Tokenizer.O200K_PATTERN, Tokenizer.get_instance().special_tokens
"""
TOKENIZERS_1 = """
import tokenizers
tok = tokenizers.Tokenizer.from_file(given["path"])
tok.padding = tok.truncation = None
tok.save(given["saved"], pretty=False)
tok = tok.compile()
ids = [tok.encode(text).ids for text in given["texts"]]
result = ids, [tok.decode(row, skip_special_tokens=False) for row in ids]
"""
OPEN_CLIP = """
import runpy, sys
from unittest import mock
sys.modules["torch"] = mock.MagicMock(Tensor=type("Tensor", (), {}))  # only for its annotations
module = runpy.run_path(given["code"])
import ftfy, html
tok = module["SimpleTokenizer"]()
# What fasttok leaves to the caller: HTML's escapes, and text in the wrong encoding.
texts = [text for text in given["texts"] if html.unescape(text) == text and not ftfy.badness.is_bad(text)]
ids = [tok.encode(text, add_special_tokens=True) for text in texts]
result = texts, ids, [tok.decode(row, stop_at_eos=False) for row in ids]
"""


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
        monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
        made = getattr(openai_public, name)()
        return made["pat_str"], made["special_tokens"]
    if name == "llama4":
        return run_with("makers", LLAMA_4)
    data = support.unpacked(f"tokenizers/{name}/tokenizer.json").read_bytes()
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


@pytest.mark.parametrize("name", quick_and_slow(JSON_FILES, quick=["roberta", "bert", "t5", "phi-3"]))
def test_version_2_matches_tokenizers_1(name, texts, tmp_path):
    saved = tmp_path / "tokenizer.json"
    given = {"path": str(support.tokenizer_path(name)), "saved": str(saved), "texts": texts}
    all_ids, decoded = run_with("tokenizers-1", TOKENIZERS_1, **given)
    assert b'"version":"2.0"' in saved.read_bytes()
    tok = Tokenizer.from_pretrained(saved)
    for text, ids, expected in zip(texts, all_ids, decoded, strict=True):
        assert tok.encode(text) == ids, text
        assert tok.decode(ids) == expected, text


@pytest.mark.filterwarnings("ignore::fasttok.errors.InexactWarning")
def test_whispers_rank_file_matches_tiktoken(texts, tmp_path):
    support.load("whisper").save(path := tmp_path / "multilingual.tiktoken")
    listed = support.reference("whisper").get_added_tokens_decoder()
    # OpenAI's code has renamed one token since.
    special = {token.content.replace("nocaptions", "nospeech"): id for id, token in listed.items()}
    encoding = tiktoken_encoding(read_ranks(path), openai_public.r50k_pat_str, special)
    tok = Tokenizer.from_pretrained(path)
    assert len(tok) == 51865
    assert_same_as_tiktoken(tok, encoding, [*texts, " ".join(special)])


def test_harmony_matches_tiktoken(texts, tiktoken_cache):
    encoding = tiktoken.Encoding(**openai_public.o200k_harmony())
    tok = Tokenizer.from_pretrained("gpt-oss-20b", local_files_only=True, cache_dir=tiktoken_cache)
    twins = {"<|endofprompt|>", "<|reserved_200018|>"}  # `tiktoken` decodes their id to either
    assert_same_as_tiktoken(tok, encoding, [*texts, " ".join(encoding.special_tokens_set - twins)])
    assert tok.encode("".join(twins)) == [200018, 200018] and tok.decode([200018]) == "<|endofprompt|>"


def test_open_clips_merges_match_its_code(texts):
    package = folder_of("makers") / "open_clip"
    real = [text for text in texts if len(text) > 100] + ["A cat’s “ﬁne” ＴＶ, ΟΔΟΣ 42\x00 <end_of_text>"]
    kept, all_ids, decoded = run_with("makers", OPEN_CLIP, code=str(package / "tokenizer.py"), texts=real)
    assert len(kept) > 0.8 * len(real)
    with pytest.warns(UserWarning, match="open_clip unescapes HTML"):
        tok = Tokenizer.from_pretrained(package / "bpe_simple_vocab_16e6.txt.gz")
    for text, ids, expected in zip(kept, all_ids, decoded, strict=True):
        assert tok.encode(text) == ids, text
        assert tok.decode(ids) == expected, text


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
