"""``fasttok.compat.tiktoken`` against `tiktoken`."""

import base64
import hashlib
import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import tiktoken as reference
from tiktoken import load as reference_load

import support
from fasttok._formats import encodings
from fasttok.compat import tiktoken
from fasttok.compat.tiktoken import registry
from fasttok.compat.tiktoken.load import dump_tiktoken_bpe, load_tiktoken_bpe

END, PREFIX = "<|endoftext|>", "<|fim_prefix|>"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no way to download."""

    def refuse(address):
        raise ConnectionError(address)

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(encodings, "_download", refuse)
    return tmp_path


def store(cache, name, data):
    (cache / hashlib.sha1(f"{encodings.ADDRESS}/{name}".encode()).hexdigest()).write_bytes(data)


@pytest.fixture
def both(cache):
    ranks = support.unpacked("tokenizers/cl100k_base/cl100k_base.tiktoken").read_bytes()
    store(cache, "encodings/cl100k_base.tiktoken", ranks)
    return tiktoken.get_encoding("cl100k_base"), reference.get_encoding("cl100k_base")


def outcome(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except (KeyError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("allowed", [set(), "all", {PREFIX}, {"other"}], ids=str)
@pytest.mark.parametrize("disallowed", ["all", (), {END}, {"the"}], ids=str)
def test_special_tokens_are_matched_refused_or_text_as_in_the_reference(both, allowed, disallowed):
    ours, theirs = both
    rng, options = random.Random(0), {"allowed_special": allowed, "disallowed_special": disallowed}
    texts = [support.hard_text(rng, extra=(END, PREFIX, "<|", "\ud83d", "\udc4d")) for _ in range(150)]
    expected = [outcome(theirs.encode, text, **options) for text in texts]
    assert [outcome(ours.encode, text, **options) for text in texts] == expected
    kept = [text for text, ids in zip(texts, expected, strict=True) if ids is not ValueError]
    assert ours.encode_batch(kept, **options) == theirs.encode_batch(kept, **options)
    assert ours.encode_ordinary_batch(texts) == theirs.encode_ordinary_batch(texts)


def test_decoding_equals_the_reference(both):
    ours, theirs = both
    rng = random.Random(1)
    pool = [*range(120, 260), 15339, 100255, 100256, 100257, 100276, 100277]
    rows = [rng.choices(pool, k=rng.randrange(6)) for _ in range(300)]
    rows += [theirs.encode(support.hard_text(rng)) for _ in range(100)]
    for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
        for row in rows:
            assert outcome(getattr(ours, method), row) == outcome(getattr(theirs, method), row)
    assert outcome(ours.decode, [160], errors="strict") is UnicodeDecodeError
    assert ours.decode(np.array([15339, 100257], np.uint32)) == "hello" + END


def test_the_attributes_equal_the_reference(both):
    ours, theirs = both
    for name in ("name", "n_vocab", "max_token_value", "eot_token", "special_tokens_set", "_mergeable_ranks"):
        assert getattr(ours, name) == getattr(theirs, name)
    for token in ("hello", b" world", END, "no such token", b"\xff\xff\xff"):
        assert outcome(ours.encode_single_token, token) == outcome(theirs.encode_single_token, token)
    array = ours.encode_to_numpy(f"a{END}b", allowed_special="all")
    assert array.dtype == np.uint32 and array.tolist() == theirs.encode(f"a{END}b", allowed_special="all")


def test_an_encoding_with_more_special_tokens_pickles_whole_and_a_published_one_by_name(both):
    base, _ = both
    special = base._special_tokens | {"<|im_start|>": 100264}
    chat = tiktoken.Encoding(
        "chat", pat_str=base._pat_str, mergeable_ranks=base._mergeable_ranks, special_tokens=special
    )
    assert pickle.loads(pickle.dumps(chat)).encode("<|im_start|>hello", allowed_special="all") == [
        100264,
        15339,
    ]
    assert len(pickle.dumps(base)) < 200 and pickle.loads(pickle.dumps(base)) is base


def test_names_equal_the_reference():
    assert set(tiktoken.list_encoding_names()) == set(reference.list_encoding_names())
    for model in (*reference.model.MODEL_TO_ENCODING, "gpt-4o-2024-05-13", "ft:gpt-4:x", "llama"):
        assert outcome(tiktoken.encoding_name_for_model, model) == outcome(
            reference.encoding_name_for_model, model
        )
    with pytest.raises(ValueError, match="Unknown encoding gpt-4o"):
        tiktoken.get_encoding("gpt-4o")


def test_rank_files_are_written_read_and_checked(tmp_path):
    path, ranks = tmp_path / "own.tiktoken", {b"b": 1, b"\xff": 0}
    dump_tiktoken_bpe(ranks, path)
    assert path.read_bytes().startswith(base64.b64encode(b"\xff"))
    assert load_tiktoken_bpe(path) == reference_load.load_tiktoken_bpe(str(path)) == ranks
    with pytest.raises(ValueError, match="Hash mismatch"):
        load_tiktoken_bpe(path, expected_hash="0" * 64)


def test_gpt2_comes_from_the_hub_where_its_address_is_out_of_reach(monkeypatch):
    monkeypatch.setattr(registry, "ENCODINGS", {})
    support.hub_file("gpt2")
    assert tiktoken.get_encoding("gpt2").encode(f"hello {END}", allowed_special="all") == [31373, 220, 50256]


def test_a_script_that_prepares_training_ids_runs_without_the_library(cache):
    vocab = json.loads(support.hub_file("gpt2", "vocab.json").read_bytes())
    store(cache, "gpt-2/encodings/main/encoder.json", json.dumps(vocab).encode())
    script = """if True:
        import sys
        import numpy as np
        from fasttok.compat import tiktoken
        enc = tiktoken.get_encoding("gpt2")
        np.array([*enc.encode_ordinary("To be, or not"), enc.eot_token], dtype=np.uint16).tofile("train.bin")
        assert "tiktoken" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=cache, check=True)
    expected = [*support.reference("gpt2").encode("To be, or not").ids, 50256]
    assert np.fromfile(cache / "train.bin", np.uint16).tolist() == expected


def test_gpt2s_two_files_give_the_ranks_of_tiktoken(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    files = [str(support.hub_file("gpt2", name)) for name in ("merges.txt", "vocab.json")]
    ours, theirs = (load.data_gym_to_mergeable_bpe_ranks(*files) for load in (tiktoken.load, reference_load))
    assert ours == theirs
