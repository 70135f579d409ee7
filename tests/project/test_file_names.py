"""No name in a manifest, a stopped job or a tokenizer folder leads out of that folder."""

import json

import pytest

import fasttok
from fasttok.errors import InputError

OUTSIDE = ["../other.npy", "a/../../other.npy", "..\\other.npy", "..", "ABSOLUTE"]


@pytest.fixture
def job(tmp_path):
    def job(**options):
        tok = fasttok.Tokenizer.from_pretrained("bytes")
        fasttok.encode_corpus(tok, tmp_path / "in.txt", tmp_path / "job" / "out.npy", seq_len=4, **options)

    (tmp_path / "in.txt").write_text("ab")
    (tmp_path / "other.npy").write_text("kept")
    return job


@pytest.mark.parametrize("name", OUTSIDE)
def test_a_manifest_names_only_files_beside_it(job, tmp_path, name):
    job(shuffle=True)
    name = name.replace("ABSOLUTE", str(tmp_path / "other.npy"))
    path = tmp_path / "job" / "out.meta.json"
    text = path.read_text()
    for key in ("output", "bounds", "order", "lengths", "ids", "mask", "files"):
        manifest = json.loads(text)
        split = manifest["splits"]["train"]
        owner = next(part for part in (manifest, split, split["shards"][0]) if key in part)
        owner[key] = {name: {"size": 4, "crc32": 0}} if key == "files" else name
        path.write_text(json.dumps(manifest))
        with pytest.raises(InputError, match=f"not a file's name.*{key}"):
            fasttok.open_corpus(path)
    job(overwrite=True)
    assert (tmp_path / "other.npy").read_text() == "kept"


@pytest.mark.parametrize("name", ["../other.npy", "ABSOLUTE"])
def test_a_stopped_job_moves_and_deletes_only_files_beside_it(job, tmp_path, monkeypatch, name):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fasttok._corpus.write.execute.publish", lambda work: 1 / 0)
        job()
    (path,) = (tmp_path / "job").glob("*/moves.json")
    stale = [name.replace("ABSOLUTE", str(tmp_path / "other.npy"))]
    path.write_text(json.dumps({**json.loads(path.read_text()), "stale": stale}))
    with pytest.raises(ValueError, match="outside the output's folder"):
        job(resume=True)
    assert (tmp_path / "other.npy").read_text() == "kept"


def test_paths_in_a_tokenizers_config_are_never_opened(tmp_path):
    tok = fasttok.Tokenizer.from_pretrained("bytes")
    tok.save_pretrained(tmp_path / "folder")
    fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?")).save(tmp_path / "other.json")
    path = tmp_path / "folder" / "tokenizer_config.json"
    for name in ("../other.json", str(tmp_path / "other.json")):
        paths = dict.fromkeys(("tokenizer_file", "vocab_file", "special_tokens_map_file"), name)
        path.write_text(json.dumps({**paths, "fast_tokenizer_files": [name]}))
        assert fasttok.Tokenizer.from_pretrained(path.parent).encode("é世") == tok.encode("é世")


def test_the_name_of_a_chat_template_never_becomes_a_path(tmp_path):
    tok = fasttok.Tokenizer.from_pretrained("bytes")
    tok.chat_template = {"default": "a", "../../escaped": "b"}
    tok.save_pretrained(tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
    assert fasttok.Tokenizer.from_pretrained(tmp_path / "folder").chat_template == tok.chat_template
