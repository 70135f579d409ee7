"""tiktoken's rank files: on each line, a token in base64 and its rank, which is also its id."""

from __future__ import annotations

import binascii
import codecs
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasttok import models, pre_tokenizers
from fasttok._base.wording import counted
from fasttok._compile.patterns.pattern import GPT2_PATTERN, Regex
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._formats import differences
from fasttok._formats.known_ranks import KNOWN, Known, pattern_by_name
from fasttok._formats.plain_added import byte_level_decoder
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS

MAX_TOKEN_BYTES = 4096  # Finding a token's merges is quadratic in its length. Real ones reach 512.

# No vocabulary holds this, so that a byte without a rank is an error and is not dropped.
_NO_RANK = "<a byte that has no rank>"
_CHAR_OF: Any = BYTE_CHARS  # The stubs of `codecs` leave out that a str may serve as the table.
_BYTE_OF = {character: byte for byte, character in enumerate(BYTE_CHARS)}


def read(data: bytes, pattern: str | None = None, add_special: bool = True) -> tuple[Spec, Config]:
    """Parse a file. A well-known one brings its pattern and, with `add_special`, its special tokens."""
    tokens, ranks = parse(data)
    known = _recognise(data) or _recognise(_lines(tokens, ranks))
    if known is None and pattern is None:
        names = ", ".join(known.name for known in KNOWN.values())
        raise ValueError(
            f"this rank file of {counted(len(tokens), 'token')} is none of the well-known ones ({names}), "
            "or is cut short; to say how it splits text, pass pattern= (--pattern on the command line)"
        )
    if known and known.is_bare_with_pattern and pattern is not None:
        add_special = False
    special = known.special_tokens if known and add_special else {}
    pattern = known.pattern if known and pattern is None else pattern_by_name(pattern) or pattern
    spec = build(tokens, ranks, pattern, special)
    return spec, Config(special_tokens=dict(known.roles) if known and add_special else {})


def build(
    tokens: Sequence[bytes], ids: Sequence[int], pattern: str | Regex | None, special: Mapping[str, int]
) -> Spec:
    """Return the tokenizer that `tiktoken` makes of these, with all special tokens allowed."""
    if isinstance(pattern, str):
        pattern = Regex(pattern, dialect="tiktoken")
    if not isinstance(pattern, Regex):
        raise TypeError(f"pattern must be a str, not {type(pattern).__name__}")
    if (longest := max(map(len, tokens), default=0)) > MAX_TOKEN_BYTES:
        raise ValueError(f"a token has {longest:,} bytes; the limit is {MAX_TOKEN_BYTES:,}")
    texts = [codecs.charmap_decode(token, "strict", _CHAR_OF)[0] for token in tokens]
    split = pre_tokenizers.Split(pattern, "removed", invert=True)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    added = sorted(special.items(), key=lambda entry: entry[1])
    spec = Spec(
        _model(dict(zip(texts, ids, strict=True))),
        pre_tokenizer=pre_tokenizers.Sequence([split, to_bytes]),
        added_tokens=tuple((id, AddedToken(content, special=True)) for content, id in added),
    )
    return replace(spec, decoder=byte_level_decoder(spec))


def _model(ids: dict[str, int]) -> models.BPE:
    vocabulary = Vocabulary(ids)
    has_every_byte = None not in map(vocabulary.id_of, BYTE_CHARS)
    return models.BPE._from_token_priorities(
        vocabulary, vocabulary.arrays()[2], ignore_merges=True, unk_token=None if has_every_byte else _NO_RANK
    )


def without_renamed(spec: Spec, names: Mapping[int, str]) -> Spec:
    """Take from a rank file's tokenizer the tokens whose ids `names` gives to other texts."""
    held = {id: text for id in names if (text := spec.model.id_to_token(id)) is not None}
    renamed = {
        text for id, text in held.items() if names[id] != text and names[id].encode() != bytes_of(text)
    }
    if not renamed:
        return spec
    ids = spec.model._vocabulary.to_dict()
    return replace(spec, model=_model({text: id for text, id in ids.items() if text not in renamed}))


def bytes_of(text: str) -> bytes:
    """Return the bytes that a token of a byte-level vocabulary stands for."""
    return bytes(map(_BYTE_OF.__getitem__, text))


