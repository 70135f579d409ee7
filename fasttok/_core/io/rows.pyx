"""Whole-row work of corpus jobs: framing, hashing, shuffling, packing and gathering.

Stored corpora depend on the hash and the shuffle, so neither may ever change.
"""
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fasttok._core.common.bits cimport lowest_bit, next_random, set_bit
from fasttok._core.common.buffer cimport Array, as_array, new_array

import os

import numpy as np


cdef extern from "read_at.h" nogil:
    int64_t ft_read_at(int file, void* out, unsigned n_bytes, int64_t position) noexcept

cdef enum:
    HASHED_BYTES = 1 << 16  # well under the first part of a text that comes in parts
    LONGEST_READ = 1 << 30


cdef Array checked_bounds(bounds, size_t n_items):
    cdef Array edges = as_array(bounds, "int64")
    if edges.size == 0 or edges.array[0] < 0 or edges.array[edges.size - 1] > n_items:
        raise ValueError("the bounds are out of range")
    if (np.diff(edges.array) < 0).any():
        raise ValueError("the bounds are out of order")
    return edges


def frame_rows(ids, bounds, prefix, suffix):
    """Return the ids with `prefix` before and `suffix` after each row."""
    cdef Array rows = as_array(ids, ids.dtype), edges = checked_bounds(bounds, rows.size)
    cdef Array before = as_array(prefix, ids.dtype), after = as_array(suffix, ids.dtype)
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef size_t n_rows = edges.size - 1, width = ids.itemsize, row, n_bytes
    cdef Array framed = new_array(edge[n_rows] - edge[0] + n_rows * (before.size + after.size), ids.dtype)
    cdef uint8_t* out = <uint8_t*>framed.data
    with nogil:
        for row in range(n_rows):
            n_bytes = (edge[row + 1] - edge[row]) * width
            memcpy(out, before.data, before.size * width)
            out += before.size * width
            memcpy(out, <const uint8_t*>rows.data + edge[row] * width, n_bytes)
            memcpy(out + n_bytes, after.data, after.size * width)
            out += n_bytes + after.size * width
    return framed.array


def hash_rows(data, bounds):
    """Return a uniform 64-bit hash of the first 64 KiB of each text."""
    cdef Array text = as_array(data, "uint8"), edges = checked_bounds(bounds, text.size)
    cdef Array hashes = new_array(edges.size - 1, "uint64")
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef size_t row, at, n_bytes
    cdef uint64_t state, word
    with nogil:
        for row in range(hashes.size):
            state = n_bytes = min(edge[row + 1] - edge[row], <int64_t>HASHED_BYTES)
            for at in range(0, n_bytes, 8):
                word = 0
                if at + 8 <= n_bytes:
                    memcpy(&word, <const uint8_t*>text.data + edge[row] + at, 8)
                else:
                    memcpy(&word, <const uint8_t*>text.data + edge[row] + at, n_bytes - at)
                word ^= state
                state = next_random(&word)
            (<uint64_t*>hashes.data)[row] = next_random(&state)
    return hashes.array


def permutation(size_t n, uint64_t seed):
    """Return a Fisher-Yates shuffle of ``range(n)``. NumPy's may change between its releases."""
    cdef Array result = new_array(n, "int64")
    cdef int64_t* order = <int64_t*>result.data
    cdef size_t i, j
    with nogil:
        for i in range(n):
            j = next_random(&seed) % (i + 1)
            order[i] = i
            order[i], order[j] = order[j], order[i]
    return result.array


cdef struct Bins:
    uint64_t* has_room  # a bit for each amount of free room that some bin has
    size_t n_words
    int64_t* top        # free room -> the last bin left with it, or -1
    int64_t* below      # bin -> the next one with the same room, or -1


cdef inline void put_bin(Bins* bins, int64_t number, size_t room) noexcept nogil:
    bins.below[number] = bins.top[room]
    bins.top[room] = number
    set_bit(bins.has_room, room)


