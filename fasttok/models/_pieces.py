"""The four models of a SentencePiece ``.model`` file, by the rules of `sentencepiece` itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttok._compile.plan import Plannable, WordByWord
from fasttok._compile.step import Seam
from fasttok._core.bpe.tables import every_merge
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._core.unigram.close_calls import CachedUnigram
from fasttok._core.unigram.lattice import UnigramSegmenter
from fasttok._core.unigram.pieces import Respeller, WordSegmenter
from fasttok._unicode.charsets import EVERYTHING, CharSet
from fasttok.models._base import Model
from fasttok.models._bpe import BPE

METASPACE = "▁"


class Kind(IntEnum):
    """What a piece is for. The numbers are those of the file."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3  # never matched in text, and decodes to nothing
    USER_DEFINED = 4  # always one token, and safe from the character map
    UNUSED = 5  # never written
    BYTE = 6


@dataclass(frozen=True)
class Pieces:
    """The pieces of a file, in the order of their ids."""

    vocabulary: Vocabulary
    score_bytes: bytes = field(repr=False)
    kind_bytes: bytes = field(repr=False)
    model_type: str
    source: bytes = field(repr=False, compare=False)  # the whole file, so that saving keeps what we ignore

    @property
    def scores(self) -> NDArray[np.float32]:
        return np.frombuffer(self.score_bytes, "<f4")

    @property
    def unk_id(self) -> int:
        return self.kind_bytes.index(Kind.UNKNOWN)

    @property
    def byte_fallback(self) -> bool:
        return Kind.BYTE in self.kind_bytes

    def are(self, *kinds: Kind) -> NDArray[np.bool_]:
        """Return for each id whether its piece is of one of `kinds`."""
        is_wanted = np.array([number in kinds for number in range(max(Kind) + 1)])
        return is_wanted.take(np.frombuffer(self.kind_bytes, np.uint8))

    def of_kind(self, *kinds: Kind) -> dict[str, int]:
        return {self.vocabulary.token_of(id) or "": id for id in np.flatnonzero(self.are(*kinds)).tolist()}

    def word_seam(self) -> Seam | None:
        """Return the places before a metaspace that no piece spans, and that end any unknown text."""
        id = self.vocabulary.id_of(METASPACE)
        if id is None or self.kind_bytes[id] != Kind.NORMAL:
            return None
        blob, bounds, _ = self.vocabulary.arrays()
        text = np.frombuffer(blob, np.uint8)
        is_inside = (text[:-2] == 0xE2) & (text[1:-1] == 0x96) & (text[2:] == 0x81)  # the metaspace in UTF-8
        is_inside[bounds[bounds < len(is_inside)]] = False
        before = {
            blob[max(at - 4, 0) : at].decode(errors="ignore")[-1] for at in np.flatnonzero(is_inside).tolist()
        }
        return Seam(EVERYTHING - CharSet.of(before), CharSet.of(METASPACE))


def model_of(pieces: Pieces) -> Model:
    """Return the model that applies `pieces`. For BPE and char, user-defined pieces must be cut out first."""
    if pieces.model_type == "unigram":
        return PieceUnigram(pieces)
    if pieces.model_type == "word":
        return PieceWords(pieces)
    if _loose_characters(pieces) or pieces.are(Kind.UNUSED).any():
        return RespelledBPE(pieces)
    return PieceBPE._from_pieces(pieces)


def pieces_of(model: Model) -> Pieces | None:
    """Return the pieces behind a model, if it is one of SentencePiece's."""
    base = model._base
    return base.pieces if isinstance(base, PieceModel | PieceBPE) else None


def _loose_characters(pieces: Pieces) -> set[str]:
    """Return the characters that can take part in a merge or a look-up, but are no piece to write."""
    blob, bounds, _ = pieces.vocabulary.arrays()
    is_spelled = np.repeat(pieces.are(Kind.NORMAL, Kind.UNUSED), np.diff(bounds))
    letters = set(np.frombuffer(blob, np.uint8)[is_spelled].tobytes().decode())
    missing = {letter for letter in letters if pieces.vocabulary.id_of(letter) is None}
    return missing.union(_reserved_characters(pieces))


def _reserved_characters(pieces: Pieces) -> dict[str, int]:
    return {text: id for text, id in pieces.of_kind(Kind.CONTROL, Kind.UNKNOWN).items() if len(text) == 1}


