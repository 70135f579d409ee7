"""The result of ``encode``."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from fasttok._base.lazy import cached_property
from fasttok._model_inputs.encoding import Encoding as Details

_COLUMNS = ("ids", "tokens", "offsets", "word_ids", "type_ids", "attention_mask", "special_tokens_mask")


def _nothing() -> Details:
    return Details([], [], [], [], [], [], [], {})


class Encoding:
    """Has the attributes and look-ups of `fasttok.Encoding`, and can be padded and truncated in place.

    Most callers read only `ids` and `attention_mask`. Offsets cost several times as much, so they and
    all the rest are found on first use, by `find_details` and `find_overflow`.
    """

    def __init__(
        self,
        ids: list[int] | None = None,
        find_details: Callable[[], Details] = _nothing,
        find_overflow: Callable[[], list[Encoding]] = list,
    ) -> None:
        self.ids = [] if ids is None else ids
        self._find_details, self._find_overflow = find_details, find_overflow

    @classmethod
    def _of(cls, details: Details, overflowing: Iterable[Encoding] = ()) -> Encoding:
        encoding = cls(details.ids)
        vars(encoding).update(
            _details=details, attention_mask=details.attention_mask, overflowing=list(overflowing)
        )
        return encoding

    @cached_property
    def _details(self) -> Details:
        return self._find_details()

    @cached_property
    def overflowing(self) -> list[Encoding]:
        return self._find_overflow()

    @cached_property
    def attention_mask(self) -> list[int]:
        return [1] * len(self.ids)

    @property
    def words(self) -> list[int | None]:
        warnings.warn("Encoding.words is deprecated; use word_ids", DeprecationWarning, stacklevel=2)
        return self._details.word_ids

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._details, name)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        shown = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{shown}])"

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding._of, (self._details, self.overflowing)

    def _become(self, other: Encoding) -> None:
        self.__dict__ = vars(other)

    def set_sequence_id(self, sequence_id: int) -> None:
        sequences = self._details._sequences | {sequence_id: range(len(self))}
        self._become(self._of(replace(self._details, _sequences=sequences), self.overflowing))

    def pad(
        self,
        length: int,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
    ) -> None:
        """Pad this and its overflow to `length`."""
        if direction not in ("left", "right"):
            raise ValueError(f"Unknown `direction`: `{direction}`. Use one of `left` or `right`")
        old, n_pads = Encoding(), max(0, length - len(self))
        old._become(self)

        def padded(column: list[Any], filler: Any) -> list[Any]:
            return [filler] * n_pads + column if direction == "left" else column + [filler] * n_pads

        def find_details() -> Details:
            fillers = (pad_id, pad_token, (0, 0), None, pad_type_id, 0, 1)
            columns = {
                name: padded(getattr(old._details, name), filler)
                for name, filler in zip(_COLUMNS, fillers, strict=True)
            }
            return Details(**columns, _sequences=_shifted(old._details, n_pads * (direction == "left")))

        def find_overflow() -> list[Encoding]:
            for window in old.overflowing:
                window.pad(length, direction, pad_id, pad_type_id, pad_token)
            return old.overflowing

        self._become(Encoding(padded(old.ids, pad_id), find_details, find_overflow))
        vars(self)["attention_mask"] = padded(old.attention_mask, 0)

    def truncate(self, max_length: int, stride: int = 0, direction: str = "right") -> None:
        """Keep `max_length` tokens. The rest become `overflowing`, in windows that overlap by `stride`."""
        if direction not in ("left", "right"):
            raise ValueError(f"Invalid truncation direction value : {direction}")
        n_tokens = len(self)
        if n_tokens <= max_length:
            return
        if 0 < max_length <= stride:
            raise ValueError(f"stride is {stride}, and must be less than max_length, {max_length}")
        if not max_length:
            return self._become(self._of(_nothing(), [self._of(self._details)]))
        starts = range(0, n_tokens - stride, max_length - stride)
        spans = [(start, min(start + max_length, n_tokens)) for start in starts]
        if direction == "left":
            spans = [(n_tokens - end, n_tokens - start) for start, end in spans]
        first, *rest = (
            Details(**{name: getattr(self._details, name)[start:end] for name in _COLUMNS}, _sequences={})
            for start, end in spans
        )
        self._become(self._of(first, map(self._of, rest)))

    @staticmethod
    def merge(encodings: Iterable[Encoding], growing_offsets: bool = True) -> Encoding:
        """Put encodings end to end. With `growing_offsets`, each one's offsets go on from the last."""
        merged = _nothing()
        for encoding in encodings:
            shift = merged.offsets[-1][1] if growing_offsets and merged.offsets else 0
            details = replace(
                encoding._details, offsets=[(start + shift, end + shift) for start, end in encoding.offsets]
            )
            merged._sequences.update(_shifted(details, len(merged)))
            for name in _COLUMNS:
                getattr(merged, name).extend(getattr(details, name))
        return Encoding._of(merged)


def _shifted(details: Details, n_tokens: int) -> dict[int, range]:
    return {
        index: range(span.start + n_tokens, span.stop + n_tokens)
        for index, span in details._sequences.items()
    }
