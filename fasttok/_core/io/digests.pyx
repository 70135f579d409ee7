"""The hashes of a corpus job. Stored corpora depend on them, so none may ever change.

`hash_rows` decides a text's split. `digest_rows` and `Seen` find documents with equal ids. `join_crcs`
lets threads sum the stretches of one file side by side.
"""
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttok._core.common.bits cimport load64, mix, next_random, secret_seed
from fasttok._core.common.buffer cimport Array, as_array, new_array
from fasttok._core.io.bounds cimport checked_bounds

import numpy as np

cdef enum:
    HASHED_BYTES = 1 << 16  # well under the first slice of a text that comes in slices

cdef struct Digest:
    uint64_t low
    uint64_t high


cdef inline uint64_t load_tail(const uint8_t* data, size_t n_bytes) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, data, n_bytes)
    return word


def hash_rows(data, bounds):
    """Return a uniform 64-bit hash of the first 64 KiB of each text."""
    cdef Array text = as_array(data, np.uint8), edges = checked_bounds(bounds, text.size)
    cdef Array hashes = new_array(edges.size - 1, np.uint64)
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef const uint8_t* row_text
    cdef size_t row, at, n_bytes
    cdef uint64_t state, word
    with nogil:
        for row in range(hashes.size):
            row_text = <const uint8_t*>text.data + edge[row]
            state = n_bytes = min(edge[row + 1] - edge[row], <int64_t>HASHED_BYTES)
            for at in range(0, n_bytes, 8):
                word = load64(row_text + at) if at + 8 <= n_bytes else load_tail(row_text + at, n_bytes - at)
                word ^= state
                state = next_random(&word)
            (<uint64_t*>hashes.data)[row] = next_random(&state)
    return hashes.array


cdef inline uint64_t rotate(uint64_t word, unsigned n_bits) noexcept nogil:
    return word << n_bits | word >> (64 - n_bits)


cdef inline void sip_round(uint64_t* v) noexcept nogil:
    v[0] += v[1]
    v[2] += v[3]
    v[1] = rotate(v[1], 13) ^ v[0]
    v[3] = rotate(v[3], 16) ^ v[2]
    v[0] = rotate(v[0], 32) + v[3]
    v[2] += v[1]
    v[1] = rotate(v[1], 17) ^ v[2]
    v[3] = rotate(v[3], 21) ^ v[0]
    v[2] = rotate(v[2], 32)


cdef inline void absorb(uint64_t* v, uint64_t word) noexcept nogil:
    v[3] ^= word
    sip_round(v)
    v[0] ^= word


cdef inline uint64_t squeeze(uint64_t* v) noexcept nogil:
    for _ in range(3):
        sip_round(v)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


cdef Digest siphash(const uint8_t* data, size_t n_bytes) noexcept nogil:
    # SipHash-1-3 (Aumasson and Bernstein) with 128 bits of output, and a key of zeros.
    cdef uint64_t[4] v = [0x736F6D6570736575, 0x646F72616E646F83, 0x6C7967656E657261, 0x7465646279746573]
    cdef size_t at, n_whole = n_bytes - n_bytes % 8
    cdef Digest digest
    for at in range(0, n_whole, 8):
        absorb(v, load64(data + at))
    absorb(v, load_tail(data + n_whole, n_bytes % 8) | <uint64_t>n_bytes << 56)
    v[2] ^= 0xEE
    digest.low = squeeze(v)
    v[1] ^= 0xDD
    digest.high = squeeze(v)
    return digest


def digest_rows(ids, bounds):
    """Return the 128-bit digest of each row's bytes, as two uint64."""
    cdef Array rows = as_array(ids, ids.dtype), edges = checked_bounds(bounds, rows.size)
    cdef Array digests = new_array((edges.size - 1, 2), np.uint64)
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef size_t row, width = ids.itemsize
    with nogil:
        for row in range(edges.size - 1):
            (<Digest*>digests.data)[row] = siphash(<const uint8_t*>rows.data + edge[row] * width,
                                                   (edge[row + 1] - edge[row]) * width)
    return digests.array


@cython.final
cdef class Seen:
    """A set of digests, in a table that is at most three quarters full. One thread uses it at a time."""

    cdef Array _slots  # Digest[], a power of two of them; all zeros is a free one
    cdef size_t _n_used
    cdef uint64_t _seed

    def __cinit__(self):
        self._slots, self._seed = as_array(np.zeros((1024, 2), np.uint64), np.uint64), secret_seed()

    cdef bint _insert(self, Digest digest) noexcept nogil:
        cdef Digest* slots = <Digest*>self._slots.data
        cdef size_t last = self._slots.size // 2 - 1, at = mix(digest.low, self._seed) & last
        while slots[at].low | slots[at].high:
            if slots[at].low == digest.low and slots[at].high == digest.high:
                return False
            at = (at + 1) & last
        slots[at] = digest
        return True

    cdef int _make_room(self, size_t n_more) except -1:
        cdef Array old = self._slots
        cdef size_t i, n_slots = old.size // 2
        while 4 * (self._n_used + n_more) > 3 * n_slots:
            n_slots *= 2
        if n_slots > old.size // 2:
            self._slots = as_array(np.zeros((n_slots, 2), np.uint64), np.uint64)
            with nogil:
                for i in range(old.size // 2):
                    self._insert((<const Digest*>old.data)[i])  # a free slot stays one
        return 0

    def add(self, digests):
        """Add digests in order, and return which of them were new."""
        cdef Array added = as_array(digests, np.uint64), is_new = new_array(added.size // 2, np.bool_)
        cdef size_t i
        self._make_room(is_new.size)
        with nogil:
            for i in range(is_new.size):
                (<uint8_t*>is_new.data)[i] = self._insert((<const Digest*>added.data)[i])
                self._n_used += (<uint8_t*>is_new.data)[i]
        return is_new.array


cdef uint32_t multiply(uint32_t a, uint32_t b) noexcept:
    # Polynomials modulo that of CRC-32, with the bits reflected.
    cdef uint32_t product = 0
    while a:
        product ^= b if a >> 31 else 0
        b = b >> 1 ^ (0xEDB88320U if b & 1 else 0)
        a <<= 1
    return product


def join_crcs(uint32_t first, uint32_t second, uint64_t n_second_bytes):
    """Return the CRC-32 of two runs of bytes: appending n bytes multiplies the first's by x**(8 n)."""
    cdef uint32_t power = 1 << 23  # x**8
    while n_second_bytes:
        if n_second_bytes & 1:
            first = multiply(first, power)
        power = multiply(power, power)
        n_second_bytes >>= 1
    return first ^ second
