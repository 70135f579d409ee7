/* Vector routines for the markers. All work on whole blocks of 64 bytes, with one mask word per block. */
#ifndef FASTTOK_SIMD_SPLIT_H
#define FASTTOK_SIMD_SPLIT_H

#include "simd_codes.h"

/* Bit 0 of each of eight bytes, as one byte. */
FT_INLINE uint64_t ft_gather_bits(uint64_t bytes) {
    return (bytes & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56;
}

/* The bits of a block that lie within the `n_left` bytes that the text still has. */
FT_INLINE uint64_t ft_in_text(size_t n_left) {
    return n_left < 64 ? ((uint64_t)1 << n_left) - 1 : UINT64_MAX;
}

FT_INLINE void ft_look_up_eight_codes(const uint8_t *table, const uint16_t *in, uint8_t *out) {
    out[0] = table[in[0]], out[1] = table[in[1]], out[2] = table[in[2]], out[3] = table[in[3]];
    out[4] = table[in[4]], out[5] = table[in[5]], out[6] = table[in[6]], out[7] = table[in[7]];
}

#if FT_X86
/* Look up 32 ASCII bytes. A shuffle reads 16 entries and gives 0 for a negative index, so subtracting 16
 * each time lets a byte see rows 0 to its own. Each row is stored XOR the one before: the others cancel. */
FT_AVX2 inline __m256i ft_look_up_ascii(const __m256i *rows, __m256i bytes) {
    __m256i found = _mm256_shuffle_epi8(rows[0], bytes);
#define FT_ROW(row) \
    bytes = _mm256_subs_epi8(bytes, FT_BYTES(16)), \
    found = _mm256_xor_si256(found, _mm256_shuffle_epi8(rows[row], bytes))
    FT_ROW(1), FT_ROW(2), FT_ROW(3), FT_ROW(4), FT_ROW(5), FT_ROW(6), FT_ROW(7);
    return found;
}

FT_AVX2 size_t ft_classify_avx2(const uint8_t *text, size_t n_bytes, const uint8_t *table, uint8_t *kinds,
                                uint64_t *firsts, int *has_astral) {
    __m256i rows[8], largest = FT_BYTES(0);
    __m128i before = _mm_setzero_si128();
    uint16_t codes[64 * FT_BATCH_BLOCKS + 8];
    uint8_t *out = kinds;
    for (int row = 0; row < 8; before = FT_LOAD_ROW(table, row++))
        rows[row] = _mm256_broadcastsi128_si256(_mm_xor_si128(FT_LOAD_ROW(table, row), before));
    for (size_t i = 0; i < n_bytes;) {
        __m256i low = FT_LOAD(text + i), high = FT_LOAD(text + i + 32);
        uint64_t in_text = ft_in_text(n_bytes - i);
        if (!(ft_top_bits(low, high) & in_text)) {
            _mm256_storeu_si256((__m256i *)out, ft_look_up_ascii(rows, low));
            _mm256_storeu_si256((__m256i *)(out + 32), ft_look_up_ascii(rows, high));
            out += _mm_popcnt_u64(*firsts++ = in_text);
            i += 64;
            continue;
        }
        /* Decode all the blocks up to the next ASCII one first: the look-ups are then one long loop. */
        uint16_t *end = codes;
        for (int k = 0; k < FT_BATCH_BLOCKS && ft_top_bits(low, high); k++) {
            largest = _mm256_max_epu8(largest, _mm256_max_epu8(low, high));
            *firsts = ft_first_bytes(low, high) & ft_in_text(n_bytes - i);
            end = ft_decode_block(text + i, *firsts++, end);
            if ((i += 64) >= n_bytes) break;
            low = FT_LOAD(text + i), high = FT_LOAD(text + i + 32);
        }
        for (size_t j = 0; codes + j < end; j += 8) ft_look_up_eight_codes(table, codes + j, out + j);
        out += end - codes;
    }
    *has_astral = ft_has_astral(largest);
    return (size_t)(out - kinds);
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

/* Write the entry of `table` for each character, and count them. `firsts` marks the first byte of each.
 * One above U+FFFF gets some other entry, and sets `has_astral`; what lies after the text may set it too. */
static inline size_t ft_classify(const uint8_t *text, size_t n_bytes, const uint8_t *table, uint8_t *kinds,
                                 uint64_t *firsts, int *has_astral) {
    uint8_t *out = kinds;
    uint64_t astral = 0;
#if FT_X86
    if (ft_avx2) return ft_classify_avx2(text, n_bytes, table, kinds, firsts, has_astral);
#endif
    for (size_t i = 0; i < n_bytes; i += 64) {
        const uint8_t *in = text + i;
        uint64_t mask = ft_in_text(n_bytes - i), any = 0;
        for (int j = 0; j < 64; j += 8) any |= ft_load64(in + j);
        if (!(any & 0x8080808080808080ULL)) {
            for (int j = 0; j < 64; j += 4) {
                out[j] = table[in[j]], out[j + 1] = table[in[j + 1]];
                out[j + 2] = table[in[j + 2]], out[j + 3] = table[in[j + 3]];
            }
            *firsts++ = mask;
            out += n_bytes - i < 64 ? n_bytes - i : 64;
            continue;
        }
        for (int j = 0; j < 64; j += 8) {
            uint64_t eight = ft_load64(in + j), pairs = eight & eight << 1;
            mask &= ~(ft_gather_bits((eight ^ pairs) >> 7) << j);
            astral |= pairs & pairs << 2;
        }
        for (*firsts++ = mask; mask; mask &= mask - 1) {
            const uint8_t *at = in + ft_lowest_bit(mask);
            unsigned two = (at[0] & 0x1Fu) << 6 | (at[1] & 0x3Fu);
            unsigned three = (two << 6 | (at[2] & 0x3Fu)) & 0xFFFF;
            *out++ = table[at[0] < 0x80 ? at[0] : at[0] < 0xE0 ? two : three];
        }
    }
    *has_astral = (astral & 0x8080808080808080ULL) != 0;
    return (size_t)(out - kinds);
}

/* Deal `bits` out, in order, to the set bits of `places`. */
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
