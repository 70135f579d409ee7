"""In place of ``tokenizers.pre_tokenizers``. The arguments are those of `fasttok.pre_tokenizers`."""

from __future__ import annotations

from typing import Any

from fasttok import pre_tokenizers
from fasttok.compat.tokenizers._component import Chain, Stage


class PreTokenizer(Stage):
    _module = pre_tokenizers
    _key = "pre_tokenizer"


class Sequence(Chain, PreTokenizer): ...


class BertPreTokenizer(PreTokenizer): ...


class CharDelimiterSplit(PreTokenizer): ...


class Digits(PreTokenizer): ...


class FixedLength(PreTokenizer): ...


class Metaspace(PreTokenizer): ...


class Punctuation(PreTokenizer): ...


class Split(PreTokenizer): ...


class UnicodeScripts(PreTokenizer): ...


class Whitespace(PreTokenizer): ...


class WhitespaceSplit(PreTokenizer): ...


class ByteLevel(PreTokenizer):
    alphabet = staticmethod(pre_tokenizers.ByteLevel.alphabet)

    def __init__(self, *arguments: Any, type: str = "ByteLevel", **keywords: Any) -> None:
        """Take `type` too, so that the JSON of a state can be passed as keywords."""
        super().__init__(*arguments, **keywords)
