"""docs/reference/limits.md agrees with the code, and each refusal is quick and small."""

import importlib
import json
import re
import subprocess
import sys

import pytest
import zstandard

import fasttok
import support
from fasttok._compile.charsmap import compile_rules
from fasttok._core.io.json_tables import Tables
from support.formats import rank_file

MEMORY_CAP = 2 << 30
TIME_OUT_SECONDS = 300  # against a hang only; a loaded machine must not fail it
CAPPED = f"""
import os, resource, sys
os.environ.update(OPENBLAS_NUM_THREADS="1", FASTTOK_THREADS="1")  # Each thread reserves address space.
if sys.platform == "linux" and "asan" not in os.environ.get("LD_PRELOAD", ""):
    resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP}, {MEMORY_CAP}))
"""
COMMAND = "from fasttok._cli import main; sys.exit(main())"
RENDER = """
import fasttok
try:
    fasttok.Tokenizer.from_pretrained("bytes").apply_chat_template(
        [{"role": "user", "content": "a"}], chat_template=sys.argv[1], tokenize=False
    )
except Exception as error:
    sys.exit(f"{type(error).__name__}: {error}")
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)


def capped(*arguments, script=COMMAND):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", CAPPED + script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIME_OUT_SECONDS)


def refusal(*arguments, script=COMMAND):
    result = capped(*arguments, script=script)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("fasttok: warning:")]
    assert (result.returncode, len(lines)) == (1, 1), result.stderr
    return lines[0]


def write_huge(name, start):
    """Write a small zstd file that unpacks to twice the cap on memory."""
    frame = zstandard.compress(b"a" * (1 << 24))
    with open(name, "wb") as file:
        file.write(zstandard.compress(start) + frame * (2 * MEMORY_CAP >> 24))


def write_tokenizer(model=None, **fields):
    model = model or {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    with open("t.json", "w") as file:
        json.dump({"version": "1.0", "model": model, **fields}, file)


def split_on(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_the_page_states_the_value_of_each_constant():
    page = (support.ROOT / "docs" / "reference" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\|([^|]+)\|.*`(\w[\w.]*)\.([A-Z_0-9]+)` \|$", page, re.MULTILINE)
    units = {"": 1, "MB": 10**6, "MiB": 1 << 20, "GiB": 1 << 30}
    assert len(rows) > 40
    for stated, module, name in rows:
        base, power, unit = re.match(r" ([\d,.e]+)(?:\^(\d+))? (MB|MiB|GiB|)", stated).groups()
        value = float(base.replace(",", "")) ** int(power or 1) * units[unit]
        assert getattr(importlib.import_module(f"fasttok.{module}"), name) == value, name


def test_a_tokenizer_file_past_the_limit_is_not_unpacked():
    write_huge("t.json.zst", b'{"version": "')
    assert "t.json.zst: the file holds more than 256 MB" in refusal("show", "a", "-t", "t.json.zst")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("in.jsonl.zst", b'{"text": "'),
        pytest.param("in.json.zst", b'[{"text": "', marks=pytest.mark.slow),
        pytest.param("in.csv.zst", b'id,text\n1,"', marks=pytest.mark.slow),
        pytest.param("in.txt.zst", b"", marks=pytest.mark.slow),
    ],
)
def test_a_record_past_the_limit_is_not_unpacked(name, start, tmp_path):
    write_huge(name, start)
    write_tokenizer()
    message = refusal("encode", name, "-t", "t.json", "-o", "out.npy")
    assert name in message and "268,435,456 bytes" in message
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "t.json"]


@pytest.mark.parametrize(("kind", "largest"), [("WordLevel", 16_777_215), ("BPE", 2_097_150)])
def test_the_largest_id_works_and_the_next_is_refused(kind, largest):
    def write(id):
        vocab = {"a": 0, "b": 1, "ab": id}
        write_tokenizer({"type": kind, "vocab": vocab, "unk_token": "a", "merges": ["a b"]})

    write(largest)
    assert capped("show", "ab", "--ids", "-t", "t.json").stdout == f"{largest}\n"
    write(largest + 1)
    message = refusal("show", "ab", "-t", "t.json")
    assert "t.json" in message and f"{largest:,}" in message


def test_bpe_refuses_more_merges_than_it_can_rank():
    script = """
import numpy, fasttok._core.bpe.pairs as pairs
try:
    pairs.PairTable(numpy.zeros((4_194_304, 3), "uint32"))
except ValueError as error:
    sys.exit(str(error))
