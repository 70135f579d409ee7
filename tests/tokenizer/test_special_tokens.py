import copy
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import fasttok
import support
from fasttok.errors import TokenizerFileError
from support.transformers_twins import folder, letters, ours, theirs, transformers, twin, write_files

ROLES = ["bos", "eos", "unk", "sep", "pad", "cls", "mask"]
SETTINGS = [f"{role}_token{ending}" for role in ROLES for ending in ["", "_id"]]
SETTINGS += [
    "special_tokens_map",
    "all_special_tokens",
    "all_special_ids",
    "model_max_length",
    "chat_template",
]
SETTINGS += ["model_input_names", "padding_side", "truncation_side"]
TEXT = "Don't stop, I'm <new> here ! [SEP] </s> 12"


def assert_same_settings(our, their):
    for name in SETTINGS:
        assert getattr(our, name) == getattr(their, name), name
    assert len(our) == len(their)
    assert our.num_special_tokens_to_add(True) == their.num_special_tokens_to_add(True)


SLOW = [
    "bert-cased",
    "mbert",
    "xlmr",
    "whisper",
    "llama3",
    "qwen2.5",
    "deepseek-v3",
    "glm-4",
    "gemma-3",
    "phi-3",
]


@pytest.mark.parametrize(
    "name",
    [
        "bert",
        "roberta",
        "gpt2",
        "t5",
        "mpnet",
        "smollm2",
        "llama2",
        *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW),
    ],
)
def test_settings_agree_with_autotokenizer(name):
    assert_same_settings(ours(name), theirs(name))


@pytest.mark.parametrize("name", ["bert", "roberta", "t5"])
def test_conversions_agree_with_transformers(name):
    our, their = ours(name), theirs(name)
    ids, tokens = their.encode(TEXT), their.tokenize(TEXT)
    assert our.tokenize(TEXT) == tokens
    assert our.tokenize("a", "b", add_special_tokens=True) == their.tokenize(
        "a", "b", add_special_tokens=True
    )
    assert our.convert_tokens_to_ids([*tokens, "no such"]) == their.convert_tokens_to_ids(
        [*tokens, "no such"]
    )
    assert our.convert_tokens_to_string(tokens) == their.convert_tokens_to_string(tokens)
    assert our.get_special_tokens_mask(ids, None, True) == their.get_special_tokens_mask(ids, None, True)
    assert our.vocab_size == their.vocab_size
    for skip in [False, True]:
        assert our.convert_ids_to_tokens(ids, skip) == their.convert_ids_to_tokens(ids, skip)
        for tidy in [False, True]:
            options = {"skip_special_tokens": skip, "clean_up_tokenization_spaces": tidy}
            for given in [
                ids,
                ids[1],
                np.int64(ids[1]),
                np.array(ids),
                [ids, ids[:2]],
                np.array([ids, ids]),
                [np.array(ids)],
            ]:
                assert our.decode(given, **options) == their.decode(given, **options)
                if np.ndim(given[:1] if isinstance(given, list) else given):
                    assert our.batch_decode(given, **options) == their.batch_decode(given, **options)


def test_decode_takes_what_encode_batch_gives():
    tok = ours("gpt2")
    assert tok.batch_decode(tok.encode_batch(["a b", "", "c"])) == ["a b", "", "c"]
    assert (tok.batch_decode([]), tok.decode([]), tok.decode(token_ids=[64])) == ([], "", "a")
    with pytest.raises(ValueError, match="-100"):
        tok.batch_decode([[64, -100]])
    assert tok.batch_decode([[64, -100]], errors="ignore") == ["a"]


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_changes_agree_with_transformers_and_survive_saving(name, tmp_path):
    our, their = ours(name), copy.deepcopy(theirs(name))
    for change in [
        lambda tok: tok.add_tokens(["<new>", "here", "<new>", ""]),
        lambda tok: tok.add_tokens("<new>"),
        lambda tok: tok.add_tokens(transformers().AddedToken("stop", lstrip=True)),
        lambda tok: tok.add_special_tokens({"pad_token": "<p>", "additional_special_tokens": ["<x>", "<y>"]}),
        lambda tok: tok.add_special_tokens(
            {"extra_special_tokens": ["<z>"]}, replace_extra_special_tokens=False
        ),
        lambda tok: tok.add_tokens(["12"], special_tokens=True),
        lambda tok: setattr(tok, "mask_token_id", len(tok) - 2),
        lambda tok: setattr(tok, "padding_side", "left"),
        lambda tok: setattr(tok, "model_max_length", 12),
        lambda tok: setattr(tok, "chat_template", {"default": "{{ 1 }}", "other": "{{ 2 }}"}),
        lambda tok: setattr(tok, "sep_token", None),
    ]:
        assert change(our) == change(their)
    call = {"text": [TEXT, "a<x>"], "padding": True, "truncation": True}
    saved = twin(our, tmp_path)
    for other in [their, saved, fasttok.Tokenizer.from_pretrained(tmp_path), pickle.loads(pickle.dumps(our))]:
        assert_same_settings(our, other)
        assert our(**call) == dict(other(**call))
        assert our.decode(our.encode(TEXT), True) == other.decode(other.encode(TEXT), True)


