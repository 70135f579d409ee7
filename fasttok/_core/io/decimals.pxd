# Numbers written in decimal, as filters compare them. This module has no compiled part.
from libc.math cimport INFINITY, NAN, isinf
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport memcmp, strlen

from fasttok._core.io.json_values cimport is_digit

cdef enum:
    MAX_DIGITS = 400  # of a number; more than the largest double has
    UNORDERED = 2     # beside -1, 0 and 1

cdef struct Number:
    double value
    const uint8_t* digits  # of a whole number, which a double may not hold exactly; else NULL
    size_t n_digits


cdef inline bint is_word(const uint8_t* text, size_t n_bytes, const char* word) noexcept nogil:
    # Compare with a word of small letters, in any case.
    cdef size_t i
    if n_bytes != strlen(word):
        return False
    for i in range(n_bytes):
        if text[i] | 0x20 != word[i]:
            return False
    return True


cdef inline bint parse_number(const uint8_t* at, const uint8_t* end, Number* number) noexcept nogil:
    # Return whether all the text is a number. One with a leading zero, such as a postal code, is not.
    cdef char[MAX_DIGITS + 32] digits
    cdef size_t n = 0
    cdef int64_t exponent = 0
    cdef double sign = -1 if at < end and at[0] == b"-" else 1
    at += at < end and (at[0] == b"-" or at[0] == b"+")
    number[0] = Number(NAN, NULL, 0)
    if is_word(at, end - at, "inf") or is_word(at, end - at, "infinity"):
        number.value = sign * INFINITY
        return True
    if end - at > MAX_DIGITS or (end - at > 1 and at[0] == b"0" and is_digit(at[1])):
        return False
    cdef const uint8_t* start = at
    cdef bint has_point = False
    while at < end and (is_digit(at[0]) or (at[0] == b"." and not has_point)):
        if at[0] == b".":
            has_point = True
        else:
            digits[n] = at[0]
            n += 1
            exponent -= has_point
        at += 1
    if n == 0 or (at < end and not add_exponent(at, end, &exponent)):
        return is_word(start, end - start, "nan")
    if at == end and not has_point:
        number.digits, number.n_digits = start, n
    number.value = sign * nearest_double(digits, n, exponent)
    return number.digits != NULL or not isinf(number.value)  # "12e4567" is more likely a hash


cdef inline bint add_exponent(const uint8_t* at, const uint8_t* end, int64_t* exponent) noexcept nogil:
    cdef int64_t written = 0, sign = -1 if end - at > 1 and at[1] == b"-" else 1
    if at[0] | 0x20 != 0x65:  # e or E
        return False
    at += 1 + (end - at > 1 and (at[1] == b"-" or at[1] == b"+"))
    if at == end:
        return False
    while at < end and is_digit(at[0]):
        written = min(10 * written + (at[0] & 15), 1_000_000)
        at += 1
    exponent[0] += sign * written
    return at == end


cdef inline double nearest_double(char* digits, size_t n_digits, int64_t exponent) noexcept nogil:
    # Up to 15 digits and 10^22 are exact as doubles, so one division rounds once, and rightly. `strtod`
    # gets the others without a decimal point, which it would expect in the locale's spelling.
    cdef uint64_t whole = 0
    cdef double power = 1
    cdef size_t i
    if n_digits > 15 or not -22 <= exponent <= 0:
        snprintf(digits + n_digits, 32, "e%d", <int>exponent)
        return strtod(digits, NULL)
    for i in range(n_digits):
        whole = 10 * whole + (digits[i] & 15)
    for _ in range(<size_t>-exponent):
        power *= 10
    return whole / power


cdef inline int compare_numbers(const Number* a, const Number* b) noexcept nogil:
    cdef int order
    if a.value != b.value:
        return -1 if a.value < b.value else 1 if a.value > b.value else UNORDERED
    if a.digits == NULL or b.digits == NULL:
        return 0
    order = <int>a.n_digits - <int>b.n_digits or memcmp(a.digits, b.digits, a.n_digits)
    return ((order > 0) - (order < 0)) * (-1 if a.value < 0 else 1)
