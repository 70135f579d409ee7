"""Reading a URL: every request is tried again if it fails in passing, and checked to be of one version."""

from __future__ import annotations

import io
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from fasttok._base.urls import is_web, without_secrets
from fasttok._sources.blocks import changed
from fasttok._sources.retries import STALL_SECONDS, retrying
from fasttok._sources.stream import Stream, decompressed
from fasttok.errors import InputError

_MAX_HELD_BYTES = 5 << 20  # from a server without ranges, so that a small table can be read
_STEP_BYTES = 1 << 20
_HUB_CHECK_SECONDS = 10  # the hub counts a look at a file against a much lower rate than a download
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "LastModified", "Last-Modified", "created")
# The open files of these systems share one position or one connection, so threads must take turns.
_TAKING_TURNS = {"tar", "libarchive", "ftp", "sftp", "ssh"}
_TURN = threading.RLock()


def stamp_of(details: Mapping[str, Any]) -> str:
    """Pick what changes with a file's content out of its fsspec details or its HTTP headers."""
    return next((str(details[key]) for key in _STAMPS if key in details), "")


class Remote(NamedTuple):
    """One version of a file in an fsspec file system."""

    url: str
    system: Any
    path: str
    size: int | None
    stamp: str
    has_ranges: bool  # any range is quick to get
    encoding: str = ""  # with which a web server compresses it, though asked not to

    def open(self) -> BinaryIO:
        if self.size is not None and (self.has_ranges or not is_web(self.url)):
            return _RemoteFile(self)  # type: ignore[return-value]
        steps = _RemoteFile(self).download(0, self.size)
        if self.encoding:
            steps = decompressed(Stream.of(steps), self.encoding)
        elif self.size is not None and self.size <= _MAX_HELD_BYTES:
            return io.BytesIO(b"".join(steps))
        return io.BufferedReader(Stream.of(steps))


@contextmanager
def _get(
    system: Any, url: str, start: int, stop: int | None, step_bytes: int = _STEP_BYTES
) -> Iterator[tuple[Any, Iterator[bytes]]]:
    """Send a request in fsspec's session, and give the reply and its body.

    fsspec's own files hide the reply's headers, and so cannot tell two versions of a file apart.
    """
    import aiohttp
    from fsspec.asyn import sync

    options = {**system.kwargs, "auto_decompress": False}
    if "timeout" not in system.client_kwargs:  # by default aiohttp ends any download after five minutes
        limits = aiohttp.ClientTimeout(None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)
        options.setdefault("timeout", limits)
    if stop:
        options["headers"] = {**options["headers"], "Range": f"bytes={start}-{stop - 1}"}

    async def send() -> tuple[Any, bytes]:
        reply = await (await system.set_session()).get(system.encode_url(url), **options)
        if reply.status != 416:  # which is the answer to any range of an empty file
            reply.raise_for_status()
        return reply, await _read_step(reply.content, step_bytes)

    reply, first = sync(system.loop, send)
    try:
        rest = iter(partial(sync, system.loop, _read_step, reply.content, step_bytes), b"")
        yield reply, chain([first], rest)
    finally:
        system.loop.call_soon_threadsafe(reply.release)


async def _read_step(body: Any, n_bytes: int) -> bytes:
    """Take bytes as they arrive, since aiohttp drops those that it holds when the connection breaks."""
    step = []
    try:
        while n_bytes > 0 and (data := await body.readany()):
            step.append(data)
            n_bytes -= len(data)
    except Exception:
        if not step:  # otherwise the next call raises it
            raise
    return b"".join(step)


def _described(url: str, system: Any, reply: Any) -> Remote:
    headers, is_range = reply.headers, reply.status == 206
    length = headers.get("Content-Range" if is_range else "Content-Length", "").rpartition("/")[2]
    encoding = headers.get("Content-Encoding", "").lower().replace("identity", "").removeprefix("x-")
    size = int(length) if length.isdecimal() and not encoding else None
    stamp = headers.get("ETag") or headers.get("Last-Modified", "")
    return Remote(url, system, url, size, stamp, is_range and size is not None, encoding)


def describe_web_file(url: str, system: Any) -> Remote:
    """Ask for the first byte, which shows whether ranges work. A signed URL allows no HEAD request."""

    def ask(stop: int | None) -> tuple[Remote, str]:
        with _get(system, url, 0, stop, step_bytes=0) as (reply, _):
            if reply.status != 416 or not stop:
                return _described(url, system, reply), reply.content_type
        return ask(None)

    remote, media_type = retrying(url, lambda: ask(1))
    name = without_secrets(url)
    is_wanted = re.search(r"//.*/.*\.(x?html?|txt|md)$", name, re.IGNORECASE)
    if media_type == "text/html" and not is_wanted and _is_page(remote):
        raise InputError(
            f"{name} gives a web page, such as a folder's index or a login form; name each file's own URL"
        )
    if remote.encoding not in ("", "gzip", "zstd"):
        raise InputError(f"{name}: the server compresses it with {remote.encoding}; download the file first")
    return remote


