"""The encodings of OpenAI's models."""

from __future__ import annotations

from fasttok._formats import known_ranks
from fasttok.compat.tiktoken.core import Encoding
from fasttok.compat.tiktoken.registry import get_encoding

MODEL_TO_ENCODING = known_ranks.ENCODING_OF_MODEL
MODEL_PREFIX_TO_ENCODING = known_ranks.ENCODING_OF_PREFIX


def encoding_name_for_model(model_name: str) -> str:
    """Return the name of a model's encoding, or raise KeyError.

    >>> encoding_name_for_model("gpt-4o")
    'o200k_base'
    """
    if (name := known_ranks.encoding_of_model(model_name)) is None:
        raise KeyError(f"the encoding of the model {model_name} is not known; name it with get_encoding")
    return name


def encoding_for_model(model_name: str) -> Encoding:
    """Return a model's encoding, or raise KeyError."""
    return get_encoding(encoding_name_for_model(model_name))
