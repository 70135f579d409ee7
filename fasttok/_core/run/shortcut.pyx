"""Compiled shortcuts for a tokenizer's methods, since a Python frame costs as much as encoding ten words.

A shortcut gives the plain call on one short text to encoder.pyx, and any other to the method. It reads the
caller's arguments where they lie (PEP 590): a function with ``**options``, compiled or not, would first
build a dict for them, and that is a tenth of the time for a line of code.

The tokenizer keeps one attribute for them. `_direct` is its encoder and its default for
`split_special_tokens`, or None if the encoder alone does not give the right ids.
"""
cimport cython
from cpython.object cimport PyObject

import functools
import sys
from types import FunctionType, MethodType

from fasttok._core.run.encoder cimport Encoder


cdef extern from "Python.h":
    """
    static void ft_call_like_a_method(PyObject* instance, vectorcallfunc* field) {
        Py_TYPE(instance)->tp_vectorcall_offset = (char*)field - (char*)instance;
        Py_TYPE(instance)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
    }
    """
    ctypedef void* vectorcallfunc
    # Have Python call instances of this one's type through `field`, and pass `self` without binding it.
    void call_like_a_method "ft_call_like_a_method"(object instance, vectorcallfunc* field)
    Py_ssize_t PyVectorcall_NARGS(size_t n_flagged)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t n_flagged, PyObject* names)

cdef enum:
    LONGEST_TEXT = 1 << 20  # characters; a longer text is worth cutting into slices

cdef str ADD_KEYWORD = sys.intern("add_special_tokens"), SPLIT_KEYWORD = sys.intern("split_special_tokens")


@cython.final
cdef class Shortcut:
    """Stands in a class where its method stood, with that method's name, signature and docstring."""

    cdef vectorcallfunc vectorcall
    cdef object method
    cdef bint counts
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, method, bint counts):
        self.method, self.counts, self.vectorcall = method, counts, <vectorcallfunc>answer
        call_like_a_method(self, &self.vectorcall)
        functools.update_wrapper(self, method)

    def __call__(self, /, *arguments, **options):
        return self.method(*arguments, **options)

    def __get__(self, tokenizer, owner):
        return self if tokenizer is None else MethodType(self, tokenizer)

    @property
    def __class__(self):  # `inspect` and `mock` then treat it as the function that it stands for.
        return FunctionType

    def __getattr__(self, name):
        return getattr(self.method, name)

    def __reduce__(self):
        return self.__qualname__


def quick_encode(method):
    """Decorate ``encode(text, text_pair=None, *, add_special_tokens=True, **options)``."""
    return Shortcut(method, counts=False)


def quick_count(method):
    """Decorate ``count_tokens(texts, *, add_special_tokens=True, threads=None)``."""
    return Shortcut(method, counts=True)


cdef object answer(Shortcut shortcut, PyObject** arguments, size_t n_flagged, PyObject* names):
    # `arguments` has the tokenizer, the text, and then the value of each keyword in the tuple `names`.
    cdef bint is_plain = PyVectorcall_NARGS(n_flagged) == 2 and type(<object>arguments[1]) is str
    cdef int framed = True, splits = -1
    cdef Py_ssize_t i
    for i in range(len(<tuple>names) if is_plain and names != NULL else 0):
        name, value = (<tuple>names)[i], <object>arguments[2 + i]
        # Keywords in source code are interned. Any other spelling only takes the longer way.
        if name is ADD_KEYWORD and type(value) is bool:
            framed = value is True
        elif name is SPLIT_KEYWORD and type(value) is bool and not shortcut.counts:
            splits = value is True
        else:
            is_plain = False
    direct = (<object>arguments[0])._direct if is_plain and len(<str>arguments[1]) <= LONGEST_TEXT else None
    if direct is None:
        return PyObject_Vectorcall(shortcut.method, arguments, n_flagged, names)
    cdef Encoder encoder = <Encoder?>direct[0]
    if splits < 0:
        splits = direct[1] is True
    if shortcut.counts:
        return encoder.count(<object>arguments[1], framed, splits)
    return encoder.encode(<object>arguments[1], framed, splits)
