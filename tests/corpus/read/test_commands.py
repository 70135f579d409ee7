"""`fasttok stats` and `fasttok decode`."""

import json
import math
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import fasttok
import support
from fasttok._cli import main
from fasttok._corpus.layout.names import MANIFEST_SUFFIX
from support.analysis import MARKUP, Page
from support.corpus import documents
from support.layouts import SOURCES, TOK, by_document, ids_of, places, store_random


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    """Run a command, with TOK for that tokenizer. Return its output, or with `fails` its message."""
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)
    TOK.save_pretrained(tmp_path / "tok")

    def run(*words, fails=False):
        status = main([str(tmp_path / "tok" if word is TOK else word) for word in words])
        out, err = capfd.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


def sizes(rows):
    return {"n_documents": len(rows), "n_tokens": sum(map(len, rows))}


def by_source(splits, letters):
    own = {
        name: [row for row in rows if set(letters) & set(TOK.decode(ids_of(row)))]
        for name, rows in splits.items()
    }
    every = [row for rows in own.values() for row in rows]
    return {**sizes(every), "splits": {name: sizes(rows) for name, rows in own.items()}}


def without_paths(sources):
    return [{key: value for key, value in source.items() if key != "path"} for source in sources]


def test_stats_are_those_of_plain_lists(output, run):
    figures = json.loads(
        run("stats", output, "-t", TOK, "--json", "--over", 30, "--over", 10**18, "--top", 7)
    )
    found = {name: places(output, name) for name in fasttok.open_corpus(output).manifest["splits"]}
    splits = {name: by_document(own) for name, own in found.items()}
    rows = [row for own in splits.values() for row in own]
    lengths, counts = sorted(map(len, rows)), Counter(place.id for row in rows for place in row)
    assert figures.items() >= sizes(rows).items()
    for name, own in splits.items():
        assert figures["splits"][name] == {**sizes(own), "n_padding": len(found[name]) - sum(map(len, own))}
    assert figures["padding_share"] == pytest.approx(1 - sum(lengths) / sum(map(len, found.values())))
    assert without_paths(figures["sources"]) == [by_source(splits, letter) for letter in SOURCES]
    n_learned = sum(place.mask for row in rows for place in row)
    mask = {"n_learned": n_learned, "share": n_learned / sum(lengths)}
    assert figures["mask"] == (None if n_learned == sum(lengths) else mask)

    for percent, length in figures["lengths"]["percentiles"].items():
        assert length == lengths[math.ceil(int(percent) * len(lengths) / 100) - 1]
    for row in figures["lengths"]["histogram"]:
        assert row.items() >= sizes([one for one in rows if row["min"] <= len(one) <= row["max"]]).items()
    assert sum(row["n_documents"] for row in figures["lengths"]["histogram"]) == len(rows)
    for row, limit in zip(figures["lengths"]["over"], (30, 10**18), strict=True):
        assert row["share"] == sum(length > limit for length in lengths) / len(lengths)
    assert [len(splits[row["split"]][row["index"]]) for row in figures["longest"]] == lengths[:-6:-1]

    vocabulary = figures["vocabulary"]
    top = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:7]
    assert [(row["id"], row["count"]) for row in vocabulary["most_frequent"]] == top
    unused = [id for id in range(len(TOK)) if id not in counts]
    assert [id for ends in vocabulary["unused_ranges"] for id in range(*ends)] == unused
    assert vocabulary["n_unused"] == len(unused)


def test_stats_of_a_mix_are_by_corpus_and_by_input(tmp_path, run):
    store_random(tmp_path, 0)
    parts = {tmp_path / "ab.npy": "AB", tmp_path / "c.npy": "C"}
    for path, letters in parts.items():
        fasttok.encode_corpus(
            TOK, [tmp_path / f"{letter}.jsonl" for letter in letters], path, val_fraction=0.2
        )
    output = tmp_path / "mix.npy"
    fasttok.mix_corpora(list(parts), output, weights=[1, 3], tokens=5000, shuffle=True)
    figures = json.loads(run("stats", output, "--json"))
    splits = {name: by_document(places(output, name)) for name in ("train", "val")}
    assert without_paths(figures["sources"]) == [by_source(splits, letters) for letters in parts.values()]
    assert without_paths(figures["inputs"]) == [by_source(splits, letter) for letter in SOURCES]
    assert (
        json.loads(run("stats", tmp_path / "mix.val.npy", "--json")).items() >= sizes(splits["val"]).items()
    )
    text = run("stats", output)
    assert "ab.meta.json" in text and "█" * 40 in text and "give -t to count them" in text


def test_unknown_tokens_are_those_that_were_stored(tmp_path, run):
    bert, output = support.tokenizer_path("bert"), tmp_path / "out.npy"
    for dedup, n_stored, n_without_tokenizer in [(False, 2, 2), (True, 1, None)]:
        fasttok.encode_corpus(
            support.load("bert"), texts=["a 🦜", "a 🦜"], output=output, dedup=dedup, overwrite=True
        )
        assert json.loads(run("stats", output, "--json", "-t", bert))["n_unknown"] == n_stored
        assert json.loads(run("stats", output, "--json"))["n_unknown"] == n_without_tokenizer
    assert "another tokenizer" in run("stats", output, "-t", "bytes", fails=True)


