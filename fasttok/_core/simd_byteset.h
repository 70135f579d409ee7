/* Finding the bytes of an arbitrary set, 64 at a time. */
#ifndef FASTTOK_SIMD_BYTESET_H
#define FASTTOK_SIMD_BYTESET_H

#include "simd.h"

typedef struct {
    uint8_t rows[32];     /* for byte b: bit (b >> 4 & 7) of rows[(b >> 7) * 16 + (b & 15)] */
    uint8_t members[256]; /* the same set, as 0 or 1 */
} ft_byte_set;

static inline void ft_add_byte(ft_byte_set *set, uint8_t byte) {
    set->rows[(byte >> 7) * 16 + (byte & 15)] |= (uint8_t)(1 << (byte >> 4 & 7));
    set->members[byte] = 1;
}

#if FT_X86
FT_AVX2 inline uint32_t ft_members_avx2(const uint8_t *text, __m256i low_rows, __m256i high_rows) {
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    /* A shuffle gives zero where the index has its top bit set, so each table answers for its half. */
    __m256i rows = _mm256_or_si256(
        _mm256_shuffle_epi8(low_rows, bytes),
        _mm256_shuffle_epi8(high_rows, _mm256_xor_si256(bytes, _mm256_set1_epi8(-128))));
    __m256i bits = _mm256_shuffle_epi8(_mm256_set1_epi64x((long long)0x8040201008040201ULL),
                                       _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(rows, bits), bits));
}

FT_AVX2 uint64_t ft_next_members_avx2(const ft_byte_set *set, const uint8_t *text, size_t *block, size_t end) {
    __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set->rows));
    __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(set->rows + 16)));
    for (size_t at = *block;; at += 64) {
        uint64_t mask =
            ft_members_avx2(text + at, low, high) | (uint64_t)ft_members_avx2(text + at + 32, low, high) << 32;
        if (mask || end - at <= 64) {
            *block = at;
            return end - at < 64 ? _bzhi_u64(mask, (unsigned)(end - at)) : mask;
        }
    }
}
#endif

/* Move `*block`, which is below `end`, on by steps of 64 to the first block with a member, and return one
 * bit for each member in it. Return 0 if there is none before `end`. Reads up to 63 bytes past `end`. */
static inline uint64_t ft_next_members(const ft_byte_set *set, const uint8_t *text, size_t *block, size_t end) {
#if FT_X86
    if (ft_avx2) return ft_next_members_avx2(set, text, block, end);
#endif
    for (size_t at = *block;; at += 64) {
        const uint8_t *is = set->members;
        size_t n = end - at < 64 ? end - at : 64;
        uint64_t mask = 0;
        for (size_t i = 0; i < n; i += 8) {
            const uint8_t *p = text + at + i;
            mask |= (uint64_t)(is[p[0]] | is[p[1]] << 1 | is[p[2]] << 2 | is[p[3]] << 3 | is[p[4]] << 4 |
                               is[p[5]] << 5 | is[p[6]] << 6 | is[p[7]] << 7) << i;
        }
        if (mask || end - at <= 64) {
            *block = at;
            return n < 64 ? mask & (((uint64_t)1 << n) - 1) : mask;
        }
    }
}

#endif
