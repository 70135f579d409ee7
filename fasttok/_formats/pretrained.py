"""Find a tokenizer by name or path, and tell its format by its content."""

from __future__ import annotations

import os
import re
from typing import Any

from fasttok._base.files import StrPath
from fasttok._formats.folders import MAIN_FILES, Folder, LocalFolder
from fasttok._parsing.files import PACKED_SUFFIXES, blame, plain_name, read_bytes, to_utf8
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.errors import TokenizerFileError

_OTHER_FILES = r".*\.(tiktoken|model|model\.v\d+\w*|codes)|tekken.*\.json|encoder\.json"
_HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".codes", *PACKED_SUFFIXES)
_BUILT_IN = ("bytes", "chars")
_NOT_TOKENIZERS = {
    rb'(?s).{4}\x00{4}\{\s*"': "a model's weights in safetensors",
    rb"GGUF[\x01-\x03]\x00": "a model in GGUF",
    rb"PK\x03\x04": "a zip archive or a checkpoint of PyTorch",
    rb"\x80[\x02-\x05]": "a pickle",
}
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
    via_transformers: bool = False,
) -> tuple[Spec, Config]:
    """Load a file, a folder, a built-in tokenizer, a hub model or a name of tiktoken's, in that order."""
    name = os.fsdecode(name_or_path)
    path = os.path.expanduser(name)
    options: dict[str, Any] = {
        "revision": revision,
        "subfolder": subfolder,
        "token": token,
        "cache_dir": cache_dir,
        "local_files_only": local_files_only,
        "force_download": force_download,
    }
    is_local = os.path.exists(path) or name_or_path in _BUILT_IN
    is_name = isinstance(name_or_path, str) and not name.endswith(_FILE_SUFFIXES)
    if is_local:
        _refuse_hub_options(name, revision, force_download)
        if subfolder and not os.path.isdir(path):
            raise NotADirectoryError(f"{name}: subfolder= needs a folder or a model on the hub")
    elif not (is_name and (_has_hub_shape(name) or _encoding_of(name))):
        raise FileNotFoundError(f"{name or repr(name)}: no such file or folder")
    if via_transformers:
        from fasttok._formats import auto_tokenizer

        _refuse_pattern(pattern)
        if is_local and not os.path.isdir(path):
            raise NotADirectoryError(f"{name}: via_transformers needs a folder or a model on the hub")
        return auto_tokenizer.load(path, **options)
    if not is_local:
        return _load_by_name(name, pattern, options)
    if os.path.exists(path):
        path = os.path.join(path, subfolder) if subfolder else path
        return _load_folder(LocalFolder(path), pattern) if os.path.isdir(path) else load_file(path, pattern)
    from fasttok._formats.builtin import BUILTIN

    _refuse_pattern(pattern)
    return BUILTIN[name]()


def folder_of(name: str, revision: str | None) -> Folder | None:
    """Return the folder or repository from which `load` has read a name, if it was one."""
    if os.path.exists(path := os.path.expanduser(name)) or name in _BUILT_IN or _encoding_of(name):
        return LocalFolder(path) if os.path.isdir(path) else None
    from fasttok._formats.hub import HubFolder

    hub = HubFolder(name, revision=revision)
    hub.find(MAIN_FILES[0])  # as on loading; it decides which other files must be known
    return hub


def load_as_first_release(name: str, revision: str | None, pattern: str | None) -> tuple[Spec, Config] | None:
    """Load a folder as release 0.1.0 did, to read a corpus that it wrote. None if `name` is no folder.

    Beside a rank file or a ``.model``, that release numbered the listed tokens on from the vocabulary's end,
    and matched a normalized one only after a space.
    """
    folder = folder_of(name, revision)
    return None if folder is None else _load_folder(folder, pattern, keep_listed_ids=False)


def _load_by_name(name: str, pattern: str | None, options: dict[str, Any]) -> tuple[Spec, Config]:
    from fasttok._formats.hub import HubFolder

    hub = HubFolder(name, **options)
    asks_for_hub = options["subfolder"] or options["revision"] not in (None, "main")
    encoding = None if asks_for_hub else _encoding_of(name)
    if encoding is None or _has_hub_shape(name):
        try:
            loaded = _load_folder(hub, pattern)
        except (FileNotFoundError, PermissionError, ConnectionError):
            # A model that the cache has seen is on the hub, and nothing else may stand in for it.
            if encoding is None or (hub.storage / "snapshots").exists():
                raise
        else:
            hub.conclude()
            return loaded
    from fasttok._formats import encodings, known_ranks

    if not known_ranks.is_openai_name(name):
        raise FileNotFoundError(
            f"{name}: no such file or folder, and no known model of OpenAI; if it is a new one, "
            f"load its encoding, which `tiktoken` takes to be {encoding}"
        )
    _refuse_pattern(pattern)
    return encodings.load(
        encoding, local_files_only=options["local_files_only"], force_download=options["force_download"]
    )


def _encoding_of(name: str) -> str | None:
    """Return the encoding of `tiktoken` that a name stands for, if the hub has no model of that name."""
    from fasttok._formats.known_ranks import ENCODINGS, encoding_of_model

    if "/" in name or name == "gpt2":  # The hub has it, even while it cannot be reached.
        return None
    return name if name in ENCODINGS else encoding_of_model(name)


