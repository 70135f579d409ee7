"""Keeping skipped records in sight."""

from __future__ import annotations

import math
from collections.abc import Mapping

from fasttok._base.wording import counted
from fasttok._corpus.layout.manifest import InputCounts
from fasttok.errors import InputError

_NOTABLE_SHARE = 0.01
_MAX_FILES_NAMED = 10


class TooManyErrors(InputError):
    """More records were skipped than `max_errors` allows."""


def check_errors(tally: Mapping[str, int], max_errors: float | None, example: str) -> None:
    """Stop a job that has read all its records, and skipped too many."""
    if max_errors is not None:
        _enforce(tally, max_errors, tally.get("n_read", 0), example)


def check_errors_so_far(
    tally: Mapping[str, int], max_errors: float | None, share_read: float, example: str
) -> None:
    """Stop a hopeless job early, with `share_read` of its stored bytes behind it, or 0 if that is unknown.

    A share is of all the job's records, which can only be guessed, so the job goes on to twice the likely
    limit. There is no guess once every byte is read: a decompressor may still hold any number of records.
    """
    if max_errors is not None:
        n_records = 2 * tally.get("n_read", 0) / share_read if 0 < share_read < 1 else math.inf
        _enforce(tally, max_errors, n_records, example)


def _enforce(tally: Mapping[str, int], max_errors: float, n_records: float, example: str) -> None:
    n_skipped, n_read = tally.get("n_skipped", 0), tally.get("n_read", 0)
    if n_skipped > (max_errors * n_records if 0 < max_errors < 1 else max_errors):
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
