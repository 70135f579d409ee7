"""What a job counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

# Counts that add up over blocks and parts. A key is a field of CorpusSummary, or a name after a prefix.
Tally = Counter[str]
FILTER, NOTE = "filter:", "note:"


@dataclass(frozen=True, slots=True, kw_only=True)
class CorpusSummary:
    """What `encode_corpus` or `mix_corpora` did. The counts cover the whole job, also after a resumption.

    Every record is accounted for:
    ``n_read + n_extra == n_documents + n_filtered + n_duplicates + n_skipped``.

    Attributes
    ----------
    n_read, n_documents, n_skipped : int
        Records read, documents written, and bad records skipped.
    n_tokens : int
        Ids written, with special tokens and without padding.
    n_text_bytes : int
        The size in UTF-8 of the text that was encoded. This and the next three include documents that
        were then dropped for their length, or as duplicates.
    n_unknown : int
        Ids that are the model's unknown token.
    n_with_special_text : int
        Documents in which the text of a special token was kept as text.
    n_with_end_id : int
        Documents whose own text gave the end token's id.
    n_filtered, n_duplicates : int
        Records that a filter left out, and documents whose ids an earlier one has.
    n_extra : int
        Documents beyond one per record: those of a conversation that was split, or repeats in a mix.
    n_pairs : int
        Documents that are preference pairs.
    n_val_documents, n_padding : int
        Documents in the validation split, and ids that only fill rows.
    filters, notes : dict
        How many records each filter left out; other counts, such as what a chat template dropped.
    sources : tuple of dict
        For each corpus of a mix: its ``path``, and the ``n_documents``, ``n_tokens`` and ``epochs`` taken.
    eos_token : str or None
        The end token that `eos` used.
    files : tuple of str
        The paths written, the manifest last.
    is_complete : bool
        False for a dry run, and for a rank that left the end to another; its counts cover its own share.

    Examples
    --------
    >>> CorpusSummary(n_read=3, n_documents=2, n_skipped=1).is_complete
    True
    """

    n_read: int = 0
    n_documents: int = 0
    n_skipped: int = 0
    n_tokens: int = 0
    n_text_bytes: int = 0
    n_unknown: int = 0
    n_with_special_text: int = 0
    n_with_end_id: int = 0
    n_filtered: int = 0
    n_duplicates: int = 0
    n_extra: int = 0
    n_pairs: int = 0
    n_val_documents: int = 0
    n_padding: int = 0
    filters: dict[str, int] = field(default_factory=dict, hash=False)
    notes: dict[str, int] = field(default_factory=dict, hash=False)
    sources: tuple[dict[str, Any], ...] = field(default=(), hash=False)
    eos_token: str | None = None
    files: tuple[str, ...] = ()
    is_complete: bool = True

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any] | list[Any]) -> None:
        if isinstance(state, list):  # the first release's fields, in order
            names = (*COUNTS[:8], "n_val_documents", "n_padding", "eos_token", "files", "is_complete")
            state = dict(zip(names, state, strict=True))
        CorpusSummary.__init__(self, **state)


_NAMES = [field.name for field in fields(CorpusSummary)]
COUNTS = tuple(_NAMES[: _NAMES.index("n_val_documents")])


def in_order(tally: Mapping[str, int]) -> dict[str, int]:
    """Spell a tally the same way, however it was added up."""
    named = {name: int(tally[name]) for name in sorted(tally) if name not in COUNTS and tally[name]}
    return {name: int(tally.get(name, 0)) for name in COUNTS} | named


def summarize(tally: Mapping[str, int], **others: Any) -> CorpusSummary:
    counts = in_order(tally)

    def named(prefix: str) -> dict[str, int]:
        return {name.removeprefix(prefix): n for name, n in counts.items() if name.startswith(prefix)}

    others |= {name: counts[name] for name in COUNTS}
    return CorpusSummary(filters=named(FILTER), notes=named(NOTE), **others)
