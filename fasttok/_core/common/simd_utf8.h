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

/* For four characters of known lengths, each in a 32-bit lane: the shuffle that closes the gaps. The index
 * has a bit per lane for "two bytes or more", and above those a bit per lane for "three". */
static uint8_t ft_squeezes[256][16];

FT_AVX2 uint8_t *ft_write_eight(__m256i codes, uint8_t *out) {
    const __m256i six = _mm256_set1_epi32(0x3F);
    __m256i low = _mm256_and_si256(codes, six), above = _mm256_srli_epi32(codes, 6);
    __m256i two = _mm256_or_si256(_mm256_or_si256(above, _mm256_slli_epi32(low, 8)), _mm256_set1_epi32(0x80C0));
    __m256i three = _mm256_or_si256(
        _mm256_or_si256(_mm256_srli_epi32(codes, 12), _mm256_slli_epi32(_mm256_and_si256(above, six), 8)),
        _mm256_or_si256(_mm256_slli_epi32(low, 16), _mm256_set1_epi32(0x8080E0)));
    __m256i has_two = _mm256_cmpgt_epi32(codes, _mm256_set1_epi32(0x7F));
    __m256i has_three = _mm256_cmpgt_epi32(codes, _mm256_set1_epi32(0x7FF));
    __m256i bytes = _mm256_blendv_epi8(_mm256_blendv_epi8(codes, two, has_two), three, has_three);
    unsigned twos = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(has_two));
    unsigned threes = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(has_three));
    unsigned first = (twos & 15) | (threes & 15) << 4, second = twos >> 4 | (threes & 0xF0);
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(_mm256_castsi256_si128(bytes),
                                                      _mm_loadu_si128((const __m128i *)ft_squeezes[first])));
    out += 4 + _mm_popcnt_u32(first);
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(_mm256_extracti128_si256(bytes, 1),
                                                      _mm_loadu_si128((const __m128i *)ft_squeezes[second])));
    return out + 4 + _mm_popcnt_u32(second);
}

FT_AVX2 size_t ft_write_basic_avx2(const uint8_t *units, size_t n, int width, uint8_t **out) {
    uint8_t *end = *out;
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        const __m256i *at = (const __m256i *)(units + i * width);
        __m256i codes;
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
        end = ft_write_eight(_mm256_cvtepu16_epi32(second), ft_write_eight(_mm256_cvtepu16_epi32(first), end));
    }
    *out = end;
    return i;
}
#endif

static inline void ft_prepare_utf8(void) {
#if FT_X86
    for (unsigned index = 0; index < 256; index++)
        for (unsigned lane = 0, n = 0; lane < 4; lane++)
            for (unsigned byte = 0; byte <= (index >> lane & 1) + (index >> (4 + lane) & 1); byte++)
                ft_squeezes[index][n++] = (uint8_t)(4 * lane + byte);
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
