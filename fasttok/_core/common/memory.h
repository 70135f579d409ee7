/* What differs about memory between platforms and builds. */
#ifndef FASTTOK_MEMORY_H
#define FASTTOK_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/* Buffers under this size get no spare room, where it would hide an overrun from AddressSanitizer. */
#if defined(__SANITIZE_ADDRESS__)
#define FT_TIGHT_BYTES 2048
#else
#define FT_TIGHT_BYTES 0
#endif

#if defined(__linux__)
#include <sys/mman.h>

static inline void ft_advise_huge_pages(void *data, size_t n_bytes) {
    uintptr_t start = (uintptr_t)data & ~(uintptr_t)4095;
    madvise((void *)start, (uintptr_t)data + n_bytes - start, MADV_HUGEPAGE);
}
#else
static inline void ft_advise_huge_pages(void *data, size_t n_bytes) { (void)data, (void)n_bytes; }
#endif

#endif
