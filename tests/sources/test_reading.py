import bz2
import csv
import gzip
import io
import json
import lzma
import random
import re
import sys

import pytest
import zstandard

import support
from fasttok._sources import blocks
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_chunks
from fasttok.errors import InputError
from support.corpus import documents, read, small_blocks, write_jsonl  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks")
TEXTS = ["first", 'say "hi", then; go', "two\r\nlines\nhere", "", "é你😀 "]
COMPRESSORS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def as_csv(texts, header=("id", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *enumerate(texts)])
    return out.getvalue()


def as_jsonl(texts, key="text", end="\n"):
    return "".join(json.dumps({key: text}, ensure_ascii=False) + end for text in texts)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", as_jsonl(TEXTS)),
        ("a.jsonl", as_jsonl(TEXTS).rstrip("\n")),
        ("a.JSONL", "\n" + as_jsonl(TEXTS, "Text", "\r\n \r\n")),
        ("a.jsonl", as_jsonl(TEXTS[:2]) + "\ufeff" + as_jsonl(TEXTS[2:])),
        ("a.json", as_jsonl(TEXTS)),
        ("a.json", "\r\n" + json.dumps([{"TEXT": text} for text in TEXTS], indent=1)),
        ("a.json", json.dumps(TEXTS)),
        ("a.jsonl", json.dumps([{"text": text} for text in TEXTS], indent=1)),
        ("shard-001", as_jsonl(TEXTS)),
        ("a.csv", re.sub(r"(?m)^(id|\d),", r"\1, ", as_csv(TEXTS))),
        ("a.csv", as_csv(TEXTS)),
        ("a.csv", as_csv(TEXTS, quoting=csv.QUOTE_ALL).rstrip()),
        ("a.csv", as_csv(TEXTS, ("Id", " Text "), delimiter=";")),
        ("a.csv", "sep=;\r\n" + as_csv(TEXTS, delimiter=";")),
        ("a.csv", "Export of May, 2024\n,\n\n" + as_csv(TEXTS, lineterminator="\n\n") + ",\n"),
        ("a.csv", as_csv(TEXTS, lineterminator="\r", quoting=csv.QUOTE_ALL)),
        ("a.tsv", as_csv(TEXTS, delimiter="\t")),
    ],
    ids=lambda value: value[:12],
)
def test_files_as_people_save_them_give_the_same_texts(tmp_path, name, content, encoding):
    assert read(saved(tmp_path, name, content.encode(encoding))) == TEXTS


@pytest.mark.parametrize(
    ("content", "options", "texts"),
    [
        ("a\r\n\r\nb\n", {}, ["a\r\n\r\nb\n"]),
        ("", {}, [""]),
        ("a\r\n\r\n b \n \nc", {"split": "line"}, ["a", " b ", "c"]),
        ("a\r\n\nb", {"split": "line", "verbatim_lines": True}, ["a\r\n", "\n", "b"]),
        ("\na\r\nb\r\n \r\n\r\nc\n", {"split": "paragraph"}, ["a\r\nb", "c"]),
        ("a\n<s><s>b<s>\n", {"separator": "<s>"}, ["a\n", "", "b"]),
        ("a\r\nb\r\n--\r\nc\n--\nd", {"separator": "\n--\n"}, ["a\r\nb", "c", "d"]),
    ],
)
def test_text_is_cut_as_asked_and_never_altered(tmp_path, content, options, texts):
    assert read(saved(tmp_path, "a.txt", content), **options) == texts


def test_separators_match_from_the_left_across_windows(tmp_path):
    content = "".join(random.Random(0).choices(["=", "é", "x" * 700], [30, 9, 1], k=3000)) + "z"
    assert read(saved(tmp_path, "a.txt", content), separator="==") == content.split("==")


def test_csv_agrees_with_the_csv_module_across_windows(tmp_path):
    texts = [text + '"' * (i % 3) for i, text in enumerate(documents(600, max_fragments=200))]
    assert read(saved(tmp_path, "a.csv", as_csv(texts))) == texts


