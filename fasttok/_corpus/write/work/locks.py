"""File locks, which the system releases however their process ends."""

from __future__ import annotations

import errno
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_RETRY_SECONDS = 0.05


@contextmanager
def locked(path: str, *, shared: bool = False, if_taken: str | None = None) -> Iterator[None]:
    """Hold a lock. If it is taken, raise with the message `if_taken`, or wait if there is none."""
    while True:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path))
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:  # the last holder has just removed the folder
            continue
        try:
            if not _try_lock(descriptor, shared):
                if if_taken:
                    raise BlockingIOError(if_taken)
                time.sleep(_RETRY_SECONDS)
            elif _is_still_at(descriptor, path):
                yield
                return
        finally:
            os.close(descriptor)


def _is_still_at(descriptor: int, path: str) -> bool:
    """A lock on a file that its last holder has deleted keeps nobody out."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    return False


def _try_lock(descriptor: int, shared: bool) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            if not shared:  # Windows has no shared lock
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
            raise
        warnings.warn("this file system has no locks, so nothing keeps two jobs off one output", stacklevel=1)
    return True
