/* Reading at a 64-bit position, which C has no portable call for. */
#ifndef FASTTOK_READ_AT_H
#define FASTTOK_READ_AT_H

#include <stdint.h>

#if defined(_WIN32)
#include <io.h>
#include <stdio.h>

static inline int64_t ft_read_at(int file, void *out, unsigned n_bytes, int64_t position) {
    return _lseeki64(file, position, SEEK_SET) < 0 ? -1 : _read(file, out, n_bytes);
}
#else
#include <unistd.h>

static inline int64_t ft_read_at(int file, void *out, unsigned n_bytes, int64_t position) {
    return pread(file, out, n_bytes, position);
}
#endif

#endif