def _merges_of(pieces: Pieces, vocabulary: Vocabulary) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Return each pair of `vocabulary` that spells a piece, and its priority. The pieces come first in it."""
    if pieces.model_type == "char":
        return np.zeros((0, 3), np.uint32), np.zeros(0, np.float32)
    rows = every_merge(vocabulary)
    is_result = np.zeros(len(vocabulary), bool)
    is_result[: len(pieces.vocabulary)] = pieces.are(Kind.NORMAL, Kind.UNUSED)
    is_symbol = is_result.copy()
    is_symbol[len(pieces.vocabulary) :] = True
    is_symbol[list(_reserved_characters(pieces).values())] = True
    rows = rows[is_symbol[rows[:, 0]] & is_symbol[rows[:, 1]] & is_result[rows[:, 2]]]
    return rows, -pieces.scores[rows[:, 2]]


def plain_bpe(pieces: Pieces, cls: type[BPE] = BPE) -> BPE:
    """Return the BPE model that is exact for `pieces` if none is unused and no character is loose."""
    return cls._from_ids(
        pieces.vocabulary,
        *_merges_of(pieces, pieces.vocabulary),
        unk_token=pieces.vocabulary.token_of(pieces.unk_id),
        fuse_unk=True,
        byte_fallback=pieces.byte_fallback,
    )


class PieceBPE(BPE):
    """A BPE or char model that is an ordinary BPE, and so has the word cache."""

    pieces: Pieces

    @classmethod
    def _from_pieces(cls, pieces: Pieces) -> BPE:
        model = plain_bpe(pieces, cls)
        vars(model)["pieces"] = pieces
        return model

    def _with_dropout(self, dropout: float, seed: int | None) -> Self:
        model = super()._with_dropout(dropout, seed)
        vars(model)["pieces"] = self.pieces
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "pieces": self.pieces}


@dataclass(frozen=True)
class PieceModel(Model):
    """A model that takes a whole text as one word."""

    pieces: Pieces

    def __post_init__(self) -> None:
        vars(self).update(_vocabulary=self.pieces.vocabulary, byte_fallback=self.pieces.byte_fallback)

    @property
    def _unknown_id(self) -> int | None:
        return self.pieces.unk_id


@dataclass(frozen=True)
class PieceUnigram(PieceModel):
    def _segmenter(self) -> Segmenter:
        pieces = self.pieces
        kinds = np.frombuffer(pieces.kind_bytes, np.uint8)
        return UnigramSegmenter(pieces.vocabulary, pieces.scores, pieces.unk_id, pieces.byte_fallback, kinds)

    def _for_plan(self, segmenter: Callable[[], Segmenter]) -> Plannable:
        lattice, seam = segmenter(), self.pieces.word_seam()
        assert isinstance(lattice, UnigramSegmenter)
        return WordByWord(CachedUnigram(lattice), seam) if seam else lattice


@dataclass(frozen=True)
class PieceWords(PieceModel):
    def _segmenter(self) -> Segmenter:
        pieces = self.pieces
        words = Vocabulary(pieces.of_kind(Kind.NORMAL, Kind.USER_DEFINED))
        return WordSegmenter(words, pieces.vocabulary, pieces.unk_id, pieces.byte_fallback)


@dataclass(frozen=True)
class RespelledBPE(PieceModel):
    """A BPE or char model in which unused pieces and unknown characters merge, but are never written."""

    dropout: float | None = None
    _seed: int | None = None

    def _with_dropout(self, dropout: float, seed: int | None) -> Self:
        return replace(self, dropout=dropout, _seed=seed)

    def _for_plan(self, segmenter: Callable[[], Segmenter]) -> Plannable:
        seam = None if self.dropout else self.pieces.word_seam()
        return WordByWord(segmenter(), seam) if seam else segmenter()

    def _segmenter(self) -> Segmenter:
        pieces = self.pieces
        texts = pieces.vocabulary.tokens()
        missing = sorted(_loose_characters(pieces).difference(texts))
        # No piece may hold a zero byte, so this last entry is free to stand for any other character.
        vocabulary = Vocabulary([*texts, *missing, "\0"])
        merger = BPE._from_ids(vocabulary, *_merges_of(pieces, vocabulary), unk_token="\0")

        spellings = np.full((len(vocabulary), 3), -1, np.int32)
        spellings[:, 0] = np.diff(vocabulary.arrays()[1])
        spellings[-1, 0] = 0
        written = np.flatnonzero(pieces.are(Kind.NORMAL, Kind.USER_DEFINED))
        spellings[written, 1] = written
        # An unused piece falls back into the halves that made it. Only dropout uses merges that are not live.
        for merges in (merger._merges, merger._live_merges()):
            unused = merges[pieces.are(Kind.UNUSED)[merges[:, 2]]]
            spellings[unused[:, 2], 1:] = unused[:, :2]
        if self.dropout:
            merger = merger._with_dropout(self.dropout, self._seed)
        return Respeller(
            merger._segmenter(), spellings, pieces.vocabulary, pieces.unk_id, pieces.byte_fallback
        )
