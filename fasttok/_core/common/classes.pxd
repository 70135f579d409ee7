cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t

cdef struct ClassView:       # borrowed: keep the ClassTable alive while using it
    const uint8_t* basic     # the class of each code point below 0x10000
    const uint16_t* page_of  # code point >> 8 -> row of `pages`
    const uint8_t* pages     # rows of 256 classes; the uniform ones are stored once


cdef inline uint8_t class_of(const ClassView* view, uint32_t code) noexcept nogil:
    # Unchecked: the UTF-8 reader never yields a code above 0x10FFFF.
    if code < 0x10000:
        return view.basic[code]
    return view.pages[(view.page_of[code >> 8] << 8) | (code & 0xFF)]


@cython.final
cdef class ClassTable:
    cdef ClassView view
    cdef readonly int n_classes  # one more than the largest class
    cdef bytes _page_of
    cdef bytes _pages
