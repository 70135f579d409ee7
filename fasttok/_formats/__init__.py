"""Tokenizer files: bytes to a `Spec`, and back. Each format's module is imported when it is needed."""

from fasttok._formats.fingerprints import fingerprint
from fasttok._formats.saving import save

__all__ = ["fingerprint", "save"]
