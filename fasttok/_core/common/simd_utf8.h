/* Vector routines for reading Python strings and checking UTF-8. */
#ifndef FASTTOK_SIMD_UTF8_H
#define FASTTOK_SIMD_UTF8_H

#include "simd.h"

#if FT_X86
FT_AVX2 size_t ft_ascii_length_avx2(const uint8_t *text, size_t n) {
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        uint32_t high = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)(text + i)));
        if (high) return i + ft_lowest_bit(high);
    }
    while (i < n && text[i] < 0x80) i++;
    return i;
}

/* Whether two neighbouring bytes can be UTF-8 follows from three of their four nibbles (Keiser and Lemire,
 * "Validating UTF-8 in less than one instruction per byte"). Each nibble looks up the faults that it allows,
 * and a fault that all three allow is real. The one exception, two continuations in a row, is right just
 * where a lead of three or four bytes asks for it. */
FT_AVX2 size_t ft_valid_prefix_avx2(const uint8_t *text, size_t n) {
    enum { SHORT = 1, LONG = 2, OVER3 = 4, LARGE = 8, SURROGATE = 16, OVER2 = 32, FOUR = 64, TWO = -128,
           ANY = SHORT | LONG | TWO, HIGH = ANY | LARGE | FOUR, TAIL = LONG | OVER2 | TWO };
    const __m256i by_first_high = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        LONG, LONG, LONG, LONG, LONG, LONG, LONG, LONG, TWO, TWO, TWO, TWO,
        SHORT | OVER2, SHORT, SHORT | OVER3 | SURROGATE, SHORT | LARGE | FOUR));
    const __m256i by_first_low = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        ANY | OVER2 | OVER3 | FOUR, ANY | OVER2, ANY, ANY, ANY | LARGE, HIGH, HIGH, HIGH,
        HIGH, HIGH, HIGH, HIGH, HIGH, HIGH | SURROGATE, HIGH, HIGH));
    const __m256i by_second_high = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        SHORT, SHORT, SHORT, SHORT, SHORT, SHORT, SHORT, SHORT, TAIL | OVER3 | FOUR, TAIL | OVER3 | LARGE,
        TAIL | SURROGATE | LARGE, TAIL | SURROGATE | LARGE, SHORT, SHORT, SHORT, SHORT));
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i last = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + i));
        if (!_mm256_movemask_epi8(_mm256_or_si256(bytes, last))) continue;
        __m256i joint = _mm256_permute2x128_si256(last, bytes, 0x21);
        __m256i first = _mm256_alignr_epi8(bytes, joint, 15);
        __m256i faults = _mm256_and_si256(
            _mm256_and_si256(
                _mm256_shuffle_epi8(by_first_high, _mm256_and_si256(_mm256_srli_epi16(first, 4), nibble)),
                _mm256_shuffle_epi8(by_first_low, _mm256_and_si256(first, nibble))),
            _mm256_shuffle_epi8(by_second_high, _mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble)));
        __m256i asked = _mm256_or_si256(
            _mm256_subs_epu8(_mm256_alignr_epi8(bytes, joint, 14), _mm256_set1_epi8(0xE0 - 0x80)),
            _mm256_subs_epu8(_mm256_alignr_epi8(bytes, joint, 13), _mm256_set1_epi8(0xF0 - 0x80)));
        faults = _mm256_xor_si256(faults, _mm256_and_si256(asked, _mm256_set1_epi8(TWO)));
        if (!_mm256_testz_si256(faults, faults)) break;
        last = bytes;
    }
    while (i > 0 && (text[--i] & 0xC0) == 0x80) continue; /* the last character may be unfinished */
    return i;
}

/* For four characters, each in a 32-bit lane: the shuffle that puts their bytes in order and closes the gaps.
 * The index has two bits for each: "two bytes or more", and "three". */
static uint8_t ft_squeezes[256][16];

#define FT_SHORTS(value) _mm256_set1_epi16((short)(value))

FT_AVX2 inline uint8_t *ft_write_four(__m128i lanes, uint32_t lengths, uint8_t *out) {
    __m128i squeeze = _mm_loadu_si128((const __m128i *)ft_squeezes[lengths & 0xFF]);
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(lanes, squeeze));
    return out + 4 + _mm_popcnt_u32(lengths & 0xFF);
}

