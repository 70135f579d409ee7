"""The names of `tiktoken`. A stand-in takes the place of the published address, and of the hub."""

import hashlib
import json

import pytest
import tiktoken.model
from tiktoken_ext import openai_public

import support
from fasttok import Tokenizer
from fasttok._formats import encodings, known_ranks
from fasttok.compat.tiktoken.load import load_tiktoken_bpe
from fasttok.errors import InexactWarning, TokenizerFileError
from support.formats import rank_file, toy_json


@pytest.fixture(scope="module")
def r50k(tmp_path_factory):
    support.load("gpt2").save(path := tmp_path_factory.mktemp("ranks") / "r50k_base.tiktoken")
    return path.read_bytes()


@pytest.fixture
def published(hub, r50k, monkeypatch, tmp_path):
    files = hub.models["openai"] = {"encodings/r50k_base.tiktoken": r50k}
    monkeypatch.setattr(encodings, "ADDRESS", f"{hub.url}/openai/resolve/main")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
    return files


def test_the_names_are_those_of_tiktoken():
    assert known_ranks.ENCODING_OF_MODEL == tiktoken.model.MODEL_TO_ENCODING
    assert known_ranks.ENCODING_OF_PREFIX == tiktoken.model.MODEL_PREFIX_TO_ENCODING
    assert known_ranks.ENCODINGS.keys() == openai_public.ENCODING_CONSTRUCTORS.keys()
    for model in ("ft:gpt-4o:org", "ft:gpt-4:org", "gpt-4-0613", "gpt-5-mini"):
        assert known_ranks.encoding_of_model(model) == tiktoken.model.encoding_name_for_model(model)


@pytest.mark.parametrize("name", sorted(known_ranks.ENCODINGS.keys() - {"gpt2"}))
def test_each_encoding_has_tiktokens_address_checksum_pattern_and_tokens(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash))
    theirs, known = getattr(openai_public, name)(), known_ranks.ENCODINGS[name]
    assert theirs["mergeable_ranks"] == (f"{encodings.ADDRESS}/encodings/{known.name}.tiktoken", known.sha256)
    assert (theirs["pat_str"], theirs["special_tokens"]) == (known.pattern, known.special_tokens)


def test_a_download_goes_into_the_cache_and_a_damaged_copy_is_replaced(hub, published, r50k, tmp_path):
    assert Tokenizer.from_pretrained("davinci").encode("Hello<|endoftext|>") == [15496, 50256]
    (copy,) = (tmp_path / "tiktoken").iterdir()
    address = f"{encodings.ADDRESS}/encodings/r50k_base.tiktoken"
    assert copy.name == hashlib.sha1(address.encode()).hexdigest()
    copy.write_bytes(r50k[:-11])
    with pytest.raises(ConnectionError, match="no copy with the right checksum"):
        Tokenizer.from_pretrained("r50k_base", local_files_only=True)
    assert len(Tokenizer.from_pretrained("r50k_base")) == 50257
    hub.faults[""] = None
    assert len(Tokenizer.from_pretrained("r50k_base")) == 50257


def test_a_wrong_or_failed_download_is_refused_and_not_kept(hub, published, r50k, tmp_path):
    published["encodings/r50k_base.tiktoken"] = r50k[:-11]
    with pytest.raises(TokenizerFileError, match="wrong SHA-256"):
        Tokenizer.from_pretrained("r50k_base")
    with pytest.raises(ConnectionError, match=r"could not download .*o200k_base\.tiktoken.*404"):
        Tokenizer.from_pretrained("ft:gpt-4o:org")
    assert not (tmp_path / "tiktoken").exists()


def test_gpt2_comes_from_the_file_that_tiktoken_caches(published, monkeypatch):
    data = published["gpt-2/encodings/main/encoder.json"] = json.dumps(
        support.load("gpt2").get_vocab()
    ).encode()
    monkeypatch.setattr(encodings, "_GPT2_SHA256", hashlib.sha256(data).hexdigest())
    assert encodings.load("gpt2") == encodings.load("r50k_base")


def test_a_path_or_a_model_of_the_hub_wins(hub, published, tmp_path, monkeypatch):
    hub.models["ada"] = {"tokenizer.json": toy_json()}
    assert len(Tokenizer.from_pretrained("ada")) == 5
    monkeypatch.chdir(tmp_path)
    (tmp_path / "curie").write_bytes(toy_json())
    assert len(Tokenizer.from_pretrained("curie")) == 5
    hub.faults["tokenizer.json"] = 503
    for name in ("gpt2", "gpt-4-labs/model"):
        with pytest.raises(ConnectionError, match="nothing in the cache"):
            Tokenizer.from_pretrained(name)


@pytest.mark.parametrize("name", ["gpt-4o-mine", "gpt-4-finetuned", "o1-run3", "gpt-5x", "gpt-oss-20b-sft"])
def test_a_name_that_only_begins_like_a_models_is_a_missing_folder(published, name):
    with pytest.raises(FileNotFoundError, match=r"no such file or folder.*load its encoding.*00k_"):
        Tokenizer.from_pretrained(name)


def test_the_names_of_openais_models_are_known_with_their_dates_and_variants():
    names = "gpt-4o-mini-2024-07-18 gpt-3.5-turbo-16k-0613 gpt-5.1-codex-max chatgpt-4o-latest gpt-oss-120b"
    assert all(map(known_ranks.is_openai_name, [*names.split(), "gpt-4-1106-preview", "ft:gpt-4o:org:x"]))


def test_an_id_with_two_names_is_saved_with_one(tiktoken_cache):
    tok = Tokenizer.from_pretrained("o200k_harmony", local_files_only=True, cache_dir=tiktoken_cache)
    with pytest.warns(InexactWarning, match=r"<\|reserved_200018\|>' is left out"):
        tok.save(path := tiktoken_cache / "saved.json")
    assert Tokenizer.from_pretrained(path).encode("<|endofprompt|><|reserved_200019|>") == [200018, 200019]


def test_a_rank_files_pattern_may_be_a_name(tmp_path):
    (path := tmp_path / "own.tiktoken").write_bytes(rank_file([b"1", b"11", b"1111"]))
    for name, ids in [("gpt2", [2]), ("cl100k", [1, 0, 0]), ("o200k_base", [1, 0, 0])]:
        assert Tokenizer.from_pretrained(path, pattern=name).encode("1111") == ids
    with pytest.warns(UserWarning, match="'cl100' is taken as a regex"):
        Tokenizer.from_pretrained(path, pattern="cl100")


def test_ranks_load_from_an_address_without_a_checksum_but_never_in_part(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    hub.answer = lambda *asked: (200, {"content-length": 14}, b"YQ== 0\n")
    with pytest.raises(ConnectionError, match="cut off"):
        load_tiktoken_bpe(f"{hub.url}/ranks")
    hub.answer = lambda *asked: (200, {}, b"YQ== 0\nYg== 1\n")
    assert load_tiktoken_bpe(f"{hub.url}/ranks") == {b"a": 0, b"b": 1}
