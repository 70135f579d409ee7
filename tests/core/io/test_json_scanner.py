import json
import os
import random
import subprocess
import sys

import pytest

import support
from fasttok._core.io.json_records import MAX_DEPTH, scan_json_lines
from fasttok.errors import InputError
from support.corpus import read, small_blocks  # noqa: F401

SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \t\r0-.eE+u\x00\x1f\x7f\x80\xc3\xed\xff'),
    *(b"\\u", b"\\ud83d", b"\\ude00", b"\\u0000", b"\\/", b"null", b"NaN", b"-Infinity", b"1e5", b"01"),
    *(b'"text":', b'"t\\u0065xt":"x",', b',"text":null', b',"meta":{}', b',"text":"again"'),
]


def random_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind < 2:
        return support.hard_text(rng, 40, extra=('"', "\\", "plain words that fill a vector " * 3))
    if kind < 4:
        return rng.choice([None, True, False, 0, -12, 1.5e-7, float("inf")])
    if kind == 4:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return random_record(rng, depth + 1)


def random_record(rng, depth=0):
    return {
        key: random_value(rng, depth) for key in rng.sample(["text", "meta", "tex", "é"], rng.randint(0, 4))
    }


def random_line(rng):
    line = json.dumps(random_record(rng), ensure_ascii=rng.random() < 0.5).encode()
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        at = rng.choice([rng.randrange(len(line) + 1), len(line) - 1])
        line = line[:at] + rng.choice(SPLINTERS) + line[at + rng.randrange(2) :]
    return line


def by_json(line, keys):
    try:
        value = json.loads(line.decode())
        for key in keys:
            value = value[key]
        return value.encode()
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def by_scanner(lines, keys):
    text, bounds, numbers, faults = scan_json_lines(b"\n".join(lines), keys).take()
    found = dict.fromkeys(faults[:, 0].tolist())
    return found | {
        line: text[bounds[i] : bounds[i + 1]].tobytes() for i, line in enumerate(numbers.tolist())
    }


@pytest.mark.portable
@pytest.mark.parametrize("keys", [["text"], ["meta", "text"], ["é"]])
def test_scanner_agrees_with_json_on_damaged_lines(keys):
    rng = random.Random(len(keys))
    lines = [line for _ in range(6000) if (line := random_line(rng)).strip()]
    found = by_scanner(lines, keys)
    assert found == {number: by_json(line, keys) for number, line in enumerate(lines)}
    assert 1000 < list(found.values()).count(None) < len(lines) - 20


@pytest.mark.portable
def test_escapes_may_fall_anywhere_in_a_vector():
    rng = random.Random(0)
    bits = [b"a", b"n", b"u", b"word ", "é".encode(), *(b"\\" + bytes([byte]) for byte in b'\\\\\\"ntr/bf')]
    bits += [b"\\u00e9", b"\\uABcf"]
    wrong = [b"\\", b'"', b"\\\0", b"\t", b"\\u00g0", b"\\u:000", b"\\u\x10000", b"\\u`@G/", b"\\\xee"]
    lines = []
    for _ in range(4000):
        inside = rng.choices(bits, k=rng.randrange(70)) + rng.choices(wrong, k=rng.randrange(2))
        rng.shuffle(inside)
        lines.append(b'{"text": "%s"}' % b"".join(inside))
    assert by_scanner(lines, ["text"]) == {at: by_json(line, ["text"]) for at, line in enumerate(lines)}


def test_portable_scanner_agrees_too():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-m", "portable"]
    done = subprocess.run(command, env={**os.environ, "FASTTOK_SIMD": "off"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("indent", [None, 2])
def test_array_items_may_straddle_any_window(tmp_path, indent):
    rng = random.Random(1)
    records = [
        {**random_record(rng), "text": support.hard_text(rng, rng.choice([9, 400]))} for _ in range(500)
    ]
    (tmp_path / "a.json").write_text(json.dumps(records, indent=indent))
    assert read(tmp_path / "a.json") == [record["text"] for record in records]


def test_every_cut_of_an_array_is_an_error(tmp_path):
    whole = b'[{"text": "a\\u00e9", "n": 12},\n "b", {"text": "c"}]'
    path = tmp_path / "a.json"
    for end in range(1, len(whole)):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="broken or cut off"):
            read(path, on_error="skip")
    path.write_bytes(whole)
    assert read(path) == ["aé", "b", "c"]


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 200_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    (tmp_path / "a.jsonl").write_text('{"text": "a", "x": ' + "[" * depth + "]" * depth + "}")
    with pytest.raises(InputError, match="line 1: the JSON is nested deeper"):
        read(tmp_path / "a.jsonl")
