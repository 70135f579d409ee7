"""``clean_up_tokenization_spaces``."""

import functools

from fasttok.models import BPE, Model

_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def tidy_spaces(text: str, model: Model) -> str:
    """Drop the spaces that a word-level decoder leaves before punctuation and in contractions."""
    if isinstance(model._base, BPE):
        _note_that_bpe_is_exact()
        return text
    for spaced in _SPACED:
        text = text.replace(spaced, spaced.strip())
    return text


@functools.cache
def _note_that_bpe_is_exact() -> None:
    # Logged, not warned: generation pipelines pass the option on their own.
    import logging

    logging.getLogger("fasttok").warning(
        "As in transformers, clean_up_tokenization_spaces leaves a BPE tokenizer's text as it is."
    )
