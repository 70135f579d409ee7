"""Filters, templates, transforms and kept fields, against a plain Python twin."""

import csv
import json
import operator
import random
import re
from collections import Counter

import pytest

import support
from fasttok._sources.blocks import BadFile, ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_chunks
from support.corpus import small_blocks  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks")
KINDS = ["jsonl", "json", "csv", "parquet", "arrow", "items", "table"]
OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge}


def store(folder, kind, records):
    """Return the records as a source."""
    path = folder / f"a.{kind}"
    if kind == "items":
        return find_sources(None, records)[0]
    if kind == "jsonl":
        lines = (json.dumps(one, ensure_ascii=at % 2 == 0) + "\n" for at, one in enumerate(records))
        path.write_text("".join(lines), "utf-8")
    elif kind == "json":
        path.write_text(json.dumps(records, indent=1))
    elif kind == "csv":
        flat = [{**one, "meta.lang": one["meta"]["lang"]} for one in records]
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [name for name in flat[0] if name != "meta"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(flat)
    else:
        table = (arrow := support.require("pyarrow")).Table.from_pylist(records)
        if kind == "table":
            return find_sources(None, table)[0]
        if kind == "parquet":
            support.require("pyarrow.parquet").write_table(table, path, row_group_size=37)
        else:
            with arrow.ipc.new_stream(path, table.schema) as out:
                out.write_table(table, max_chunksize=37)
    return find_sources(path, None)[0]


def selected(source, **options):
    """Return the documents, their kept fields, the count of each filter, and the bad records' causes."""
    ReadOptions(**options).check()
    blocks = [chunk.parse() for chunk in read_chunks(source, ReadOptions(**options))]
    return (
        [block.texts[row] for block in blocks for row in range(len(block.texts))],
        [json.loads(block.kept[row]) for block in blocks if block.kept for row in range(len(block.kept))],
        sum((Counter(block.filtered) for block in blocks), Counter()),
        [reject.cause for block in blocks for reject in block.rejects],
    )


def random_records(rng):
    return [
        {
            "text": support.hard_text(rng, 30, extra=('"', "\\")),
            "title": rng.choice(["A", 'é "B"\t', "{c}\\"]),
            "id": 2**62 + number,
            "score": rng.choice([None, 3.0, 0.1, -2.5, 1e-7, 1e22, rng.random() * 5]),
            "is_ok": rng.random() < 0.7,
            "meta": {"lang": rng.choice(["en", "de", "中", None])},
        }
        for number in range(120)
    ]


def value_of(record, field):
    return record["meta"]["lang"] if field == "meta.lang" else record[field]


def passes(value, sign, given):
    return OPERATORS[sign](value, given) if sign in ("=", "!=") or value is not None else False


def random_filter(rng):
    field, given = rng.choice(
        [("score", 3), ("score", 0.1), ("score", 1e-7), ("id", 2**62 + 60), ("meta.lang", "en")] * 2
        + [("score", None), ("is_ok", True), ("meta.lang", "中")]
    )
    sign = rng.choice(["=", "!="] if given is None or given is True else list(OPERATORS))
    return f"{field}{sign}{given if isinstance(given, str) else json.dumps(given)}", field, sign, given


@pytest.mark.parametrize("kind", KINDS)
def test_any_mix_of_options_agrees_with_python(tmp_path, kind):
    def transform(record):
        return None if record["title"] == "A" else record["text"].upper()

    rng = random.Random(kind)
    source = store(tmp_path, kind, records := random_records(rng))
    makers = [
        ({}, lambda one: one["text"]),
        ({"text_template": "{{{title}}} {id}\n{text}"}, "{{{0[title]}}} {0[id]}\n{0[text]}".format),
        ({"transform": transform}, transform),
    ]
    for _ in range(15):
        filters = [random_filter(rng) for _ in range(rng.randrange(3))]
        fields = (
            ["title", "text"] if kind == "csv" else ["title", "id", "score", "is_ok", "meta", "meta.lang"]
        )
        keep, (maker, make) = tuple(rng.sample(fields, rng.randrange(3))), rng.choice(makers)
        texts, kept, filtered = [], [], Counter()
        for one in records:
            failed = [text for text, field, *rest in filters if not passes(value_of(one, field), *rest)]
            if failed or make(one) is None:
                filtered[[*failed, "transform"][0]] += 1
            else:
                texts.append(make(one))
                kept += [{field: value_of(one, field) for field in keep}] * bool(keep)
        options = {
            "where": tuple(one[0] for one in filters),
            "keep": keep,
            "chunk_blocks": rng.choice([1, 4]),
        }
        assert selected(source, **options, **maker) == (texts, kept, filtered, []), options


@pytest.mark.parametrize("kind", KINDS)
def test_whole_records_can_be_filtered(tmp_path, kind):
    source = store(tmp_path, kind, records := random_records(random.Random(0)))
    texts, kept, *_ = selected(source, whole_records=True, where=("title=A",), keep=("title",))
    assert [json.loads(text)["text"] for text in texts] == [r["text"] for r in records if r["title"] == "A"]
    assert kept == [{"title": "A"}] * len(texts)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("option", [{"where": ("scor>1",)}, {"keep": ("scor",)}, {"text_template": "{scor}"}])
def test_a_misspelled_field_stops_the_job_and_lists_the_others(tmp_path, kind, option):
    with pytest.raises(BadFile, match=r"no field 'scor'; the fields are .*'score'.*named by --"):
        selected(store(tmp_path, kind, random_records(random.Random(0))), on_error="skip", **option)


@pytest.mark.parametrize("kind", ["jsonl", "json", "items"])
def test_a_field_that_few_records_have_is_null_in_the_others(tmp_path, kind):
    source = store(tmp_path, kind, [{"text": "a"}] * 3000 + [{"text": "b", "Flag": [1, " 2"]}])
    assert selected(source, where=("flag!=null",), keep=("flag",)) == (
        ["b"],
        [{"flag": [1, " 2"]}],
        {"flag!=null": 3000},
        [],
    )


@pytest.mark.parametrize("kind", ["jsonl", "items"])
@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        ({"text": "a", "n": "high"}, {"where": ("n>0",)}, "'n' is 'high', which 'n>0' cannot compare"),
        ({"text": "a", "n": [1]}, {"where": ("n=1",)}, "'n' is of type list, which"),
        ({"text": 3, "n": 1}, {"where": ("n=1",)}, "'text' is of type int, not a string"),
        ({"text": "\ud800", "n": 1}, {"keep": ("n",)}, "lone surrogate"),
        ({"text": "a", "n": None}, {"text_template": "{n}{text}"}, "'n' is null"),
        ({"text": "a"}, {"text_template": "{n}{text}"}, "no field 'n'; the fields are 'text'"),
        ({"text": "a"}, {"transform": lambda one: "a" * one["n"]}, "the transform raised KeyError: 'n'"),
        ({"text": 1}, {"transform": operator.itemgetter("text")}, "result is of type int"),
    ],
)
def test_a_value_that_cannot_be_used_makes_a_bad_record(tmp_path, kind, record, options, cause):
    texts, _, _, causes = selected(store(tmp_path, kind, [record, {"text": "b", "n": 1}]), **options)
    assert len(texts) == len(causes) == 1
    assert cause in causes[0]


