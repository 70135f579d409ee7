import random

import pytest

from fasttok._core.common.stage import StageList
from fasttok._core.common.utf8 import first_invalid_byte

pytestmark = pytest.mark.portable

EDGES = "\x00a\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"


def through_kernel(text):
    return "".join(fragment for fragment, _ in StageList([]).apply(text))


def test_strings_of_every_width_become_utf8():
    rng = random.Random(0)
    for _ in range(3000):
        alphabet = EDGES[: rng.randint(1, len(EDGES))] + "a" * rng.choice([0, 200])
        text = "".join(rng.choices(alphabet, k=rng.randint(0, 100)))
        assert through_kernel(text) == text


@pytest.mark.parametrize("filler", ["a", "中", "😀"])
def test_a_lone_surrogate_is_found_at_any_position(filler):
    for position in range(40):
        with pytest.raises(ValueError, match=f"at character {position},"):
            through_kernel(filler * position + "\udc00" + filler * 40)


def test_the_first_invalid_byte_is_the_one_that_python_names():
    rng = random.Random(1)
    parts = [b"a", b"a" * 40, *(c.encode() for c in EDGES)]
    parts += [bytes([byte]) for byte in b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5\xff"]
    for _ in range(20_000):
        before, after = ("".join(rng.choices(EDGES, k=rng.choice([0, 9, 15, 30]))).encode() for _ in "ab")
        data = before + b"".join(rng.choices(parts, k=rng.randint(0, 5))) + after
        try:
            data.decode()
            expected = None
        except UnicodeDecodeError as error:
            expected = error.start
        assert first_invalid_byte(data) == expected
