import json
import pickle

import pytest

import fasttok
from fasttok.errors import InputError

TOK = fasttok.Tokenizer.from_pretrained("bytes")
pytestmark = pytest.mark.filterwarnings("ignore:over 1%")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_of_the_first_release(tmp_path):
    """Take from a manifest what the first release did not write."""
    path = tmp_path / "out.meta.json"
    manifest = json.loads(path.read_text())
    for name in ("by_input", "origins", "fields", "defaults"):
        del manifest[name]
    path.write_text(json.dumps(manifest))
    return fasttok.open_corpus(path)


def origins(corpus):
    return {
        TOK.decode(ids, skip_special_tokens=True): tuple(corpus.origin(i)) for i, ids in enumerate(corpus)
    }


def test_the_first_releases_rows_are_traced_by_its_rejects(tmp_path):
    fasttok.encode_corpus(TOK, texts=["a", None, "b", "c"], output="out.npy", on_error="skip", shuffle=True)
    assert origins(as_of_the_first_release(tmp_path)) == {
        "a": ("texts", 1),
        "b": ("texts", 3),
        "c": ("texts", 4),
    }


def test_the_first_releases_lines_are_traced_while_the_input_is_unchanged(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n\nbroken\n{"text": "b"}\n')
    (tmp_path / "b.txt").write_text("c")
    fasttok.encode_corpus(TOK, ["a.jsonl", "b.txt"], "out.npy", on_error="skip", shuffle=True)
    expected = {
        "a": (str(tmp_path / "a.jsonl"), 1),
        "b": (str(tmp_path / "a.jsonl"), 4),
        "c": (str(tmp_path / "b.txt"), 1),
    }
    assert origins(fasttok.open_corpus("out.npy")) == origins(as_of_the_first_release(tmp_path)) == expected
    (tmp_path / "a.jsonl").write_text("{}")
    with pytest.raises(ValueError, match=r"first release.*a\.jsonl is no longer there as it was"):
        fasttok.open_corpus("out.npy").origin(0)
    fasttok.mix_corpora("out.npy", "mix.npy")
    with pytest.raises(ValueError, match=r"out\.meta\.json, of the first release"):
        fasttok.open_corpus("mix.npy").origin(0)


def test_a_finished_job_of_the_first_release_needs_no_resuming(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    fasttok.encode_corpus(TOK, "a.txt", "out.npy")
    manifest = as_of_the_first_release(tmp_path).manifest
    manifest["options"] = dict(list(manifest["options"].items())[:21])
    (tmp_path / "out.meta.json").write_text(json.dumps(manifest))
    assert fasttok.encode_corpus(TOK, "a.txt", "out.npy", resume=True).n_documents == 1
    with pytest.raises(ValueError, match="the option dedup changed"):
        fasttok.encode_corpus(TOK, "a.txt", "out.npy", resume=True, dedup=True)


def test_padding_belongs_to_no_document_and_fields_must_have_been_kept():
    fasttok.encode_corpus(TOK, texts=["abc", "de"], output="out.npy", seq_len=5, pack="best-fit")
    corpus = fasttok.open_corpus("out.npy")
    assert [corpus.locate(position) for position in (0, 3, 5, 7)] == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="position 4 is padding, after document 0"):
        corpus.locate(4)
    with pytest.raises(IndexError, match="position 10 is out of range"):
        corpus.locate(10)
    with pytest.raises(ValueError, match="--keep"):
        corpus.metadata(0)


@pytest.mark.parametrize("shard_tokens", [None, 2000, 200])
def test_an_open_corpus_gives_its_old_documents_or_an_error(shard_tokens):
    job = {
        "texts": [f"document {n} " * (1 + n % 7) for n in range(400)],
        "output": "out.npy",
        "shuffle": True,
    }
    fasttok.encode_corpus(TOK, **job, shard_tokens=shard_tokens)
    corpus = fasttok.open_corpus("out.npy")
    before, pickled = [ids.tolist() for ids in corpus], pickle.dumps(corpus)
    fasttok.encode_corpus(TOK, **job, shard_tokens=shard_tokens, seed=1, overwrite=True)
    if shard_tokens != 200:
        assert [ids.tolist() for ids in corpus] == before
    for read in [
        lambda: pickle.loads(pickled),
        lambda: corpus.origin(0),
        *[lambda: list(corpus)] * (shard_tokens == 200),
    ]:
        with pytest.raises(InputError, match="written again after the corpus was opened"):
            read()