/* A lane gets a character's last two bytes, or its only one, and then the lead of a three-byte one. */
FT_AVX2 inline uint8_t *ft_write_sixteen(__m256i codes, uint8_t *out) {
    __m256i has_two = _mm256_cmpgt_epi16(_mm256_srli_epi16(codes, 7), FT_SHORTS(0));
    __m256i has_three = _mm256_cmpgt_epi16(_mm256_srli_epi16(codes, 11), FT_SHORTS(0));
    __m256i sixes = _mm256_or_si256(_mm256_and_si256(_mm256_srli_epi16(codes, 6), FT_SHORTS(0x3F)),
                                    _mm256_and_si256(_mm256_slli_epi16(codes, 8), FT_SHORTS(0x3F00)));
    __m256i tags = _mm256_xor_si256(FT_SHORTS(0x80C0), _mm256_and_si256(has_three, FT_SHORTS(0x40)));
    __m256i tails = _mm256_blendv_epi8(codes, _mm256_or_si256(sixes, tags), has_two);
    __m256i leads = _mm256_or_si256(_mm256_srli_epi16(codes, 12), FT_SHORTS(0xE0));
    __m256i even = _mm256_unpacklo_epi16(tails, leads), odd = _mm256_unpackhi_epi16(tails, leads);
    uint32_t lengths = (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(_mm256_srli_epi16(has_two, 8), has_three));
    out = ft_write_four(_mm256_castsi256_si128(even), lengths, out);
    out = ft_write_four(_mm256_castsi256_si128(odd), lengths >> 8, out);
    out = ft_write_four(_mm256_extracti128_si256(even, 1), lengths >> 16, out);
    return ft_write_four(_mm256_extracti128_si256(odd, 1), lengths >> 24, out);
}

FT_AVX2 size_t ft_write_basic_avx2(const uint8_t *units, size_t n, int width, uint8_t **out) {
    uint8_t *end = *out;
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        const __m256i *at = (const __m256i *)(units + i * width);
        __m256i codes;
        ft_prefetch(at + 32); /* A string is too short for the processor to learn that it is being read. */
        if (width == 1) {
            codes = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)at));
        } else if (width == 2) {
            codes = _mm256_loadu_si256(at);
        } else {
            __m256i a = _mm256_loadu_si256(at), b = _mm256_loadu_si256(at + 1);
            if (!_mm256_testz_si256(_mm256_or_si256(a, b), _mm256_set1_epi32(-0x10000))) break;
            codes = _mm256_permute4x64_epi64(_mm256_packus_epi32(a, b), 0xD8);
        }
        __m128i first = _mm256_castsi256_si128(codes), second = _mm256_extracti128_si256(codes, 1);
        if (_mm256_testz_si256(codes, _mm256_set1_epi16(-0x80))) {
            _mm_storeu_si128((__m128i *)end, _mm_packus_epi16(first, second));
            end += 16;
            continue;
        }
        __m256i surrogates = _mm256_cmpeq_epi16(_mm256_srli_epi16(codes, 11), _mm256_set1_epi16(0xD800 >> 11));
        if (!_mm256_testz_si256(surrogates, surrogates)) break;
        end = ft_write_sixteen(codes, end);
    }
    *out = end;
    return i;
}
#endif

static inline void ft_prepare_utf8(void) {
#if FT_X86
    for (unsigned index = 0; index < 256; index++)
        for (unsigned lane = 0, n = 0; lane < 4; lane++) {
            if (index >> 2 * lane & 2) ft_squeezes[index][n++] = (uint8_t)(4 * lane + 2);
            ft_squeezes[index][n++] = (uint8_t)(4 * lane);
            if (index >> 2 * lane & 1) ft_squeezes[index][n++] = (uint8_t)(4 * lane + 1);
        }
#endif
}

/* The number of leading ASCII bytes. Reads nothing past `n`. */
static inline size_t ft_ascii_length(const uint8_t *text, size_t n) {
    size_t i = 0;
#if FT_X86
    if (ft_avx2) return ft_ascii_length_avx2(text, n);
#endif
    while (i + 8 <= n && !(ft_load64(text + i) & 0x8080808080808080ULL)) i += 8;
    while (i < n && text[i] < 0x80) i++;
    return i;
}

/* The length of some prefix of whole, valid characters; the caller checks the rest one by one. */
static inline size_t ft_valid_prefix(const uint8_t *text, size_t n) {
#if FT_X86
    if (ft_avx2) return ft_valid_prefix_avx2(text, n);
#endif
    return 0;
}

/* Write as UTF-8 some leading characters of a string of `width` bytes each, none of them a surrogate or
 * past U+FFFF; move `out` on, and return their count. May write 16 bytes more. The portable twin stops
 * at the first eight bytes that are not all ASCII. */
static inline size_t ft_write_basic(const uint8_t *units, size_t n, int width, uint8_t **out) {
    size_t i = 0, step = 8 / width;
    uint64_t high = width == 1 ? 0x8080808080808080ULL : width == 2 ? 0xFF80FF80FF80FF80ULL : 0xFFFFFF80FFFFFF80ULL;
    uint8_t *end = *out;
#if FT_X86
    if (ft_avx2) return ft_write_basic_avx2(units, n, width, out);
#endif
    for (; i + step <= n; i += step) {
        uint64_t codes = ft_load64(units + i * width);
        if (codes & high) break;
        if (width == 2) {
            codes = (codes | codes >> 8) & 0x0000FFFF0000FFFFULL;
            codes |= codes >> 16;
        } else if (width == 4) {
            codes |= codes >> 24;
        }
        memcpy(end + i, &codes, 8);
    }
    *out = end + i;
    return i;
}

#endif
