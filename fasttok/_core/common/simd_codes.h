/* UTF-8 to code points with vectors, for kernels that ask a table about every character.
 *
 * They decode a batch of 64-byte blocks, look the codes up eight at a time, and deal the answers back out
 * to the first bytes of the characters. Each step is a flat loop, so the script of the text costs no branch.
 * Codes have 16 bits: a batch with a character above U+FFFF is left to the caller's scalar loop. */
#ifndef FASTTOK_SIMD_CODES_H
#define FASTTOK_SIMD_CODES_H

#include "simd.h"

#define FT_BATCH_BLOCKS 16

/* The 64 bits that start at bit `index`. */
FT_INLINE uint64_t ft_bits_at(const uint64_t *bits, size_t index) {
    return bits[index >> 6] >> (index & 63) | bits[(index >> 6) + 1] << 1 << (~index & 63);
}

#if FT_X86
/* For each 8-bit mask, the shuffle that moves the 16-bit lanes of its set bits to the front. */
static uint16_t ft_packings[256][8];

#if defined(_MSC_VER)
#define FT_AVX2_INLINE FT_INLINE
#else
#define FT_AVX2_INLINE FT_AVX2 inline __attribute__((always_inline))
#endif
#define FT_LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define FT_LOAD_ROW(table, row) _mm_loadu_si128((const __m128i *)(table) + (row))
#define FT_BYTES(value) _mm256_set1_epi8((char)(value))

FT_AVX2 inline uint64_t ft_top_bits(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

FT_AVX2 inline uint16_t *ft_pack_codes(__m128i codes, uint32_t wanted, uint16_t *out) {
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(codes, FT_LOAD_ROW(ft_packings, wanted & 0xFF)));
    return out + _mm_popcnt_u32(wanted & 0xFF);
}

/* Decode as if a character of up to three bytes began at each of 32 places, and keep those that do. */
FT_AVX2_INLINE uint16_t *ft_decode(const uint8_t *text, uint32_t firsts, uint16_t *out) {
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

/* Which of a block's bytes start a character. */
FT_AVX2 inline uint64_t ft_first_bytes(__m256i low, __m256i high) {
    return ft_top_bits(_mm256_cmpgt_epi8(low, FT_BYTES(0xBF)), _mm256_cmpgt_epi8(high, FT_BYTES(0xBF)));
}

FT_AVX2_INLINE uint16_t *ft_decode_block(const uint8_t *text, uint64_t firsts, uint16_t *out) {
    return ft_decode(text + 32, (uint32_t)(firsts >> 32), ft_decode(text, (uint32_t)firsts, out));
}

/* Whether one of the bytes starts a character above U+FFFF. */
FT_AVX2 inline int ft_has_astral(__m256i bytes) {
    return _mm256_movemask_epi8(_mm256_subs_epu8(bytes, FT_BYTES(0xF0 - 0x80))) != 0;
}

typedef struct {
    uint64_t firsts[FT_BATCH_BLOCKS];
    uint64_t answers[FT_BATCH_BLOCKS + 2];        /* a bit for each character */
    uint16_t codes[1 + 64 * FT_BATCH_BLOCKS + 8]; /* from 1 on: 0 is kept for the character before */
} ft_batch;

/* Return the number of characters, or 0 if one is above U+FFFF. */
FT_AVX2 size_t ft_decode_batch(const uint8_t *text, size_t n_blocks, ft_batch *batch) {
    __m256i largest = FT_BYTES(0);
    uint16_t *end = batch->codes + 1;
    for (size_t k = 0; k < n_blocks; k++, text += 64) {
        __m256i low = FT_LOAD(text), high = FT_LOAD(text + 32);
        uint64_t firsts = batch->firsts[k] = ft_first_bytes(low, high);
        largest = _mm256_max_epu8(largest, _mm256_max_epu8(low, high));
        if (ft_top_bits(low, high)) {
            end = ft_decode_block(text, firsts, end);
            continue;
        }
        for (int row = 0; row < 4; row++, end += 16)
            _mm256_storeu_si256((__m256i *)end, _mm256_cvtepu8_epi16(FT_LOAD_ROW(text, row)));
    }
    return ft_has_astral(largest) ? 0 : (size_t)(end - batch->codes - 1);
}

FT_AVX2 inline __m256i ft_eight_codes(const uint16_t *codes) {
    return _mm256_cvtepu16_epi32(FT_LOAD_ROW(codes, 0));
}

/* Test eight bits of a bit set. */
FT_AVX2 inline uint8_t ft_test_eight(const uint64_t *bits, __m256i indexes) {
    __m256i words = _mm256_i32gather_epi32((const int *)bits, _mm256_srli_epi32(indexes, 5), 4);
    __m256i on_top = _mm256_sllv_epi32(words, _mm256_andnot_si256(indexes, _mm256_set1_epi32(31)));
    return (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(on_top));
}

FT_AVX2 void ft_spread_avx2(const uint64_t *bits, size_t n_blocks, const uint64_t *places, uint64_t *out) {
    for (size_t k = 0, index = 0; k < n_blocks; index += (size_t)_mm_popcnt_u64(places[k++]))
        out[k] = _pdep_u64(ft_bits_at(bits, index), places[k]);
}

FT_AVX2 size_t ft_count_batch_avx2(const uint64_t *masks, size_t n_blocks) {
    size_t count = 0;
    for (size_t k = 0; k < n_blocks; k++) count += (size_t)_mm_popcnt_u64(masks[k]);
    return count;
}

FT_AVX2 void ft_keep_members_avx2(const uint64_t *members, const uint8_t *text, size_t n_blocks,
                                  uint64_t *masks) {
    ft_batch batch;
    size_t n_chars = ft_decode_batch(text, n_blocks, &batch);
    for (size_t i = 0; i < n_chars; i += 8)
        ((uint8_t *)batch.answers)[i / 8] = ft_test_eight(members, ft_eight_codes(batch.codes + 1 + i));
    if (n_chars) ft_spread_avx2(batch.answers, n_blocks, batch.firsts, masks);
}
#endif

/* Call on import, in place of ft_choose_simd. */
static inline void ft_prepare_codes(void) {
    ft_choose_simd();
#if FT_X86
    for (unsigned mask = 1; mask < 256; mask++) {
        ft_packings[mask][0] = (uint16_t)(0x0100 + 0x0202 * ft_lowest_bit(mask));
        memcpy(&ft_packings[mask][1], ft_packings[mask & (mask - 1)], 7 * sizeof(uint16_t));
    }
#endif
}

/* Count the set bits, to tell whether decoding a batch pays. Without vectors it never does: that gives 0. */
static inline size_t ft_count_batch(const uint64_t *masks, size_t n_blocks) {
#if FT_X86
    if (ft_avx2) return ft_count_batch_avx2(masks, n_blocks);
#endif
    return 0;
}

/* Either leave a batch of `masks` as it is, or make it mark just the characters whose bit is set in
 * `members`. Bits past the end of the text are then arbitrary. */
static inline void ft_keep_members(const uint64_t *members, const uint8_t *text, size_t n_blocks,
                                   uint64_t *masks) {
#if FT_X86
    if (ft_avx2) ft_keep_members_avx2(members, text, n_blocks, masks);
#endif
}

#endif
