/* The least of 32 numbers, each from 2**29 to 2**30. */
#ifndef FASTTOK_SIMD_LEAST_H
#define FASTTOK_SIMD_LEAST_H

#include "simd.h"

FT_INLINE uint32_t ft_least_of_32(const uint32_t *numbers) {
#if FT_X86
    /* Not every x86 has a minimum of integers. Read as floats, these are ordinary and in the same order. */
#define FT_LEAST_OF_8(at) _mm_min_ps(_mm_loadu_ps((const float *)(at)), _mm_loadu_ps((const float *)(at) + 4))
    __m128 least = _mm_min_ps(_mm_min_ps(FT_LEAST_OF_8(numbers), FT_LEAST_OF_8(numbers + 8)),
                              _mm_min_ps(FT_LEAST_OF_8(numbers + 16), FT_LEAST_OF_8(numbers + 24)));
    least = _mm_min_ps(least, _mm_movehl_ps(least, least));
    return (uint32_t)_mm_cvtsi128_si32(_mm_castps_si128(_mm_min_ss(least, _mm_shuffle_ps(least, least, 1))));
#else
    uint32_t least = numbers[0];
    for (int i = 0; i < 32; i++) least = numbers[i] < least ? numbers[i] : least;
    return least;
#endif
}

#endif
