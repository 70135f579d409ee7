/* Where a junction stands in the bit sets of `bpe/junctions.pyx`, for one place and for eight. */
#ifndef FASTTOK_SIMD_JUNCTIONS_H
#define FASTTOK_SIMD_JUNCTIONS_H

#include "simd_codes.h"

#define FT_JUNCTION_BITS (1 << 20)
#define FT_GOLDEN 0x9E3779B1u

/* Only the left character is hashed, so the junctions of a small alphabet lie in a few cache lines. */
FT_INLINE uint32_t ft_whole_bit(uint32_t left, uint32_t right) {
    return ((left * FT_GOLDEN >> 12) + right) & (FT_JUNCTION_BITS - 1);
}

/* By the byte before the place and the two after it, which start a character that is not ASCII. */
FT_INLINE uint32_t ft_partial_bit(uint8_t last, uint8_t lead, uint8_t second) {
    return (lead & 0x3Fu) << 14 | (second & 0x3Fu) << 8 | last;
}

#if FT_X86
#define FT_LANES(value) _mm256_set1_epi32((int)(value))

FT_AVX2 inline __m256i ft_whole_bits(__m256i left, __m256i right) {
    __m256i row = _mm256_srli_epi32(_mm256_mullo_epi32(left, FT_LANES(FT_GOLDEN)), 12);
    return _mm256_and_si256(_mm256_add_epi32(row, right), FT_LANES(FT_JUNCTION_BITS - 1));
}

/* The three bytes are worked out from the codes. Those of a two-byte character spell its code. */
FT_AVX2 inline __m256i ft_partial_bits(__m256i left, __m256i right) {
    __m256i continuation = _mm256_or_si256(_mm256_and_si256(left, FT_LANES(0x3F)), FT_LANES(0x80));
    __m256i of_three = _mm256_or_si256(_mm256_srli_epi32(right, 6), FT_LANES(0x800));
    __m256i two_bytes = _mm256_blendv_epi8(right, of_three, _mm256_cmpgt_epi32(right, FT_LANES(0x7FF)));
    return _mm256_or_si256(_mm256_slli_epi32(two_bytes, 8), _mm256_min_epu32(left, continuation));
}

FT_AVX2 int ft_find_junctions_avx2(const uint64_t *whole, const uint64_t *partial, uint16_t before,
                                   const uint8_t *text, size_t n_blocks, uint64_t *joined) {
    ft_batch batch;
    size_t n_chars = ft_decode_batch(text, n_blocks, &batch);
    if (!n_chars) return 0;
    batch.codes[0] = before;
    for (size_t i = 0; i < n_chars; i += 8) {
        __m256i left = ft_eight_codes(batch.codes + i), right = ft_eight_codes(batch.codes + i + 1);
        uint8_t found = ft_test_eight(whole, ft_whole_bits(left, right));
        if (partial) found |= ft_test_eight(partial, ft_partial_bits(left, right));
        ((uint8_t *)batch.answers)[i / 8] = found;
    }
    ft_spread_avx2(batch.answers, n_blocks, batch.firsts, joined);
    return 1;
}
#endif

/* Mark each character of a batch that forms a junction with the one before, which for the first is `before`.
 * `partial` may be NULL. Return 0, having done nothing, where the caller must test each place itself. */
static inline int ft_find_junctions(const uint64_t *whole, const uint64_t *partial, uint32_t before,
                                    const uint8_t *text, size_t n_blocks, uint64_t *joined) {
#if FT_X86
    if (ft_avx2 && before <= 0xFFFF)
        return ft_find_junctions_avx2(whole, partial, (uint16_t)before, text, n_blocks, joined);
#endif
    return 0;
}

#endif
