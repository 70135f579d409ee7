"""Whole-row work of corpus jobs: framing, shuffling, packing and gathering.

Stored corpora depend on the shuffle, so it may never change.
"""
from libc.errno cimport EINTR, errno
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from fasttok._core.common.bits cimport lowest_bit, next_random, set_bit
from fasttok._core.common.buffer cimport Array, as_array, new_array
from fasttok._core.io.bounds cimport checked_bounds

import os

import numpy as np


cdef extern from "read_at.h" nogil:
    int64_t ft_read_at(int file, void* out, unsigned n_bytes, int64_t position) noexcept

cdef enum:
    LANES = 32
    LONGEST_READ = 1 << 30

cdef uint32_t NO_ID = 0xFFFFFFFF


ctypedef fused stored_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void narrow(const uint32_t* ids, size_t n_ids, stored_t* out, const uint32_t* sought,
                 uint32_t* n_found) noexcept nogil:
    # Copy ids to the stored type, and count the two in `sought`. Compilers turn a loop of fixed length over
    # local arrays into vector code even at -O2.
    cdef uint32_t wide[LANES]
    cdef stored_t stored[LANES]
    cdef uint32_t first = sought[0], second = sought[1], n_first = 0, n_second = 0
    cdef size_t at = 0, lane
    while at + LANES <= n_ids:
        memcpy(wide, ids + at, sizeof(wide))
        for lane in range(LANES):
            stored[lane] = <stored_t>wide[lane]
        for lane in range(LANES):
            n_first += wide[lane] == first
            n_second += wide[lane] == second
        memcpy(out + at, stored, sizeof(stored))
        at += LANES
    for at in range(at, n_ids):
        out[at] = <stored_t>ids[at]
        n_first += ids[at] == first
        n_second += ids[at] == second
    n_found[0], n_found[1] = n_first, n_second


cdef void store(const uint32_t* ids, size_t n_ids, uint8_t* out, size_t width, const uint32_t* sought,
                uint32_t* n_found) noexcept nogil:
    if width == 1:
        narrow(ids, n_ids, out, sought, n_found)
    elif width == 2:
        narrow(ids, n_ids, <uint16_t*>out, sought, n_found)
    elif width == 4:
        narrow(ids, n_ids, <uint32_t*>out, sought, n_found)
    else:
        narrow(ids, n_ids, <uint64_t*>out, sought, n_found)


def frame_rows(ids, bounds, prefix, suffix, unknown_id, unwanted_id):
    """Put `prefix` before and `suffix` after each row, all in their type, which holds every id.

    Return the ids, the length of each row, how many of its own ids are `unknown_id`, and the rows that
    hold `unwanted_id`. Either may be None.
    """
    cdef Array rows = as_array(ids, np.uint32), edges = checked_bounds(bounds, rows.size)
    cdef Array before = as_array(prefix, prefix.dtype), after = as_array(suffix, prefix.dtype)
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef size_t n_rows = edges.size - 1, width = prefix.itemsize, n_added = before.size + after.size
    cdef Array framed = new_array(edge[n_rows] - edge[0] + n_rows * n_added, prefix.dtype)
    cdef Array lengths = new_array(n_rows, np.int64), unwanted = new_array(n_rows, np.int64)
    cdef uint32_t[2] sought = [NO_ID if unknown_id is None else unknown_id,
                               NO_ID if unwanted_id is None else unwanted_id]
    cdef uint32_t[2] n_found
    cdef uint8_t* out = <uint8_t*>framed.data
    cdef size_t row, n_ids, n_unknown = 0, n_unwanted = 0
    if width not in (1, 2, 4, 8):
        raise ValueError(f"ids cannot be stored as {prefix.dtype}")
    with nogil:
        for row in range(n_rows):
            n_ids = edge[row + 1] - edge[row]
            memcpy(out, before.data, before.size * width)
            out += before.size * width
            store(<const uint32_t*>rows.data + edge[row], n_ids, out, width, sought, n_found)
            memcpy(out + n_ids * width, after.data, after.size * width)
            out += (n_ids + after.size) * width
            (<int64_t*>lengths.data)[row] = n_ids + n_added
            (<int64_t*>unwanted.data)[n_unwanted] = row
            n_unknown += n_found[0]
            n_unwanted += n_found[1] > 0
    return framed.array, lengths.array, n_unknown, unwanted.array[:n_unwanted]


def shuffle(values, uint64_t seed):
    """Shuffle numbers of four or eight bytes in place, by Fisher-Yates. NumPy's way may change."""
    cdef Array items = as_array(values, values.dtype)
    if items.array is not values or not values.flags.writeable or values.itemsize not in (4, 8):
        raise ValueError("expected a writable array of numbers of four or eight bytes")
    cdef uint32_t* fours = <uint32_t*>items.data
    cdef uint64_t* eights = <uint64_t*>items.data
    cdef bint is_long = values.itemsize == 8
    cdef size_t i, j
    with nogil:
        for i in range(items.size):
            j = next_random(&seed) % (i + 1)
            if is_long:
                eights[i], eights[j] = eights[j], eights[i]
            else:
                fours[i], fours[j] = fours[j], fours[i]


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


cdef Array checked_target(out, Array starts, Array counts, Array places):
    cdef Array buffer = as_array(out, out.dtype)
    if buffer.array is not out or not out.flags.writeable or not starts.size == counts.size == places.size:
        raise ValueError("expected a writable array, and one start, size and target per range")
    check_ranges(places, counts, buffer.size)
    return buffer


cdef int check_ranges(Array starts, Array counts, int64_t n_items) except -1:
    cdef const int64_t* start = <const int64_t*>starts.data
    cdef const int64_t* count = <const int64_t*>counts.data
    cdef size_t i
    for i in range(starts.size):
        if start[i] < 0 or count[i] < 0 or count[i] > n_items - start[i]:
            raise ValueError("a range lies outside its array")
    return 0


def copy_ranges(source, positions, sizes, out, targets):
    """Copy ranges of the items of `source` to `targets` in `out`, which has the same type."""
    cdef Array starts = as_array(positions, np.int64), counts = as_array(sizes, np.int64)
    cdef Array places = as_array(targets, np.int64), items = as_array(source, out.dtype)
    cdef Array buffer = checked_target(out, starts, counts, places)
    check_ranges(starts, counts, items.size)
    cdef size_t i, width = out.itemsize
    with nogil:
        for i in range(starts.size):
            memmove(<uint8_t*>buffer.data + (<const int64_t*>places.data)[i] * width,
                    <const uint8_t*>items.data + (<const int64_t*>starts.data)[i] * width,
                    (<const int64_t*>counts.data)[i] * width)


def read_ranges(file, positions, sizes, out, targets):
    """Read byte ranges of a file to `targets` in the byte array `out`; neighbours take one call."""
    cdef Array starts = as_array(positions, np.int64), counts = as_array(sizes, np.int64)
    cdef Array places = as_array(targets, np.int64), buffer = checked_target(out, starts, counts, places)
    check_ranges(starts, counts, INT64_MAX)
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
