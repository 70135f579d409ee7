"""Progress bars, on standard error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    enabled: bool | None, description: str, total: int | None = None, unit: str = "B"
) -> Iterator[Callable[[int], object]]:
    """Give a function that advances a bar by so many units. None shows it only on a terminal."""
    if enabled is None:
        enabled = sys.stderr is not None and sys.stderr.isatty()
    if not enabled:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, unit=unit, unit_scale=True, leave=False) as bar:
        yield bar.update
