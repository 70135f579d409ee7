"""When a token's offsets follow from its length, so that the tracer can do without the model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fasttok._compile.plan import ends_in_byte_chars, plan_marked_words
from fasttok._compile.step import Step, compile_steps
from fasttok._core.run.tracer import Ruler
from fasttok._unicode.byte_alphabet import BYTE_TOKENS
from fasttok.models import BPE, Model, Unigram


def plan_ruler(steps: Sequence[Step], model: Model) -> Ruler | None:
    """Return a ruler if the model spells a word with tokens that are its very text.

    A length must never be too great: only then does a sum that fits the text prove that each is right.
    """
    has_affixes = isinstance(model, BPE) and bool(model.continuing_subword_prefix or model.end_of_word_suffix)
    if type(model) not in (BPE, Unigram) or has_affixes:
        return None
    vocabulary, is_byte_level = model._vocabulary, ends_in_byte_chars(steps)
    blob, bounds, ids = vocabulary.arrays()
    if is_byte_level:  # The last step is left out, and each character of a token is one byte before it.
        steps, starts_char = steps[:-1], np.frombuffer(blob, np.uint8) & 0xC0 != 0x80
        bounds = np.append(np.uint32(0), np.cumsum(starts_char, dtype=np.uint32))[bounds]
    lengths = np.zeros(vocabulary.n_ids, np.uint32)
    lengths[ids] = np.diff(bounds)
    if np.count_nonzero(lengths) != len(ids):  # Two tokens share an id.
        return None
    if getattr(model, "byte_fallback", False):
        # Unigram gives each byte the offsets of the whole unknown stretch.
        byte_ids = [id for id in map(vocabulary.id_of, BYTE_TOKENS) if id is not None]
        lengths[byte_ids] = isinstance(model, BPE) and not is_byte_level
    if model._unknown_id is not None:
        lengths[model._unknown_id] = 0
    words = plan_marked_words(steps)
    return Ruler(compile_steps(words.front), words.marker, lengths)
