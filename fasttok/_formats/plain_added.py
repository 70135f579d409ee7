"""Added tokens beside a byte-level model that decode to their own text.

The ByteLevel decoder of `tokenizers` 0.23 reads the "é" of an added "<|café|>" as the byte that it stands
for in the model's tokens. `tiktoken` and `tokenizers` 1.0 do not.
"""

from __future__ import annotations

import re
from dataclasses import replace

from fasttok import decoders
from fasttok._compile.patterns.pattern import Regex
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS

_STAND_INS = frozenset(BYTE_CHARS)


def byte_level_decoder(spec: Spec) -> decoders.Decoder:
    """Return the decoder that keeps the added tokens: the ordinary one, if that does."""
    return decoders._ByteLevelPlainAdded() if _misread(spec) else decoders.ByteLevel()


def to_portable(spec: Spec) -> tuple[Spec, list[str]]:
    """Spell such tokens in stand-ins before ByteLevel reads them, which ``tokenizer.json`` can hold."""
    steps: list[decoders.Decoder] = []
    problems = []
    for text in sorted(_misread(spec), key=len, reverse=True):  # so that no step sees another's result
        if spec.model.token_to_id(text) is None:
            whole = Regex(r"\A" + re.sub(r"[!-/:-@[-^`{-~]", lambda m: f"\\x{ord(m[0]):02x}", text) + r"\z")
            steps.append(decoders.Replace(whole, "".join(BYTE_CHARS[byte] for byte in text.encode())))
        else:
            problems.append(f"the added token {text!r} becomes the model's token of that spelling")
    return replace(spec, decoder=decoders.Sequence([*steps, decoders.ByteLevel()])), problems


def _misread(spec: Spec) -> list[str]:
    return [
        text
        for id, text in spec.added_texts().items()
        if not text.isascii() and _STAND_INS.issuperset(text) and spec.model.id_to_token(id) != text
    ]
