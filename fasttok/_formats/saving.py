"""Write a tokenizer in a format that its file's name or the caller chooses."""

from __future__ import annotations

import os
import warnings
from contextlib import ExitStack

from fasttok._base.files import StrPath, open_output, refuse_hub_cache, refuse_streams, replace_file
from fasttok._parsing.files import pack, plain_name
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.errors import InexactWarning

# Each format's name, and the ending of a file's name that stands for it.
FORMATS = {"json": ".json", "sentencepiece": ".model", "tiktoken": ".tiktoken", "vocab": ".txt"}


def save(spec: Spec, path: StrPath, format: str | None = None) -> None:
    """Write a file, with an InexactWarning if it does not hold the tokenizer exactly."""
    data, problems = render(spec, format or format_of(path))
    if problems:  # First, so that a warning that is made an error leaves no file.
        warnings.warn(describe(path, problems), InexactWarning, stacklevel=3)
    write_file(path, data)


def save_folder(spec: Spec, config: Config, path: StrPath) -> tuple[str, ...]:
    """Write ``tokenizer.json`` and its side files, and return their paths.

    All is written before anything is replaced, so a full disk leaves an earlier save whole.
    """
    from pathlib import Path

    from fasttok._formats import config_files

    folder = Path(path)
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file; save_pretrained writes a folder, and save a file")
    data, problems = render(spec, "json")
    if problems:
        warnings.warn(describe(folder / "tokenizer.json", problems), InexactWarning, stacklevel=3)
    files = {"tokenizer.json": data, **config_files.write(spec, config)}
    if folder.is_symlink():
        refuse_hub_cache(folder, folder)
    refuse_streams([folder, *(folder / name for name in files)])
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as replacing:
        for name, content in files.items():
            file = replacing.enter_context(replace_file(folder / name))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Some file systems report a full disk only here.
    # Templates from an earlier save would take the place of ours on loading.
    if config_files.TEMPLATE_FILE not in files:
        (folder / config_files.TEMPLATE_FILE).unlink(missing_ok=True)
    for stale in (folder / config_files.TEMPLATE_FOLDER).glob("*.jinja"):
        stale.unlink()
    return tuple(str(folder / name) for name in files)


def format_of(path: StrPath) -> str:
    name = plain_name(os.fspath(path)).lower()
    for format, suffix in FORMATS.items():
        if name.endswith(suffix):
            return format
    raise ValueError(
        f"{path}: the name does not tell the format; end it in one of {', '.join(FORMATS.values())}, "
        f"or give the format: {', '.join(FORMATS)}"
    )


def render(spec: Spec, format: str) -> tuple[bytes, list[str]]:
    """Return a file's content, and a sentence for each thing that it does not hold."""
    if format == "json":
        from fasttok._formats import tokenizer_json

        storable, problems = tokenizer_json.to_storable(spec)
        return tokenizer_json.write(storable), problems
    if format == "sentencepiece":
        from fasttok._formats import sentencepiece

        return sentencepiece.write(spec)
    if format == "tiktoken":
        from fasttok._formats import ranks

        return ranks.write(spec)
    if format == "vocab":
        from fasttok._formats import vocab_files

        return vocab_files.write_wordpiece(spec)
    raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {format!r}")


def describe(path: StrPath, problems: list[str]) -> str:
    return f"{path} does not hold the tokenizer exactly: {'; '.join(problems)}"


def write_file(path: StrPath, data: bytes) -> None:
    packed = pack(data, os.path.splitext(path)[1])
    with open_output(path) as file:
        file.write(packed)
