import hashlib
import shutil

import pytest

import support
from fasttok._formats import encodings
from support.hub import Hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub().serving() as hub:
        hub.receive_clients(monkeypatch, tmp_path / "cache")
        yield hub


@pytest.fixture
def tiktoken_cache(tmp_path, monkeypatch):
    """A cache as `tiktoken` leaves it after loading o200k_base."""
    key = hashlib.sha1(f"{encodings.ADDRESS}/encodings/o200k_base.tiktoken".encode()).hexdigest()
    shutil.copyfile(support.unpacked("tokenizers/o200k_base/o200k_base.tiktoken"), tmp_path / key)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    return tmp_path
