# Bit tricks and hashing, inlined into every kernel. This module has no compiled part.
from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    bint choose_simd "ft_choose_simd"() noexcept  # call on import in a module with vector code
    uint64_t load64 "ft_load64"(const void* at) noexcept
    uint32_t load32 "ft_load32"(const void* at) noexcept
    unsigned lowest_bit "ft_lowest_bit"(uint64_t bits) noexcept  # bits must not be 0
    unsigned highest_bit "ft_highest_bit"(uint64_t bits) noexcept  # bits must not be 0
    unsigned count_bits "ft_count_bits"(uint64_t bits) noexcept
    uint32_t reverse_bytes "ft_reverse_bytes"(uint32_t four) noexcept
    uint64_t fold "ft_fold"(uint64_t a, uint64_t b) noexcept  # XOR of the 128-bit product's halves
    void prefetch "ft_prefetch"(const void* at) noexcept
    bint likely "ft_likely"(bint test) noexcept
    bint unlikely "ft_unlikely"(bint test) noexcept


cdef inline bint test_bit(const uint64_t* bits, size_t index) noexcept nogil:
    return (bits[index >> 6] >> (index & 63)) & 1


cdef inline void set_bit(uint64_t* bits, size_t index) noexcept nogil:
    bits[index >> 6] |= (<uint64_t>1) << (index & 63)


cdef inline uint64_t mix(uint64_t a, uint64_t b) noexcept nogil:
    # The constants hold bytes that UTF-8 never does, so no text makes a factor zero.
    return fold(a ^ 0x9E37F8B97F4AFC15ULL, b ^ 0xD6E8FEB866C1FD93ULL)


cdef inline uint64_t secret_seed() except? 0:
    # For a table that probes without bound, so that no file can be made to collide in it. Results never
    # depend on it. PYTHONHASHSEED fixes it.
    return <uint64_t><Py_ssize_t>hash(b"fasttok")


cdef inline uint64_t hash_bytes(const uint8_t* data, size_t n_bytes) noexcept nogil:
    return hash_seeded(data, n_bytes, 0)


cdef inline uint64_t hash_seeded(const uint8_t* data, size_t n_bytes, uint64_t seed) noexcept nogil:
    # Reads up to 8 bytes past the end: `data` must be padded.
    cdef uint64_t state = n_bytes ^ seed
    while n_bytes >= 8:
        state = mix(load64(data), state)
        data += 8
        n_bytes -= 8
    return mix(load64(data) & (((<uint64_t>1) << (8 * n_bytes)) - 1), state)


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    # SplitMix64.
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    # In [0, 1).
    return <double>(next_random(state) >> 11) / 9007199254740992.0
