import pytest

import fasttok
from support.chat import said
from support.corpus import small_blocks  # noqa: F401
from support.layouts import TOK, small_reads, store_random  # noqa: F401


@pytest.fixture(params=range(10))
def output(request, tmp_path, small_reads):  # noqa: F811
    return store_random(tmp_path, request.param)


@pytest.fixture
def pairs(tmp_path):
    """Preference pairs, and the output that holds them in rows."""
    records = [
        {
            "prompt": [said("user", "Why?" * n)],
            "chosen": [said("assistant", "Since" + " so" * n)],
            "rejected": [said("assistant", "No" * (6 - n))],
        }
        for n in range(1, 5)
    ]
    options = {"chat": True, "seq_len": 128, "pack": "best-fit", "threads": 1}
    fasttok.encode_corpus(TOK, texts=records, output=tmp_path / "pairs.npy", **options)
    return records, tmp_path / "pairs.npy"
