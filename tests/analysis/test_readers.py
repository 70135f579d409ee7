import gzip
import json

import pytest

from fasttok import analysis
from fasttok.errors import InputError
from support import data_path, load, reference
from support.analysis import czech

UNKIND, CATS = ("un", "kind"), ("cat", "s")


def read(tmp_path, content):
    (tmp_path / "gold.tsv").write_bytes(content.encode() if isinstance(content, str) else content)
    return analysis.read_gold(tmp_path / "gold.tsv")


@pytest.mark.parametrize(
    "content",
    [
        "unkind\tun kind\ncats\tcat s",
        "unkind\tun @@kind\t010\ncats\tcat @@s\t100\n",
        "unkind\tun:un_p kind:kind_A ~:+SG\ncats\tcat:cat_N s:+PL, cat:cat_V s:+3SG\n",
        '\ufeff# morphs\r\n\r\n"unkind"\t"un  kind" \t\r\n\t\r\ncats\tCat s\r\ncats\tcat s\r\n',
        "unkind\tun kind\rcats\tcat s\r",
        "unkind\tun kind\ncats\tcat s".encode("utf-16"),
        gzip.compress(b"unkind\tun kind\ncats\tcat s", mtime=0),
    ],
    ids=["plain", "sigmorphon", "morpho-challenge", "untidy", "cr", "utf-16", "gzip"],
)
def test_every_layout_gives_the_same_pieces(tmp_path, content):
    assert read(tmp_path, content) == [UNKIND, CATS]


def test_marks_of_a_layout_may_be_part_of_a_word(tmp_path):
    content = "@@ing\t@@ ing\neu:n\teu \\::\\: n:+GEN\n1,5\t1, 5\ndoings\tdo ing s, doing s\n"
    assert read(tmp_path, content) == [
        ("@@", "ing"), ("eu", ":", "n"), ("1,", "5"), ("do", "ing", "s"), ("doing", "s")
    ]  # fmt: skip


def test_canonical_morphemes_and_phrases_are_left_out_aloud(tmp_path):
    with pytest.warns(UserWarning, match="left out 2 entries"):
        assert read(tmp_path, "ponies\tpony @@s\nice cream\tice cream\ncats\tcat @@s\n") == [CATS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cats\tcat s\n\nunkind un kind\n", "line 3: expected a word, a tab"),
        ("cats\tcat s\n" + "a" * 20_000, "line 2: .* limit"),
        ("", "no line has a word"),
        ("cat s\tcats\ndog\tdog\n", "no line has a word"),
        ("cats\tcat s\ncafés\tcafé s\n".encode("latin-1"), "line 2"),
    ],
    ids=["no-tab", "long", "empty", "swapped", "latin-1"],
)
def test_a_broken_gold_file_names_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"gold.tsv.*{message}"):
        read(tmp_path, content)


def test_sigmorphon_file_agrees_with_its_plain_copy():
    path = data_path("morphology/sigmorphon2022/ces.word.dev.tsv.zst")
    gold = {"".join(pieces): pieces for pieces in analysis.read_gold(path)}
    assert len(gold) == 4000
    assert sum(czech()[word] == pieces for word, pieces in gold.items()) > 3990


def test_costs_on_the_udhr_are_ratios_of_reference_counts():
    texts = analysis.read_parallel(data_path("udhr/udhr.jsonl.zst"))
    costs = analysis.language_costs(load("gpt2"), texts)
    n_english = len(reference("gpt2").encode(texts["eng"]).ids)
    for code in ("eng", "cmn_hans", "deu_1996", "mya"):
        assert costs[code] == len(reference("gpt2").encode(texts[code]).ids) / n_english


def test_translations_come_from_a_folder_or_from_records(tmp_path):
    expected = {"de": "ja\nnein", "en": "yes\nno"}
    (tmp_path / "folder").mkdir()
    for code, text in expected.items():
        (tmp_path / "folder" / f"{code}.txt").write_text(text + "\n", newline="\r\n")
    rows = [("de", "ja"), ("en", "yes"), ("de", "nein"), ("en", "no")]
    (tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"lang": code, "text": text}) for code, text in rows)
    )
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [("lang", "text"), *rows])))
    for name in ("folder", "a.jsonl", "a.csv"):
        assert analysis.read_parallel(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "lang,text\nen,yes\nen,no\nde,ja\n", "'en' has 2 rows, and 'de' has 1"),
        ("a.txt", "just text", "expected records"),
        ("a.jsonl", '{"text": "yes"}', "lang"),
    ],
)
def test_text_that_is_not_parallel_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        analysis.read_parallel(tmp_path / name)
