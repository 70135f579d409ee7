"""Compile a BPE model for text as the model spells it, or for the text before a last rewriting step."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.frozen import frozen
from fasttok._base.lazy import cached_property
from fasttok._compile.step import Seam
from fasttok._core.bpe.characters import CharacterTable
from fasttok._core.bpe.junctions import JunctionMarker
from fasttok._core.bpe.known_cuts import KnownCuts
from fasttok._core.bpe.pairs import PairTable
from fasttok._core.bpe.tables import character_ids, final_ranks, respell
from fasttok._core.bpe.words import BpeSegmenter
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import Marker
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._unicode.byte_alphabet import BYTE_CHARS, BYTE_TOKENS
from fasttok._unicode.charsets import EVERYTHING, N_CODES, CharSet

UNREACHABLE = -2
UTF8_BYTES = np.r_[0:0xC0, 0xC2:0xF5]


class BpeKernels(NamedTuple):
    segmenter: Segmenter
    junctions: Callable[[], Marker] | None  # builds the marker of safe cuts, if there are any


@frozen(eq=False)
class BpeOptions:
    """The options of `models.BPE`."""

    dropout: float | None
    unk_token: str | None
    continuing_subword_prefix: str | None
    end_of_word_suffix: str | None
    fuse_unk: bool
    byte_fallback: bool
    ignore_merges: bool


class BpeRules:
    """A BPE model's tables, built as they are needed."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        merges: NDArray[np.uint32],
        priorities: NDArray[np.float64] | None,
        options: BpeOptions,
        unknown_id: int | None,
    ) -> None:
        self.vocabulary, self.merges, self.priorities = vocabulary, merges, priorities
        self.options, self.unknown_id = options, unknown_id
        self.ids = vocabulary.arrays()[2]
        self.character_ids = character_ids(vocabulary)
        self.fallback_ids = np.full(256, -1, np.int32)
        if self.options.byte_fallback:
            found = map(self.vocabulary.id_of, BYTE_TOKENS)
            self.fallback_ids[:] = [-1 if id is None else id for id in found]
        self.has_affixes = bool(self.options.continuing_subword_prefix or self.options.end_of_word_suffix)

    @cached_property
    def is_regular(self) -> bool:
        """Whether every token that merging gives is spelled by exactly the characters of its text."""
        is_stand_in = np.zeros(self.vocabulary.n_ids + 1, bool)  # The last entry takes the -1s.
        is_stand_in[self.fallback_ids] = True
        is_stand_in[-1 if self.unknown_id is None else self.unknown_id] = True
        shares_ids = np.bincount(self.ids).max(initial=0) > 1
        return not (self.has_affixes or shares_ids or is_stand_in[self.merges[:, :2]].any())

    @cached_property
    def _all_pairs(self) -> PairTable:
        return PairTable(self.merges, self.priorities)

    @cached_property
    def _final_ranks(self) -> NDArray[np.int32]:
        return final_ranks(self.vocabulary, self._all_pairs)

    @cached_property
    def _live_ranks(self) -> NDArray[np.intp]:
        # A token forms by the same merges wherever it forms, so only the merge that completes it
        # alone can ever complete it. That halves the table of a vocabulary converted from ranks.
        if not self.is_regular:
            return np.arange(len(self.merges))
        return np.sort(self._final_ranks[self._final_ranks >= 0]).astype(np.intp)

    @cached_property
    def live_merges(self) -> NDArray[np.uint32]:
        return self.merges[self._live_ranks]

    @cached_property
    def _pairs(self) -> PairTable:
        if self.options.dropout or len(self._live_ranks) == len(self.merges):
            return self._all_pairs
        vars(self).pop("_all_pairs", None)  # It has given the live ranks, and is the larger table.
        return PairTable(
            self.live_merges, None if self.priorities is None else self.priorities[self._live_ranks]
        )

    def on_characters(self) -> BpeKernels:
        """Compile for words that are spelled as the vocabulary is."""
        return self._on_characters(self.vocabulary, self.character_ids, None)

    def before_swap(self, old: str, new: str) -> BpeKernels | None:
        """Compile for words in which `old` has yet to become `new`, if that can be done exactly."""
        if not (old.isascii() and "\0" < new <= "\uffff") or self.character_ids[ord(new)] < 0:
            return None
        if self.has_affixes or self.options.ignore_merges:
            return None
        symbol_ids = self.character_ids.copy()
        symbol_ids[ord(old)] = symbol_ids[ord(new)]
        return self._on_characters(respell(self.vocabulary, {new: ord(old)}, True), symbol_ids, (old, new))

    def on_bytes(self) -> BpeKernels | None:
        """Compile for raw bytes in place of their stand-in characters, if that can be done exactly."""
        symbol_ids = self.character_ids[[ord(character) for character in BYTE_CHARS]]
        dropped = UTF8_BYTES[symbol_ids[UTF8_BYTES] < 0].astype(np.uint8).tobytes()
        if self.has_affixes or (
            dropped and (self.options.byte_fallback or self.options.unk_token is not None)
        ):
            return None
        spelled = respell(self.vocabulary, {char: byte for byte, char in enumerate(BYTE_CHARS)}, False)

        def junctions() -> Marker:
            return JunctionMarker(
                spelled, self.live_merges, self._whole_only_ids(), byte_level=True, dropped_bytes=dropped
            )

        # A character that loses a byte from its inside is no longer the one that a junction names.
        can_cut = self._can_cut() and not any(0x80 <= byte < 0xC0 for byte in dropped)
        has_ties = self.priorities is not None and not np.diff(self.priorities[self._live_ranks]).all()
        starts_whole = self._can_cut() and not dropped and not has_ties
        characters = CharacterTable(spelled, self.live_merges) if starts_whole else None
        return BpeKernels(self._segmenter(spelled, symbol_ids, characters), junctions if can_cut else None)

    def _on_characters(
        self, spelled: Vocabulary, symbol_ids: NDArray[np.int32], aliases: tuple[str, str] | None
    ) -> BpeKernels:
        spells_everything = self._spells_everything(symbol_ids)

        def junctions() -> Marker:
            marker = JunctionMarker(
                spelled, self.live_merges, self._whole_only_ids(), byte_level=False, aliases=aliases
            )
            return marker if spells_everything else KnownCuts(marker, symbol_ids)

        only_fuses = self.unknown_id is not None and not self.options.byte_fallback
        can_cut = self._can_cut() and (spells_everything or only_fuses)
        return BpeKernels(self._segmenter(spelled, symbol_ids), junctions if can_cut else None)

    def _spells_everything(self, symbol_ids: NDArray[np.int32]) -> bool:
        """A character that is dropped, fused or overtaken would tie its neighbours together."""
        has_token = self.fallback_ids >= 0
        has_token[:0x80] |= symbol_ids[:0x80] >= 0
        stands_alone = self.unknown_id is not None and not (
            self.options.fuse_unk or self.options.byte_fallback
        )
        return stands_alone or bool(has_token[UTF8_BYTES].all())

    def seams(self) -> list[Seam]:
        """Return places inside a word that no token spans, for pipelines that never split."""
        if not self._can_cut():
            return []
        known = CharSet.from_mask(np.pad(self.character_ids >= 0, (0, N_CODES - len(self.character_ids))))
        known = EVERYTHING if self._spells_everything(self.character_ids) else known
        # With ignore_merges a half could be a token that the whole word would not give.
        if len(self._whole_only_ids()):
            return []
        if not len(self.merges) and not self.options.ignore_merges:
            return [Seam(known, known)]
        tokens, seams = self.vocabulary.tokens(), []
        for right in filter(known.__contains__, "▁ \n"):
            before = {
                head[-1:] or right
                for token in tokens
                if right in token[1:]
                for head in token.split(right)[:-1]
            }
            seams.append(Seam(known - CharSet.of(before), CharSet.of(right)))
        return seams

    def _can_cut(self) -> bool:
        return self.is_regular and not self.options.dropout

    def _whole_only_ids(self) -> NDArray[np.uint32]:
        """Return the tokens that only a whole word gives."""
        return np.asarray(self.ids[(self._final_ranks == UNREACHABLE) & self.options.ignore_merges])

    def _segmenter(
        self, spelled: Vocabulary, symbol_ids: NDArray[np.int32], characters: CharacterTable | None = None
    ) -> BpeSegmenter:
        reachable = np.zeros(self.vocabulary.n_ids, bool)
        if self._can_cut():
            reachable[self.ids] = self._final_ranks != UNREACHABLE
        error = None
        if self.options.unk_token is not None and self.unknown_id is None:
            error = f"the text needs the unknown token {self.options.unk_token!r}, which the vocabulary lacks"
        return BpeSegmenter(
            self._pairs,
            spelled,
            symbol_ids,
            reachable,
            fallback_ids=self.fallback_ids,
            unknown_id=self.unknown_id,
            unknown_error=error,
            fuse_unknown=self.options.fuse_unk,
            ignore_merges=self.options.ignore_merges,
            dropout=self.options.dropout or 0.0,
            prefix=(self.options.continuing_subword_prefix or "").encode(),
            suffix=(self.options.end_of_word_suffix or "").encode(),
            characters=characters,
        )
