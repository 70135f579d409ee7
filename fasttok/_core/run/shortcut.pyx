"""Compiled fronts for a tokenizer's methods, since a Python frame costs as much as encoding ten words.

Each decorator answers the plain call on one short text itself, and hands any other to the method. The
tokenizer keeps two attributes for them: `_direct` is its encoder while that alone gives the right ids, or
else None, and `_splits_special` is its default for `split_special_tokens`.
"""
import functools

from fasttok._core.run.encoder cimport Encoder

cdef enum:
    LONGEST_TEXT = 1 << 20  # characters; a longer text is worth cutting into slices


cdef inline Encoder encoder_for(tokenizer, text, add_special_tokens):
    if type(text) is str and len(<str>text) <= LONGEST_TEXT and type(add_special_tokens) is bool:
        return tokenizer._direct
    return None


def quick_encode(method):
    """Decorate ``encode(text, text_pair=None, *, add_special_tokens=True, **options)``."""

    @functools.wraps(method)
    def encode(self, text, text_pair=None, *, add_special_tokens=True, split_special_tokens=None, **options):
        cdef Encoder encoder = encoder_for(self, text, add_special_tokens)
        if encoder is not None and text_pair is None and not options:
            splits = self._splits_special if split_special_tokens is None else split_special_tokens
            if type(splits) is bool:
                return encoder.encode(text, add_special_tokens, splits)
        if split_special_tokens is not None:
            options["split_special_tokens"] = split_special_tokens
        return method(self, text, text_pair, add_special_tokens=add_special_tokens, **options)

    return encode


def quick_count(method):
    """Decorate ``count_tokens(texts, *, add_special_tokens=True, threads=None)``."""

    @functools.wraps(method)
    def count_tokens(self, texts, *, add_special_tokens=True, threads=None):
        cdef Encoder encoder = encoder_for(self, texts, add_special_tokens)
        if encoder is not None and threads is None:
            return encoder.count(texts, add_special_tokens, self._splits_special)
        return method(self, texts, add_special_tokens=add_special_tokens, threads=threads)

    return count_tokens
