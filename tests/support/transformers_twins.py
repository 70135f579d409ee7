"""Our tokenizers beside those of `transformers`."""

import copy
import functools
import importlib.util
import json
from pathlib import Path

import fasttok
import support
from fasttok import models, pre_tokenizers


def transformers():
    return support.require("transformers")


@functools.cache
def folder(name):
    """Return a folder with a tokenizer and its side files."""
    if name in support.LOCAL:
        support.unpacked(f"tokenizers/{name}/tokenizer_config.json")
    else:
        support.hub_file(name, "tokenizer_config.json")
        support.hub_file(name, "config.json")
    return support.tokenizer_path(name).parent


@functools.cache
def _ours(name):
    return fasttok.Tokenizer.from_pretrained(folder(name))


def ours(name):
    """Return a tokenizer that the test may change; copies share what was compiled."""
    shared = _ours(name)
    tok = copy.copy(shared)
    vars(tok).update(_pipeline=shared._pipeline, _decoder=shared._decoder)
    return tok


@functools.cache
def theirs(name):
    """Return what AutoTokenizer loads. Tests share it."""
    return transformers().AutoTokenizer.from_pretrained(folder(name))


def twin(tok, path):
    """Return `tok` as `transformers` loads it after saving."""
    tok.save_pretrained(path)
    return transformers().AutoTokenizer.from_pretrained(path)


def letters(**components):
    """Return a tokenizer of single letters, in which [PAD] is 0."""
    vocab = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefghij"]
    model = models.WordLevel({token: id for id, token in enumerate(vocab)}, unk_token="[UNK]")
    tok = fasttok.Tokenizer(model, pre_tokenizer=pre_tokenizers.WhitespaceSplit(), **components)
    tok.add_special_tokens({"pad_token": "[PAD]", "unk_token": "[UNK]"})
    return tok


def write_files(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(
            content if isinstance(content, str) else json.dumps(content), encoding="utf-8"
        )


def trl_templates():
    """Return the chat templates that the `trl` package ships, without the long wait of importing it."""
    found = importlib.util.find_spec("trl")
    if found is None:
        support.unavailable("trl is not installed")
    paths = sorted((Path(found.origin).parent / "chat_templates").glob("*.jinja"))
    assert paths
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}
