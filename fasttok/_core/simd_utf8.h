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

FT_AVX2 size_t ft_narrow_ascii_avx2(const uint16_t *units, size_t n, uint8_t *out) {
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        const __m256i limit = _mm256_set1_epi16(0x80);
        __m256i a = _mm256_min_epu16(_mm256_loadu_si256((const __m256i *)(units + i)), limit);
        __m256i b = _mm256_min_epu16(_mm256_loadu_si256((const __m256i *)(units + i + 16)), limit);
        __m256i bytes = _mm256_permute4x64_epi64(_mm256_packus_epi16(a, b), 0xD8);
        uint32_t high = (uint32_t)_mm256_movemask_epi8(bytes);
        _mm256_storeu_si256((__m256i *)(out + i), bytes);
        if (high) return i + ft_lowest_bit(high);
    }
    for (; i < n && units[i] < 0x80; i++) out[i] = (uint8_t)units[i];
    return i;
}
#endif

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

/* Copy the leading ASCII of a two-byte string and return its length. May write `n` bytes. */
static inline size_t ft_narrow_ascii(const uint16_t *units, size_t n, uint8_t *out) {
    size_t i = 0;
#if FT_X86
    if (ft_avx2) return ft_narrow_ascii_avx2(units, n, out);
#endif
    for (; i + 4 <= n; i += 4) {
        uint64_t four = ft_load64(units + i);
        if (four & 0xFF80FF80FF80FF80ULL) break;
        four = (four | four >> 8) & 0x0000FFFF0000FFFFULL;
        four |= four >> 16;
        memcpy(out + i, &four, 4);
    }
    for (; i < n && units[i] < 0x80; i++) out[i] = (uint8_t)units[i];
    return i;
}

#endif
