import random

import numpy as np
import pytest

from fasttok._core.bpe.junctions import JunctionMarker
from fasttok._core.common.vocabulary import Vocabulary

pytestmark = pytest.mark.portable

SCRIPTS = ["1.,;", "\x80éяж\u07ff", "\u0800कि日本語\uffff", "1é日", "日本😀𠀀"]


def marker_of(pairs, byte_level):
    """Return the marker for merges of the given left and right bytes."""
    sides = [side for pair in pairs for side in pair]
    ids = {side: number for number, side in enumerate(dict.fromkeys(sides))}
    merges = np.array([(ids[left], ids[right], 0) for left, right in pairs], np.uint32)
    bounds = np.cumsum([0, *map(len, ids)], dtype=np.uint32)
    vocabulary = Vocabulary.from_arrays(b"".join(ids), bounds, np.arange(len(ids), dtype=np.uint32))
    return JunctionMarker(vocabulary, merges, np.zeros(0, np.uint32), byte_level=byte_level)


def test_the_example_of_the_header():
    pairs = [(left.encode(), right.encode()) for left, right in [("日", "本"), ("本", "語"), ("日本", "人")]]
    assert marker_of(pairs, byte_level=False).split("日本語を") == ["日本語", "を"]


@pytest.mark.parametrize("byte_level", [False, True])
@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_cut_just_where_no_merge_can_cross(script, byte_level):
    rng = random.Random(script)
    for _ in range(10):
        pairs = [(rng.choice(script).encode(), rng.choice(script).encode()) for _ in range(6)]
        if byte_level:
            pairs[:2] = [(left[-1:], right[: rng.randint(1, 2)]) for left, right in pairs[:2]]
        # Long texts go to the vector code, a batch at a time, and the odd emoji sends a batch back.
        text = "".join(rng.choices([*script, "😀"], [500] * len(script) + [1], k=rng.choice([2, 30, 1500])))
        expected = [text[0]]
        for character in text[1:]:
            before, after = expected[-1][-1].encode(), character.encode()
            crossed = any(before.endswith(left) and after.startswith(right) for left, right in pairs)
            if crossed or (byte_level and character.isascii()):
                expected[-1] += character
            else:
                expected.append(character)
        assert marker_of(pairs, byte_level).split(text) == expected
