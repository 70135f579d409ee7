"""What a job counts."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True, slots=True, kw_only=True)
class Tally:
    """The counts of `CorpusSummary` that add up over blocks and parts."""

    n_read: int = 0
    n_documents: int = 0
    n_skipped: int = 0
    n_tokens: int = 0
    n_text_bytes: int = 0
    n_unknown: int = 0
    n_with_special_text: int = 0
    n_with_end_id: int = 0

    def _plus(self, other: Tally) -> Tally:
        return Tally(**{name: getattr(self, name) + getattr(other, name) for name in COUNTS})

    def _as_one_document(self) -> Tally:
        """Merge the counts of a long document's parts, each of which counted as a document."""
        return replace(
            self,
            n_read=1,
            n_documents=1,
            n_with_special_text=min(self.n_with_special_text, 1),
            n_with_end_id=min(self.n_with_end_id, 1),
        )


COUNTS = tuple(field.name for field in fields(Tally))


@dataclass(frozen=True, slots=True, kw_only=True)
class CorpusSummary(Tally):
    """What `encode_corpus` did. The counts cover the whole job, also after a resumption.

    Attributes
    ----------
    n_read, n_documents, n_skipped : int
        Records read, written and skipped; the first is the sum of the others.
    n_tokens : int
        Ids written, with special tokens and without padding.
    n_text_bytes : int
        The size of the written documents in UTF-8.
    n_unknown : int
        Ids that are the model's unknown token.
    n_with_special_text : int
        Documents in which the text of a special token was kept as text.
    n_with_end_id : int
        Documents whose own text gave the end token's id.
    n_val_documents, n_padding : int
        Documents in the validation split, and ids that only fill rows.
    eos_token : str or None
        The end token that `eos` used.
    files : tuple of str
        The paths written, the manifest last.
    is_complete : bool
        False for a rank that finished before the others; its counts cover its own share.

    Examples
    --------
    >>> CorpusSummary(n_read=3, n_documents=2, n_skipped=1).is_complete
    True
    """

    n_val_documents: int = 0
    n_padding: int = 0
    eos_token: str | None = None
    files: tuple[str, ...] = ()
    is_complete: bool = True
