/* The vector routine of the JSON scanner. */
#ifndef FASTTOK_SIMD_JSON_H
#define FASTTOK_SIMD_JSON_H

#include "simd.h"

/* Copy up to the first quote, backslash or control byte, and return its position. */
FT_INLINE size_t ft_copy_plain(const uint8_t *text, size_t n, uint8_t *out) {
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
/* For each set of bytes to drop from eight: the shuffle that closes the gaps. */
static uint8_t ft_closings[256][8];

FT_AVX2 inline uint8_t *ft_write_without(__m128i bytes, unsigned dropped, uint8_t *out) {
    __m128i low = _mm_loadl_epi64((const __m128i *)ft_closings[dropped & 255]);
    __m128i high = _mm_loadl_epi64((const __m128i *)ft_closings[dropped >> 8]);
    _mm_storel_epi64((__m128i *)out, _mm_shuffle_epi8(bytes, low));
    _mm_storel_epi64((__m128i *)(out + 8 - _mm_popcnt_u32(dropped & 255)),
                     _mm_shuffle_epi8(_mm_srli_si128(bytes, 8), high));
    return out + 16 - _mm_popcnt_u32(dropped);
}

#define FT_EQUAL(bytes, byte) _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte))
#define FT_BITS(bytes) ((uint64_t)(uint32_t)_mm256_movemask_epi8(bytes))

/* Prose has an escaped newline every line or so, and a branch on each would be mispredicted. So every 32
 * bytes take the same steps: a backslash becomes what its letter means, and the letter is dropped. */
FT_AVX2 size_t ft_copy_easy_avx2(const uint8_t *text, size_t n, uint8_t **end) {
    /* By their low four bits: the letters r t \ n / and their meanings. A quote shares the place of r. */
    const __m256i letters = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(-1, 0, 'r', 0, 't', 0, 0, 0, 0, 0, 0, 0, '\\', 0, 'n', '/'));
    const __m256i meanings = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 0, '\r', 0, '\t', 0, 0, 0, 0, 0, 0, 0, '\\', 0, '\n', '/'));
    const uint64_t odd = 0xAAAAAAAAAAAAAAAAULL;
    uint8_t *out = *end;
    uint64_t carry = 0; /* the first byte is the letter of the last step's backslash */
    size_t i = 0;
    for (; i + 33 <= n; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + i));
        __m256i next = _mm256_loadu_si256((const __m256i *)(text + i + 1));
        __m256i is_backslash = FT_EQUAL(bytes, '\\');
        __m256i has_letter = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(letters, next), next);
        __m256i meant = _mm256_blendv_epi8(next, _mm256_shuffle_epi8(meanings, next), has_letter);
        __m256i is_control = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1F)), bytes);
        /* In a run of backslashes every other one starts an escape; the borrow finds which. */
        uint64_t backslashes = FT_BITS(is_backslash) & ~carry;
        uint64_t escapes = (((backslashes << 1 | odd) - backslashes) ^ odd) & backslashes;
        uint32_t dropped = (uint32_t)(escapes << 1 | carry);
        uint64_t stops = (FT_BITS(_mm256_or_si256(is_control, FT_EQUAL(bytes, '"'))) & ~dropped)
                         | (escapes & ~FT_BITS(_mm256_or_si256(has_letter, FT_EQUAL(next, '"'))));
        __m256i plain = _mm256_blendv_epi8(bytes, meant, is_backslash);
        uint8_t *middle = ft_write_without(_mm256_castsi256_si128(plain), dropped & 0xFFFF, out);
        uint8_t *after = ft_write_without(_mm256_extracti128_si256(plain, 1), dropped >> 16, middle);
        if (stops) {
            unsigned stop = ft_lowest_bit(stops);
            *end = out + stop - _mm_popcnt_u32(_bzhi_u32(dropped, stop));
            return i + stop;
        }
        out = after;
        carry = escapes >> 31;
    }
    i += carry;
    n = ft_copy_plain(text + i, n - i, out);
    *end = out + n;
    return i + n;
}
#endif

static inline void ft_prepare_json(void) {
    ft_choose_simd();
#if FT_X86
    for (unsigned dropped = 0; dropped < 256; dropped++)
        for (unsigned byte = 0, n = 0; byte < 8; byte++)
            if (!(dropped >> byte & 1)) ft_closings[dropped][n++] = (uint8_t)byte;
#endif
}

/* Copy the inside of a string to `out`, move that on, and return the count of bytes read. It stops at a
 * quote or control byte, and at an escape unless the vector code knows it. May write `n` bytes. */
static inline size_t ft_copy_easy(const uint8_t *text, size_t n, uint8_t **out) {
#if FT_X86
    if (ft_avx2) return ft_copy_easy_avx2(text, n, out);
#endif
    n = ft_copy_plain(text, n, *out);
    *out += n;
    return n;
}

#endif
