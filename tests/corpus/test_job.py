import gzip
import json
import zlib

import numpy as np
import pytest

import fasttok
import support
from fasttok._sources import blocks
from fasttok.errors import InputError
from support.corpus import END, contents, documents, expected_ids, flat, small_blocks, stored, write_jsonl  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks")


def encode(tmp_path, texts, name="gpt2", **options):
    summary = fasttok.encode_corpus(
        support.load(name), texts=texts, output=tmp_path / "out.npy", overwrite=True, **options
    )
    return stored(tmp_path / "out.npy"), summary


@pytest.mark.parametrize(("name", "dtype"), [("gpt2", "uint16"), ("bert", "uint16"), ("llama3", "uint32")])
def test_the_plain_job_stores_the_references_ids(tmp_path, name, dtype):
    texts = ["", *documents(300), "a <|endoftext|> [SEP] <|end_of_text|>", ""]
    source = write_jsonl(tmp_path / "in.jsonl", texts)
    summary = fasttok.encode_corpus(support.load(name), source, tmp_path / "out.npy")
    rows, ids = expected_ids(name, texts), np.load(tmp_path / "out.npy")
    assert (ids.dtype, ids.tolist()) == (dtype, flat(rows))
    assert np.load(tmp_path / "out.bounds.npy").tolist() == np.cumsum([0, *map(len, rows)]).tolist()
    assert (summary.n_documents, summary.n_tokens, summary.n_with_special_text) == (303, len(ids), 1)
    assert summary.n_unknown == (flat(rows).count(100) if name == "bert" else 0)
    assert sorted(contents(tmp_path)) == ["in.jsonl", "out.bounds.npy", "out.meta.json", "out.npy"]
    for file, entry in json.loads((tmp_path / "out.meta.json").read_text())["files"].items():
        data = (tmp_path / file).read_bytes()
        assert entry == {"size": len(data), "crc32": zlib.crc32(data)}


@pytest.mark.parametrize("corpus", support.CORPORA)
def test_real_text(tmp_path, corpus):
    texts = support.corpus_sample(corpus, 100_000, 20_000)
    assert encode(tmp_path, texts, threads=2)[0] == expected_ids("gpt2", texts)


@pytest.mark.parametrize("sampling", [False, True])
def test_the_bytes_do_not_depend_on_the_threads(tmp_path, sampling):
    tok = support.load("gpt2").with_sampling(dropout=0.3, seed=1) if sampling else support.load("gpt2")
    source = write_jsonl(tmp_path / "in.jsonl", documents(300))
    for threads in (1, 3):
        fasttok.encode_corpus(tok, source, tmp_path / str(threads) / "out.npy", threads=threads)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


@pytest.mark.parametrize(
    ("name", "options", "before", "after"),
    [
        ("gpt2", {"eos": True}, [], [END]),
        ("gpt2", {"eos": True, "eos_position": "before"}, [END], []),
        ("gpt2", {"eos": True, "eos_position": "before", "bos": True}, [END], []),
        ("gpt2", {"bos": True, "eos": True}, [END], [END]),
        ("bert", {"eos_token": "[SEP]", "bos": True}, [101], [102]),
        ("bert", {"eos_token": "[MASK]"}, [101], [102, 103]),
        ("bert", {"eos_token": "[SEP]", "add_special_tokens": False}, [], [102]),
    ],
)
def test_begin_and_end_tokens_are_never_doubled(tmp_path, name, options, before, after):
    rows = expected_ids(name, ["one two", ""], add_special_tokens=False)
    assert encode(tmp_path, ["one two", ""], name, **options)[0] == [before + row + after for row in rows]


def test_special_text_may_match_or_be_refused(tmp_path):
    texts = ["a", "a<|endoftext|>"]
    assert encode(tmp_path, texts, special_text="match")[0] == [[64], [64, END]]
    with pytest.raises(InputError, match=r"texts\[1\]: the document holds the text of a special token"):
        encode(tmp_path, texts, special_text="error")
    rows, summary = encode(tmp_path, texts, special_text="error", on_error="skip")
    assert (rows, summary.n_skipped) == ([[64]], 1)


def test_text_that_still_gives_the_end_id_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="in 1 document, plain text gives the id of '</s>'"):
        assert encode(tmp_path, ["a", "a </s> b </s>"], "t5", eos_token="</s>")[1].n_with_end_id == 1


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "llama2"])
def test_a_long_text_file_is_streamed_with_the_same_ids(tmp_path, monkeypatch, name):
    monkeypatch.setattr("fasttok._sources.blocks.MAX_RECORD_BYTES", 8000)
    texts = [" and so ".join(documents(400, seed)) + " <|endoftext|>" for seed in (1, 2)]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
    summary = fasttok.encode_corpus(support.load(name), tmp_path / "*.txt", tmp_path / "out.npy", threads=2)
    assert stored(tmp_path / "out.npy") == expected_ids(name, texts)
    assert (summary.n_read, summary.n_text_bytes) == (2, len("".join(texts).encode()))


@pytest.mark.parametrize("fault", [b"\xff", b"<|endoftext|>"])
def test_a_long_document_that_proves_bad_is_taken_back(tmp_path, fault):
    for name, content in [
        ("a", b"one"),
        ("b", b"some words\n" * 500 + fault + b" more" * 500),
        ("c", b"two"),
    ]:
        (tmp_path / f"{name}.txt").write_bytes(content)
    options = {"on_error": "skip", "special_text": "error"}
    summary = fasttok.encode_corpus(support.load("gpt2"), tmp_path, tmp_path / "out.npy", **options)
    assert stored(tmp_path / "out.npy") == expected_ids("gpt2", ["one", "two"])
    assert (summary.n_read, summary.n_documents, summary.n_skipped, summary.n_tokens) == (3, 2, 1, 2)