def test_a_saved_folder_follows_the_file_beside_a_model_config(tmp_path):
    (tmp_path / "config.json").write_bytes((folder("smollm2") / "config.json").read_bytes())
    assert (
        twin(ours("smollm2"), tmp_path).encode("a\n\n12")
        == ours("smollm2").encode("a\n\n12")
        == [81, 1116, 33, 34]
    )


def test_saving_again_leaves_no_old_template(tmp_path):
    tok = letters()
    write_files(tmp_path, {"chat_template.jinja": "old", "additional_chat_templates/rag.jinja": "old"})
    tok.save_pretrained(tmp_path)
    assert fasttok.Tokenizer.from_pretrained(tmp_path).chat_template is None


def test_the_older_side_files(tmp_path):
    letters().save(tmp_path / "tokenizer.json")
    write_files(
        tmp_path,
        {
            "tokenizer_config.json": {"model_max_length": 1e30, "eos_token": "a", "image_token": "<image>"},
            "special_tokens_map.json": {"eos_token": {"content": "<end>", "lstrip": True}},
            "added_tokens.json": {"<late>": 15, "<early>": 14},
            "chat_template.jinja": "{{ 1 }}",
            "additional_chat_templates/tool_use.jinja": "{{ 2 }}",
        },
    )
    our, their = (
        library.from_pretrained(tmp_path)
        for library in [fasttok.Tokenizer, transformers().PreTrainedTokenizerFast]
    )
    their.model_max_length = int(their.model_max_length)
    assert_same_settings(our, their)
    assert our.get_added_vocab() == their.get_added_vocab()
    assert (our.image_token, our.image_token_id) == (their.image_token, their.image_token_id)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_side_files_as_windows_saves_them(encoding, tmp_path):
    letters().save(tmp_path / "tokenizer.json")
    (tmp_path / "tokenizer_config.json").write_bytes('{\r\n"eos_token": "é"\r\n}\r\n'.encode(encoding))
    (tmp_path / "chat_template.jinja").write_bytes("é\r\n{{ 1 }}".encode(encoding))
    tok = fasttok.Tokenizer.from_pretrained(tmp_path)
    assert (tok.eos_token, tok.chat_template) == ("é", "é\n{{ 1 }}")


@pytest.mark.parametrize(
    "content",
    ['{"eos_token": ', "[]", "version https://git-lfs.github.com/spec/v1", {"eos_token": 3},
     {"padding_side": "up"}, {"chat_control_tokens": 1},
     {"model_max_length": "long"}, {"added_tokens_decoder": {"x": "y"}}, {"added_tokens_decoder": [1]},
     {"chat_template": [1]}, {"extra_ids": 10**9}, {"model_input_names": "ids"}, '{"eos_token": "\\ud800"}',
     {"additional_special_tokens": "ab"}, '{"model_max_length": NaN}'],
)  # fmt: skip
def test_a_broken_config_is_named(content, tmp_path):
    letters().save(tmp_path / "tokenizer.json")
    write_files(tmp_path, {"tokenizer_config.json": content})
    with pytest.raises(TokenizerFileError, match=r"tokenizer_config\.json"):
        fasttok.Tokenizer.from_pretrained(tmp_path)


