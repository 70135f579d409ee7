"""Files as people have them: in folders, on the hub, compressed, re-encoded or broken."""

import gzip
import json
import subprocess
import sys

import pytest
import zstandard

import support
from fasttok import Tokenizer
from fasttok._parsing import files
from fasttok.errors import TokenizerFileError
from support.formats import load_bytes, rank_file, toy_json

SAMPLES = {
    "json": (toy_json(), {}, "ab é", [2, 3, 4]),
    "ranks": (rank_file([b"a", b"b", b"ab", b" "]), {"pattern": r"\w+| "}, "ab a", [2, 3, 0]),
    "wordpiece": ("[UNK]\na\n##b\nÉ\n".encode(), {}, "ab É", [1, 2, 3]),
    "codes": (b"#version: 0.2\na b</w>\nb a\n", {}, "ab bab", [5, 3, 5]),
}
DISGUISES = {
    "plain": lambda data: data,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank-lines-after": lambda data: data + b"\n\n",
    "no-last-newline": lambda data: data.rstrip(),
    "gzip-members": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "zstd-frames": lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:]),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("sample", SAMPLES)
def test_the_content_tells_the_format_however_the_file_was_saved(sample, disguise, tmp_path):
    data, options, text, ids = SAMPLES[sample]
    assert load_bytes(tmp_path, DISGUISES[disguise](data), "tokenizer.model", **options).encode(text) == ids


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0", "none of the known formats"),
        (b"Call me Ishmael, said he.\n", "none of the known formats"),
        (gzip.compress(toy_json())[:-9], "gzip data is cut off"),
        (gzip.compress(toy_json())[:-8] + bytes(8), "gzip data is damaged"),
        (zstandard.compress(toy_json())[:-5], "zstd data is cut off"),
        (zstandard.compress(toy_json()) + b"garbage!", "zstd data is damaged"),
        (b"\x10\0\0\0\0\0\0\0" + b'{"weight": {}}', "weights in safetensors, not a text tokenizer"),
        (b"GGUF\3\0\0\0[UNK]", "GGUF, not a text tokenizer"),
        (b"PK\3\4[UNK]", "PyTorch, not a text tokenizer"),
        (b'{"feature_size": 80, "hop_length": 160}', "not a text tokenizer"),
        (b'{"config": {"pitch_range": [21, 109]}, "tokenization": "REMI"}', "not a text tokenizer"),
        (b'{"<pad>": 0, "|": 1, "E": 2}', "a speech model writes in, not a text tokenizer"),
        (b"[UNK]\ncaf\xe9\n", "line 2 is not valid UTF-8"),
        (b"\n[UNK]\na\n", "line 1 is blank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_tokenizer_is_named(data, cause, tmp_path):
    with pytest.raises(TokenizerFileError, match=f"tokenizer.json: .*{cause}"):
        load_bytes(tmp_path, data)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
def test_the_size_limit_holds_for_unpacked_content(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2_000_000)
    assert load_bytes(tmp_path, pack(toy_json().ljust(2_000_000))).encode("ab") == [2]
    with pytest.raises(TokenizerFileError, match="more than 2 MB"):
        load_bytes(tmp_path, pack(toy_json().ljust(2_000_001)))


def test_a_folder_prefers_tokenizer_json_and_unpacks_its_files(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/vocab.txt").write_bytes(SAMPLES["wordpiece"][0])
    (tmp_path / "sub/tokenizer.json.zst").write_bytes(zstandard.compress(toy_json()))
    (tmp_path / "sub/tokenizer_config.json.gz").write_bytes(gzip.compress(b'{"eos_token": "b"}'))
    tok = Tokenizer.from_pretrained(tmp_path, subfolder="sub")
    assert (tok.encode("é"), tok.eos_token_id) == ([4], 1)
    assert Tokenizer.from_pretrained(tmp_path / "sub/tokenizer.json.zst").eos_token is None


def test_a_folder_with_no_tokenizer_or_several_says_so(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no tokenizer file"):
        Tokenizer.from_pretrained(tmp_path)
    (tmp_path / "a.tiktoken").write_bytes(SAMPLES["ranks"][0])
    assert Tokenizer.from_pretrained(tmp_path, pattern=".+").encode("ab") == [2]
    (tmp_path / "b.model").write_bytes(b"")
    with pytest.raises(TokenizerFileError, match=r"a\.tiktoken, b\.model"):
        Tokenizer.from_pretrained(tmp_path)


def test_a_broken_side_file_is_named_with_its_folder(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(toy_json())
    (tmp_path / "tokenizer_config.json").write_text("{")
    with pytest.raises(TokenizerFileError, match=f"{tmp_path.name}.*tokenizer_config.json"):
        Tokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    "name", ["./gpt2", "a/b/c", "out/tokenizer.json", "my model", "/no/such", "", "../x"]
)
def test_a_missing_path_is_not_tried_on_the_hub(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileNotFoundError, match=r"no such file or folder$"):
        Tokenizer.from_pretrained(name)


def test_a_pattern_is_refused_where_it_would_be_ignored(tmp_path):
    with pytest.raises(ValueError, match="pattern= is for rank files"):
        load_bytes(tmp_path, toy_json(), pattern=".")


@pytest.mark.parametrize("option", [{"revision": "v2"}, {"force_download": True}, {"subfolder": "a"}])
def test_an_option_that_asks_for_other_files_is_refused_for_a_local_one(tmp_path, option):
    (name,) = option
    with pytest.raises((ValueError, NotADirectoryError), match=f"{name}="):
        load_bytes(tmp_path, toy_json(), **option)
    with pytest.raises((ValueError, NotADirectoryError), match=f"{name}="):
        Tokenizer.from_pretrained("bytes", **option)
    assert load_bytes(tmp_path, toy_json(), revision="main", local_files_only=True).encode("ab") == [2]


def test_an_id_too_large_for_bpe_is_refused_on_loading(tmp_path):
    (tmp_path / "large.json").write_text('{"model": {"vocab": {"a": 5000000}, "merges": []}}')
    with pytest.raises(TokenizerFileError, match=r"large\.json: BPE takes ids up to"):
        Tokenizer.from_pretrained(tmp_path / "large.json")


def test_the_format_can_be_given_where_the_name_does_not_tell_it(tmp_path):
    load_bytes(tmp_path, toy_json()).save(tmp_path / "saved", format="json")
    assert json.loads((tmp_path / "saved").read_bytes())["model"]["type"] == "BPE"


def test_loading_a_file_imports_nothing_that_other_formats_need():
    script = "import sys, fasttok; fasttok.Tokenizer.from_pretrained(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, str(support.tokenizer_path("gpt2"))]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "fasttok._formats.tokenizer_json" in loaded
    assert not loaded & {
        "huggingface_hub",
        "zstandard",
        "google.protobuf",
        "regex",
        "msgspec",
        "fasttok._formats.ranks",
    }


@pytest.fixture(params=[("tokenizer.json", "json"), ("vocab.txt", "wordpiece")], ids=lambda param: param[0])
def short_folder(request, tmp_path, monkeypatch):
    """A folder whose name is the start of its side files' names."""
    monkeypatch.chdir(tmp_path)
    name, sample = request.param
    (tmp_path / "tok").mkdir()
    (tmp_path / "tok" / name).write_bytes(SAMPLES[sample][0])
    return tmp_path / "tok"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_side_files_are_read_alike_beside_any_format(short_folder, encoding):
    settings = '{"model_max_length": Infinity, "eos_token": "a"}'
    (short_folder / "tokenizer_config.json").write_text(settings, encoding=encoding)
    (short_folder / "config.json").write_text('{"time_step_limit": [0.0, Infinity]}', encoding=encoding)
    tok = Tokenizer.from_pretrained("tok")
    assert (tok.model_max_length, tok.eos_token) == (int(1e30), "a")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tokenizer_config.json", b"{"),
        ("config.json", b"[]"),
        ("added_tokens.json", b'{"x": Infinity}'),
        ("chat_template.jinja", b"caf\xe9"),
    ],
)
def test_each_kind_of_broken_side_file_is_named_by_its_path(short_folder, name, content):
    (short_folder / name).write_bytes(content)
    with pytest.raises(TokenizerFileError, match=rf"^tok[/\\].*{name}: "):
        Tokenizer.from_pretrained("tok")


def test_the_limit_on_json_holds_for_side_files(short_folder, monkeypatch):
    monkeypatch.setattr("fasttok._parsing.json_values.MAX_JSON_BYTES", 10_000)
    (short_folder / "tokenizer_config.json").write_text("{}" + " " * 10_000)
    with pytest.raises(TokenizerFileError, match=r"tokenizer_config\.json: the JSON has more than"):
        Tokenizer.from_pretrained("tok")
