"""Ctrl-C before and after the command line can catch it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def _is_our_command() -> bool:
    program = (getattr(sys, "argv", None) or [""])[0]
    if program == "-m":  # Python is still importing the package whose module it will run.
        return sys.orig_argv[-len(sys.argv)] in ("fasttok", "-mfasttok")
    return os.path.basename(program) in ("fasttok", "fasttok.exe")


# The command imports the whole package before its `main` begins. Until then there is nothing to save, so
# Ctrl-C may simply end the process, without a traceback.
_IS_QUIETED = _is_our_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler
if _IS_QUIETED:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def catching_interrupts() -> Iterator[None]:
    """Within this block Ctrl-C raises KeyboardInterrupt, as usual."""
    if _IS_QUIETED:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        if _IS_QUIETED:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
