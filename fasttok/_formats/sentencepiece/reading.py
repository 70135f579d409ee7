"""From a ``.model`` file, or from a trainer's pieces, to a Spec."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fasttok import decoders
from fasttok._core.common.utf8 import first_invalid_byte
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._formats.sentencepiece import proto
from fasttok._formats.sentencepiece.components import PieceNormalizer, PieceSymbols, text_normalizer
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_TOKENS
from fasttok.models._pieces import Kind, Pieces, model_of

MAX_PIECE_BYTES = 7999  # as in sentencepiece


def read(data: bytes) -> Spec:
    """Read a file, or raise ValueError. What `sentencepiece` refuses is refused."""
    return read_with_roles(data)[0]


def read_with_roles(data: bytes) -> tuple[Spec, dict[str, str]]:
    """Like `read`, and also return the pieces that the file names as its special tokens."""
    message = proto.parse(data)
    # The settings come last, so a file that is cut between two fields lacks some. A trainer writes all.
    if not message.HasField("normalizer") and (
        message.trainer.HasField("vocab_size") or not message.HasField("trainer")
    ):
        raise ValueError("this SentencePiece model is cut short: its normalizer's settings are missing")
    if first_invalid_byte(message.trainer.unk_surface) is not None:
        raise ValueError("unk_surface is not UTF-8")
    pieces = _read_pieces(message, data)
    symbols = pieces.of_kind(Kind.USER_DEFINED)
    normalizer = _read_normalizer(
        message.normalizer,
        treat_whitespace_as_suffix=message.trainer.treat_whitespace_as_suffix,
        user_defined_symbols=symbols,
    )
    decoder = decoders._SentencePiece(
        control=tuple(pieces.of_kind(Kind.CONTROL)),
        unknown=next(iter(pieces.of_kind(Kind.UNKNOWN))),
        unknown_surface=message.trainer.unk_surface.decode(),
        add_dummy_prefix=normalizer.add_dummy_prefix,
        remove_extra_whitespaces=normalizer.remove_extra_whitespaces,
        byte_fallback=pieces.byte_fallback,
        denormalizer=_read_normalizer(message.denormalizer) if message.denormalizer.charsmap else None,
    )
    cuts_symbols = symbols and pieces.model_type in ("bpe", "char")
    pre_tokenizer = PieceSymbols(tuple(symbols.items())) if cuts_symbols else None
    spec = Spec(model_of(pieces), normalizer, pre_tokenizer, decoder=decoder)
    return spec, _roles(message.trainer, decoder)


def with_names(spec: Spec, pieces: Pieces, names: Mapping[int, str]) -> Spec:
    """Return a file's tokenizer with other texts for some ids. Only an added token matches a new one."""
    renamed = {id: name for id, name in names.items() if pieces.vocabulary.token_of(id) not in (None, name)}
    if not renamed:
        return spec
    message = proto.parse(pieces.source)
    for id, name in renamed.items():
        piece = message.pieces[id]
        if piece.kind == Kind.BYTE:
            raise ValueError(f"the id {id} is given to {name!r:.60}, but the model needs it for a byte")
        for role in ("unk_piece", "bos_piece", "eos_piece", "pad_piece"):
            if getattr(message.trainer, role) == piece.text:
                setattr(message.trainer, role, name.encode())
        piece.text, piece.kind = name.encode(), int(Kind.UNKNOWN if id == pieces.unk_id else Kind.CONTROL)
    return read(message.SerializeToString())


def _roles(trainer: Any, decoder: decoders._SentencePiece) -> dict[str, str]:
    named = {
        role: getattr(trainer, f"{role}_piece").decode(errors="replace") for role in ("bos", "eos", "pad")
    }
    roles = {f"{role}_token": piece for role, piece in named.items() if piece in decoder.control}
    return roles | {"unk_token": decoder.unknown}


def _read_normalizer(message: Any, **options: Any) -> PieceNormalizer:
    return text_normalizer(
        message.charsmap,
        add_dummy_prefix=message.add_dummy_prefix,
        remove_extra_whitespaces=message.remove_extra_whitespaces,
        escape_whitespaces=message.escape_whitespaces,
        **options,
    )


