"""SentencePiece's ``.model`` files."""

from fasttok._formats.sentencepiece.components import text_normalizer
from fasttok._formats.sentencepiece.portable import to_portable
from fasttok._formats.sentencepiece.reading import build, read, read_with_roles, with_names
from fasttok._formats.sentencepiece.writing import write
from fasttok.models._pieces import Kind

__all__ = [
    "Kind",
    "build",
    "read",
    "read_with_roles",
    "text_normalizer",
    "to_portable",
    "with_names",
    "write",
]
