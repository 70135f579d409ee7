"""In place of ``import tokenizers``."""

from fasttok._compile.patterns.pattern import Regex
from fasttok.compat.tokenizers import (
    decoders,
    implementations,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from fasttok.compat.tokenizers._added_token import AddedToken
from fasttok.compat.tokenizers._component import NormalizedString, PreTokenizedString
from fasttok.compat.tokenizers._encoding import Encoding
from fasttok.compat.tokenizers._tokenizer import Tokenizer
from fasttok.compat.tokenizers.implementations import (
    BertWordPieceTokenizer,
    ByteLevelBPETokenizer,
    CharBPETokenizer,
    SentencePieceBPETokenizer,
    SentencePieceUnigramTokenizer,
)
from fasttok.compat.tokenizers.models import Token

# For the annotations of scripts.
Offsets = tuple[int, int]
TextInputSequence = str
PreTokenizedInputSequence = list[str] | tuple[str]
InputSequence = TextInputSequence | PreTokenizedInputSequence
TextEncodeInput = str | tuple[str, str] | list[str]
PreTokenizedEncodeInput = (
    PreTokenizedInputSequence
    | tuple[PreTokenizedInputSequence, PreTokenizedInputSequence]
    | list[PreTokenizedInputSequence]
)
EncodeInput = TextEncodeInput | PreTokenizedEncodeInput

__version__ = "0.23.3"  # whose behaviour this follows
__all__ = [
    "AddedToken",
    "BertWordPieceTokenizer",
    "ByteLevelBPETokenizer",
    "CharBPETokenizer",
    "Encoding",
    "NormalizedString",
    "PreTokenizedString",
    "Regex",
    "SentencePieceBPETokenizer",
    "SentencePieceUnigramTokenizer",
    "Token",
    "Tokenizer",
    "decoders",
    "implementations",
    "models",
    "normalizers",
    "pre_tokenizers",
    "processors",
    "trainers",
]
