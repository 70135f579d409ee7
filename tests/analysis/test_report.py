import base64
import json
import random
import sys
from pathlib import Path

import pytest

from fasttok import Tokenizer, analysis
from fasttok._cli import main
from fasttok._sources import blocks
from fasttok.analysis._report.samples import cut_passage
from support import hard_text, load, require, tokenizer_path
from support.analysis import MARKUP, Page

TEXTS = [
    f"Unkindness and tokenization: {MARKUP} \u202eevil",
    "يولد جميع الناس أحرارًا",
    "人人生而自由，在尊严和权利上一律平等",
]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    require("matplotlib")
    folder = tmp_path_factory.mktemp("report")
    write_records(folder / "in.jsonl", [{"text": text} for text in TEXTS])
    languages = [("eng", "English", "peace"), ("rus", MARKUP, "мир вам")]
    write_records(
        folder / "all.jsonl", [dict(zip(["lang", "name", "text"], row, strict=True)) for row in languages]
    )
    (folder / "gold.tsv").write_text("tokenization\ttoken iz ation\nponies\tpony @@s\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        tokenizers = ["-t", str(tokenizer_path("gpt2")), "--name", "gpt2", "-t", "bytes", "--name", MARKUP]
        flags = "in.jsonl --parallel all.jsonl --gold gold.tsv -o page.html --json figures.json"
        assert main(["report", *flags.split(), *tokenizers]) == 0
    return Page(folder / "page.html"), json.loads((folder / "figures.json").read_text())


def test_json_has_the_figures_of_the_library(report):
    figures = report[1]
    stats = analysis.token_stats(load("gpt2"), texts=TEXTS)
    gpt2, per_byte = figures["tokenizers"]
    assert (gpt2["n_tokens"], gpt2["huffman_bits_per_char"]) == (stats.n_tokens, stats.huffman_bits_per_char)
    assert per_byte["n_tokens"] == figures["corpus"]["n_bytes"] == len("".join(TEXTS).encode())
    russian = figures["parallel"]["languages"][0]
    assert (russian["costs"][1], russian["median_word_length"]) == (13 / 5, 3)
    assert [(row["precision"], row["recall"]) for row in figures["gold"]["tokenizers"]] == [
        (1, 0.5),
        (2 / 11, 1),
    ]
    assert figures["gold"]["n_skipped"] == 1
    assert [sample["text"] for sample in figures["samples"]] == TEXTS


def test_page_shows_the_same_figures(report):
    page, figures = report
    for entry in figures["tokenizers"]:
        assert f"{entry['bytes_per_token']:.2f} bytes per token" in page.text
        assert f"{entry['renyi_efficiency']:.3f}" in page.text
    assert "2.60×" in page.text
    assert page.tags.count("svg") == page.tags.count("figure") == 12


def test_users_text_stays_text(report):
    page = report[0]
    assert not {"script", "img", "link", "iframe"}.intersection(page.tags)
    assert page.text.count(f"Unkindness and tokenization: {MARKUP} ⟨202E⟩evil") == 2
    assert TEXTS[1] in page.text
    assert TEXTS[2] in page.text


def test_page_refers_only_to_itself(report):
    attributes = report[0].attributes
    ids = [value for name, value in attributes if name == "id"]
    links = {value for name, value in attributes if name.endswith(("href", "src"))}
    assert len(ids) == len(set(ids))
    assert links
    assert links <= {f"#{id}" for id in ids}


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_runs_of_a_passage_hold_all_its_text_and_tokens(name):
    rng = random.Random(0)
    for text in (hard_text(rng) for _ in range(300)):
        runs = cut_passage(load(name), text)
        assert "".join(run["text"] for run in runs) == text
        assert [id for run in runs for id in run["ids"]] == load(name).encode(text, add_special_tokens=False)


@pytest.mark.parametrize(
    "text", ["a", "12 34", "x" * 5000], ids=["one-letter", "no-letters", "one-long-word"]
)
def test_degenerate_text_still_gets_a_page(text, tmp_path, monkeypatch):
    require("matplotlib")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text(text)
    assert main(["report", "in.txt", "-t", "bytes"]) == 0
    assert f"{len(text):,} tokens" in Page(tmp_path / "report.html").text


def test_a_cost_made_low_by_unknown_tokens_is_flagged(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_records(tmp_path / "all.jsonl", [{"lang": "en", "text": "peace"}, {"lang": "chr", "text": "ᏙᎯ"}])
    flags = ["-t", str(tokenizer_path("bert")), "--parallel", "all.jsonl", "--json"]
    assert main(["report", "all.jsonl", *flags]) == 0
    languages = json.loads(capsys.readouterr().out)["parallel"]["languages"]
    assert {row["lang"]: row["unknown_rates"] for row in languages} == {"en": [0], "chr": [1]}


def test_losing_text_does_not_make_a_tokenizer_the_best(tmp_path, monkeypatch):
    require("matplotlib")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("😀😀😀", encoding="utf-8")
    assert main(["report", "in.txt", "-t", str(tokenizer_path("bert")), "-t", "bytes"]) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'title="the best here">12<' in page
    assert 'title="the best here">1<' not in page


def figures_of(capsys, *flags):
    assert main(["report", *map(str, flags), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("names", ["gpt2", "bert", "t5", "llama2", "gpt2 bert t5 llama2"])
def test_a_text_file_read_in_parts_gives_the_figures_of_the_whole(names, tmp_path, monkeypatch, capsys):
    rng = random.Random(0)
    text = "".join(f"{hard_text(rng)} and then, día 人人 {TEXTS[1]}\n" for _ in range(150))
    (tmp_path / "in.txt").write_bytes(text.encode())
    write_records(tmp_path / "in.jsonl", [{"text": text}])
    flags = [f"-t{tokenizer_path(name)}" for name in names.split()]
    whole = figures_of(capsys, tmp_path / "in.jsonl", *flags)
    words = analysis.count_words(texts=[text])
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", len(text) // 2)
    in_parts = figures_of(capsys, tmp_path / "in.txt", *flags)
    assert sum(row["n_bytes"] for row in in_parts["scripts"]) == len(text.encode())
    for figures in (in_parts, whole):  # Each part has its own passages, and its own main script.
        del figures["samples"], figures["scripts"], figures["files"][0]["name"]
    assert in_parts == whole
    assert analysis.count_words(tmp_path / "in.txt") == words


def test_a_skipped_file_leaves_no_part_in_the_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    (tmp_path / "a.txt").write_bytes(b"lost " * 200 + b"\xff")
    (tmp_path / "b.txt").write_bytes(b"kept")
    with pytest.warns(UserWarning, match="skipped 1"):
        assert analysis.count_words(tmp_path, on_error="skip") == {"kept": 1}


@pytest.mark.parametrize("split", ["file", "line"])
def test_passages_come_from_all_over_the_text(split, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("".join(f"{text}\n" * 400 for text in TEXTS), encoding="utf-8")
    samples = figures_of(capsys, tmp_path / "in.txt", "-t", "bytes", "--split", split)["samples"]
    assert [sample["text"][:10] for sample in samples] == [text[:10] for text in TEXTS]


def test_each_rank_file_takes_its_own_pattern(tmp_path, capsys):
    ranks, text = tmp_path / "own.tiktoken", tmp_path / "in.txt"
    tokens = [bytes([byte]) for byte in range(256)] + [b"ab"]
    ranks.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), id) for id, token in enumerate(tokens)))
    text.write_text("abab")
    flags = ["-t", "bytes", "-t", ranks, "--pattern", ".+", "-t", ranks, "--pattern", "."]
    figures = figures_of(capsys, text, *flags, "--name=a", "--name=b", "--name=c")
    assert [entry["n_tokens"] for entry in figures["tokenizers"]] == [4, 2, 4]


def test_only_translations_get_a_cost(tmp_path):
    (tmp_path / "eng.txt").write_text("peace")
    (tmp_path / "README.md").write_text("About these files")
    assert analysis.read_parallel(tmp_path) == {"eng": "peace"}
    with pytest.raises(ValueError, match="'deu' has no tokens"):
        analysis.language_costs(Tokenizer.from_pretrained("bytes"), {"eng": "peace", "deu": ""})


def test_json_needs_no_matplotlib_and_skips_its_own_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    (tmp_path / "in.txt").write_text("some text")
    assert main(["report", ".", "-t", "bytes"]) == 1
    assert "pip install matplotlib" in capsys.readouterr().err
    assert main(["report", ".", "-t", "bytes", "--json"]) == 0
    printed = capsys.readouterr().out
    for _ in range(2):
        assert main(["report", ".", "-t", "bytes", "--json", "out.json"]) == 0
        assert (tmp_path / "out.json").read_text() == printed


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("in.txt --json in.txt", 2, "both an input and an output"),
        ("--json in.txt empty.txt", 2, "would overwrite in.txt"),
        ("in.txt --parallel . --reference in --json", 1, "empty.txt: the translation is empty"),
        ("in.txt -t bytes --json", 2, "same name"),
        ("in.txt --name a --name b --json", 2, "one --name for each"),
        ("in.txt --reference de --json", 2, "needs --parallel"),
        ("in.txt" + " -t chars" * 8, 2, "at most 8"),
        ("in.txt --json empty.txt/out.json", 1, "empty.txt"),
        ("in.txt --gold in.txt --json out.json", 1, "line 1"),
        ("empty.txt --json out.json", 1, "no text"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_file(flags, status, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("some text")
    (tmp_path / "empty.txt").touch()
    assert main(["report", "-t", "bytes", *flags.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.txt", "in.txt"]


def test_documents_are_counted_by_file_and_by_their_main_script(tmp_path, capfd):
    rng = random.Random(0)
    words = {"Latin": "café", "Cyrillic": "мир", "Han": "自由", "Gothic": "𐌰𐌱", "None": "12!"}
    rows = []  # file, script, text
    for name in ("a", "empty", "b"):
        scripts = rng.choices(list(words), k=0 if name == "empty" else 40)
        texts = [
            ("" if script == "None" else "ж x ") + f"{words[script]}, " * rng.randint(1, 9)
            for script in scripts
        ]
        write_records(tmp_path / f"{name}.jsonl", [{"text": text} for text in texts])
        rows += [(name, *row) for row in zip(scripts, texts, strict=True)]
    paths = [str(tmp_path / f"{name}.jsonl") for name in ("a", "empty", "b")]
    assert main(["report", *paths, "-t", str(tokenizer_path("gpt2")), "-t", "bytes", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)

    def sizes(group):
        texts = [text for *groups, text in rows if group in groups]
        n_bytes, n_tokens = (
            len("".join(texts).encode()),
            sum(len(load("gpt2").encode(text)) for text in texts),
        )
        return {"n_documents": len(texts), "n_bytes": n_bytes, "n_tokens": [n_tokens, n_bytes]}

    assert figures["files"] == [{"name": path, **sizes(Path(path).stem)} for path in paths]
    assert {row.pop("name"): row for row in figures["scripts"]} == {script: sizes(script) for script in words}
