"""The encodings of `tiktoken` by name, from its cache or else from where OpenAI publishes them."""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress

from fasttok._base.files import replace_file
from fasttok._formats import ranks
from fasttok._formats.known_ranks import ENCODINGS, END_OF_TEXT
from fasttok._parsing.files import MAX_FILE_BYTES
from fasttok._parsing.json_values import parse_object
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.errors import TokenizerFileError

ADDRESS = "https://openaipublic.blob.core.windows.net"

_TIMEOUT_SECONDS = 30
_GPT2_SHA256 = "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783"


def load(name: str, *, local_files_only: bool = False, force_download: bool = False) -> tuple[Spec, Config]:
    """Load one of `ENCODINGS`."""
    known = ENCODINGS[name]
    tokens, ids = load_ranks(name, local_files_only=local_files_only, force_download=force_download)
    spec = ranks.build(tokens, ids, known.pattern, known.special_tokens)
    return spec, Config(special_tokens=dict(known.roles))


def load_ranks(name: str, **options: bool) -> tuple[list[bytes], list[int]]:
    """Return the ordinary tokens of one of `ENCODINGS`, and their ranks. The options are those of `fetch`."""
    if name == "gpt2":  # The ranks of r50k_base, but a cache that `tiktoken` filled holds this file.
        ids = parse_object(fetch(f"{ADDRESS}/gpt-2/encodings/main/encoder.json", _GPT2_SHA256, **options))
        del ids[END_OF_TEXT]
        return list(map(ranks.bytes_of, ids)), list(ids.values())
    known = ENCODINGS[name]
    return ranks.parse(fetch(f"{ADDRESS}/encodings/{known.name}.tiktoken", known.sha256, **options))


def fetch(
    address: str, sha256: str | None, *, local_files_only: bool = False, force_download: bool = False
) -> bytes:
    """Return a published file. A copy in the cache with another checksum counts as missing."""
    default = os.environ.get("DATA_GYM_CACHE_DIR", os.path.join(tempfile.gettempdir(), "data-gym-cache"))
    cache = os.environ.get("TIKTOKEN_CACHE_DIR", default)  # An empty name turns the cache off.
    path = os.path.join(cache, hashlib.sha1(address.encode(), usedforsecurity=False).hexdigest())
    if cache and not force_download:
        with suppress(OSError), open(path, "rb") as file:
            if has_checksum(data := file.read(MAX_FILE_BYTES), sha256):
                return data
    if local_files_only:
        raise ConnectionError(
            f"{address}: tiktoken's cache has no copy with the right checksum at {path}, "
            "and local_files_only is set"
        )
    data = _download(address)
    if not has_checksum(data, sha256):
        raise TokenizerFileError(f"{address}: the download has the wrong SHA-256 checksum; try again")
    if cache:
        with suppress(OSError):  # A cache that cannot be written only costs another download.
            os.makedirs(cache, exist_ok=True)
            with replace_file(path) as copy:
                copy.write(data)
    return data


def has_checksum(data: bytes, sha256: str | None) -> bool:
    return not sha256 or hashlib.sha256(data).hexdigest() == sha256


def _download(address: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            data = bytes(response.read(MAX_FILE_BYTES))
            if response.length or response.read(1):  # A read with a limit takes a short reply quietly.
                raise OSError("the reply is cut off, or too large")
            return data
    except (OSError, HTTPException) as error:
        raise ConnectionError(
            f"could not download {address}: {error}; "
            "without a network, set TIKTOKEN_CACHE_DIR to a cache that tiktoken or fasttok has filled"
        ) from error