"""
    assert "at most 4,194,303 merges" in refusal(script=script)


@pytest.mark.slow
def test_a_rank_file_is_refused_once_it_implies_too_many_merges(tmp_path):
    tokens = [*(bytes([byte]) for byte in range(256)), *(b"a" * size for size in range(2, 4096))]
    (tmp_path / "t.tiktoken").write_bytes(rank_file(tokens))
    assert "imply more than the 4,194,303 merges" in refusal(
        "show", "a", "-t", "t.tiktoken", "--pattern", ".+"
    )


def multiplying(n_steps):
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 1000}
    return {"type": "Sequence", "normalizers": [step] * n_steps}


def added(content):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)
    return [{"id": 1, "content": content, "normalized": True, **flags}]


@pytest.mark.parametrize(
    "fields",
    [
        {"normalizer": multiplying(4)},
        {"normalizer": multiplying(4), "added_tokens": added("a")},
        {"normalizer": {"type": "Sequence", "normalizers": [{"type": "ByteLevel"}] * 40}},
    ],
)
@pytest.mark.parametrize("flag", ["--ids", "--pieces"])
def test_a_normalizer_cannot_fill_the_memory(fields, flag):
    write_tokenizer(**fields)
    assert "more than 64 times as long" in refusal("show", "aé", flag, "-t", "t.json")


@pytest.mark.parametrize("warming", ["", "a "])
def test_cached_words_cannot_fill_the_memory(warming):
    tok = fasttok.Tokenizer(
        fasttok.models.BPE({"a": 0, "b": 1}, []),
        normalizer=fasttok.normalizers.Replace("a", "b" * 100_000),
        pre_tokenizer=fasttok.pre_tokenizers.WhitespaceSplit(),
    )
    assert len(tok.encode(warming)) == 50_000 * len(warming)
    with pytest.raises(ValueError, match="more than 64 times as long"):
        tok.encode("a " * 200)


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
def test_the_longest_matched_token_works_and_a_longer_is_refused(kind):
    def encode(token, longest=10**6):
        model = fasttok.models.WordPiece({"?": 0, token: 1}, unk_token="?", max_input_chars_per_word=longest)
        unigram = fasttok.models.Unigram([("?", 0.0), (token, -1.0)], 0)
        return fasttok.Tokenizer(unigram if kind == "Unigram" else model).encode(token)

    assert encode("a" * 8192) == [1]
    with pytest.raises(ValueError, match=f"token 1 has 8,193 bytes; the limit for {kind} is 8,192"):
        encode("a" * 8193)
    assert kind == "Unigram" or encode("a" * 8193, longest=100) == [0]


def test_a_character_map_cannot_fill_the_memory():
    tok = fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?"))
    tok.normalizer = fasttok.normalizers.Precompiled(compile_rules({"a": "b" * 100_000}))
    for call in (tok.encode, tok.encode_detailed):
        with pytest.raises(ValueError, match="more than 64 times as long"):
            call("a" * 100_000)


def test_the_largest_real_growth_is_within_the_limit():
    steps = fasttok.normalizers.Sequence([fasttok.normalizers.NFKC(), fasttok.normalizers.ByteLevel()])
    assert len(steps.normalize_str("\ufdfa" * 200_000)) == 33 * 200_000


def test_the_longest_added_token_works_and_a_longer_is_refused():
    tok = fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?"))
    tok.add_tokens(["a" * 8192])
    with pytest.raises(ValueError, match="has 8,193 characters; the limit is 8,192"):
        tok.add_tokens(["a" * 8193])
    tok.normalizer = fasttok.normalizers.NFKC()
    with pytest.raises(ValueError, match="9,000 characters once it is normalized"):
        tok.add_tokens(["\ufdfa" * 500])
    assert tok.encode("a" * 8193) == [1, 0]
    write_tokenizer(normalizer=multiplying(1), added_tokens=added("a" * 9))
    message = refusal("show", "a", "-t", "t.json")
    assert "t.json" in message and "9,000 characters once it is normalized" in message


def test_a_repeated_table_is_tried_once():
    def lifted(*tables):
        return Tables(b'{"model":{%s}}' % b",".join(b'"vocab":' + table for table in tables)).vocabulary

    assert lifted(b'{"a":0}').to_dict() == {"a": 0}
    assert lifted(b'{"a":16777215,"a":0}', b'{"a":0}') is None


def test_nesting_in_a_tokenizer_file():
    write_tokenizer(extra=nested(128))
    assert "t.json: the JSON is nested more than 128 levels" in refusal("show", "a", "-t", "t.json")


def test_nesting_in_a_side_file(tmp_path):
    fasttok.Tokenizer.from_pretrained("bytes").save_pretrained("folder")
    (tmp_path / "folder" / "tokenizer_config.json").write_text('{"a":' + "[" * 1_000_000)
    assert "tokenizer_config.json" in refusal("show", "a", "-t", "folder")


def test_nesting_in_a_record(tmp_path):
    records = [json.dumps({"extra": nested(depth), "text": "a"}) for depth in (512, 513)]
    (tmp_path / "in.jsonl").write_text("\n".join(records))
    message = refusal("count", "in.jsonl", "-t", "bytes")
    assert "in.jsonl, line 2: the JSON is nested deeper than the limit of 512 levels" in message


def test_a_regex_with_too_many_states_still_matches():
    vocab = {"?": 0, "a" + "b" * 40: 1}
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": "?"}
    write_tokenizer(model, pre_tokenizer=split_on("[ab]*a[ab]{40}"))
    result = capped("show", "a" + "b" * 41, "--ids", "-t", "t.json")
    assert result.stdout == "1 0\n" and "2,048 states" in result.stderr


def test_a_regex_of_too_many_items_is_not_written_out():
    write_tokenizer(pre_tokenizer=split_on("((a{1000}){1000}){1000}"))
    assert "200,000" in refusal("show", "a", "-t", "t.json")


@pytest.mark.slow
def test_backtracking_ends():
    write_tokenizer(pre_tokenizer=split_on(r"(a|aa)+\1b"))
    assert "took over 5 s" in refusal("show", "a" * 200 + "cb", "-t", "t.json")


@pytest.mark.parametrize(
    "template", ["{{ 'a' * 2**40 }}", "{% for _ in range(100000) %}{{ 'a' * 1000000 }}{% endfor %}"]
)
def test_a_template_cannot_fill_the_memory(template):
    assert "33,554,432" in refusal(template, script=RENDER)


@pytest.mark.slow
def test_a_template_cannot_run_for_ever():
    template = "{% set n = range(100000) %}" + "{% for _ in n %}" * 3 + "{% endfor %}" * 3
    assert "more than 5 seconds" in refusal(template, script=RENDER)