@pytest.mark.parametrize(
    ("value", "where", "is_chosen"),
    [
        ("0.29999999999999999", "x>=0.3", True),
        ("NaN", "x=null", True),
        ("-Infinity", "x<-1e308", True),
        ("-0", "x=0", True),
        ("-9007199254740993", "x<-9007199254740992", True),
        ('"10"', "x>9", True),
        ('"10"', "x>'9'", False),
        ('"1.10"', "x=1.1", False),
        ('"01234"', "x=01234", True),
        ('"2021-03-04"', "x >= 2021-01-01", True),
        ('"null"', "x=null", False),
        ('1, "x": 2', "x=2", True),
    ],
)
def test_comparisons_at_their_edges(tmp_path, value, where, is_chosen):
    (path := tmp_path / "a.jsonl").write_text(f'{{"text": "a", "x": {value}}}')
    texts, _, filtered, _ = selected(find_sources(path, None)[0], where=(where,))
    assert (texts, filtered) == ((["a"], {}) if is_chosen else ([], {where: 1}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": ("score",)}, "one of = !="),
        ({"where": ("score=>3",)}, "one of = !="),
        ({"where": ("score>=3 and lang=en",)}, "more than one comparison"),
        ({"where": ("lang=",)}, "no value"),
        ({"text_template": "{text!r}"}, "only a field's name"),
        ({"text_template": "text"}, "names no field"),
        ({"text_template": "{text}", "transform": str}, "not both"),
        ({"transform": "json:absent"}, "cannot load"),
    ],
)
def test_wrong_options_are_refused_before_reading(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        ReadOptions(**options).check()