def test_nested_and_dotted_fields(tmp_path):
    assert read(saved(tmp_path, "a.jsonl", '{"Meta": {"body": "x"}, "body": "y"}'), field="meta.body") == [
        "x"
    ]
    assert read(saved(tmp_path, "b.jsonl", '{"meta.body": "y"}'), field="meta.body") == ["y"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": null}', "the field 'text' is null"),
        (b'{"text": 3}', "the field 'text' is of type int"),
        (b'{"body": "a", "url": 1}', "there is no field 'text'; the fields are 'body', 'url'"),
        (b'{"text": "a', "invalid JSON: Unterminated string"),
        (b'{"text": "a"} {"text": "b"}', "invalid JSON: Extra data"),
        (b'["a"]', "the record is of type list"),
        (b'{"text": "\\ud800"}', "the text has a lone surrogate"),
        (b'{"text": "caf\xe9"}', "invalid UTF-8 (byte 0xE9)"),
    ],
)
def test_a_bad_line_is_named_or_skipped(tmp_path, line, cause):
    good = as_jsonl(["fine"] * 100).encode()
    path = saved(tmp_path, "a.jsonl", good + line + b"\n" + good)
    with pytest.raises(InputError, match=re.escape(f"a.jsonl, line 101: {cause}")):
        read(path)
    with pytest.warns(UserWarning, match="skipped 1 bad"):
        assert read(path, on_error="skip") == ["fine"] * 200


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'Title\nid,text\n1,"a\nb"\n2,a,b\n', "line 5: the row has 3 cells but the header has 2"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', "line 2: a quoted cell is not closed"),
        ("a.tsv", 'id\ttext\n1\t"Hi," he said\n', "line 2: a quoted cell"),
        ("a.csv", "id;body\n1;text\n", "no field 'text'; the fields are 'id', 'body'"),
        ("a.csv", "id, body\n1, text\n2, b\n", "no field 'text'; the fields are 'id', 'body'"),
        ("a.csv", "TEXT,Text\na,b\n", "ambiguous"),
        ("a.csv", b"text\nok\ncaf\xe9\n", "line 3: invalid UTF-8"),
        ("a.txt", b"one\n" * 999 + b"caf\xe9", "line 1000: invalid UTF-8"),
        ("a.txt", "plain words".encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        ("a.txt", "ab".encode("utf-16")[:-1], "invalid UTF-16"),
        ("a.json", '[\n{"text": "a"},\n{"text": null}]', "line 3: the field 'text' is null"),
        ("a.json", '["a"]\n["b"]', "more follows the end of the JSON array"),
        ("a.jsonl", as_jsonl(TEXTS, end="\r"), "CR alone"),
        ("a.jsonl.gz", b"", "cut off"),
        ("shard-001", '{"text": broken}\n{"text": "a"}', "line 1: invalid JSON"),
        ("a.xlsx", b"PK\x03\x04....", "zip archive"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_broken_or_ambiguous_files_get_a_message(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(saved(tmp_path, name, content))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_member_is_read_and_any_cut_is_an_error(tmp_path, suffix):
    first, second = (COMPRESSORS[suffix](as_jsonl(texts).encode()) for texts in (TEXTS, documents(30)))
    assert read(saved(tmp_path, f"a.jsonl.{suffix}", first + second)) == TEXTS + documents(30)
    for end in (1, 2, 5, 11, len(second) // 2, len(second) - 4, len(second) - 1):
        for content in (second[:end], first + second[:end]):
            with pytest.raises(InputError, match="cut off"):
                read(saved(tmp_path, f"a.jsonl.{suffix}", content), on_error="skip")


def test_zstd_with_skippable_frames_runs_and_checksums(tmp_path):
    skippable = b"\x50\x2a\x4d\x18\x03\0\0\0abc"
    frame = zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress(b"a" * 400_000)
    assert read(saved(tmp_path, "a.txt.zst", skippable + frame + skippable)) == ["a" * 400_000]


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.txt.zst", "a.csv.zst", "a.json.zst"])
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 100_000)
    start = {"a.csv.zst": b"text\n", "a.json.zst": b'["'}.get(name, b"")
    with pytest.raises(InputError, match="longer than the limit of 100,000 bytes"):
        read(saved(tmp_path, name, zstandard.compress(start + b"a" * 5_000_000)))


def test_folders_and_globs_are_sorted_and_skip_hidden_files(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.txt", "a[1].txt", "sub/c.txt", ".hidden", "_SUCCESS"):
        saved(tmp_path, name, name)
    assert read(tmp_path) == read(f"{tmp_path}/**/*.txt") == ["a[1].txt", "b.txt", "sub/c.txt"]
    assert read([tmp_path / "b.txt", tmp_path / "a[1].txt"]) == ["b.txt", "a[1].txt"]
    for missing in ("none.txt", "*.jsonl"):
        with pytest.raises(FileNotFoundError, match=re.escape(missing)):
            read(tmp_path / missing)


def test_standard_input_is_recognised_by_content(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_jsonl(TEXTS).encode()))))
    assert read("-") == TEXTS


def test_urls(tmp_path):
    memory = support.require("fsspec").filesystem("memory")
    memory.pipe({"/texts/b.jsonl.gz": gzip.compress(as_jsonl(TEXTS).encode()), "/texts/a.txt": b"one"})
    try:
        assert read("memory://texts") == read("memory://texts/*") == ["one", *TEXTS]
    finally:
        memory.rm("/texts", recursive=True)
    assert read(write_jsonl(tmp_path / "a.jsonl", TEXTS).as_uri()) == TEXTS


def test_iterables():
    assert read(texts=iter(documents(300))) == documents(300)
    assert read(texts=[{"Text": "a"}]) == ["a"]
    with pytest.raises(InputError, match=r"texts\[300\]: the text is null"):
        read(texts=["some words"] * 300 + [None])
    for wrong in ("one string", {"train": ["a"]}):
        with pytest.raises(TypeError):
            read(texts=wrong)


def write_table(path, columns):
    arrow = support.require("pyarrow")
    table = arrow.table(columns)
    if path.suffix == ".parquet":
        support.require("pyarrow.parquet").write_table(table, path, row_group_size=70)
    else:
        with (arrow.ipc.new_file if path.suffix == ".feather" else arrow.ipc.new_stream)(
            path, table.schema
        ) as out:
            out.write_table(table, max_chunksize=70)
    return path


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather"])
def test_tables(tmp_path, name):
    texts = documents(200)
    nested = [{"body": text} for text in texts]
    coded = support.require("pyarrow").array(texts).dictionary_encode()
    columns = {"Text": texts, "meta": nested, "holes": [*nested[:-1], None], "coded": coded, "n": range(200)}
    path = write_table(tmp_path / name, columns)
    assert read(path) == read(path, field="meta.body") == read(path, field="coded") == texts
    for field, message in [
        ("holes.body", "row 200: the field 'holes.body' is null"),
        ("body", "the fields are 'Text', 'meta'"),
        ("n", "holds int64, not text"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path, field=field)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off or damaged"):
        read(path)


def test_a_dataset_is_read_in_its_own_order():
    dataset = support.require("datasets").Dataset.from_dict({"text": documents(50)}).select([7, 3, 40])
    assert read(texts=dataset) == read(dataset) == read(texts=dataset["text"]) == list(dataset["text"])


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.jsonl.gz", "a.json", "a.csv", "a.txt", "a.parquet", "a.arrow"]
)
def test_reading_from_any_chunks_end_gives_the_remaining_chunks(tmp_path, name):
    texts = documents(150)
    content = {".jsonl": as_jsonl, ".json": json.dumps, ".csv": as_csv, ".txt": "\n\n".join}
    if name.endswith(".gz"):
        path = saved(tmp_path, name, gzip.compress(as_jsonl(texts).encode("utf-16")))
    elif name[1:] in content:
        path = saved(tmp_path, name, content[name[1:]](texts).encode("utf-8-sig"))
    else:
        path = write_table(tmp_path / name, {"text": texts})

    def chunks(start):
        found = read_chunks(find_sources(path, None)[0], ReadOptions(split="paragraph"), start)
        return [(c.end, (b := c.parse()).texts.data.tobytes(), b.lines.tolist(), b.n_lines) for c in found]

    whole = chunks(0)
    assert len(whole) > 10
    for index, (end, *_) in enumerate(whole[:-1]):
        assert chunks(end) == whole[index + 1 :]
