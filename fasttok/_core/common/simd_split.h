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

/* The bits of a block that lie within the `n_left` bytes that the text still has. */
FT_INLINE uint64_t ft_in_text(size_t n_left) {
    return n_left < 64 ? ((uint64_t)1 << n_left) - 1 : UINT64_MAX;
}

FT_INLINE void ft_look_up_eight_codes(const uint8_t *table, const uint16_t *in, uint8_t *out) {
    out[0] = table[in[0]], out[1] = table[in[1]], out[2] = table[in[2]], out[3] = table[in[3]];
    out[4] = table[in[4]], out[5] = table[in[5]], out[6] = table[in[6]], out[7] = table[in[7]];
}

#if FT_X86
/* For each 8-bit mask, the shuffle that moves the 16-bit lanes of its set bits to the front. */
static uint16_t ft_packings[256][8];

#define FT_LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define FT_LOAD_ROW(table, row) _mm_loadu_si128((const __m128i *)(table) + (row))
#define FT_BYTES(value) _mm256_set1_epi8((char)(value))

FT_AVX2 inline uint64_t ft_top_bits(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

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

FT_AVX2 inline uint16_t *ft_pack_codes(__m128i codes, uint32_t wanted, uint16_t *out) {
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(codes, FT_LOAD_ROW(ft_packings, wanted & 0xFF)));
    return out + _mm_popcnt_u32(wanted & 0xFF);
}

/* Decode as if a character of up to three bytes began at each of 32 places, and keep those that do. */
FT_AVX2 inline uint16_t *ft_decode(const uint8_t *text, uint32_t firsts, uint16_t *out) {
    __m256i lead = FT_LOAD(text), second = FT_LOAD(text + 1);
    __m256i is_three = _mm256_slli_epi16(lead, 2); /* in the top bit, like `lead` itself for "not ASCII" */
    __m256i middle = _mm256_blendv_epi8(lead, second, is_three);
    __m256i last = _mm256_blendv_epi8(second, FT_LOAD(text + 2), is_three);
    __m256i top = _mm256_blendv_epi8(FT_BYTES(0), _mm256_slli_epi16(lead, 4), is_three);
    __m256i low = _mm256_or_si256(_mm256_and_si256(_mm256_slli_epi16(middle, 6), FT_BYTES(0xC0)),
                                  _mm256_and_si256(last, FT_BYTES(0x3F)));
    __m256i high = _mm256_or_si256(_mm256_and_si256(top, FT_BYTES(0xF0)),
                                   _mm256_and_si256(_mm256_srli_epi16(middle, 2), FT_BYTES(0x0F)));
    low = _mm256_blendv_epi8(lead, low, lead), high = _mm256_blendv_epi8(FT_BYTES(0), high, lead);
    __m256i even = _mm256_unpacklo_epi8(low, high), odd = _mm256_unpackhi_epi8(low, high);
    out = ft_pack_codes(_mm256_castsi256_si128(even), firsts, out);
    out = ft_pack_codes(_mm256_castsi256_si128(odd), firsts >> 8, out);
    out = ft_pack_codes(_mm256_extracti128_si256(even, 1), firsts >> 16, out);
    return ft_pack_codes(_mm256_extracti128_si256(odd, 1), firsts >> 24, out);
}

FT_AVX2 size_t ft_classify_avx2(const uint8_t *text, size_t n_bytes, const uint8_t *table, uint8_t *kinds,
                                uint64_t *firsts, int *has_astral) {
    __m256i rows[8], largest = FT_BYTES(0);
    __m128i before = _mm_setzero_si128();
    uint16_t codes[64 + 8] = {0};
    size_t n_chars = 0;
    for (int row = 0; row < 8; before = FT_LOAD_ROW(table, row++))
        rows[row] = _mm256_broadcastsi128_si256(_mm_xor_si128(FT_LOAD_ROW(table, row), before));
    for (size_t i = 0; i < n_bytes; i += 64, n_chars += (size_t)_mm_popcnt_u64(*firsts++)) {
        __m256i low = FT_LOAD(text + i), high = FT_LOAD(text + i + 32);
        uint64_t mask = *firsts = ft_in_text(n_bytes - i);
        if (!(ft_top_bits(low, high) & mask)) {
            _mm256_storeu_si256((__m256i *)(kinds + n_chars), ft_look_up_ascii(rows, low));
            _mm256_storeu_si256((__m256i *)(kinds + n_chars + 32), ft_look_up_ascii(rows, high));
            continue;
        }
        largest = _mm256_max_epu8(largest, _mm256_max_epu8(low, high));
        mask &= ft_top_bits(_mm256_cmpgt_epi8(low, FT_BYTES(0xBF)), _mm256_cmpgt_epi8(high, FT_BYTES(0xBF)));
        *firsts = mask;
        uint16_t *end = ft_decode(text + i, (uint32_t)mask, codes);
        end = ft_decode(text + i + 32, (uint32_t)(mask >> 32), end);
        for (size_t j = 0; codes + j < end; j += 8)
            ft_look_up_eight_codes(table, codes + j, kinds + n_chars + j);
    }
    *has_astral = _mm256_movemask_epi8(_mm256_subs_epu8(largest, FT_BYTES(0xF0 - 0x80))) != 0;
    return n_chars;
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
    for (unsigned mask = 1; mask < 256; mask++) {
        ft_packings[mask][0] = (uint16_t)(0x0100 + 0x0202 * ft_lowest_bit(mask));
        memcpy(&ft_packings[mask][1], ft_packings[mask & (mask - 1)], 7 * sizeof(uint16_t));
    }
#endif
}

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
