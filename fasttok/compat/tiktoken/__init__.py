"""In place of ``import tiktoken``."""

from fasttok.compat.tiktoken import core, load, model, registry
from fasttok.compat.tiktoken.core import Encoding
from fasttok.compat.tiktoken.model import encoding_for_model, encoding_name_for_model
from fasttok.compat.tiktoken.registry import get_encoding, list_encoding_names

__version__ = "0.14.0"  # whose behaviour this follows
__all__ = [
    "Encoding",
    "core",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
    "load",
    "model",
    "registry",
]
