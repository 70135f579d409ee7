"""Which failures of a request pass, and how those that last are worded."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import tenacity

from fasttok._base.urls import without_secrets
from fasttok._sources.blocks import BadFile, changed
from fasttok.errors import InputError

T = TypeVar("T")

RETRY_SECONDS = (0.25, 0.5, 1, 2, 4, 8)  # the pauses between tries that bring no byte
STALL_SECONDS = 60
_N_BLIND_RETRIES = 2  # where no server has answered yet, the address is more likely wrong than the network
# Each store's client has errors of its own, which are known here by name so that none need be imported.
_PASSING_NAMES = re.compile(r"Connect|Timeout|Payload|Incomplete|Protocol|Streaming|^http\w+\.ReadError")
_PASSING_NUMBERS = (errno.EBUSY, errno.EAGAIN, errno.EIO, getattr(errno, "EREMOTEIO", errno.EIO))


def retrying(url: str, call: Callable[[], T], *, is_known: bool = False) -> T:
    """Make a request about a URL, which `is_known` if its server has answered before."""

    def gives_up(state: Any) -> bool:
        has_answered = is_known or _status(state.outcome.exception())
        return bool(state.attempt_number > (len(RETRY_SECONDS) if has_answered else _N_BLIND_RETRIES))

    retry = tenacity.Retrying(
        stop=gives_up, wait=_pause, retry=tenacity.retry_if_exception(_is_passing), reraise=True
    )
    try:
        return retry(call)
    except (BadFile, InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise _worded(without_secrets(url), error, retry.statistics["attempt_number"]) from None


def _cause(error: BaseException) -> BaseException:
    """Look behind FileNotFoundError, which is fsspec's name for any failure on the web."""
    return error.__cause__ or error if isinstance(error, FileNotFoundError) else error


def _status(error: BaseException) -> int | None:
    """Return the HTTP status in an error of aiohttp, requests or httpx."""
    error = _cause(error)
    status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def _is_passing(error: BaseException) -> bool:
    if status := _status(error):
        return status >= 500 or status in (408, 429)
    error = _cause(error)
    names = [f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__]
    return getattr(error, "errno", None) in _PASSING_NUMBERS or any(map(_PASSING_NAMES.search, names))


def _pause(state: Any) -> float:
    error = _cause(state.outcome.exception())
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    asked = str(headers.get("Retry-After", ""))
    usual = RETRY_SECONDS[min(state.attempt_number, len(RETRY_SECONDS)) - 1]
    return max(usual, min(int(asked), STALL_SECONDS) if asked.isdecimal() else 0)


def _worded(name: str, error: Exception, n_tries: int) -> Exception:
    """A library's own words may hold the URL's secrets."""
    status, cause = _status(error), _cause(error)
    reason = re.sub(r"\S*://\S*", lambda found: without_secrets(found[0]), str(cause) or type(cause).__name__)
    if status:
        reason = f"the server answered with status {status}"
    if _is_passing(error):
        return ConnectionError(errno.EIO, f"network error after {n_tries} tries: {reason}", name)
    if status or isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, reason if status else os.strerror(errno.ENOENT), name)
    if type(error).__name__ == "FileExpired":  # s3fs noticed first
        return changed()
    return OSError(errno.EACCES if isinstance(error, PermissionError) else errno.EIO, reason, name)
