"""Keeping skipped records in sight."""

from __future__ import annotations

from collections.abc import Mapping

from fasttok._base.wording import counted
from fasttok._corpus.layout.manifest import InputCounts
from fasttok.errors import InputError

_NOTABLE_SHARE = 0.01
_MAX_FILES_NAMED = 10


class TooManyErrors(InputError):
    """More records were skipped than `max_errors` allows."""


def check_errors(tally: Mapping[str, int], max_errors: float | None, share_read: float, example: str) -> None:
    """Stop a job that has skipped too much, with `share_read` of its input behind it, or 0 if unknown.

    A share is of all the job's records. Until they are known, the job goes on to twice the likely limit.
    """
    n_skipped, n_read = tally.get("n_skipped", 0), tally.get("n_read", 0)
    if max_errors is None or (0 < max_errors < 1 and not share_read):
        return
    limit = max_errors
    if 0 < max_errors < 1:
        limit *= n_read if share_read >= 1 else 2 * n_read / share_read
    if n_skipped > limit:
        raise TooManyErrors(
            f"{counted(n_skipped, 'bad record')} among the {n_read:,} read, "
            f"which is more than --max-errors {max_errors:g} allows; {example}"
        )


def describe_losses(
    tally: Mapping[str, int], counts: InputCounts, names: list[str], first_cause: str
) -> list[str]:
    """Word the warnings about a job that stored nothing, or that lost much of some file."""
    messages, n_skipped = [], tally.get("n_skipped", 0)
    if n_skipped and n_skipped == tally["n_read"]:
        messages.append(f"every record was skipped ({n_skipped:,} in all); the first: {first_cause}")
    elif not tally.get("n_documents"):
        is_filtered = tally.get("n_filtered")
        messages.append("the filters left no document" if is_filtered else "the input holds no documents")
    lost = [
        (n_skipped / n_read, f"{name} ({'all' if n_skipped == n_read else f'{n_skipped:,} of'} {n_read:,})")
        for name, n_read, n_skipped in zip(names, counts.n_read, counts.n_skipped, strict=True)
        if n_skipped > _NOTABLE_SHARE * n_read
    ]
    if lost and (len(names) > 1 or not messages):
        worst = [text for _, text in sorted(lost, key=lambda entry: -entry[0])[:_MAX_FILES_NAMED]]
        others = f", and {len(lost) - len(worst):,} more" if len(lost) > len(worst) else ""
        messages.append(
            f"over {_NOTABLE_SHARE:.0%} of the records were skipped in {', '.join(worst)}{others}; "
            f"the first cause: {first_cause}"
        )
    return messages