cdef inline int64_t take_tightest(Bins* bins, size_t needed, size_t* room) noexcept nogil:
    """Remove and return the bin with the least room that is enough, or -1."""
    cdef size_t word = needed >> 6
    cdef uint64_t bits = bins.has_room[word] >> (needed & 63) << (needed & 63)
    while bits == 0:
        word += 1
        if word == bins.n_words:
            return -1
        bits = bins.has_room[word]
    room[0] = word * 64 + lowest_bit(bits)
    cdef int64_t number = bins.top[room[0]]
    bins.top[room[0]] = bins.below[number]
    if bins.below[number] < 0:
        bins.has_room[word] ^= (<uint64_t>1) << (room[0] & 63)
    return number


def best_fit(lengths, size_t row_length):
    """Return the bin of each length, in the order given. One longer than a row opens a bin of several."""
    cdef Array sizes = as_array(lengths, "uint64"), result = new_array(sizes.size, "int64")
    if row_length == 0:
        raise ValueError("the row length must be at least 1")
    cdef Array has_room = as_array(np.zeros(row_length // 64 + 1, "uint64"), "uint64")
    cdef Array top = as_array(np.full(row_length + 1, -1), "int64"), below = new_array(sizes.size, "int64")
    cdef Bins bins = Bins(<uint64_t*>has_room.data, has_room.size, <int64_t*>top.data, <int64_t*>below.data)
    cdef size_t i, size, room = 0
    cdef int64_t number, n_bins = 0
    with nogil:
        for i in range(sizes.size):
            size = (<const uint64_t*>sizes.data)[i]
            number = take_tightest(&bins, size, &room) if size <= row_length else -1
            if number < 0:
                number = n_bins
                n_bins += 1
                room = (size + row_length - 1) // row_length * row_length
            put_bin(&bins, number, room - size)
            (<int64_t*>result.data)[i] = number
    return result.array


cdef int read_exactly(int file, uint8_t* out, int64_t n_bytes, int64_t position) noexcept nogil:
    """Return 0, an error number, or -1 at the end of the file."""
    cdef int64_t n_read
    while n_bytes:
        n_read = ft_read_at(file, out, <unsigned>min(n_bytes, <int64_t>LONGEST_READ), position)
        if n_read > 0:
            out += n_read
            position += n_read
            n_bytes -= n_read
        elif n_read == 0 or errno != EINTR:
            return errno if n_read else -1
    return 0


def read_ranges(file, positions, sizes, out, targets):
    """Read byte ranges of a file to `targets` in the byte array `out`; neighbours take one call."""
    cdef Array starts = as_array(positions, "int64"), counts = as_array(sizes, "int64")
    cdef Array places = as_array(targets, "int64"), buffer = as_array(out, "uint8")
    if buffer.array is not out or not out.flags.writeable or not starts.size == counts.size == places.size:
        raise ValueError("expected a writable byte array, and one position, size and target per range")
    is_negative = (starts.array < 0) | (counts.array < 0) | (places.array < 0)
    if is_negative.any() or (counts.array > len(out) - places.array).any():
        raise ValueError("a range lies outside the array")
    cdef const int64_t* start = <const int64_t*>starts.data
    cdef const int64_t* count = <const int64_t*>counts.data
    cdef const int64_t* place = <const int64_t*>places.data
    cdef int descriptor = file.fileno(), error = 0
    cdef size_t i = 0, first
    cdef int64_t n_bytes
    with nogil:
        while i < starts.size and error == 0:
            first, n_bytes = i, 0
            while i < starts.size and start[i] - start[first] == place[i] - place[first] == n_bytes:
                n_bytes += count[i]
                i += 1
            error = read_exactly(descriptor, <uint8_t*>buffer.data + place[first], n_bytes, start[first])
    if error < 0:
        raise OSError(f"{file.name} is shorter than it was when it was written")
    if error:
        raise OSError(error, os.strerror(error), file.name)
