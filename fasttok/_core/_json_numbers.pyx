"""JSON numbers as `tokenizers` reads them, which is not always the nearest double.

It takes as many digits as fit 64 bits, converts them, and multiplies or divides by a power of ten.
That rounds twice, and a Unigram tie can turn on the last bit.
"""
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t

import numpy as np

from fasttok._core._buffer cimport OwnedBuffer, claim, reserve, take_array

cdef enum:
    MAX_POWER = 308

cdef double[MAX_POWER + 1] POWERS
for power in range(MAX_POWER + 1):
    POWERS[power] = float(f"1e{power}")


def read_numbers(bytes json not None):
    """Return every number of a JSON text, in order, as a float64 array."""
    cdef OwnedBuffer numbers = OwnedBuffer()
    cdef const uint8_t* at = json  # ends in a NUL, which ends a number
    cdef const uint8_t* end = at + len(json)
    reserve(&numbers.buffer, 0)
    while at < end:
        if at[0] == b'"':
            at += 1
            while at < end and at[0] != b'"':
                at += 2 if at[0] == b"\\" and at + 1 < end else 1
            at += at < end
        elif at[0] == b"-" or is_digit(at[0]):
            at = read_number(at, <double*>claim(&numbers.buffer, sizeof(double)))
        else:
            at += 1
    return take_array(&numbers.buffer, np.float64)


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return b"0" <= byte <= b"9"


cdef const uint8_t* read_digits(const uint8_t* at, uint64_t* digits, int64_t* n_taken) noexcept nogil:
    # Append digits until one does not fit, and step over the others.
    n_taken[0] = 0
    while is_digit(at[0]) and digits[0] <= (UINT64_MAX - (at[0] & 15)) // 10:
        digits[0] = digits[0] * 10 + (at[0] & 15)
        n_taken[0] += 1
        at += 1
    while is_digit(at[0]):
        at += 1
    return at


cdef const uint8_t* read_number(const uint8_t* at, double* value) noexcept nogil:
    cdef bint negative = at[0] == b"-", shrinks
    cdef const uint8_t* start = at + negative
    cdef uint64_t digits = 0, written = 0
    cdef int64_t n_taken, exponent
    at = read_digits(start, &digits, &n_taken)
    exponent = at - start - n_taken
    if at[0] == b".":
        at = read_digits(at + 1, &digits, &n_taken)
        exponent -= n_taken
    if at[0] == b"e" or at[0] == b"E":
        shrinks = at[1] == b"-"
        at = read_digits(at + 1 + (shrinks or at[1] == b"+"), &written, &n_taken)
        exponent += (-1 if shrinks else 1) * <int64_t>min(written, (<uint64_t>1) << 40)
    value[0] = -scale(digits, exponent) if negative else scale(digits, exponent)
    return at


cdef double scale(double value, int64_t exponent) noexcept nogil:
    while value != 0 and exponent < -MAX_POWER:
        value /= POWERS[MAX_POWER]
        exponent += MAX_POWER
    if exponent < 0:
        return value / POWERS[min(-exponent, MAX_POWER)]
    return value * POWERS[min(exponent, MAX_POWER)] * (10 if exponent > MAX_POWER else 1)
