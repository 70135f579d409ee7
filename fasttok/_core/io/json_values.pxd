# JSON strings and numbers. The text ends in a NUL, which no value holds. Each reader returns the
# position after its value, or NULL if no valid one starts at `at`. This module has no compiled part.
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport likely
from fasttok._core.common.utf8 cimport write_char

cdef enum:
    MAX_POWER = 308


cdef inline const uint8_t* skip_space(const uint8_t* at) noexcept nogil:
    while at[0] == b" " or at[0] == b"\n" or at[0] == b"\r" or at[0] == b"\t":
        at += 1
    return at


cdef inline const uint8_t* expect(const uint8_t* at, uint8_t sign) noexcept nogil:
    # Step over a sign and the space around it. NULL passes through, so that calls can be chained.
    if at == NULL:
        return NULL
    at = skip_space(at)
    return skip_space(at + 1) if at[0] == sign else NULL


cdef inline const uint8_t* read_string(const uint8_t* at, uint8_t** end) noexcept nogil:
    # Write the string at `end[0]` and move that on. It is never longer than its JSON, and is not
    # checked to be UTF-8.
    cdef uint8_t* out = end[0]
    cdef uint32_t code = 0
    if at == NULL or at[0] != b'"':
        return NULL
    at += 1
    while at[0] != b'"':
        if likely(at[0] >= 0x20 and at[0] != b"\\"):
            out[0] = at[0]
            out += 1
            at += 1
            continue
        at = read_escape(at, &code)
        if at == NULL:
            return NULL
        out += write_char(out, code)
    end[0] = out
    return at + 1


cdef inline const uint8_t* read_escape(const uint8_t* at, uint32_t* code) noexcept nogil:
    cdef const char* letters = '"\\/bfnrt'
    cdef const char* meanings = '"\\/\b\f\n\r\t'
    cdef uint32_t low = 0
    cdef size_t i
    for i in range(8 if at[0] == b"\\" else 0):
        if at[1] == letters[i]:
            code[0] = meanings[i]
            return at + 2
    at = read_unit(at, code)
    if at == NULL or not 0xD800 <= code[0] < 0xE000:
        return at
    at = read_unit(at, &low)
    if code[0] >= 0xDC00 or not 0xDC00 <= low < 0xE000:
        return NULL
    code[0] = 0x10000 + ((code[0] & 0x3FF) << 10 | (low & 0x3FF))
    return at


cdef inline const uint8_t* read_unit(const uint8_t* at, uint32_t* unit) noexcept nogil:
    cdef size_t i
    if at[0] != b"\\" or at[1] != b"u":
        return NULL
    unit[0] = 0
    for i in range(2, 6):
        if not (is_digit(at[i]) or 0x61 <= (at[i] | 0x20) <= 0x66):
            return NULL
        unit[0] = unit[0] * 16 + (at[i] & 15) + 9 * (at[i] >> 6)
    return at + 6


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return 0x30 <= byte <= 0x39


cdef inline const uint8_t* read_digits(const uint8_t* at, uint64_t* digits, int64_t* n_taken) noexcept nogil:
    # Append to `digits` until one does not fit, and step over the others.
    n_taken[0] = 0
    if not is_digit(at[0]):
        return NULL
    while is_digit(at[0]) and digits[0] <= (UINT64_MAX - (at[0] & 15)) // 10:
        digits[0] = digits[0] * 10 + (at[0] & 15)
        n_taken[0] += 1
        at += 1
    while is_digit(at[0]):
        at += 1
    return at


cdef inline const uint8_t* read_whole(const uint8_t* at, uint64_t* digits, int64_t* n_taken) noexcept nogil:
    digits[0] = 0
    if at == NULL or (at[0] == b"0" and is_digit(at[1])):
        return NULL
    return read_digits(at, digits, n_taken)


cdef inline const uint8_t* read_number(const uint8_t* at, const double* powers, double* value) noexcept nogil:
    # As `tokenizers` does: convert as many digits as fit 64 bits, then scale by `powers` of ten. That
    # rounds twice, so it is not always the nearest double, and a Unigram tie can turn on the last bit.
    if at == NULL:
        return NULL
    cdef bint negative = at[0] == b"-", shrinks
    cdef const uint8_t* start = at + negative
    cdef uint64_t digits = 0, written = 0
    cdef int64_t n_taken = 0, exponent
    at = read_whole(start, &digits, &n_taken)
    if at == NULL:
        return NULL
    exponent = at - start - n_taken
    if at[0] == b".":
        at = read_digits(at + 1, &digits, &n_taken)
        exponent -= n_taken
    if at != NULL and (at[0] == b"e" or at[0] == b"E"):
        shrinks = at[1] == b"-"
        at = read_digits(at + 1 + (shrinks or at[1] == b"+"), &written, &n_taken)
        exponent += (-1 if shrinks else 1) * <int64_t>min(written, (<uint64_t>1) << 40)
    value[0] = (-1 if negative else 1) * scale(<double>digits, exponent, powers)
    return at


cdef inline double scale(double value, int64_t exponent, const double* powers) noexcept nogil:
    while value != 0 and exponent < -MAX_POWER:
        value /= powers[MAX_POWER]
        exponent += MAX_POWER
    if exponent < 0:
        return value / powers[min(-exponent, MAX_POWER)]
    return value * powers[min(exponent, MAX_POWER)] * (10 if exponent > MAX_POWER else 1)