@pytest.mark.parametrize("name", ["bytes", "chars"])
@pytest.mark.parametrize("special_text", ["text", "match"])
def test_a_built_in_tokenizer_takes_a_text_of_any_size(tmp_path, monkeypatch, name, special_text):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 2048)
    tok, text = fasttok.Tokenizer.from_pretrained(name), " </s> <extra_id_7>\ue003".join(documents(200))
    (tmp_path / "in.txt").write_bytes(text.encode())
    fasttok.encode_corpus(tok, tmp_path / "in.txt", tmp_path / "out.npy", special_text=special_text)
    assert stored(tmp_path / "out.npy") == [tok._pipeline.encode(text, True, special_text == "text")]


@pytest.mark.parametrize(
    ("name", "options"), [("a.txt.gz", {"field": "body"}), ("a.jsonl", {"split": "line"})]
)
def test_an_option_that_applies_to_no_input_brings_a_warning(tmp_path, name, options):
    (tmp_path / name).write_bytes(gzip.compress(b'{"text": "a", "body": "b"}'))
    with pytest.warns(UserWarning, match=f"{next(iter(options))}.* no effect"):
        fasttok.encode_corpus(support.load("gpt2"), tmp_path / name, tmp_path / "out.npy", **options)


def test_a_bad_line_leaves_nothing_or_is_listed(tmp_path):
    source, tok = tmp_path / "in.jsonl", support.load("gpt2")
    source.write_text('{"text": "a"}\n' * 200 + '\n{"text": null}\n{"text": "a"}\nbroken\n')
    with pytest.raises(InputError, match=r"in\.jsonl, line 202: the field 'text' is null"):
        fasttok.encode_corpus(tok, source, tmp_path / "out.npy", threads=2)
    assert list(contents(tmp_path)) == ["in.jsonl"]
    summary = fasttok.encode_corpus(tok, source, tmp_path / "out.npy", on_error="skip")
    assert (summary.n_read, summary.n_documents, summary.n_skipped) == (203, 201, 2)
    rejects = map(json.loads, (tmp_path / "out.rejects.jsonl").read_text().splitlines())
    assert [(reject["file"], reject["line"]) for reject in rejects] == [
        (str(source), 202),
        (str(source), 204),
    ]


def test_an_output_is_replaced_only_on_request_and_only_by_a_whole_one(tmp_path):
    encode(tmp_path, documents(20), shard_tokens=100)
    (tmp_path / "out.notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="--overwrite"):
        fasttok.encode_corpus(support.load("gpt2"), texts=["a"], output=tmp_path / "out.npy")
    with pytest.raises(InputError):
        encode(tmp_path, ["a", None])
    assert contents(tmp_path) == before
    encode(tmp_path, ["a"])
    assert sorted(contents(tmp_path)) == ["out.bounds.npy", "out.meta.json", "out.notes.txt", "out.npy"]


def test_overwriting_spares_another_job_of_a_like_name(tmp_path):
    fasttok.encode_corpus(support.load("gpt2"), texts=["b"], output=tmp_path / "out.val.npy")
    fasttok.encode_corpus(support.load("gpt2"), texts=["a"], output=tmp_path / "out.npy")
    encode(tmp_path, ["c"])
    assert stored(tmp_path / "out.val.npy") == [[65]]


def test_a_job_never_reads_its_own_output(tmp_path):
    write_jsonl(tmp_path / "in.jsonl", ["a"])
    for _ in range(2):
        summary = fasttok.encode_corpus(support.load("gpt2"), tmp_path, tmp_path / "out.npy", overwrite=True)
        assert summary.n_read == 1
    with pytest.raises(ValueError, match="both an input and an output"):
        fasttok.encode_corpus(
            support.load("gpt2"), tmp_path / "out.npy", tmp_path / "out.npy", overwrite=True
        )


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True, "seq_len": 4, "pack": "best-fit"}, {"format": "megatron"}]
)
@pytest.mark.parametrize("texts", [[], ["", ""]])
@pytest.mark.filterwarnings("ignore:the input holds no documents")
def test_a_corpus_without_tokens(tmp_path, texts, options):
    assert encode(tmp_path, texts, **options)[0] == [[]] * len(texts)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gpt2", {"dtype": "uint8"}, "too small for this vocabulary, whose largest id is 50,256"),
        ("gpt2", {"dtype": "uint32", "format": "megatron"}, "dtype of format megatron"),
        ("gpt2", {"eos_token": "<nothing>"}, "not in the vocabulary"),
        ("bert", {"eos": True}, r"--eos-token.*'\[SEP\]'"),
        ("gpt2", {"pack": "best-fit"}, "pack needs seq_len"),
        ("gpt2", {"seed": 3}, "seed needs shuffle"),
        ("gpt2", {"val_fraction": 5}, "val_fraction"),
        ("gpt2", {"seq_len": 1 << 30}, "seq_len must be"),
        ("gpt2", {"resume": True}, "cannot be read twice"),
        ("gpt2", {"rank": 2, "world_size": 2}, "rank must be"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_written(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        encode(tmp_path, ["a"], name, **options)
    assert not contents(tmp_path)
