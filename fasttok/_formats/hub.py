"""A model's files on the hub, through the cache that `huggingface_hub` shares among libraries.

Which tokenizer a folder holds depends on the files that it lacks, too. So a file is present, absent or
in doubt: absent only if the hub has said so, now or earlier, and in doubt if it was never asked or
gave no answer. Doubt about a file that may change the ids is an error, and any other a warning.
"""

from __future__ import annotations

import os
import warnings
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors, utils

from fasttok._formats.folders import CONFIG_FILE, MAIN_FILES, Folder, LocalFolder

_LOG_IN = "run `hf auth login` or set HF_TOKEN"
_TOO_MANY_REQUESTS = 429
# The library notes a file's absence only if the answer names the commit, which a mirror's does not.
# Ours stand in this folder among its notes, where no other library takes them for the hub's word.
_OWN_NOTES = ".fasttok"


class HubFolder(Folder):
    """The files of one commit."""

    def __init__(self, name: str, subfolder: str | None = None, **options: Any) -> None:
        """The options are those of ``hf_hub_download``."""
        cache = os.path.expanduser(options.get("cache_dir") or constants.HF_HUB_CACHE)
        defaults = {"revision": None, "token": None, "force_download": False}
        self.label, self.subfolder = name, PurePath(subfolder or "").parts
        self.options: dict[str, Any] = defaults | options | {"cache_dir": cache}
        self.storage = Path(cache, "--".join(["models", *name.split("/")]))
        self.found: dict[str, str | None] = {}
        self.commit: str | None = None  # that of the first file found
        self.wants_offline = bool(options.get("local_files_only") or constants.HF_HUB_OFFLINE)
        self.outage: BaseException | None = None  # why the hub could not be asked; then only the cache is
        self.doubts: dict[str, BaseException | None] = {}  # each with why the hub gave no answer
        self.missed_by_mirror: list[str] = []
        if self.wants_offline:
            self.outage = ConnectionError("local_files_only or HF_HUB_OFFLINE is set")

    def find(self, name: str) -> str | None:
        if not self.found and self.outage is None:
            self._check_connection(name)
        if name not in self.found:
            self.found[name] = path = self._download(name) if self.outage is None else self._recall(name)
            if path is not None and self.commit is None:
                # All files come from one commit, and cached ones need no further request.
                self.commit = PurePath(path).parents[self._path(name).count("/")].name
                self.options["revision"] = self.commit
        return self.found[name]

    def names(self, subfolder: str = "") -> list[str]:
        if self.outage is None:
            try:
                entries = hub.HfApi(token=self.options["token"]).list_repo_tree(
                    self.label, self._path(subfolder) or None, revision=self.options["revision"]
                )
                return sorted(entry.path.rpartition("/")[2] for entry in entries)
            except Exception as error:  # No such folder, a mirror that lists no files, or an outage.
                if _is_outage(error):
                    self.doubts[f"{subfolder}/"] = error
        commit = self.commit or self.options["revision"] or "main"
        if (branch := self.storage / "refs" / commit).is_file():
            commit = branch.read_text()
        return LocalFolder(str(self.storage / "snapshots" / commit)).names(self._path(subfolder))

    def nothing_found(self, wanted: str) -> OSError:
        if cause := self.outage or self.doubts.get("/"):
            return ConnectionError(
                f"{self.label}: no such file or folder, nothing in the cache, "
                f"and the model hub could not be reached ({_describe(cause)})"
            )
        return FileNotFoundError(
            f"{self.label}: no such file or folder, and the hub has no tokenizer file of it ({wanted})"
        )

    def conclude(self) -> None:
        """After a tokenizer has loaded: note what the model lacks, and warn of what is in doubt."""
        for name in self.missed_by_mirror:
            note = self.storage / ".no_exist" / str(self.commit) / _OWN_NOTES / self._path(name)
            with suppress(OSError):  # The cache may be read-only.
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()
        if self.doubts:
            cause = next(iter(self.doubts.values()))
            warnings.warn(
                f"{self.label}: loaded without {', '.join(self.doubts)}, which the model may have; they are "
                f"not in the cache, and the model hub could not be asked for them ({_describe(cause)})",
                stacklevel=1,
            )

    def _path(self, name: str) -> str:
        return "/".join(filter(None, [*self.subfolder, name]))

    def _check_connection(self, name: str) -> None:
        """Ask once, because in an outage a download retries for half a minute, even of an absent file."""
        url = hub.hf_hub_url(self.label, self._path(name), revision=self.options["revision"])
        token = self.options["token"]
        try:
            if hub.__version__.startswith("0."):  # There the call below retries too.
                headers, timeout = utils.build_hf_headers(token=token), constants.HF_HUB_ETAG_TIMEOUT
                utils.hf_raise_for_status(hub.get_session().head(url, headers=headers, timeout=timeout))
            if hub.get_hf_file_metadata(url, token=token).commit_hash is None:
                self.outage = ConnectionError("something else answers in its place")
        except Exception as error:
            if _is_outage(error):
                self.outage = error

    def _download(self, name: str) -> str | None:
        if self.commit is not None and self._is_noted(self._path(name)):
            return None
        try:
            return str(hub.hf_hub_download(self.label, self._path(name), **self.options))
        except errors.LocalEntryNotFoundError as error:
            cause = error.__cause__ or error
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise self._refusal("this model is gated") from None
        except errors.RepositoryNotFoundError:
            raise FileNotFoundError(
                f"{self.label}: no such file or folder, and no such model on the hub; "
                f"for a private one, {_LOG_IN}"
            ) from None
        except errors.RevisionNotFoundError:
            raise FileNotFoundError(
                f"{self.label}: no revision {self.options['revision']!r} on the hub"
            ) from None
        except Exception as error:
            if isinstance(error, OSError) and error.errno is not None:  # the cache cannot be written
                raise
            # The errors of its HTTP client have no common base, and the client changes between versions.
            cause = error.__cause__ if self.options["force_download"] and error.__cause__ else error
        if _status_of(cause) == 404:  # Mirrors answer with a bare status, where the hub says what is missing.
            self.missed_by_mirror.append(name)
        elif not self._is_absent(name):
            if _status_of(cause) in (401, 403) and self.commit is None:
                raise self._refusal(f"the model hub denies access ({_describe(cause)})") from None
            raise self._failure(name, cause) from cause
        elif self.commit is None:  # The cached commit lacks the file. A newer one may have it.
            self.outage = cause
        return None

    def _recall(self, name: str) -> str | None:
        """Answer from the cache alone."""
        if not self.options["force_download"]:
            if isinstance(path := self._cached(self._path(name)), str):
                return path
            if self._is_absent(name):
                return None
            if not self._decides_ids(name):
                if not self.wants_offline:
                    self.doubts[name] = self.outage
                return None
            if self.wants_offline:  # The user asks for the cache as it is.
                self.doubts[name] = self.outage
                return None
        if _status_of(self.outage) == _TOO_MANY_REQUESTS:  # The library, from 1.0 on, waits as the hub asks.
            self.outage = None
            return self._download(name)
        if not (self.storage / "snapshots").exists():
            raise self.nothing_found(name)
        raise self._failure(name, self.outage) from self.outage

    def _decides_ids(self, name: str) -> bool:
        """Tell whether a file matters enough that no tokenizer should be made in doubt of it.

        Other libraries fill the cache too, and they ask only for the files that they can use.
        """
        if name in (MAIN_FILES[0], CONFIG_FILE):
            return True
        return not (self.found.get(MAIN_FILES[0]) or name in MAIN_FILES or name.endswith(".jinja"))

    def _cached(self, path: str) -> object:
        """Return a cached file's path, None if the cache knows nothing, or else a sign of its absence."""
        return hub.try_to_load_from_cache(
            self.label, path, self.options["cache_dir"], self.options["revision"]
        )

    def _is_noted(self, path: str) -> bool:
        return not isinstance(self._cached(path), str | None)

    def _is_absent(self, name: str) -> bool:
        """Tell whether the cache knows that the model lacks a file."""
        path = self._path(name)
        if self._is_noted(path) or self._is_noted(f"{_OWN_NOTES}/{path}"):
            return True
        try:  # `snapshot_download` stores the list of files, in newer versions.
            files = hub.get_cached_repo_tree(
                self.label, revision=self.options["revision"], cache_dir=self.options["cache_dir"]
            )
        except Exception:
            return False
        return all(file.path != path for file in files)

    def _failure(self, name: str, cause: BaseException | None) -> OSError:
        return ConnectionError(f"{self.label}: could not download {name}: {_describe(cause)}")

    def _refusal(self, cause: str) -> OSError:
        return PermissionError(f"{self.label}: {cause}; ask for access on its page, then {_LOG_IN}")


def _status_of(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _is_outage(error: BaseException) -> bool:
    """Tell whether an error says nothing about the model. 501 is a mirror that lacks the call."""
    status = _status_of(error)
    return status is None or status in (408, _TOO_MANY_REQUESTS) or (status >= 500 and status != 501)


def _describe(error: BaseException | None) -> str:
    if status := _status_of(error):
        return f"HTTP {status}"
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
