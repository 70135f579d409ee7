import random

import numpy as np
import pytest

from fasttok._core.common.trie import Trie


def build(keys, values):
    return Trie(b"".join(keys), np.cumsum([0, *map(len, keys)]), values)


@pytest.mark.parametrize("n_keys", [0, 1, 2, 40, 5000])
@pytest.mark.parametrize("alphabet", [b"a", b"\x00\xff", b"abcdefg", bytes(range(256))], ids=len)
def test_prefixes_are_those_of_a_dict(alphabet, n_keys):
    rng = random.Random(n_keys)
    keys = [bytes(rng.choices(alphabet, k=rng.randint(0, 6))) for _ in range(n_keys)]
    values = [rng.choice([-1, 0, 2**24 - 1, rng.randrange(2**24)]) for _ in keys]
    known = {key: value for key, value in zip(keys, values, strict=True) if value >= 0}
    trie = build(keys, values)
    for key in [b"", *keys]:
        text = key + bytes(rng.choices(alphabet + b"\x00\x01", k=3))
        assert trie.prefixes(text) == [
            (n, known[text[:n]]) for n in range(1, len(text) + 1) if text[:n] in known
        ]


def test_long_shared_prefixes_need_no_recursion():
    stem = b"x" * 200_000
    assert build([stem + b"a", stem + b"b"], [1, 2]).prefixes(stem + b"bc") == [(200_001, 2)]


@pytest.mark.parametrize(
    ("bounds", "values", "message"),
    [
        ([0, 3], [0], "outside"),
        ([1, 0], [0], "outside"),
        ([0], [0], "bounds"),
        ([0, 1], [2**24], "too large"),
    ],
)
def test_bad_tables_are_refused(bounds, values, message):
    with pytest.raises(ValueError, match=message):
        Trie(b"ab", bounds, values)
