import os
import random
import subprocess
import sys
import zlib

import numpy as np
import pytest

from fasttok._core.io.digests import Seen, digest_rows, join_crcs
from fasttok._core.io.rows import copy_ranges, frame_rows

MASK = 2**64 - 1


def siphash13(data, n_words):
    """The paper's algorithm with a key of zeros, and one or two words of output."""
    v = [
        0x736F6D6570736575,
        0x646F72616E646F6D ^ (0xEE if n_words == 2 else 0),
        0x6C7967656E657261,
        0x7465646279746573,
    ]

    def rounds(n):
        for a, b, shift, rotates in [
            (0, 1, 13, True),
            (2, 3, 16, False),
            (0, 3, 21, False),
            (2, 1, 17, True),
        ] * n:
            v[a] = v[a] + v[b] & MASK
            v[b] = (v[b] << shift | v[b] >> 64 - shift) & MASK ^ v[a]
            v[a] = (v[a] << 32 | v[a] >> 32) & MASK if rotates else v[a]
        return v[0] ^ v[1] ^ v[2] ^ v[3]

    for word in np.frombuffer(data + bytes(7 - len(data) % 8) + bytes([len(data) % 256]), "<u8").tolist():
        v[3] ^= word
        rounds(1)
        v[0] ^= word
    v[2] ^= 0xEE if n_words == 2 else 0xFF
    first = rounds(3)
    v[1] ^= 0xDD
    return [first, rounds(3)][:n_words]


@pytest.mark.skipif(sys.hash_info.algorithm != "siphash13", reason="Python hashes another way")
def test_the_twin_is_pythons_own_siphash():
    command, unseeded = [sys.executable, "-c", "print(hash(b'some bytes to hash'))"], {"PYTHONHASHSEED": "0"}
    assert [int(subprocess.check_output(command, env=os.environ | unseeded)) & MASK] == siphash13(
        b"some bytes to hash", 1
    )


def test_a_rows_digest_is_the_siphash_of_its_bytes():
    ids, bounds = np.arange(1000, dtype=np.uint16), np.cumsum([0, *range(40), 150])
    rows = np.split(ids, bounds[1:])[:-1]
    assert digest_rows(ids, bounds).tolist() == [siphash13(row.tobytes(), 2) for row in rows]


def test_a_set_of_digests_agrees_with_pythons_as_it_grows():
    rng, seen, twin = np.random.default_rng(0), Seen(), set()
    for n in (0, 10, 5000, 1, 20_000):
        digests = rng.integers(1, 150, (n, 2), np.uint64)
        assert seen.add(digests).tolist() == [
            not (one in twin or twin.add(one)) for one in map(tuple, digests.tolist())
        ]


def test_checksums_join():
    data = random.Random(0).randbytes(70_000)
    for at in (0, 1, 4097, len(data)):
        assert join_crcs(zlib.crc32(data[:at]), zlib.crc32(data[at:]), len(data) - at) == zlib.crc32(data)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "int64"])
def test_rows_are_framed_and_searched(dtype):
    rng = np.random.default_rng(1)
    rows = [rng.integers(0, 40, n, np.uint32) for n in (0, 1, 31, 32, 33, 200)]
    frame = np.array([250], dtype), np.array([251, 252], dtype)
    ids, lengths, n_unknown, holders = frame_rows(
        np.concatenate(rows), np.cumsum([0, *map(len, rows)]), *frame, 7, 9
    )
    assert ids.dtype == dtype and ids.tolist() == [id for row in rows for id in (250, *row, 251, 252)]
    assert lengths.tolist() == [len(row) + 3 for row in rows]
    assert n_unknown == sum((row == 7).sum() for row in rows) > 0
    assert holders.tolist() == [number for number, row in enumerate(rows) if 9 in row] != []


@pytest.mark.parametrize("ranges", [(3, 2, 0), (0, 2, 3), (-1, 1, 0), (0, -1, 0), (0, 2**63 - 1, 1)])
def test_a_range_outside_either_array_is_refused(ranges):
    start, size, target = np.array(ranges)[:, None]
    with pytest.raises(ValueError, match="outside"):
        copy_ranges(np.zeros(4), start, size, np.zeros(4), target)
