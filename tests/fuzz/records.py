"""Targets that damage files of documents."""

import contextlib
import csv
import json

import numpy as np
from fuzz import mutations
from fuzz.checks import agree, or_refusal
from fuzz.mutations import damage_bytes, stretched_text

from fasttok._core.io.json_records import scan_json_array, scan_json_lines
from support.corpus import read
from support.parity import coin


def draw_record(rng, depth=0):
    def draw_value():
        if depth < 3 and coin(rng, 0.3):
            return rng.choice([lambda: draw_record(rng, depth + 1), lambda: [draw_record(rng, 3), 1]])()
        return stretched_text(rng, ('"', "\\")) if coin(rng, 0.7) else rng.choice([None, True, -1.5e-7, 12])

    return {key: draw_value() for key in rng.sample(["text", "meta", "tex"], rng.randint(0, 3))}


def field_of(line, keys):
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        value = json.loads(line.decode().removeprefix("\ufeff"))
        for key in keys:
            value = value[key]
        return value.encode()
    return None


def jsonl(rng, folder):
    lines = [json.dumps(draw_record(rng), ensure_ascii=coin(rng)).encode() for _ in range(rng.randint(1, 6))]
    lines = [damage_bytes(rng, line, mutations.JSON_SPLINTERS) if coin(rng) else line for line in lines]
    data, keys = b"\n".join(lines), rng.choice([["text"], ["text"], ["meta", "text"]])
    # An array of its own has no spare byte at its end, so a sanitizer sees the first one past it.
    text, bounds, numbers, _ = scan_json_lines(np.frombuffer(data, np.uint8).copy(), keys).take()
    found = {line: text[bounds[i] : bounds[i + 1]].tobytes() for i, line in enumerate(numbers.tolist())}
    fields = enumerate(field_of(line, keys) for line in data.split(b"\n"))
    agree(found, {number: field for number, field in fields if field is not None}, data)
    scan_json_array(np.frombuffer(b",".join(lines), np.uint8).copy(), keys)
    (folder / "a.jsonl").write_bytes(data)
    or_refusal(read, folder / "a.jsonl", field=".".join(keys), on_error=rng.choice(["fail", "skip"]))
    return True


def text_files(rng, folder):
    texts = ["x" + stretched_text(rng, ('"', ",")).replace("\0", "") for _ in range(rng.randint(1, 5))]
    path = folder / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
    compared = agree(texts, or_refusal(read, path))
    data = damage_bytes(rng, path.read_bytes(), [b'"', b",", b"\r\n", b"\n\n"])
    splits = [{"split": "line"}, {"split": "paragraph"}, {"separator": rng.choice([",", "\n\n", "aa"])}]
    for name, options in [("a.csv", {}), ("a.tsv", {}), ("a.txt", rng.choice(splits))]:
        (folder / name).write_bytes(data)
        or_refusal(read, folder / name, on_error=rng.choice(["fail", "skip"]), **options)
    return compared