def parse(data: bytes) -> tuple[list[bytes], list[int]]:
    """Return a file's tokens and their ranks."""
    line_of: dict[int, int] = {}
    tokens = []
    for number, line in enumerate(data.splitlines(), 1):
        if not (fields := line.split()):
            continue
        try:
            token, rank = fields
            # Whisper's file spells the empty token "=".
            tokens.append(b"" if token == b"=" else binascii.a2b_base64(token, strict_mode=True))
            earlier = line_of.setdefault(int(rank), number)
        except ValueError:
            raise ValueError(f"line {number:,} is not a token in base64 and its rank: {line!r:.60}") from None
        if earlier != number:
            raise ValueError(f"lines {earlier:,} and {number:,} both have the rank {int(rank)}")
    return tokens, list(line_of)


def _lines(tokens: Sequence[bytes], ranks: Sequence[int]) -> bytes:
    """Spell a file as `tiktoken` does."""
    entries = sorted(zip(ranks, tokens, strict=True))
    encode = binascii.b2a_base64
    return b"".join([b"%s %d\n" % (encode(token, newline=False) or b"=", rank) for rank, token in entries])


def _recognise(data: bytes) -> Known | None:
    return KNOWN.get(hashlib.sha256(data).hexdigest())


def write(spec: Spec) -> tuple[bytes, list[str]]:
    """Return the file, and a sentence for each thing that it does not hold."""
    model = spec.model._base
    splits = differences.members(spec.pre_tokenizer)
    if not isinstance(model, models.BPE) or not any(isinstance(s, pre_tokenizers.ByteLevel) for s in splits):
        raise ValueError("a rank file holds byte-level BPE only, which this tokenizer is not")
    added = {token.content for _, token in spec.added_tokens}
    ids = {text: id for text, id in model._vocabulary.to_dict().items() if text not in added}
    kept = {text: id for text, id in ids.items() if _BYTE_OF.keys() >= set(text)}
    tokens, ranks = list(map(bytes_of, kept)), list(kept.values())
    data = _lines(tokens, ranks)
    known = _recognise(data)
    stored = build(tokens, ranks, known.pattern if known else ".", known.special_tokens if known else {})
    problems = differences.between(spec, replace(stored, pre_tokenizer=spec.pre_tokenizer))
    if known is None or _patterns(spec) not in ([known.pattern], [known.same_pattern]):
        problems.append(_about_pattern(_patterns(spec)))
    if len(kept) < len(ids):
        problems.append(f"what stands for no bytes is left out: {counted(len(ids) - len(kept), 'token')}")
    assert isinstance(stored.model, models.BPE)
    return data, problems + _merge_problems(model, stored.model)


def _patterns(spec: Spec) -> list[str | None]:
    """Return the pattern of each step that splits or changes the text; None where there is none."""
    patterns: list[str | None] = []
    for step in differences.members(spec.pre_tokenizer):
        if isinstance(step, pre_tokenizers.ByteLevel):
            patterns += [None] * step.add_prefix_space + [GPT2_PATTERN] * step.use_regex
        elif isinstance(step, pre_tokenizers.Split) and isinstance(step.pattern, Regex):
            keeps_matches = step.behavior == "isolated" or (step.behavior == "removed" and step.invert)
            patterns.append(step.pattern.pattern if keeps_matches else None)
        else:
            patterns.append(None)
    return patterns


def _about_pattern(patterns: list[str | None]) -> str:
    if len(patterns) == 1 and patterns[0] is not None:
        return f"its pattern is not stored, so load the file with pattern={patterns[0]!r}"
    return "its pre-tokenizer is not stored, and is not one pattern"


def _merge_problems(model: models.BPE, stored: models.BPE) -> list[str]:
    problems = []
    merges, stored_merges = model._live_merges(), stored._live_merges()
    if not np.array_equal(merges, stored_merges):
        problems.append("a rank file merges in the order of the ids, which is not the order of its merges")
    n_unmade = sum(len(text) > 1 for text in stored._vocabulary.tokens()) - len(merges)
    if n_unmade > 0 and not model.ignore_merges:
        problems.append(
            f"a rank file matches whole words with {counted(n_unmade, 'token')} that no merge makes"
        )
    if model.dropout or model.continuing_subword_prefix or model.end_of_word_suffix:
        problems.append("its dropout, prefix or suffix is not stored")
    if stored.unk_token not in (None, model.unk_token):
        problems.append("some bytes have no token, and a text that holds one becomes an error")
    return problems
