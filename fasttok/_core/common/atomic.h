/* 32-bit numbers that threads share without a lock. Whoever loads a number sees all that was written before it
 * was stored. */
#ifndef FASTTOK_ATOMIC_H
#define FASTTOK_ATOMIC_H

#include <stdint.h>

#if defined(_MSC_VER)
#include <intrin.h>
#if defined(_M_ARM64)
#define ft_load_acquire(at) __ldar32((volatile unsigned *)(at))
#else
#define ft_load_acquire(at) (*(const volatile uint32_t *)(at))
#endif
#define ft_store_release(at, value) ((void)_InterlockedExchange((volatile long *)(at), (long)(value)))
#define ft_fetch_add(at, value) ((uint32_t)_InterlockedExchangeAdd((volatile long *)(at), (long)(value)))
#else
#define ft_load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define ft_store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define ft_fetch_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#endif

#endif