def _read_pieces(message: Any, source: bytes) -> Pieces:
    if message.trainer.model_type not in proto.MODEL_TYPES:
        raise ValueError(f"the model type {message.trainer.model_type} is unknown")
    entries = list(message.pieces)
    kinds = [entry.kind for entry in entries]
    if unknown := set(kinds).difference(Kind):
        raise ValueError(f"piece {kinds.index(min(unknown))} has the unknown type {min(unknown)}")
    scores = np.array([entry.score for entry in entries], "<f4")
    if not (is_finite := np.isfinite(scores)).all():
        raise ValueError(f"the score of piece {is_finite.argmin()} is not a finite number")
    vocabulary = _read_texts([entry.text for entry in entries])
    model_type = proto.MODEL_TYPES[message.trainer.model_type]
    pieces = Pieces(vocabulary, scores.tobytes(), bytes(kinds), model_type, source)
    if (n_unknown := kinds.count(Kind.UNKNOWN)) != 1:
        raise ValueError(f"a SentencePiece model needs one unknown piece, and this has {n_unknown}")
    if pieces.of_kind(Kind.BYTE).keys() != set(BYTE_TOKENS if message.trainer.byte_fallback else ()):
        raise ValueError("the byte pieces must be <0x00> to <0xFF> with byte_fallback, and absent without it")
    return pieces


def _read_texts(texts: list[bytes]) -> Vocabulary:
    blob, bounds = b"".join(texts), np.cumsum([0, *map(len, texts)])
    lengths = np.diff(bounds)
    if 0 in blob or not ((lengths > 0) & (lengths <= MAX_PIECE_BYTES)).all():
        id = next(id for id, text in enumerate(texts) if 0 in text or not 0 < len(text) <= MAX_PIECE_BYTES)
        raise ValueError(f"piece {id} must have 1 to {MAX_PIECE_BYTES:,} bytes, and none of them zero")
    joined = b"\0".join(texts)
    if (position := first_invalid_byte(joined)) is not None:
        raise ValueError(f"piece {joined.count(0, 0, position)} is not UTF-8")
    if len(set(texts)) < len(texts):
        raise ValueError(f"the piece {Counter(texts).most_common(1)[0][0].decode()!r} is listed twice")
    return Vocabulary.from_arrays(blob, bounds.astype(np.uint32), np.arange(len(texts), dtype=np.uint32))


def build(
    pieces: Iterable[tuple[str, float, int]],
    model_type: str,
    *,
    charsmap: bytes = b"",
    rule_name: str | None = None,
    add_dummy_prefix: bool = True,
    remove_extra_whitespaces: bool = True,
    escape_whitespaces: bool = True,
    treat_whitespace_as_suffix: bool = False,
    byte_fallback: bool = False,
    unk_surface: str = " ⁇ ",
    roles: dict[str, str] | None = None,
) -> Spec:
    """Return the tokenizer of the file that holds these pieces: text, score and `Kind`, in the order of ids.

    `roles` names the pieces for "bos", "eos" and "pad", where they are not ``<s>``, ``</s>`` and ``<pad>``.
    """
    numbers = {name: number for number, name in proto.MODEL_TYPES.items()}
    if model_type not in numbers:
        raise ValueError(f"the model type must be one of {', '.join(numbers)}; got {model_type!r}")
    message = proto.parse()
    trainer, normalizer = message.trainer, message.normalizer
    controls = {}
    for id, (text, score, kind) in enumerate(pieces):
        message.pieces.add(text=text.encode(), score=score, kind=None if kind == Kind.NORMAL else int(kind))
        if kind == Kind.UNKNOWN:
            trainer.unk_id, trainer.unk_piece = id, text.encode()
        elif kind == Kind.CONTROL:
            controls[text] = id
    for role in ("bos", "eos", "pad"):
        text = (roles or {}).get(role, getattr(trainer, f"{role}_piece").decode())
        setattr(trainer, f"{role}_piece", text.encode())
        setattr(trainer, f"{role}_id", controls.get(text, -1))
    trainer.model_type, trainer.vocab_size = numbers[model_type], len(message.pieces)
    trainer.byte_fallback, trainer.unk_surface = byte_fallback, unk_surface.encode()
    trainer.treat_whitespace_as_suffix = treat_whitespace_as_suffix
    normalizer.name = (rule_name or ("user_defined" if charsmap else "identity")).encode()
    normalizer.charsmap = charsmap
    normalizer.add_dummy_prefix = add_dummy_prefix
    normalizer.remove_extra_whitespaces = remove_extra_whitespaces
    normalizer.escape_whitespaces = escape_whitespaces
    return read(message.SerializeToString())
