"""Real tokenizers, real text and hard text for the tests."""

import atexit
import functools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import zstandard

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("FASTTOK_TEST_DATA", ROOT.parent / "shared" / "data"))
CORPORA = ["en", "code", "cjk", "multi"]
HUB = {
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
    "whisper": "openai/whisper-tiny",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "bert-cased": "google-bert/bert-base-cased",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
}
LOCAL = ["llama3", "qwen2.5", "deepseek-v3", "glm-4", "tekken", "llama2", "mistral-v1", "phi-3", "gemma-3"]

FRAGMENTS = [
    *"abetsdABZ019 \n\t\r.,!'-_/#(",
    *["  ", "    ", "\n\n", "\r\n", " the", "ing", "Hello", " world", "'s", "'LL", "'re", "1234567", "-" * 7],
    *"\x00\x01\x0b\x1c\x7f\x85\xa0\xad\u180e\u200b\u200d\u2003\u2028\u3000\ufeff\ufffd\ue000\U0010ffff",
    *"éñßſİΣςǅ½²Ⅳ①ﬁＡﾊ\uff9e㌶▁Ġ’—",
    *"\u0301\u0323\u0308\u0327\u3099\u093f\u0600\ufe0f\u1100\u1161\u11a8",
    *["привет", "مرحبا", "नमस्ते", "สวัสดี", "你好", "世", "。", "，", "の", "カタカナー", "한국어", " việc"],
    *["😀", "👩‍👩‍👧", "🇩🇪", "𠀀", "\U0001fae8", "\U00011f04"],
]  # fmt: skip


def unavailable(reason):
    """Skip the test; or fail it where FASTTOK_REQUIRE_DATA says that nothing may be missing."""
    if os.environ.get("FASTTOK_REQUIRE_DATA"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(module):
    """Import an optional package, or give up on the test."""
    try:
        return __import__(module, fromlist=["_"])
    except ModuleNotFoundError:
        unavailable(f"{module} is not installed")


def data_path(relative):
    path = DATA / relative
    if not path.exists():
        unavailable(f"{relative} is not in {DATA}; FASTTOK_TEST_DATA names the folder of test data")
    return path


@functools.cache
def _scratch():
    folder = Path(tempfile.mkdtemp(prefix="fasttok-tests-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def unpacked(relative):
    """Return a plain copy of the data file `relative`, which may be stored with `.zst` after its name."""
    target = _scratch() / relative
    target.parent.mkdir(parents=True, exist_ok=True)
    if (DATA / relative).exists():
        shutil.copyfile(DATA / relative, target)
    else:
        with zstandard.open(data_path(relative + ".zst")) as packed, target.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    return target


@functools.cache
def hub_file(name, filename="tokenizer.json"):
    from huggingface_hub import hf_hub_download

    repo = HUB.get(name, name)
    try:
        return Path(hf_hub_download(repo, filename, local_files_only=True))
    except OSError:
        pass
    try:
        return Path(hf_hub_download(repo, filename))
    except OSError as error:
        unavailable(f"{repo}/{filename} could not be fetched from the model hub: {error}")


def tokenizer_path(name):
    """Return the `tokenizer.json` of a name in HUB or LOCAL, or of a hub repository."""
    return unpacked(f"tokenizers/{name}/tokenizer.json") if name in LOCAL else hub_file(name)


@functools.cache
def load(name):
    """Return our tokenizer for that file. Tests share it, so copy it before changing it."""
    import fasttok

    return fasttok.Tokenizer.from_pretrained(tokenizer_path(name))


@functools.cache
def reference(name):
    """Return the `tokenizers` tokenizer for that file. Tests share it."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_path(name)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


@functools.cache
def corpus_sample(name, n_bytes, max_chars=None):
    """Return the first documents of a corpus, each cut to `max_chars`, that add up to `n_bytes`."""
    documents = []
    with zstandard.open(data_path(f"corpora/{name}.jsonl.zst"), "rt", encoding="utf-8") as lines:
        for line in lines:
            documents.append(json.loads(line)["text"][:max_chars])
            n_bytes -= len(documents[-1].encode())
            if n_bytes <= 0:
                break
    return documents


def hard_text(rng, max_fragments=24, extra=()):
    """Draw a short text rich in what tokenizers get wrong, from a seeded `random.Random`."""
    pool = [*FRAGMENTS, *extra * max(1, 12 // max(1, len(extra)))]
    if rng.random() < 0.5:  # A narrow pool makes runs and repeats.
        pool = rng.sample(pool, rng.randint(2, 8))
    return "".join(rng.choices(pool, k=rng.randint(0, max_fragments)))


def every_character():
    return [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
