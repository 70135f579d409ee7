/* The vector routine of the JSON scanner. */
#ifndef FASTTOK_SIMD_JSON_H
#define FASTTOK_SIMD_JSON_H

#include "simd.h"

FT_INLINE size_t ft_copy_plain_portable(const uint8_t *text, size_t n, uint8_t *out) {
    const uint64_t ones = 0x0101010101010101ULL;
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        uint64_t word = ft_load64(text + i);
        /* A byte under the one subtracted borrows; only bytes after the first hit can be wrong. */
        uint64_t low = (word - ones * 0x20) | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        uint64_t stops = low & ~word & ones * 0x80;
        memcpy(out + i, &word, 8);
        if (stops) return i + ft_lowest_bit(stops) / 8;
    }
    for (; i < n && text[i] >= 0x20 && text[i] != '"' && text[i] != '\\'; i++) out[i] = text[i];
    return i;
}

#if FT_X86
FT_AVX2 size_t ft_copy_plain_avx2(const uint8_t *text, size_t n, uint8_t *out) {
    size_t i = 0;
    for (; i + 64 <= n; i += 64) {
        uint64_t stops = 0;
        for (int half = 0; half < 64; half += 32) {
            __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + i + half));
            __m256i control = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1F)), bytes);
            __m256i quote = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"'));
            __m256i backslash = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'));
            __m256i any = _mm256_or_si256(control, _mm256_or_si256(quote, backslash));
            stops |= (uint64_t)(uint32_t)_mm256_movemask_epi8(any) << half;
            _mm256_storeu_si256((__m256i *)(out + i + half), bytes);
        }
        if (stops) return i + ft_lowest_bit(stops);
    }
    return i + ft_copy_plain_portable(text + i, n - i, out + i);
}
#endif

/* Copy up to the first quote, backslash or control byte, and return its position. May write `n` bytes. */
static inline size_t ft_copy_plain(const uint8_t *text, size_t n, uint8_t *out) {
#if FT_X86
    if (ft_avx2) return ft_copy_plain_avx2(text, n, out);
#endif
    return ft_copy_plain_portable(text, n, out);
}

#endif
