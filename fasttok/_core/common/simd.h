/* Compiler intrinsics that Cython cannot spell, and the run-time switch for vector code.
 *
 * Vector routines live in simd_*.h. Each has a portable twin and picks one by `ft_avx2`. */
#ifndef FASTTOK_SIMD_H
#define FASTTOK_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fasttok needs a little-endian machine"
#endif

#if defined(_MSC_VER)
#include <intrin.h>
#define FT_INLINE static __forceinline
#define FT_AVX2 static
#else
#define FT_INLINE static inline __attribute__((always_inline))
#define FT_AVX2 static __attribute__((target("avx2,bmi,bmi2,popcnt"), unused))
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define FT_X86 1
#include <immintrin.h>
#else
#define FT_X86 0
#endif

/* One copy per extension module: a module with vector code calls ft_choose_simd() on import. */
static int ft_avx2 = 0;

static inline int ft_choose_simd(void) {
    const char *setting = getenv("FASTTOK_SIMD");
    if (setting != NULL && strcmp(setting, "off") == 0) return ft_avx2 = 0;
#if FT_X86 && defined(_MSC_VER)
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    ft_avx2 = (basic[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6 && (extended[1] & 0x128) == 0x128;
#elif FT_X86
    ft_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#endif
    return ft_avx2;
}

FT_INLINE uint64_t ft_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

FT_INLINE uint32_t ft_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

#if defined(_MSC_VER)
FT_INLINE unsigned ft_lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
}

FT_INLINE unsigned ft_highest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanReverse64(&index, bits);
    return index;
}

FT_INLINE unsigned ft_count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return (unsigned)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56);
}

FT_INLINE uint64_t ft_fold(uint64_t a, uint64_t b) { return a * b ^ __umulh(a, b); }

#if FT_X86
#define ft_prefetch(at) _mm_prefetch((const char *)(at), _MM_HINT_T0)
#else
#define ft_prefetch(at) __prefetch(at)
#endif
#define ft_reverse_bytes(four) _byteswap_ulong(four)
#define ft_likely(test) (test)
#define ft_unlikely(test) (test)
#else
#define ft_lowest_bit(bits) ((unsigned)__builtin_ctzll(bits))
#define ft_highest_bit(bits) (63u - (unsigned)__builtin_clzll(bits))
#define ft_count_bits(bits) ((unsigned)__builtin_popcountll(bits))

FT_INLINE uint64_t ft_fold(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

#define ft_reverse_bytes(four) __builtin_bswap32(four)
#define ft_prefetch(at) __builtin_prefetch(at)
#define ft_likely(test) __builtin_expect(!!(test), 1)
#define ft_unlikely(test) __builtin_expect(!!(test), 0)
#endif

#endif
