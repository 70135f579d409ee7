# JSON strings and numbers, for the kernels that read JSON. This module has no compiled part: whoever
# cimports it calls `prepare_json` once.
#
# The readers that return a position need a text that ends in a NUL, which no value holds. They return the
# position after their value, or NULL if no valid one starts at `at`.
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttok._core.common.utf8 cimport write_char


cdef extern from "simd_json.h" nogil:
    void prepare_json "ft_prepare_json"() noexcept
    size_t ft_copy_easy(const uint8_t* text, size_t n_bytes, uint8_t** out) noexcept

cdef enum:
    MAX_POWER = 308
    NOT_HEX = 0x110000

cdef struct JsonString:
    const uint8_t* at   # the next byte to read; after a failure, the one that is wrong
    const uint8_t* limit
    uint8_t* out        # the next byte to write, with room for as many as lie before `limit`
    bint has_surrogate  # a lone one, which UTF-8 cannot hold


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


cdef inline bint unescape(JsonString* string) noexcept nogil:
    # Read from just after the opening quote to just after the closing one. UTF-8 is not checked.
    while string.at < string.limit:
        if string.at[0] == b"\\":
            if not read_escape(string):
                return False
        elif string.at[0] == b'"':
            string.at += 1
            return True
        elif string.at[0] < 0x20:
            return False
        else:
            string.at += ft_copy_easy(string.at, string.limit - string.at, &string.out)
    return False


cdef inline bint read_escape(JsonString* string) noexcept nogil:
    cdef const char* letters = 'n"\\/bfrt'
    cdef const char* meanings = '\n"\\/\b\f\r\t'
    cdef uint32_t code = peek_code(string), low
    cdef size_t i
    if code == NOT_HEX:
        for i in range(8 if string.limit - string.at >= 2 else 0):
            if string.at[1] == letters[i]:
                string.out[0] = meanings[i]
                string.out += 1
                string.at += 2
                return True
        return False
    string.at += 6
    if 0xD800 <= code < 0xE000:
        low = peek_code(string)
        if code < 0xDC00 and 0xDC00 <= low < 0xE000:
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF))
            string.at += 6
        else:
            string.has_surrogate = True
    string.out += write_char(string.out, code)
    return True


cdef inline uint32_t peek_code(const JsonString* string) noexcept nogil:
    # Return the value of the backslash-u escape that comes next, or NOT_HEX. The four digits are tested
    # and converted side by side in one word, since whether each is a letter cannot be predicted.
    cdef uint32_t ones = 0x01010101, digits = 0, lower, is_number, is_letter
    if string.limit - string.at < 6 or string.at[0] != b"\\" or string.at[1] != b"u":
        return NOT_HEX
    memcpy(&digits, string.at + 2, 4)
    lower = digits | ones * 0x20
    is_number = (digits + ones * (0x80 - 0x30)) & ~(digits + ones * (0x7F - 0x39))
    is_letter = (lower + ones * (0x80 - 0x61)) & ~(lower + ones * (0x7F - 0x66))
    if (is_number | is_letter) & ~digits & ones * 0x80 != ones * 0x80:
        return NOT_HEX
    digits = (digits & ones * 15) + 9 * (digits >> 6 & ones)
    digits = digits << 4 | digits >> 8
    return (digits & 0xFF) << 8 | (digits >> 16 & 0xFF)


cdef inline const uint8_t* read_string(const uint8_t* at, const uint8_t* limit, uint8_t** end) noexcept nogil:
    # Write the string at `end[0]` and move that on.
    if at == NULL or at[0] != b'"':
        return NULL
    cdef JsonString string = JsonString(at + 1, limit, end[0], False)
    if not unescape(&string) or string.has_surrogate:
        return NULL
    end[0] = string.out
    return string.at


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
