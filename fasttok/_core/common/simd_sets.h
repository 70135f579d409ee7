/* Which of 64 bytes belong to each of a few byte sets. */
#ifndef FASTTOK_SIMD_SETS_H
#define FASTTOK_SIMD_SETS_H

#include "simd.h"

typedef struct {
    size_t n_sets;
    uint8_t flags[256];     /* bit k: the byte is in set k */
    uint8_t nibbles[8][32]; /* per set: by low nibble, a bit per high nibble; ASCII, then the rest */
} ft_byte_sets;

#if FT_X86
FT_AVX2 void ft_match_sets_avx2(const ft_byte_sets *sets, const uint8_t *text, uint64_t *masks) {
    const __m256i bits = _mm256_set1_epi64x((long long)0x8040201008040201ULL);
    const __m256i low = _mm256_set1_epi8(0x0F), top = _mm256_set1_epi8(-128);
    __m256i a = _mm256_loadu_si256((const __m256i *)text), b = _mm256_loadu_si256((const __m256i *)text + 1);
    __m256i bit_a = _mm256_shuffle_epi8(bits, _mm256_and_si256(_mm256_srli_epi16(a, 4), low));
    __m256i bit_b = _mm256_shuffle_epi8(bits, _mm256_and_si256(_mm256_srli_epi16(b, 4), low));
    for (size_t k = 0; k < sets->n_sets; k++) {
        /* A shuffle gives zero where the index has its top bit set, so each half answers for its own bytes. */
        __m256i ascii = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)sets->nibbles[k]));
        __m256i rest = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)sets->nibbles[k] + 1));
        __m256i in_a = _mm256_or_si256(_mm256_shuffle_epi8(ascii, a),
                                       _mm256_shuffle_epi8(rest, _mm256_xor_si256(a, top)));
        __m256i in_b = _mm256_or_si256(_mm256_shuffle_epi8(ascii, b),
                                       _mm256_shuffle_epi8(rest, _mm256_xor_si256(b, top)));
        uint32_t first = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(in_a, bit_a), bit_a));
        uint32_t last = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(in_b, bit_b), bit_b));
        masks[k] = first | (uint64_t)last << 32;
    }
}
#endif

static inline void ft_match_sets(const ft_byte_sets *sets, const uint8_t *text, uint64_t *masks) {
    uint8_t flags[64];
#if FT_X86
    if (ft_avx2) {
        ft_match_sets_avx2(sets, text, masks);
        return;
    }
#endif
    for (size_t i = 0; i < 64; i += 4) {
        flags[i] = sets->flags[text[i]], flags[i + 1] = sets->flags[text[i + 1]];
        flags[i + 2] = sets->flags[text[i + 2]], flags[i + 3] = sets->flags[text[i + 3]];
    }
    for (size_t k = 0; k < sets->n_sets; k++) {
        uint64_t mask = 0;
        for (size_t i = 0; i < 64; i += 8) /* The product gathers one bit of each byte in its top byte. */
            mask |= ((ft_load64(flags + i) >> k & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56) << i;
        masks[k] = mask;
    }
}

#endif
