"""Choosing a job's encoder."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.encoder import DocumentEncoder

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def make_encoder(tok: Tokenizer, options: JobOptions) -> DocumentEncoder:
    if options.chat:
        from fasttok._corpus.write.chat import ChatEncoder

        return ChatEncoder(tok, options)
    return DocumentEncoder(tok, options)
