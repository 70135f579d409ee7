"""The planned, cached and threaded path against the reference, on real tokenizers."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fasttok
import support
from fasttok import models, pre_tokenizers
from fasttok._base.ragged import PackedTexts
from fasttok._base.threads import count_threads, run_tasks
from fasttok._pipeline import encoding

BYTE_LEVEL = ["gpt2", "roberta", "whisper", "smollm2", "llama3", "qwen2.5", "deepseek-v3", "glm-4", "tekken"]
OTHERS = ["llama2", "phi-3", "gemma-3", "bert", "mpnet", "t5", "xlmr"]
PORTABLE = ["gpt2", "llama3", "qwen2.5", "deepseek-v3", "llama2", "bert", "t5"]
FAMILIES = [pytest.param(n, marks=[pytest.mark.portable] * (n in PORTABLE)) for n in BYTE_LEVEL + OTHERS]


def hard_texts(name, count):
    rng = random.Random(name)
    added = [token.content for _, token in support.load(name)._spec.added_tokens]
    return [support.hard_text(rng, extra=rng.sample(added, 1)) for _ in range(count)]


def reference_ids(name, texts, **options):
    return [encoding.ids for encoding in support.reference(name).encode_batch_fast(texts, **options)]


@pytest.mark.parametrize("name", FAMILIES)
def test_hard_text_matches_the_reference(name):
    tokenizer, texts = support.load(name), hard_texts(name, 1500)
    expected = reference_ids(name, texts)
    assert tokenizer.encode_batch(texts).tolist() == expected
    assert [tokenizer.encode(text) for text in texts] == expected
    decoded = support.reference(name).decode_batch(expected, skip_special_tokens=False)
    assert [tokenizer.decode(ids) for ids in expected] == decoded


@pytest.mark.parametrize("name", FAMILIES)
def test_a_long_text_is_cut_without_changing_its_ids(name, monkeypatch):
    monkeypatch.setattr(encoding, "TASK_CHARS", 16)
    tokenizer = support.load(name)
    text = " the end ".join(hard_texts(name, 300))
    assert tokenizer._pipeline.find_cut(np.frombuffer(text.encode(), np.uint8), 100) is not None
    packed = PackedTexts(np.frombuffer(text.encode(), np.uint8), np.array([0, len(text.encode())]))
    (expected,) = reference_ids(name, [text])
    assert tokenizer.encode_batch(["", text], threads=1)[1].tolist() == expected
    assert tokenizer.encode_to_numpy(text, threads=3).tolist() == expected
    assert tokenizer._pipeline.encode_rows(packed, add_special_tokens=True).tolist() == [expected]


@pytest.mark.parametrize(
    ("name", "step"),
    [("gpt2", 23), ("llama3", 29)]
    + [pytest.param(name, 1, marks=pytest.mark.slow) for name in [*BYTE_LEVEL, "llama2", "bert", "t5"]],
)
def test_every_code_point_in_several_contexts(name, step):
    # The default run takes the first two planes whole, and a share of the rest.
    characters = support.every_character()
    characters = characters[:0x1F800] + characters[0x1F800::step]
    texts = [
        "".join(f"a{c}b {c}{c}1{c}'s\n{c} " for c in characters[start : start + 64])
        for start in range(0, len(characters), 64)
    ]
    assert support.load(name).encode_batch(texts).tolist() == reference_ids(name, texts)


@pytest.mark.parametrize(
    ("name", "marked", "junctions", "raw"),
    [
        *((name, True, True, False) for name in BYTE_LEVEL),
        *((name, False, True, False) for name in ["llama2", "phi-3", "gemma-3"]),
        *((name, True, False, True) for name in ["bert", "mpnet", "t5", "xlmr"]),
    ],
)
def test_each_family_gets_its_fast_plan(name, marked, junctions, raw):
    plan = support.load(name)._pipeline.plan
    assert (plan.marker is not None, plan.junctions is not None, len(plan.back) > 0) == (
        marked,
        junctions,
        raw,
    )
    assert not plan.needs_spans


@pytest.mark.parametrize("name", ["gpt2", "mpnet"])
def test_special_text_can_stay_text_and_is_reported(name):
    tokenizer, reference = support.load(name), support.reference(name)
    special = next(t.content for _, t in tokenizer._spec.added_tokens if t.special and t.normalized)
    texts = ["plain", f"a {special} b", "", special]
    matched = tokenizer.encode_batch(texts).tolist()
    rows, held = tokenizer._pipeline.encode_plain_rows(texts, add_special_tokens=True)
    reference.encode_special_tokens = True
    try:
        assert rows.tolist() == reference_ids(name, texts) != matched
    finally:
        reference.encode_special_tokens = False
    assert held.tolist() == [1, 3]


def test_more_ids_than_characters_overflow_the_reserved_result(monkeypatch):
    monkeypatch.setattr(encoding, "TASK_CHARS", 200)
    texts = ["plain words " * 20, "𠀀𠀁" * 100] * 10
    assert support.load("gpt2").encode_batch(texts, threads=2).tolist() == reference_ids("gpt2", texts)


@pytest.mark.parametrize(
    "model",
    [
        models.WordLevel({"ab": 0}),
        models.WordPiece({"ab": 0}),
        models.Unigram([("ab", 0.0), ("a", -1.0)]),
        models.BPE({"ab": 0}, [], unk_token="?", ignore_merges=True),
    ],
)
def test_a_long_text_of_known_words_needs_no_unknown_token(model, monkeypatch):
    monkeypatch.setattr(encoding, "TASK_CHARS", 16)
    tokenizer = fasttok.Tokenizer(model, pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    assert tokenizer.encode("ab " * 100) == [0] * 100


def test_rows_behave_as_a_sequence():
    rows = support.load("gpt2").encode_batch(iter(["Hello world", "", "!"]))
    assert (rows.ids.dtype, rows.bounds.dtype) == (np.uint32, np.int64)
    assert (len(rows), rows.bounds.tolist(), rows[-1].tolist()) == (3, [0, 2, 2, 3], [0])
    assert [row.tolist() for row in rows] == rows.tolist() == [[15496, 995], [], [0]]
    with pytest.raises(IndexError):
        rows[3]
    assert support.load("gpt2").encode_batch([]).bounds.tolist() == [0]


def test_bad_texts_are_named():
    tokenizer = support.load("gpt2")
    with pytest.raises(ValueError, match=r"U\+D800\) at character 2"):
        tokenizer.encode("ab\ud800")
    with pytest.raises(ValueError, match=r"text 1 of the batch.*character 2000001"):
        tokenizer.encode_batch(["a", "😀" + "a b " * 500_000 + "\udfff"])
    with pytest.raises(TypeError, match="text 2 of the batch is NoneType"):
        tokenizer.encode_batch(["a", "b", None])
    with pytest.raises(TypeError, match="expected a list"):
        tokenizer.encode_batch("abc")


def test_the_thread_count_follows_the_environment(monkeypatch):
    monkeypatch.setenv("FASTTOK_THREADS", "5")
    assert (count_threads(None), count_threads(2)) == (5, 2)
    monkeypatch.setenv("FASTTOK_THREADS", "many")
    with pytest.raises(ValueError, match="FASTTOK_THREADS"):
        count_threads(None)
    with pytest.raises(ValueError, match="at least 1"):
        count_threads(0)


def test_the_earliest_failing_task_is_reported():
    def fail_from_three(index, _):
        if index >= 3:
            raise KeyError(index)

    with pytest.raises(KeyError, match="3"):
        run_tasks(fail_from_three, 50, 4)


@pytest.mark.skipif(os.environ.get("FASTTOK_SIMD") == "off", reason="this run is on the portable path")
def test_the_portable_path_gives_the_same_ids():
    folders = [str(Path(__file__).parents[2] / name) for name in ("core", "normalizers")]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-m",
        "portable and not slow",
        *folders,
    ]
    environment = {**os.environ, "FASTTOK_SIMD": "off", "PYTHONSAFEPATH": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    probe = "from fasttok._core.common.utf8 import USES_SIMD; print(USES_SIMD)"
    assert subprocess.check_output([sys.executable, "-c", probe], env=environment, text=True) == "False\n"
