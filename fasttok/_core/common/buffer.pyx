"""The growable byte buffer behind every allocation that a kernel makes."""
cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport SIZE_MAX
from libc.stdlib cimport free, realloc

import numpy as np


cdef extern from "memory.h" nogil:
    const size_t TIGHT_BYTES "FT_TIGHT_BYTES"
    void advise_huge_pages "ft_advise_huge_pages"(void* data, size_t n_bytes) noexcept

cdef enum:
    # Page faults on fresh memory cost a quarter of a batch on small pages.
    HUGE_PAGE_THRESHOLD = 2 << 20


cdef int grow(Buffer* buffer, size_t n_more) except -1 nogil:
    cdef size_t doubled = 0 if buffer.capacity < TIGHT_BYTES else 2 * buffer.capacity
    cdef size_t capacity = max(buffer.size + n_more + 1, doubled)
    cdef void* data = NULL
    if n_more < SIZE_MAX // 4:
        data = realloc(buffer.data, capacity + PADDING)
    if data == NULL:
        with gil:
            raise MemoryError(f"could not allocate {capacity:,} bytes")
    if capacity >= HUGE_PAGE_THRESHOLD:
        advise_huge_pages(data, capacity + PADDING)
    buffer.data = <uint8_t*>data
    buffer.capacity = capacity
    return 0


cdef void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer[0] = Buffer(NULL, 0, 0)


cdef object take_array(Buffer* buffer, object dtype):
    cdef OwnedBuffer owner = OwnedBuffer()
    cdef void* shrunk = realloc(buffer.data, buffer.size + PADDING)
    if shrunk == NULL:
        raise MemoryError(f"could not allocate {buffer.size:,} bytes")
    owner.buffer = Buffer(<uint8_t*>shrunk, buffer.size, buffer.size)
    buffer[0] = Buffer(NULL, 0, 0)
    return np.frombuffer(owner, dtype)


@cython.final
cdef class OwnedBuffer:
    """Ties a buffer's life to a Python object."""

    def __dealloc__(self):
        release(&self.buffer)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, 0, flags)


@cython.final
cdef class Array:
    """A pointer into a numpy array."""


cdef Array point_into(object array):
    cdef Array result = Array.__new__(Array)
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    result.array = array
    result.data = view.buf
    result.size = view.len // view.itemsize
    PyBuffer_Release(&view)
    return result


cdef Array as_array(object values, object dtype):
    array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.asarray(values)
    if array.dtype != dtype:
        converted = array.astype(dtype)
        if not np.array_equal(converted, array):
            raise ValueError(f"the values do not fit the type {np.dtype(dtype)}")
        array = converted
    flags = array.flags
    return point_into(array if flags.c_contiguous and flags.aligned else array.copy())


cdef Array new_array(object shape, object dtype):
    return point_into(np.empty(shape, dtype))
