"""Helpers that know nothing of tokenizers."""
