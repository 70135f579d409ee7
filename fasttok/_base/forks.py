"""Keep a fork from copying one of our imports half done.

Much of the package is imported on first use. A child has only the thread that forked, so an import that
another thread had begun never ends there, and the child hangs on that module's lock.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from types import FrameType

# The other thread's import may itself wait for the forking thread.
MAX_WAIT_SECONDS = 30


def guard_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_wait_for_imports)


def _wait_for_imports() -> None:
    deadline, own = time.monotonic() + MAX_WAIT_SECONDS, threading.get_ident()
    while time.monotonic() < deadline and any(
        _imports_for_us(frame) for thread, frame in sys._current_frames().items() if thread != own
    ):
        time.sleep(0.001)


def _imports_for_us(frame: FrameType | None) -> bool:
    """Tell whether a thread is in an import that our code began."""
    is_importing = False
    while frame is not None:
        is_importing |= frame.f_code.co_filename.startswith("<frozen importlib")
        if is_importing and str(frame.f_globals.get("__name__")).partition(".")[0] == "fasttok":
            return True
        frame = frame.f_back
    return False
