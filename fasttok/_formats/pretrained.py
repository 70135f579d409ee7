"""Find a tokenizer by name or path, and tell its format by its content."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from fasttok._base.files import StrPath
from fasttok._formats.folders import Folder, HubFolder, LocalFolder
from fasttok._parsing.files import PACKED_SUFFIXES, blame, plain_name, read_bytes, to_utf8
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.errors import TokenizerFileError

# Of the files that a folder holds, the first of these is the tokenizer.
MAIN_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "vocab.json",
    "vocab.txt",
)
_OTHER_FILES = r".*\.(tiktoken|model|model\.v\d+\w*|codes)|tekken.*\.json|encoder\.json"
_HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".codes", *PACKED_SUFFIXES)
_BUILT_IN = ("bytes", "chars")
_MAX_FIRST_LINE_BYTES = 1 << 16  # a whole tokenizer.json may be one line


def load(
    name_or_path: StrPath,
    *,
    pattern: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    token: str | bool | None = None,
    cache_dir: StrPath | None = None,
    local_files_only: bool = False,
    force_download: bool = False,
) -> tuple[Spec, Config]:
    """Load a file, a folder, a built-in tokenizer or a model of the hub, tried in that order."""
    name = os.fsdecode(name_or_path)
    path = os.path.expanduser(name)
    if os.path.exists(path) or name_or_path in _BUILT_IN:
        _refuse_hub_options(name, revision, force_download)
        if subfolder and not os.path.isdir(path):
            raise NotADirectoryError(f"{name}: subfolder= needs a folder or a model on the hub")
    if os.path.exists(path):
        path = os.path.join(path, subfolder) if subfolder else path
        return _load_folder(LocalFolder(path), pattern) if os.path.isdir(path) else _load_file(path, pattern)
    if name_or_path in _BUILT_IN:
        from fasttok._formats.builtin import BUILTIN

        _refuse_pattern(pattern)
        return BUILTIN[name]()
    if not (isinstance(name_or_path, str) and _has_hub_shape(name)):
        raise FileNotFoundError(f"{name or repr(name)}: no such file or folder")
    hub = HubFolder(
        name,
        subfolder,
        revision=revision,
        token=token,
        cache_dir=cache_dir,
        local_files_only=local_files_only,
        force_download=force_download,
    )
    return _load_folder(hub, pattern)


def _refuse_hub_options(name: str, revision: str | None, force_download: bool) -> None:
    """Refuse what asks for other files than those at hand. Scripts pass "main" wherever they load from."""
    if revision not in (None, "main") or force_download:
        option = "force_download" if force_download else "revision"
        raise ValueError(f"{name} is loaded from this machine, and {option}= is for a model on the hub")


def _has_hub_shape(name: str) -> bool:
    is_odd = name.endswith((*_FILE_SUFFIXES, ".", "-")) or ".." in name or "--" in name
    return re.fullmatch(_HUB_NAME, name, re.ASCII) is not None and not is_odd


def _load_file(path: str, pattern: str | None) -> tuple[Spec, Config]:
    """Load a file alone: of those beside it, only the other half of vocabulary and merges counts."""
    folder = LocalFolder(os.path.dirname(path))
    spec, config = _read(path, pattern, folder, is_alone=True)
    if spec.padding or spec.truncation:  # They name the pad token and the sides.
        from fasttok._formats import config_files

        with blame(path):
            return config_files.read_stored(spec)
    return spec, config


def _load_folder(folder: Folder, pattern: str | None) -> tuple[Spec, Config]:
    path = next(filter(None, map(folder.find, MAIN_FILES)), None)
    if path is None:
        others = [name for name in folder.names() if re.fullmatch(_OTHER_FILES, name)]
        if len(others) > 1:
            raise TokenizerFileError(f"{folder.label}: name one of its tokenizer files: {', '.join(others)}")
        if not others or (path := folder.find(others[0])) is None:
            raise folder.nothing_found(", ".join([*MAIN_FILES, "*.tiktoken", "*.model"]))
    return _with_side_files(*_read(path, pattern, folder, is_alone=False), folder)


def _with_side_files(spec: Spec, own: Config, folder: Folder) -> tuple[Spec, Config]:
    """Add what the folder says; the roles that the main file gave its tokens hold where it is silent."""
    from fasttok._formats import config_files

    spec, config = config_files.read(spec, folder)
    return spec, replace(config, special_tokens={**own.special_tokens, **config.special_tokens})


def _read(path: str, pattern: str | None, folder: Folder, *, is_alone: bool) -> tuple[Spec, Config]:
    data = read_bytes(path)
    with blame(path):
        data = to_utf8(data)
        format = detect(data, plain_name(os.path.basename(path)))
        if format != "ranks":
            _refuse_pattern(pattern)
        if format == "tokenizer.json":
            from fasttok._formats import tokenizer_json

            return tokenizer_json.read(data), Config()
        if format == "sentencepiece":
            from fasttok._formats import sentencepiece

            spec, roles = sentencepiece.read_with_roles(data)
            return spec, Config(special_tokens=roles)
        from fasttok._formats import ranks, tekken, vocab_files

        if format == "tekken":
            return tekken.read(data)
        settings = vocab_files.read_settings(None if is_alone else folder)
        if format == "ranks":
            return ranks.read(data, pattern, add_special="added_tokens_decoder" not in settings)
        if format == "vocab.txt":
            return vocab_files.read_wordpiece(data, settings)
        return vocab_files.read_bpe(path, data, format == "merges", folder, settings)


def _refuse_pattern(pattern: str | None) -> None:
    if pattern is not None:
        raise ValueError("pattern= is for rank files; this tokenizer states how it splits text")


def detect(data: bytes, name: str = "") -> str:
    """Name the format of a file's content. Its `name` only says what a broken file was meant to be."""
    head = data.lstrip()[:4096]
    if not head:
        raise ValueError("the file is empty")
    if re.match(rb'\{\s*("|\}|$)', head):
        return _detect_json(data, name)
    if re.match(rb"(?i)<(!doctype|html)", head):
        raise ValueError("this is a web page, not a tokenizer; download the raw file")
    # A protobuf message whose first field is a piece, which has its text as its first field.
    if re.match(rb"\n[\x80-\xff]*[\x00-\x7f]\n", data) and re.search(rb"[\x00-\x08\x0e-\x1f]", head):
        return "sentencepiece"
    if re.match(rb"[A-Za-z0-9+/]*=*[ \t]+\d+[ \t]*([\r\n]|$)", head):
        return "ranks"
    if re.match(rb"#version|(\S+ \S+( \d+)?[ \t]*([\r\n]+|$)){2}", head) or b"</w>" in head:
        return "merges"
    if b"[UNK]" in data or b"\n##" in data:
        return "vocab.txt"
    raise ValueError(
        "this is none of the known formats: tokenizer.json, a SentencePiece model, a rank file, "
        "tekken.json, vocab.json with merges.txt, vocab.txt, subword-nmt codes"
    )


def _detect_json(data: bytes, name: str) -> str:
    if re.match(rb"\s*\{.*\}[ \t\r]*\n\s*\{", data[:_MAX_FIRST_LINE_BYTES]):
        raise ValueError("this is JSON Lines, like a corpus, and not a tokenizer")
    # In a vocab.json these keys have numbers as values, and inside a string their quotes are escaped.
    if found := re.search(rb'"(model|config)"\s*:\s*\{|"added_tokens"\s*:\s*\[|"version"\s*:\s*"', data):
        return "tekken" if found[1] == b"config" else "tokenizer.json"
    if name.endswith(("vocab.json", "encoder.json")):
        return "vocab.json"
    return "vocab.json" if re.match(rb'\s*\{\s*"(\\.|[^"\\])*+"\s*:\s*\d', data) else "tokenizer.json"
