/* The word cache's inner loops in vector code. run/cache.pyx explains them, and has their portable twins. */
#ifndef FASTTOK_SIMD_CACHE_H
#define FASTTOK_SIMD_CACHE_H

#include "atomic.h"
#include "simd.h"

#if FT_X86
#if defined(_MSC_VER)
#define FT_AVX2_AES static
static inline int ft_has_aes(void) {
    int basic[4];
    __cpuid(basic, 1);
    return basic[2] >> 25 & 1;
}
#else
#define FT_AVX2_AES static inline __attribute__((target("avx2,bmi,bmi2,aes")))
#define ft_has_aes() __builtin_cpu_supports("aes")
#endif

#define FT_LOAD32(at) _mm256_loadu_si256((const __m256i *)(at))

/* The 32 bytes that start n before the middle keep the first n bytes of a word. */
static const int64_t ft_first_bytes[8] = {-1, -1, -1, -1, 0, 0, 0, 0};

/* Three rounds of AES let every byte of up to 32 reach every bit. */
FT_AVX2_AES uint32_t ft_hash_quick(const uint8_t *word, size_t n_bytes) {
    const __m128i key = _mm_set_epi64x(0x1E37F8B97F4AFC15LL, 0x56E8FEB866C1FD93LL);
    __m256i bytes = _mm256_and_si256(FT_LOAD32(word), FT_LOAD32((const char *)ft_first_bytes + 32 - n_bytes));
    __m128i state = _mm_aesenc_si128(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
    return (uint32_t)_mm_cvtsi128_si32(_mm_aesenc_si128(_mm_aesenc_si128(state, key), key));
}

FT_AVX2_AES void ft_guess_records(const uint32_t *slots, size_t slot_mask, const uint8_t *records,
                                  const uint8_t *text, const int32_t *edges, size_t n_words, uint32_t *hashes,
                                  const uint8_t **guesses) {
    ptrdiff_t start = edges[0];
    for (size_t i = 0; i < n_words; i++) {
        size_t n_bytes = (size_t)(edges[i + 1] - start);
        const uint8_t *word = text + start;
        start = edges[i + 1];
        uint32_t hash = hashes[i] = ft_hash_quick(word, n_bytes < 32 ? n_bytes : 32);
        ft_prefetch(slots + (hash & slot_mask));
    }
    for (size_t i = 0; i < n_words; i++) {
        const uint8_t *record = records + 4 * (size_t)(ft_load_acquire(slots + (hashes[i] & slot_mask)) >> 8);
        guesses[i] = record;
        ft_prefetch(record);
        ft_prefetch(record + 35);
    }
}

FT_AVX2_AES size_t ft_copy_hits(const uint8_t *text, const int32_t *edges, const uint8_t *const *guesses,
                                size_t i, size_t n_words, uint8_t **out) {
    uint8_t *end = *out;
    ptrdiff_t start = edges[i];
    for (; i < n_words; i++) {
        const uint8_t *record = guesses[i];
        ptrdiff_t next = edges[i + 1];
        size_t n_bytes = (size_t)(next - start);
        uint32_t same = (uint32_t)_mm256_movemask_epi8(
            _mm256_cmpeq_epi8(FT_LOAD32(text + start), FT_LOAD32(record + 4)));
        if (ft_unlikely(record[0] != n_bytes || _bzhi_u32(~same, (unsigned)n_bytes))) break;
        _mm256_storeu_si256((__m256i *)end, FT_LOAD32(record + 4 + n_bytes));
        end += *(const uint16_t *)(record + 2);
        start = next;
    }
    *out = end;
    return i;
}

FT_AVX2 size_t ft_list_ends(const uint64_t *mask, size_t n_mask_words, const uint8_t *places, int32_t *ends) {
    int32_t *end = ends;
    __m256i base = _mm256_setzero_si256();
    for (size_t i = 0; i < n_mask_words; i++) {
        uint64_t bits = mask[i] >> 1 | mask[i + 1] << 63;
#if defined(__GNUC__)
#pragma GCC unroll 8
#endif
        for (int shift = 0; shift < 64; shift += 8) {
            size_t byte = bits >> shift & 0xFF;
            __m256i eight = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(places + 8 * byte)));
            _mm256_storeu_si256((__m256i *)end, _mm256_add_epi32(eight, base));
            end += _mm_popcnt_u32((unsigned)byte);
            base = _mm256_add_epi32(base, _mm256_set1_epi32(8));
        }
    }
    return (size_t)(end - ends);
}
#else
#define ft_has_aes() 0
#define ft_list_ends(...) 0
#define ft_hash_quick(...) 0
#define ft_guess_records(...) ((void)0)
#define ft_copy_hits(...) 0
#endif

#endif
