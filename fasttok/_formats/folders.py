"""The places that hold a tokenizer's files: a folder, or a repository of the model hub."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any

from fasttok._parsing.files import PACKED_SUFFIXES, plain_name, read_bytes

_LOG_IN = "run `hf auth login` or set HF_TOKEN"


class Folder(ABC):
    """Files by name. Callers pass fixed names and those that `names` gives, never one from a file."""

    label: str

    @abstractmethod
    def find(self, name: str) -> str | None:
        """Return the local path of a file, or None if there is no such file."""

    @abstractmethod
    def names(self, subfolder: str = "") -> list[str]:
        """List the files, in order."""

    @abstractmethod
    def nothing_found(self, wanted: str) -> OSError:
        """Word the error for a folder with none of the `wanted` files."""

    def fetch(self, name: str) -> bytes | None:
        """Return the content of a file, or None if there is no such file."""
        path = self.find(name)
        return None if path is None else read_bytes(path)


class LocalFolder(Folder):
    """A folder whose files may be compressed."""

    def __init__(self, path: str) -> None:
        self.label = path

    def find(self, name: str) -> str | None:
        # A link to nothing counts, so that reading it fails and no other file takes its place.
        paths = (os.path.join(self.label, name + suffix) for suffix in ("", *PACKED_SUFFIXES))
        return next(filter(os.path.lexists, paths), None)

    def names(self, subfolder: str = "") -> list[str]:
        path = os.path.join(self.label, subfolder) or os.curdir
        return sorted(set(map(plain_name, os.listdir(path)))) if os.path.isdir(path) else []

    def nothing_found(self, wanted: str) -> OSError:
        return FileNotFoundError(f"{self.label}: this folder holds no tokenizer file ({wanted})")


class HubFolder(Folder):
    """A model's files, through the shared cache of `huggingface_hub`."""

    def __init__(self, name: str, subfolder: str | None, **options: Any) -> None:
        self.label, self.subfolder, self.options = name, subfolder, options
        self.found: dict[str, str | None] = {}
        self.snapshot: str | None = None  # the cache's folder for the commit that the first file came from
        self.outage: str | None = None  # why the hub could not be asked; after that, only the cache is

    def find(self, name: str) -> str | None:
        if not self.found and not self.options["local_files_only"]:
            self._check_connection(name)
        if name not in self.found:
            self.found[name] = path = None if self._is_known_absent(name) else self._download(name)
            if path is not None and self.snapshot is None:
                self.snapshot = os.path.dirname(path)
                # All files come from one commit, and cached ones need no further request.
                self.options["revision"] = self.snapshot.rpartition(f"snapshots{os.sep}")[2].split(os.sep)[0]
        return self.found[name]

    def _is_known_absent(self, name: str) -> bool:
        """Tell whether the cache has noted that the commit in use lacks a file."""
        from huggingface_hub import try_to_load_from_cache

        if self.snapshot is None:
            return False
        path = "/".join(filter(None, [self.subfolder, name]))
        noted = try_to_load_from_cache(self.label, path, self.options["cache_dir"], self.options["revision"])
        return not isinstance(noted, str | None)

    def _check_connection(self, name: str) -> None:
        """Ask once, because in an outage a download retries for half a minute, even of a side file."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(self.label, name, subfolder=self.subfolder, revision=self.options["revision"])
        try:
            get_hf_file_metadata(url, token=self.options["token"])
        except Exception as error:
            if (status := _status_of(error)) is not None and status < 500:
                return
            if self.options["force_download"]:
                raise self._failure(name, error) from error
            self._go_offline(error)

    def _go_offline(self, cause: object) -> None:
        self.outage = self.outage or _first_line(cause)
        self.options |= {"local_files_only": True, "force_download": False}

    def _download(self, name: str) -> str | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return str(hf_hub_download(self.label, name, subfolder=self.subfolder, **self.options))
        except errors.LocalEntryNotFoundError as error:
            self._judge_failure(name, error.__cause__)
        except errors.EntryNotFoundError:
            pass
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
            raise self._failure(name, error) from error
        return None

    def _judge_failure(self, name: str, cause: BaseException | None) -> None:
        """Raise unless a file that could not be had is absent, or only the cache is asked.

        Mirrors answer with a bare status, where the hub says what is missing.
        """
        status = _status_of(cause)
        if self.options["local_files_only"]:
            self._go_offline("local_files_only is set")
        elif status in (401, 403) and self.snapshot is None:
            raise self._refusal(f"the model hub denies access (HTTP {status})") from None
        elif status not in (403, 404):
            raise self._failure(name, cause) from cause

    def _failure(self, name: str, cause: object) -> OSError:
        return ConnectionError(f"{self.label}: could not download {name}: {_first_line(cause)}")

    def _refusal(self, cause: str) -> OSError:
        return PermissionError(f"{self.label}: {cause}; ask for access on its page, then {_LOG_IN}")

    def names(self, subfolder: str = "") -> list[str]:
        from huggingface_hub import HfApi

        if not self.options["local_files_only"]:
            folder = "/".join(filter(None, [self.subfolder, subfolder]))
            try:
                entries = HfApi(token=self.options["token"]).list_repo_tree(
                    self.label, folder or None, revision=self.options["revision"]
                )
                return sorted(entry.path.rpartition("/")[2] for entry in entries)
            except Exception:  # No such folder, or a mirror that serves files but lists none.
                pass
        return [] if self.snapshot is None else LocalFolder(self.snapshot).names(subfolder)

    def nothing_found(self, wanted: str) -> OSError:
        if self.outage is not None:
            return ConnectionError(
                f"{self.label}: no such file or folder, nothing in the cache, "
                f"and the model hub could not be reached ({self.outage})"
            )
        return FileNotFoundError(
            f"{self.label}: no such file or folder, and the hub has no tokenizer file of it ({wanted})"
        )


def _status_of(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _first_line(error: object) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
