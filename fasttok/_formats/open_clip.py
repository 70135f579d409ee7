"""The merges that CLIP and open_clip ship, ``bpe_simple_vocab_16e6.txt.gz``. The rest is in their code.

That code cleans text with `ftfy`. Its rules for single characters are here. Its repair of text in the
wrong encoding, and the unescaping of HTML, are not.
"""

from __future__ import annotations

import unicodedata
import warnings

from fasttok import decoders, models, normalizers, pre_tokenizers, processors
from fasttok._compile.charsmap import compile_rules
from fasttok._compile.patterns.pattern import Regex
from fasttok._parsing.vocabularies import parse_merges
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS

_N_MERGES = 48_894  # The file lists five times as many, which no model uses.
_START, _END = "<start_of_text>", "<end_of_text>"
_END_OF_WORD = "</w>"
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_CONTROLS = r"\x1b\[[\d;]*[a-zA-Z]|[\x00-\x08\x0b\x0e-\x1f\x7f\u206a-\u206f\ufeff\ufff9-\ufffc]"
_CASED = r"[\p{Lu}\p{Ll}\p{Lt}]"


def read(data: bytes) -> tuple[Spec, Config]:
    """Parse a file. Ids go to the bytes, the bytes that end a word, the merges, and two special tokens."""
    merges = parse_merges(b"\n".join([b"", *data.splitlines()[1 : 1 + _N_MERGES]]))
    if len(merges) < _N_MERGES:
        warnings.warn(
            f"open_clip's merges may be cut off: there are {len(merges):,}, and CLIP has {_N_MERGES:,}",
            stacklevel=1,
        )
    warnings.warn(
        "open_clip unescapes HTML (&amp;) and repairs text in the wrong encoding (Ã©), and fasttok does not; "
        "for the same ids on such text, encode html.unescape(html.unescape(ftfy.fix_text(text)))",
        stacklevel=1,
    )
    symbols = sorted(BYTE_CHARS)
    tokens = [*symbols, *(symbol + _END_OF_WORD for symbol in symbols), *map("".join, merges), _START, _END]
    ids = {token: id for id, token in enumerate(tokens)}
    words = pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True)
    spec = Spec(
        models.BPE(ids, merges, end_of_word_suffix=_END_OF_WORD),
        _cleaner(),
        pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]),
        processors.RobertaProcessing((_END, ids[_END]), (_START, ids[_START]), False, False),
        decoders.Sequence([decoders.ByteLevel(), decoders.Replace(_END_OF_WORD, " ")]),
    )
    added = [AddedToken(token, normalized=True, special=True) for token in (_START, _END)]
    return spec.with_added(added), Config(special_tokens={"bos_token": _START, "eos_token": _END})


def _cleaner() -> normalizers.Normalizer:
    wide_or_narrow = map(chr, range(0xFF01, 0xFFF0))
    plain = {char: unicodedata.normalize("NFKC", char) for char in [*wide_or_narrow, *"ĲĳǱǲǳǄǅǆǇǈǉǊǋǌﬀﬁﬂﬃﬄﬆ"]}
    plain |= {"ŉ": "'n", "ﬅ": "ſt"}
    # Control characters of this range are taken for Windows-1252.
    plain |= {chr(code): bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(0x80, 0xA0)}
    return normalizers.Sequence(
        [
            normalizers.Precompiled(compile_rules({old: new for old, new in plain.items() if old != new})),
            normalizers.Replace(Regex(r"[\u02bc\u2018-\u201b]"), "'"),
            normalizers.Replace(Regex(r"[\u201c-\u201f]"), '"'),
            normalizers.Replace(Regex(_CONTROLS), ""),
            normalizers.NFC(),
            normalizers.Replace(Regex(f"(?<={_CASED})Σ(?!{_CASED})"), "ς"),  # as Python lowers a word's end
            normalizers.Lowercase(),
        ]
    )
