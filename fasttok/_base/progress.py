"""Progress bars, on standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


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

    columns = 0
    with suppress(OSError, ValueError):
        columns = os.get_terminal_size(sys.stderr.fileno()).columns
    # tqdm draws nothing on a terminal that reports no size, as in many containers.
    shape: dict[str, Any] = {} if columns else {"ncols": 80, "nrows": 24}
    with tqdm(desc=description, total=total, unit=unit, unit_scale=True, leave=False, **shape) as bar:
        yield bar.update