def _refuse_hub_options(name: str, revision: str | None, force_download: bool) -> None:
    """Refuse what asks for other files than those at hand. Scripts pass "main" wherever they load from."""
    if revision not in (None, "main") or force_download:
        option = "force_download" if force_download else "revision"
        raise ValueError(f"{name} is loaded from this machine, and {option}= is for a model on the hub")


def _has_hub_shape(name: str) -> bool:
    is_odd = name.endswith((".", "-")) or ".." in name or "--" in name
    return re.fullmatch(_HUB_NAME, name, re.ASCII) is not None and not is_odd


def load_file(path: StrPath, pattern: str | None = None) -> tuple[Spec, Config]:
    """Load a file alone: of those beside it, only the other half of vocabulary and merges counts."""
    path = os.path.expanduser(os.fsdecode(path))
    with blame(path):
        data, format = _open(path)
        return _alone(*_read(path, data, format, pattern, None))


def load_text(json_text: str) -> tuple[Spec, Config]:
    """Load the content of a ``tokenizer.json``."""
    from fasttok._formats import tokenizer_json

    if not isinstance(json_text, str):
        raise TypeError(f"expected the JSON as a str, not {type(json_text).__name__}")
    with blame("the text"):
        if not json_text.lstrip("\ufeff \t\r\n").startswith("{"):
            raise ValueError(f"{json_text!r:.60} is not a JSON object; to load a file, use from_file")
        return _alone(*tokenizer_json.read_with_config(json_text.encode()))


def _alone(spec: Spec, own: Config) -> tuple[Spec, Config]:
    if not (spec.padding or spec.truncation):  # They name the pad token and the sides.
        return spec, own
    from fasttok._formats import config_files

    return config_files.read_stored(spec, own)


def _load_folder(folder: Folder, pattern: str | None, *, keep_listed_ids: bool = True) -> tuple[Spec, Config]:
    path = next(filter(None, map(folder.find, MAIN_FILES)), None)
    if path is None:
        others = [name for name in folder.names() if re.fullmatch(_OTHER_FILES, name)]
        if len(others) > 1:
            raise TokenizerFileError(f"{folder.label}: name one of its tokenizer files: {', '.join(others)}")
        if not others or (path := folder.find(others[0])) is None:
            raise folder.nothing_found(", ".join([*MAIN_FILES, "*.tiktoken", "*.model"]))
    from fasttok._formats import config_files

    with blame(path):
        data, format = _open(path)
        spec, own = _read(path, data, format, pattern, folder)
    return config_files.read(spec, own, folder, format, keep_listed_ids=keep_listed_ids)


def _open(path: str) -> tuple[bytes, str]:
    """Return a file's content and its format."""
    data = to_utf8(read_bytes(path))
    return data, detect(data, plain_name(os.path.basename(path)))


def _read(
    path: str, data: bytes, format: str, pattern: str | None, folder: Folder | None
) -> tuple[Spec, Config]:
    """Parse the main file. `folder` is None for a file that is loaded alone."""
    if format != "ranks":
        _refuse_pattern(pattern)
    if format == "tokenizer.json":
        from fasttok._formats import tokenizer_json

        return tokenizer_json.read_with_config(data)
    if format == "sentencepiece":
        from fasttok._formats import sentencepiece

        spec, roles = sentencepiece.read_with_roles(data)
        return spec, Config(special_tokens=roles)
    if format == "open_clip":
        from fasttok._formats import open_clip

        return open_clip.read(data)
    from fasttok._formats import ranks, tekken, vocab_files

    if format == "tekken":
        return tekken.read(data)
    settings = vocab_files.read_settings(folder)
    if format == "ranks":
        return ranks.read(data, pattern, add_special="added_tokens_decoder" not in settings)
    if format == "vocab.txt":
        return vocab_files.read_wordpiece(data, settings)
    beside = folder or LocalFolder(os.path.dirname(path))
    return vocab_files.read_bpe(path, data, format == "merges", beside, settings)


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
    if kind := next((kind for magic, kind in _NOT_TOKENIZERS.items() if re.match(magic, data)), None):
        raise ValueError(f"this is {kind}, not a text tokenizer; name the folder with the tokenizer's files")
    if re.match(rb'"?bpe_simple_vocab_16e6', head):
        return "open_clip"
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
        "this is not a text tokenizer, or in none of the known formats: tokenizer.json, "
        "a SentencePiece model, a rank file, tekken.json, vocab.json with merges.txt, vocab.txt, "
        "subword-nmt codes, open_clip's merges"
    )


def _detect_json(data: bytes, name: str) -> str:
    if re.match(rb"\s*\{.*\}[ \t\r]*\n\s*\{", data[:_MAX_FIRST_LINE_BYTES]):
        raise ValueError("this is JSON Lines, like a corpus, and not a tokenizer")
    # In a vocab.json these keys have numbers as values, and inside a string their quotes are escaped.
    if found := re.search(rb'"(model|config)"\s*:\s*\{|"added_tokens"\s*:\s*\[|"version"\s*:\s*"', data):
        is_tekken = found[1] == b"config" and re.search(rb'"(pattern|default_vocab_size)"', data)
        return "tekken" if is_tekken else "tokenizer.json"
    if name.endswith(("vocab.json", "encoder.json")):
        return "vocab.json"
    return "vocab.json" if re.match(rb'\s*\{\s*"(\\.|[^"\\])*+"\s*:\s*\d', data) else "tokenizer.json"
