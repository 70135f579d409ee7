"""Targets that damage files of documents."""

import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import operator

import numpy as np
import zstandard
from fuzz import mutations
from fuzz.checks import agree, or_refusal
from fuzz.mutations import damage_bytes, stretched_text

import support
from fasttok._core.io.json_records import scan_json_array, scan_json_lines
from fasttok._core.io.selection import CELLS, JSON, TEXTS, Selector
from fasttok._core.io.tallies import main_classes
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_blocks, read_strands
from support.corpus import read
from support.parity import coin

COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".zst": zstandard.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CLASSES = np.arange(0x110000).astype(np.uint8)
SCORES = [0.0, 1.0, -2.5, 3.0, 0.1, 1e-7, 1e22, 123456.78901234567, 5e-324, 1.7976931348623157e308]
NUMBER_SPLINTERS = [*(bytes([byte]) for byte in b"0.eE+- "), b"inf", b"nan", b"true", b"9" * 20, b"1" * 396]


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


def compare_small_files(rng, folder, contents):
    """Files that share a chunk must give what they give one by one."""
    paths = [folder / f"{number}{rng.choice(['.txt', ''])}" for number in range(len(contents))]
    for path, data in zip(paths, contents, strict=True):
        path.write_bytes(rng.choice([data, data, data, b"", b"\xef\xbb\xbf" + data, data[:-1]]))
    if (expected := or_refusal(read, paths, on_error="skip")) is not None:
        strands = read_strands(find_sources(paths, None), ReadOptions(on_error="skip", batches_files=True))
        blocks = [chunk.parse().texts for strand in strands for chunk in strand]
        agree([block[row] for block in blocks for row in range(len(block))], expected)
        for block in blocks:  # A report counts the scripts of such a block.
            main_classes(block, CLASSES)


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
    compare_small_files(rng, folder, [data, *(text.encode() for text in texts)])
    return compared


def as_file(rng, records):
    """Return a suffix, and the records in that format."""
    suffix = rng.choice([".jsonl", ".jsonl", ".json", ".csv", ".parquet", ".arrow"])
    if suffix == ".csv":
        writer = csv.DictWriter(text := io.StringIO(), records[0])
        writer.writeheader()
        writer.writerows(records)
        data = text.getvalue().encode()
    elif suffix in (".jsonl", ".json"):
        lines = [json.dumps(record, ensure_ascii=coin(rng)) for record in records]
        data = ("\n".join(lines) if suffix == ".jsonl" else f"[{', '.join(lines)}]").encode()
    else:
        table, file = support.require("pyarrow").Table.from_pylist(records), io.BytesIO()
        if suffix == ".parquet":
            options = {"row_group_size": rng.choice([2, 99]), "use_dictionary": coin(rng)}
            support.require("pyarrow.parquet").write_table(table, file, compression="none", **options)
        else:
            support.require("pyarrow.feather").write_feather(table, file, compression="uncompressed")
        return suffix, file.getvalue()
    return suffix, data


def select(path, **options):
    """Return each document with its kept fields."""
    blocks = read_blocks(find_sources(path, None), ReadOptions(**options), False)
    return [
        (block.texts[row], json.loads(block.kept[row])) for block in blocks for row in range(len(block.texts))
    ]


def run_selector(rng):
    """Give the kernel odd values, each in an array of its own, whose end a sanitizer sees."""
    values = [
        json.dumps(rng.choice([*SCORES, *mutations.ODD_INTEGERS, *mutations.ODD_TEXTS, None])).encode()
        for _ in range(8)
    ]
    values = [damage_bytes(rng, value, NUMBER_SPLINTERS) if coin(rng) else value for value in values]
    selector = Selector(
        [(0, rng.choice(list(OPERATORS)), values[0], coin(rng, 0.2))], [(b"", 0)], [(b"", 0)], True
    )
    for value in values:
        column = rng.choice([JSON, TEXTS, CELLS]), np.frombuffer(value, np.uint8).copy(), [0, len(value)]
        selector.run([column], 1, 0)


def selection(rng, folder):
    run_selector(rng)
    records = [
        {
            "id": rng.choice([-1, 0, 7, 2**53, 2**53 + 1]),
            "score": rng.choice(SCORES),
            "title": "x" + support.hard_text(rng, 2, ("\\",)).replace("\0", ""),
            "text": "x" + stretched_text(rng, ('"', ",", "\\")).replace("\0", ""),
        }
        for _ in range(rng.randint(1, 8))
    ]
    fields = rng.sample(["id", "score", "title"], rng.randint(0, 2))
    filters = [(field, rng.choice(list(OPERATORS)), rng.choice(records)[field]) for field in fields]
    where = tuple(
        f'{field}{sign}"{value}"' if field == "title" else f"{field}{sign}{value}"
        for field, sign, value in filters
    )
    template = rng.choice(["{text}", "{id}. {title}\n{text}"])
    expected = [
        (template.format(**record), {"title": record["title"]})
        for record in records
        if all(OPERATORS[sign](record[field], value) for field, sign, value in filters)
    ]
    suffix, data = as_file(rng, records)
    compression = rng.choice(list(COMPRESSORS)) if coin(rng) and suffix != ".parquet" else ""
    compress, path = COMPRESSORS[compression], folder / f"a{suffix}{compression}"
    path.write_bytes(compress(data))
    agree(select(path, where=where, text_template=template, keep=("title",)), expected, path.name, where)
    splinters = [*mutations.JSON_SPLINTERS, *NUMBER_SPLINTERS]
    for damaged in (compress(damage_bytes(rng, data, splinters)), damage_bytes(rng, compress(data))):
        path.write_bytes(damaged)
        maker = rng.choice([{}, {"text_template": template}, {"transform": repr}])
        or_refusal(
            select,
            path,
            where=where,
            keep=("id", "score", "title"),
            on_error=rng.choice(["fail", "skip"]),
            **maker,
        )
    return True