def test_stats_read_the_corpora_of_the_first_release(run):
    manifests = list(
        (Path(support.__file__).parents[1] / "compatibility/stored").rglob(f"*{MANIFEST_SUFFIX}")
    )
    assert manifests
    for path in manifests:
        n_tokens = json.loads(path.read_text())["counts"]["n_tokens"]
        assert f"{n_tokens:,} tokens" in run("stats", path).splitlines()[0]


def test_the_page_keeps_text_as_text_and_replaces_only_its_like(tmp_path, run):
    support.require("matplotlib")
    inputs = [tmp_path / "&lt;{{ 7*7 }}.txt", tmp_path / "empty.txt"]
    inputs[0].write_text(MARKUP + "\x1b[2J")
    inputs[1].write_text("\x1b")
    output, path = tmp_path / "out.npy", tmp_path / "new" / "page.html"
    fasttok.encode_corpus(TOK, inputs, output, seq_len=16, val_fraction=1e-9)
    assert "\x1b" not in run("stats", output, "-t", TOK, "--top", 99, "--html", path)
    page = Page(path)
    assert MARKUP[:40] in page.text and inputs[0].name in page.text and "\x1b" not in page.text
    assert page.tags.count("svg") == 2 and not {"script", "img"} & set(page.tags)
    assert "0 documents, 0 tokens" in run("stats", tmp_path / "out.val.npy", "--html", path)
    assert "would overwrite" in run("stats", output, "--html", output, fails=True)


def test_stats_name_an_id_that_is_not_in_the_vocabulary(tmp_path, run):
    fasttok.encode_corpus(TOK, texts=["abc"], output=tmp_path / "out.npy")
    np.load(tmp_path / "out.npy", "r+")[1] = 60_000
    assert "damaged: the id 60000" in run("stats", tmp_path / "out.npy", fails=True)


def test_pairs_are_counted_and_marked_by_side(pairs, run):
    marks = Counter(place.mask for place in places(pairs[1]))
    mask = json.loads(run("stats", pairs[1], "--json"))["mask"]
    assert (mask["n_chosen"], mask["n_rejected"]) == (marks[1], marks[2])
    assert "assistant:⟦Since so<|end|>\n⟧⟪NoNoNoNoNo<|end|>\n⟫\n" in run(
        "decode", pairs[1], "-t", TOK, "--mask"
    )
    assert "\x1b[" in run("decode", pairs[1], "-t", TOK, "--mask", "--color", "always")
    lines = run("decode", pairs[1], "-t", TOK, "--mask", "--jsonl", "--skip-special-tokens").splitlines()
    assert {"text": "user:Why?\nassistant:⟦Since so\n⟧⟪NoNoNoNoNo\n⟫"} in map(json.loads, lines)


def test_only_chat_data_has_a_mask_to_show(tmp_path, run):
    assert "no loss mask" in run("decode", store_random(tmp_path, 0), "-t", TOK, "--mask", fails=True)
    assert "needs a stored corpus" in run("decode", "-t", TOK, "--mask", fails=True)


def test_decode_prints_the_chosen_documents(output, run):
    texts = [TOK.decode(ids_of(row)) + "\n" for row in by_document(places(output))]
    for chosen, expected in {
        ":": texts,
        "0": texts[:1],
        "-1": texts[-1:],
        "5:-7": texts[5:-7],
        "9:2": [],
    }.items():
        assert run("decode", output, "-t", TOK, f"--documents={chosen}") == "".join(expected)


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlmr", "llama2"])
def test_a_document_in_stretches_has_the_text_of_the_whole(name, tmp_path, run, small_reads):
    tok, path, output = support.load(name), support.tokenizer_path(name), tmp_path / "out.npy"
    fasttok.encode_corpus(tok, texts=["a", " ".join(documents(60)), "b"], output=output)
    corpus = fasttok.open_corpus(output)
    assert len(corpus[1]) > 600
    assert run("decode", output, "-t", path) == "".join(tok.decode(ids) + "\n" for ids in corpus)
    lines = (json.dumps({"text": tok.decode(ids, True)}, ensure_ascii=False) + "\n" for ids in corpus)
    assert run("decode", output, "-t", path, "--jsonl", "--skip-special-tokens") == "".join(lines)


def test_a_corpus_at_a_url_reads_like_a_local_one(tmp_path, run, small_reads):
    system, url = support.require("fsspec").filesystem("memory"), f"memory://{tmp_path.name}/out.npy"
    output = store_random(tmp_path, 3)
    for path in tmp_path.glob("out.*"):
        with path.open("rb") as local, system.open(f"/{tmp_path.name}/{path.name}", "wb") as remote:
            shutil.copyfileobj(local, remote)
    try:
        assert run("decode", url, "-t", TOK, "--mask") == run("decode", output, "-t", TOK, "--mask")
        assert run("stats", url).splitlines()[1:] == run("stats", output).splitlines()[1:]
        there, here = (next(fasttok.open_corpus(path).batches(9, 50, labels=True)) for path in (url, output))
        np.testing.assert_equal(there, here)
    finally:
        system.rm(f"/{tmp_path.name}", recursive=True)