def test_without_tokenizer_json_the_config_adds_bos(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(
        support.unpacked("tokenizers/llama2/tokenizer.model").read_bytes()
    )
    write_files(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer"}})
    assert fasttok.Tokenizer.from_pretrained(tmp_path).encode("Hello world") == ours("llama2").encode(
        "Hello world"
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("roberta", {"add_prefix_space": True, "use_fast": True, "model_max_length": 7}),
        ("gpt2", {"pad_token": "<pad>", "padding_side": "left", "truncation_side": "left"}),
        ("llama2", {"add_bos_token": True, "add_eos_token": True}),
        ("bert", {"split_special_tokens": True}),
    ],
)
def test_keywords_of_from_pretrained_agree_with_transformers(name, options):
    our, their = (
        library.from_pretrained(folder(name), **options)
        for library in [fasttok.Tokenizer, transformers().AutoTokenizer]
    )
    assert_same_settings(our, their)
    call = {"text": "Some text [SEP]", "return_offsets_mapping": True}
    assert our(**call) == their(**call).data


def test_what_is_not_supported_raises():
    with pytest.raises(TypeError, match="do_lower_case"):
        fasttok.Tokenizer.from_pretrained("bytes", do_lower_case=True)
    with pytest.raises(TypeError, match="return_length"):
        letters().encode("a", return_length=True)
    with pytest.raises(ValueError, match="not a role"):
        letters().add_special_tokens({"padding_token": "x"})
    with pytest.raises(ValueError, match="99"):
        letters().pad_token_id = 99
    with pytest.raises(ValueError, match="'left' or 'right'"):
        letters().padding_side = "Left"


def test_use_leaves_the_pickle_as_it_was():
    tok = fasttok.Tokenizer.from_pretrained(folder("smollm2"))
    before = pickle.dumps(tok)
    tok(["a", "b c"], padding=True, return_offsets_mapping=True)
    tok.apply_chat_template([{"role": "user", "content": "<|im_end|>"}], sanitize_control_tokens=True)
    assert pickle.dumps(tok) == before


def test_no_heavy_module_is_imported():
    script = (
        "import json, sys, fasttok;"
        "fasttok.Tokenizer.from_pretrained('bytes')(['a'], padding=True, return_tensors='np');"
        "print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    )
    assert "fasttok._model_inputs.batch" in modules
    assert not {"transformers", "tokenizers", "torch", "jinja2", "pyarrow"} & set(modules)


def test_the_mask_of_ids_that_lack_their_special_tokens():
    assert ours("bert").get_special_tokens_mask([7], [8, 9]) == [1, 0, 1, 0, 0, 1]


def test_settings_take_the_spellings_that_scripts_use():
    tok = letters()
    for given, expected in [(np.int64(5), 5), (1e9, 10**9), (float("inf"), int(1e30))]:
        tok.model_max_length = given
        assert tok.model_max_length == expected and type(tok.model_max_length) is int
    with pytest.raises(ValueError, match="whole number"):
        tok.model_max_length = 2.5
    tok.extra_special_tokens = [fasttok.AddedToken("a"), "b"]
    assert tok.extra_special_tokens == ["a", "b"]


def test_a_copy_keeps_its_name():
    assert copy.deepcopy(fasttok.Tokenizer.from_pretrained("bytes")).name_or_path == "bytes"


def test_trusting_code_that_will_not_run_is_refused(tmp_path):
    letters().save_pretrained(tmp_path)
    assert fasttok.Tokenizer.from_pretrained(tmp_path, trust_remote_code=True).encode("a") == [4]
    write_files(tmp_path, {"tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["own.Own", None]}}})
    with pytest.raises(ValueError, match="never runs"):
        fasttok.Tokenizer.from_pretrained(tmp_path, trust_remote_code=True)
    assert fasttok.Tokenizer.from_pretrained(tmp_path, trust_remote_code=False).encode("a") == [4]


@pytest.mark.parametrize(
    ("name", "keyword", "value"),
    [
        ("t5", "add_prefix_space", True),
        ("smollm2", "add_prefix_space", False),
        ("bert", "clean_up_tokenization_spaces", False),
    ],
)
def test_a_keyword_may_ask_for_what_is_so_already(name, keyword, value):
    assert fasttok.Tokenizer.from_pretrained(folder(name), **{keyword: value})("a b") == ours(name)("a b")
    with pytest.raises(ValueError, match=keyword):
        fasttok.Tokenizer.from_pretrained(folder(name), **{keyword: not value})


@pytest.mark.parametrize("text", [" a", "a</s>b"])
@pytest.mark.parametrize("name", ["phi-3", "llama2"])
def test_the_file_wins_where_autotokenizer_replaces_its_normalizer(name, text):
    assert ours(name).encode(text) == support.reference(name).encode(text).ids != theirs(name).encode(text)


def test_a_pickle_names_the_package_and_not_the_file_of_the_class():
    assert b"cfasttok._tokenizer\nTokenizer\n" in pickle.dumps(letters(), protocol=2)


@pytest.mark.parametrize("n_that_fit", [0, 1, 2])
def test_a_full_disk_leaves_the_earlier_save_whole(n_that_fit, tmp_path, monkeypatch):
    tok = letters()
    tok.save_pretrained(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    tok.add_special_tokens({"eos_token": "<end>"})
    tok.chat_template = "{{ messages }}"
    synced = []

    def fsync(descriptor):
        if len(synced) == n_that_fit:
            raise OSError(28, "disk full")
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="disk full"):
        tok.save_pretrained(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["extra_special_tokens", "additional_special_tokens"])
@pytest.mark.parametrize("token", ["</s>", "<new>"])
def test_extra_special_tokens_are_a_list_even_if_the_one_given_is_known(name, token):
    with pytest.raises(TypeError, match=f"{name} must be a list"):
        fasttok.Tokenizer.from_pretrained("bytes", **{name: token})
