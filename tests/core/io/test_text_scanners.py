"""The scanners against slow twins, on bytes drawn to hit their edges."""

import csv
import io
import random
import re
from itertools import pairwise

import pytest

from fasttok._core.io.json_records import scan_json_array
from fasttok._core.io.records import scan_csv, scan_lines, scan_paragraphs, scan_separated


def samples(pieces):
    rng = random.Random(0)
    return [b"".join(rng.choices(pieces, k=rng.randrange(14))) for _ in range(3000)]


def texts_of(found):
    text, bounds, _, faults = found.take()
    return [text[start:end].tobytes() for start, end in pairwise(bounds)], len(faults)


def lines(data):
    return [line.removesuffix(b"\r") for line in data.split(b"\n") if line.strip()]


def paragraphs(data):
    emptied = b"\n".join(line if line.strip() else b"" for line in data.split(b"\n"))
    return [text.removesuffix(b"\r") for text in re.split(rb"\n\n+", emptied.strip(b"\n")) if text]


def separated(data):
    *texts, last = re.split(rb"\r?\n-\r?\n", data)
    return texts + [last] * bool(last.strip())


@pytest.mark.parametrize(
    ("scan", "twin"),
    [
        (lambda data: scan_lines(data, False), lines),
        (lambda data: scan_paragraphs(data, True), paragraphs),
        (lambda data: scan_separated(data, True, b"\n-\n"), separated),
    ],
)
def test_text_scanners(scan, twin):
    for data in samples([b"a", b"-", b" ", b"\n", b"\n", b"\r", b"\r\n", b"\xff", "é".encode()]):
        valid = [text for text in twin(data) if b"\xff" not in text]
        assert texts_of(scan(data)) == (valid, len(twin(data)) - len(valid)), data


def test_csv_scanner_accepts_what_a_strict_reader_does():
    for data in samples([b"a", b",", b",", b'"', b'""', b"\n", b"\r\n"]):
        texts, n_faults = texts_of(scan_csv(data, True, ord(","), False, 0, 1, 99))
        try:
            rows = list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True))
        except csv.Error:
            assert n_faults, data
        else:
            assert not n_faults, data
            assert [text.decode() for text in texts if text] == [row[0] for row in rows if row and row[0]], (
                data
            )


@pytest.mark.parametrize(
    "scan",
    [
        lambda data, is_last: scan_csv(data, is_last, ord(","), True, 1, 2, 2),
        lambda data, is_last: scan_separated(data, is_last, b"\n,"),
        scan_paragraphs,
        lambda data, _: scan_json_array(data, ["a"])[0],
    ],
)
def test_a_scan_in_two_steps_finds_the_same(scan):
    for data in samples([b"a", b",", b" ", b'"', b"\n", b"\r\n", b'"a",', b'{"a":"\\u00e9"},', b"]", b"\\"]):
        first = scan(data[: len(data) // 2], False)
        (before, n_before), (after, n_after) = texts_of(first), texts_of(scan(data[first.n_consumed :], True))
        assert (before + after, n_before + n_after) == texts_of(scan(data, True)), data
