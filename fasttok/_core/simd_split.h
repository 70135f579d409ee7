/* Vector routines for the markers. All work on whole blocks of 64 bytes, with one mask word per block. */
#ifndef FASTTOK_SIMD_SPLIT_H
#define FASTTOK_SIMD_SPLIT_H

#include "simd.h"

/* Bit 0 of each of eight bytes, as one byte. */
FT_INLINE uint64_t ft_gather_bits(uint64_t bytes) {
    return (bytes & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56;
}

/* The 64 bits that start at bit `index`. */
FT_INLINE uint64_t ft_bits_at(const uint64_t *bits, size_t index) {
    return bits[index >> 6] >> (index & 63) | bits[(index >> 6) + 1] << 1 << (~index & 63);
}

#if FT_X86
/* For each 8-bit mask, the positions of its set bits. */
static uint64_t ft_set_positions[256];

FT_AVX2 inline uint64_t ft_top_bits(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

#define FT_LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define FT_LOAD_ROW(table, row) _mm_loadu_si128((const __m128i *)(table) + (row))

/* A shuffle looks up 16 entries and gives 0 for a negative index. Subtracting 16 each time lets a byte
 * see rows 0 to its own; each row is stored XOR the one before, so the others cancel. */
#define FT_LOOK_UP_ROW(row)                                                     \
    low = _mm256_subs_epi8(low, sixteen), high = _mm256_subs_epi8(high, sixteen); \
    first = _mm256_xor_si256(first, _mm256_shuffle_epi8(rows[row], low));       \
    second = _mm256_xor_si256(second, _mm256_shuffle_epi8(rows[row], high))

FT_AVX2 void ft_classify_avx2(const uint8_t *text, size_t n_blocks, const uint8_t *table, uint8_t *out,
                              uint64_t *firsts, uint64_t *leads) {
    const __m256i sixteen = _mm256_set1_epi8(16), last_continuation = _mm256_set1_epi8(-65);
    __m256i rows[8];
    __m128i before = _mm_setzero_si128();
    for (int row = 0; row < 8; before = FT_LOAD_ROW(table, row++))
        rows[row] = _mm256_broadcastsi128_si256(_mm_xor_si128(FT_LOAD_ROW(table, row), before));
    for (size_t k = 0; k < n_blocks; k++, text += 64, out += 64) {
        __m256i low = FT_LOAD(text), high = FT_LOAD(text + 32);
        firsts[k] = ft_top_bits(_mm256_cmpgt_epi8(low, last_continuation),
                                _mm256_cmpgt_epi8(high, last_continuation));
        leads[k] = firsts[k] & ft_top_bits(low, high);
        __m256i first = _mm256_shuffle_epi8(rows[0], low), second = _mm256_shuffle_epi8(rows[0], high);
        FT_LOOK_UP_ROW(1); FT_LOOK_UP_ROW(2); FT_LOOK_UP_ROW(3); FT_LOOK_UP_ROW(4);
        FT_LOOK_UP_ROW(5); FT_LOOK_UP_ROW(6); FT_LOOK_UP_ROW(7);
        _mm256_storeu_si256((__m256i *)out, first);
        _mm256_storeu_si256((__m256i *)(out + 32), second);
    }
}

FT_AVX2 size_t ft_squeeze_avx2(uint8_t *bytes, size_t n_blocks, const uint64_t *kept) {
    uint8_t *out = bytes;
    const uint8_t *in = bytes;
    for (size_t k = 0; k < n_blocks; k++, in += 64) {
        uint64_t mask = kept[k];
        if (mask == UINT64_MAX) {
            __m256i low = FT_LOAD(in), high = FT_LOAD(in + 32);
            _mm256_storeu_si256((__m256i *)out, low);
            _mm256_storeu_si256((__m256i *)(out + 32), high);
            out += 64;
            continue;
        }
        for (int i = 0; i < 64; i += 8, mask >>= 8) {
            __m128i order = _mm_loadl_epi64((const __m128i *)&ft_set_positions[mask & 0xFF]);
            _mm_storel_epi64((__m128i *)out, _mm_shuffle_epi8(_mm_loadl_epi64((const __m128i *)(in + i)), order));
            out += _mm_popcnt_u32((uint32_t)mask & 0xFF);
        }
    }
    return (size_t)(out - bytes);
}

FT_AVX2 void ft_spread_avx2(const uint64_t *bits, size_t n_blocks, const uint64_t *places, uint64_t *out) {
    for (size_t k = 0, index = 0; k < n_blocks; index += (size_t)_mm_popcnt_u64(places[k++]))
        out[k] = _pdep_u64(ft_bits_at(bits, index), places[k]);
}

#define FT_PLANE(bit) ft_top_bits(_mm256_slli_epi16(low, 7 - (bit)), _mm256_slli_epi16(high, 7 - (bit)))

FT_AVX2 void ft_bit_planes_avx2(const uint8_t *bytes, size_t n_blocks, size_t n_planes, uint64_t *out) {
    for (size_t k = 0; k < n_blocks; k++, bytes += 64, out += n_planes) {
        __m256i low = FT_LOAD(bytes), high = FT_LOAD(bytes + 32);
        out[0] = FT_PLANE(0);
        if (n_planes == 1) continue;
        out[1] = FT_PLANE(1), out[2] = FT_PLANE(2), out[3] = FT_PLANE(3);
        out[4] = FT_PLANE(4), out[5] = FT_PLANE(5);
    }
}
#endif

/* Call on import, in place of ft_choose_simd. */
static inline void ft_prepare_split(void) {
    ft_choose_simd();
#if FT_X86
    for (unsigned mask = 1; mask < 256; mask++)
        ft_set_positions[mask] = ft_set_positions[mask & (mask - 1)] << 8 | ft_lowest_bit(mask);
#endif
}

/* Look up each ASCII byte in `table`; other bytes get any value. `firsts` marks the first byte of
 * every character, and `leads` that of every character beyond ASCII. */
static inline void ft_classify(const uint8_t *text, size_t n_blocks, const uint8_t *table, uint8_t *out,
                               uint64_t *firsts, uint64_t *leads) {
#if FT_X86
    if (ft_avx2) {
        ft_classify_avx2(text, n_blocks, table, out, firsts, leads);
        return;
    }
#endif
    for (size_t i = 0; i < 8 * n_blocks; i++, text += 8, out += 8) {
        uint64_t eight = ft_load64(text);
        ((uint8_t *)firsts)[i] = (uint8_t)ft_gather_bits((~eight | eight << 1) >> 7);
        ((uint8_t *)leads)[i] = (uint8_t)ft_gather_bits((eight & eight << 1) >> 7);
        out[0] = table[text[0]], out[1] = table[text[1]], out[2] = table[text[2]], out[3] = table[text[3]];
        out[4] = table[text[4]], out[5] = table[text[5]], out[6] = table[text[6]], out[7] = table[text[7]];
    }
}

/* Move the bytes whose bits are set to the front, and count them. */
static inline size_t ft_squeeze(uint8_t *bytes, size_t n_blocks, const uint64_t *kept) {
    size_t n_kept = 0;
#if FT_X86
    if (ft_avx2) return ft_squeeze_avx2(bytes, n_blocks, kept);
#endif
    for (size_t k = 0; k < n_blocks; k++) {
        if (kept[k] == UINT64_MAX) {
            memmove(bytes + n_kept, bytes + 64 * k, 64);
            n_kept += 64;
        } else {
            for (uint64_t mask = kept[k]; mask; mask &= mask - 1) bytes[n_kept++] = bytes[64 * k + ft_lowest_bit(mask)];
        }
    }
    return n_kept;
}

/* Deal `bits` out, in order, to the set bits of `places`: the inverse of ft_squeeze. */
static inline void ft_spread(const uint64_t *bits, size_t n_blocks, const uint64_t *places, uint64_t *out) {
#if FT_X86
    if (ft_avx2) {
        ft_spread_avx2(bits, n_blocks, places, out);
        return;
    }
#endif
    for (size_t k = 0, index = 0; k < n_blocks; k++) {
        uint64_t next = ft_bits_at(bits, index), dealt = 0;
        if (places[k] == UINT64_MAX) {
            dealt = next;
            index += 64;
        } else {
            for (uint64_t mask = places[k]; mask; mask &= mask - 1, next >>= 1, index++)
                dealt |= mask & (0 - mask) & (0 - (next & 1));
        }
        out[k] = dealt;
    }
}

/* Write `n_planes` words per block, which must be 1 or 6: word p holds bit p of each byte. */
static inline void ft_bit_planes(const uint8_t *bytes, size_t n_blocks, size_t n_planes, uint64_t *out) {
#if FT_X86
    if (ft_avx2) {
        ft_bit_planes_avx2(bytes, n_blocks, n_planes, out);
        return;
    }
#endif
    for (size_t k = 0; k < n_blocks; k++, out += n_planes) {
        for (uint8_t *at = (uint8_t *)out; at < (uint8_t *)(out + 1); at++, bytes += 8) {
            uint64_t eight = ft_load64(bytes);
            at[0] = (uint8_t)ft_gather_bits(eight);
            if (n_planes == 1) continue;
            at[8] = (uint8_t)ft_gather_bits(eight >> 1), at[16] = (uint8_t)ft_gather_bits(eight >> 2);
            at[24] = (uint8_t)ft_gather_bits(eight >> 3), at[32] = (uint8_t)ft_gather_bits(eight >> 4);
            at[40] = (uint8_t)ft_gather_bits(eight >> 5);
        }
    }
}

#endif
