"""Where texts and special tokens stand in a model's input. A post-processor compiles to this."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from dataclasses import replace

from fasttok._base.frozen import frozen

SPECIAL = -1


@frozen(slots=True)
class Trim:
    """One pass that takes the spaces at a token's ends out of its offsets."""

    keeps_prefix_space: bool
    text_is_first: bool  # false if a special token already stands before the text


@frozen(slots=True)
class Slot:
    """One special token, or all the tokens of one text."""

    source: int  # 0 or 1 for a text, else SPECIAL
    type_id: int
    # `tokenizers` gives a template's type id to a text's first window only.
    overflow_type_id: int
    id: int = 0
    token: str = ""
    masked: bool = False  # the value of the special-token mask
    trims: tuple[Trim, ...] = ()

    @classmethod
    def special(cls, token: str, id: int, type_id: int) -> Slot:
        return cls(SPECIAL, type_id, type_id, id, token, masked=True)


@frozen(slots=True)
class Assembly:
    """Slots in order, and for each sequence id the half-open range of slots that has it."""

    slots: tuple[Slot, ...]
    sequences: tuple[tuple[int, tuple[int, int]], ...] = ()

    @classmethod
    def of_text(cls, index: int) -> Assembly:
        return cls((Slot(index, index, index),)).as_sequence(index)

    @classmethod
    def join(cls, assemblies: Iterable[Assembly]) -> Assembly:
        """Put assemblies end to end. Of two ranges with one sequence id, the later is kept."""
        slots: list[Slot] = []
        sequences = {}
        for assembly in assemblies:
            for index, (start, end) in assembly.sequences:
                sequences[index] = start + len(slots), end + len(slots)
            slots += assembly.slots
        return cls(tuple(slots), tuple(sequences.items()))

    def as_sequence(self, index: int) -> Assembly:
        sequences = {**dict(self.sequences), index: (0, len(self.slots))}
        return replace(self, sequences=tuple(sequences.items()))

    def with_type(self, type_id: int, *, in_overflow: bool) -> Assembly:
        change = {"type_id": type_id, "overflow_type_id": type_id} if in_overflow else {"type_id": type_id}
        return replace(self, slots=tuple(replace(slot, **change) for slot in self.slots))  # type: ignore[arg-type]

    def trimmed(self, keeps_prefix_space: bool) -> Assembly:
        slots = (
            replace(slot, trims=(*slot.trims, Trim(keeps_prefix_space, text_is_first=position == 0)))
            for position, slot in enumerate(self.slots)
        )
        return replace(self, slots=tuple(slots))

    def between(self, before: tuple[Slot, ...], after: Slot, sequence: int) -> Assembly:
        """Make these slots one sequence, with special tokens around it."""
        inner = (replace(slot, masked=False) for slot in self.slots)
        span = len(before), len(before) + len(self.slots)
        return Assembly((*before, *inner, after), ((sequence, span),))

    @property
    def n_special(self) -> int:
        return sum(slot.source == SPECIAL for slot in self.slots)

    def flag_special(self, *texts: Sized) -> list[int]:
        """Return 1 for each special token and 0 for each token of the texts, in the slots' order."""
        return [
            flag for s in self.slots for flag in ([1] if s.source == SPECIAL else [0] * len(texts[s.source]))
        ]
