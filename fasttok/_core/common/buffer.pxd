cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fasttok._core.common.bits cimport unlikely

cdef enum:
    PADDING = 128  # bytes past `capacity` that may be read and overwritten; their content is arbitrary

cdef struct Buffer:  # all zeros is an empty buffer; call `reserve` before touching `data`
    uint8_t* data
    size_t size      # bytes in use
    size_t capacity

cdef int grow(Buffer* buffer, size_t n_more) except -1 nogil
cdef void release(Buffer* buffer) noexcept nogil
cdef object take_array(Buffer* buffer, object dtype)  # moves the bytes into a 1-D numpy array


cdef inline int reserve(Buffer* buffer, size_t n_more) except -1 nogil:
    # Make room for `n_more` bytes after `size`. `data` may move, and is never NULL afterwards.
    if unlikely(buffer.capacity - buffer.size <= n_more):
        return grow(buffer, n_more)
    return 0


cdef inline void* claim(Buffer* buffer, size_t n_bytes) except NULL nogil:
    # Lengthen the buffer and return its new, unwritten end.
    reserve(buffer, n_bytes)
    buffer.size += n_bytes
    return buffer.data + buffer.size - n_bytes


cdef inline void* reuse(Buffer* buffer, size_t n_bytes) except NULL nogil:
    # Drop the content and return `n_bytes` of unwritten scratch.
    buffer.size = 0
    return claim(buffer, n_bytes)


cdef inline int append(Buffer* buffer, const void* data, size_t n_bytes) except -1 nogil:
    memcpy(claim(buffer, n_bytes), data, n_bytes)
    return 0


cdef inline int append_u32(Buffer* buffer, uint32_t value) except -1 nogil:
    (<uint32_t*>claim(buffer, sizeof(uint32_t)))[0] = value
    return 0


cdef inline int append_i64(Buffer* buffer, int64_t value) except -1 nogil:
    (<int64_t*>claim(buffer, sizeof(int64_t)))[0] = value
    return 0


cdef inline void swap(Buffer* a, Buffer* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


@cython.final
cdef class OwnedBuffer:  # frees `buffer` when collected
    cdef Buffer buffer


@cython.final
cdef class Array:
    # A pointer into a numpy array, which this object keeps alive. Kernels use it in place of typed
    # memoryviews, which add five seconds of compiling and 100 kB to every module that has one.
    cdef readonly object array
    cdef void* data
    cdef size_t size  # items


# View `values` as a C-contiguous array of `dtype`. It copies only if it must, and never loses a value.
cdef Array as_array(object values, object dtype)
cdef Array new_array(object shape, object dtype)  # unwritten