def _is_page(remote: Remote) -> bool:
    """Look, since some servers call everything HTML."""
    with remote.open() as file:
        return bool(re.match(rb"(\xef\xbb\xbf)?\s*<", file.read(512)))


class _RemoteFile(io.RawIOBase):
    spare_bytes = (1 << 18, 16 << 20)  # how much a stream reads ahead, at first and at most

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._position = 0
        self._file: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._remote.size or 0)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, end = self._position, self._remote.size or 0
        stop = end if size < 0 else min(start + size, end)
        data = b"".join(self.download(start, stop)) if start < stop else b""
        self._position += len(data)
        return data

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()
        super().close()

    def download(self, start: int, stop: int | None) -> Iterator[bytes]:
        """Yield a range, and after a failure go on from the byte reached."""
        request = self._from_web if is_web(self._remote.url) else self._from_store
        steps: Iterator[bytes] | None = None

        def next_step() -> bytes:
            nonlocal steps
            steps = steps or request(start, stop)
            try:
                if not (data := next(steps, b"")) and stop is not None and start < stop:
                    raise ConnectionError("the reply ended early")
            except Exception:
                steps = self._file = None
                raise
            return data

        while data := retrying(self._remote.url, next_step, is_known=True):
            start += len(data)
            yield data

    def _from_web(self, start: int, stop: int | None) -> Iterator[bytes]:
        remote = self._remote
        if start == stop:
            return
        with _get(remote.system, remote.url, start, stop if remote.has_ranges else None) as (reply, body):
            now = _described(remote.url, remote.system, reply)
            if reply.status == 416 or now.encoding != remote.encoding or now.size not in (None, remote.size):
                raise changed()
            if now.stamp != remote.stamp:
                raise changed()
            # A server may send more than was asked for, up to the whole file.
            first = re.search(r"\d+", reply.headers.get("Content-Range", "")) if reply.status == 206 else None
            at = int(first[0]) if first else 0
            if at > start:
                raise ConnectionError("the server sent another range than was asked for")
            for data in body:
                if wanted := data[max(start - at, 0) : None if stop is None else stop - at]:
                    yield wanted
                at += len(data)
                if stop is not None and at >= stop:
                    return

    def _from_store(self, start: int, stop: int | None) -> Iterator[bytes]:
        while stop is None or start < stop:
            end = stop or start + _STEP_BYTES
            with _turn_at(self._remote.system):
                try:
                    data = self._read_range(start, end)
                finally:  # a range past the end of a file that has shrunk fails in many ways
                    self._check_version(is_last=end == self._remote.size)
            if not data:
                return
            start += len(data)
            yield data

    def _read_range(self, start: int, end: int) -> Any:
        system, path = self._remote.system, self._remote.path
        # An object store gives a range in one request. A file in an archive is slow to seek anew.
        if self._remote.has_ranges and (system.async_impl or "memory" in system.protocol):
            return system.cat_file(path, start=start, end=end)
        self._file = self._file or system.open(path, "rb", cache_type="none")
        if self._file.tell() != start:
            self._file.seek(start)
        return self._file.read(end - start)

    def _check_version(self, *, is_last: bool) -> None:
        remote = self._remote
        if remote.url.startswith("hf://"):
            if not is_last and time.monotonic() < vars(remote.system).get("_next_check", 0):
                return
            remote.system._next_check = time.monotonic() + _HUB_CHECK_SECONDS
            details = remote.system.info(remote.path, refresh=True)
        else:
            remote.system.invalidate_cache(remote.path)
            details = remote.system.info(remote.path)
        if not _is_same_version(remote, details):
            raise changed()


def _turn_at(system: Any) -> Any:
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    return _TURN if _TAKING_TURNS.intersection(protocols) else nullcontext()


def _is_same_version(remote: Remote, details: Mapping[str, Any]) -> bool:
    """A listing and a look at one file may differ in their keys, in quotes, and in how they give a time."""
    values = [details[key] for key in _STAMPS if key in details]
    values += [value.timestamp() for value in values if isinstance(value, datetime)]
    stamps = {str(value).strip('"') for value in values}
    return details.get("size") == remote.size and (not stamps or remote.stamp.strip('"') in {"", *stamps})
