"""Reading a stored corpus back."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.lazy import cached_property
from fasttok._base.ragged import RaggedIds
from fasttok._base.urls import StorageOptions
from fasttok._base.wording import counted
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.layout.ranges import edges_of, take
from fasttok._corpus.layout.remote import locate
from fasttok._corpus.options import job_number
from fasttok._corpus.read.batches import Batches
from fasttok._corpus.read.datasets import to_dataset
from fasttok._corpus.read.origins import Origin, Origins, kept_fields
from fasttok._corpus.read.split import StoredSplit, position_of
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.windows import Windows


def open_corpus(path: StrPath, *, split: str | None = None, storage_options: StorageOptions = None) -> Corpus:
    """Open a corpus that `encode_corpus` or `mix_corpora` wrote, in any format, with all its shards.

    Parameters
    ----------
    path : path or URL
        The job's output, one of its shards, or its manifest.
    split : {"train", "val"}, optional
        By default, the one that `path` names.
    storage_options : dict, optional
        For the fsspec file system of a URL, of which only the ranges that are asked for are read.

    Examples
    --------
    >>> import fasttok, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> tok, out = fasttok.Tokenizer.from_pretrained("bytes"), f"{folder.name}/out.npy"
    >>> _ = fasttok.encode_corpus(tok, texts=["ab", "cde"], output=out, add_special_tokens=False)
    >>> corpus = fasttok.open_corpus(out)
    >>> len(corpus), tok.decode(corpus[1]), [tok.decode(window) for window in corpus.windows(2)]
    (2, 'cde', ['ab', 'cd'])
    >>> del corpus; folder.cleanup()
    """
    manifest, named_split = find_manifest(path, storage_options)
    return Corpus(manifest.path, split or named_split, storage_options)


class Corpus:
    """The documents of one split. `open_corpus` makes one; it pickles as its path.

    If its job is run again meanwhile, it goes on giving the old documents, or raises `InputError`.

    Attributes
    ----------
    n_tokens : int
        The documents' ids, without padding.
    manifest : dict
    """

    def __init__(self, manifest_path: StrPath, split: str, storage_options: StorageOptions = None) -> None:
        self._files = StoredFiles(locate(manifest_path, storage_options))
        self._split, self._storage_options = StoredSplit(self._files, split), storage_options
        self.manifest: dict[str, Any] = json.loads(self._files.text)
        self.n_tokens: int = self._files.manifest.splits[split].n_tokens

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._files.location.path, self._split.name, self._storage_options
        return Corpus, arguments, {"checksum": self._files.checksum}

    def __setstate__(self, state: dict[str, int]) -> None:
        if state["checksum"] != self._files.checksum:
            raise self._files.changed()

    def __repr__(self) -> str:
        sizes = f"{counted(len(self), 'document')}, {counted(self.n_tokens, 'token')}"
        return f"<Corpus {self._files.location}: {sizes}>"

    def __len__(self) -> int:
        return self._split.n_documents

    @overload
    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> RaggedIds: ...
    def __getitem__(self, index: SupportsIndex | slice) -> NDArray[Any] | RaggedIds:
        """Return a document's ids, in the stored type; or for a slice, those of several as uint32."""
        if not isinstance(index, slice):
            return self._split.ids(*self._span(index))
        chosen = range(len(self))[index]
        if chosen.step == 1 and chosen:
            starts, ends = self._split.spans(chosen.start, chosen.stop)
            ids = take(self._split.ids(int(starts[0]), int(ends[-1])), starts - starts[0], ends - starts)
            return RaggedIds(ids.astype(np.uint32, copy=False), edges_of(ends - starts))
        rows = [self[number].astype(np.uint32) for number in chosen]
        return RaggedIds(np.concatenate([np.empty(0, np.uint32), *rows]), edges_of([*map(len, rows)]))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        """Where each document begins among the stored ids of all shards, and where the last one ends."""
        return self._split.bounds(0, len(self) + 1)

    @property
    def ids(self) -> NDArray[Any]:
        """All stored ids as one flat array. A corpus in shards has none; use `windows`."""
        if len(self._split.shards) > 1:
            raise ValueError(
                f"the ids are in {len(self._split.shards)} shards; read them by document or by window"
            )
        return self._split.ids(0, self._split.n_ids)

    def mask(self, index: SupportsIndex) -> NDArray[np.uint8]:
        """Return the loss mask of a conversation: 1 where its id is trained on."""
        return self._split.mask(*self._span(index))

    def locate(self, position: SupportsIndex) -> int:
        """Return the index of the document that holds a position of the stored ids, over all shards."""
        place = position_of(position, self._split.n_ids, "position")
        index = self._split.first_document_after(place) - 1
        if place >= self._span(index)[1]:
            raise ValueError(f"position {place} is padding, after document {index}")
        return index

    def origin(self, index: SupportsIndex) -> Origin:
        """Return the ``file`` that a document came from, and its ``line`` or row there, counted from 1.

        Raises ValueError, with the reason, for a corpus of the first release whose files cannot tell.
        """
        return self._origins.find(self._number(index))

    def metadata(self, index: SupportsIndex) -> dict[str, Any]:
        """Return the fields of a document's record that the job's ``keep`` named."""
        return kept_fields(self._files, self._number(index))

    def windows(
        self,
        length: int | None = None,
        *,
        stride: int | None = None,
        details: bool = False,
        labels: bool = False,
    ) -> Windows:
        """Return the full windows of the stored ids, as a dataset for a PyTorch ``DataLoader``.

        Parameters
        ----------
        length : int, optional
            By default, the job's ``seq_len``.
        stride : int, optional
            From one window's start to the next. By default, `length`.
        details : bool
            Give a dict in place of an int64 array: ``input_ids``, ``position_ids`` that restart at
            each document, and ``loss_mask``, which is 0 on padding and on what chat data masks out.
        labels : bool
            Give that dict with ``labels`` too: the ids, not shifted, and -100 where ``loss_mask`` is 0.
        """
        if self._files.manifest.counts.get("n_pairs"):
            raise ValueError(
                f"{self._files.location} holds preference pairs, and a window would run a rejected answer on "
                "from a chosen one; use to_dataset(), or corpus[i] with corpus.mask(i)"
            )
        if length is None and not self._split.seq_len:
            raise ValueError("windows needs a length, since the corpus was stored without seq_len")
        length = job_number("length", self._split.seq_len if length is None else length, 1, 1 << 62)
        stride = job_number("stride", length if stride is None else stride, 1, 1 << 62)
        return Windows(self, length, stride, details or labels, labels)

    def batches(
        self,
        batch_size: int,
        length: int | None = None,
        *,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        details: bool = False,
        labels: bool = False,
    ) -> Batches:
        """Iterate over one epoch of shuffled windows, as int64 arrays of shape ``(batch_size, length)``.

        No window comes twice, on any rank, and every rank gets equally many full batches; the few windows
        that are left over are not used. The order is the same on every machine and in every version.

        Parameters
        ----------
        batch_size : int
            The windows in one rank's batch.
        length, details, labels
            As in `windows`. With either of the last two, a batch is a dict of such arrays.
        seed : int
            Give all ranks the same, and each epoch another.
        rank, world_size : int
            Take share `rank`, from 0, of `world_size`.
        start : int
            How many batches this rank has had already. They are not read again.

        Returns
        -------
        iterator
            Its ``len`` is the number of batches still to come.

        Examples
        --------
        >>> import fasttok, tempfile
        >>> folder = tempfile.TemporaryDirectory()
        >>> tok, out = fasttok.Tokenizer.from_pretrained("bytes"), f"{folder.name}/out.npy"
        >>> _ = fasttok.encode_corpus(tok, texts=["some text"] * 10, output=out)
        >>> [batch.shape for batch in fasttok.open_corpus(out).batches(2, 8, rank=1, world_size=2, start=1)]
        [(2, 8), (2, 8)]
        >>> folder.cleanup()
        """
        windows = self.windows(length, details=details, labels=labels)
        batch_size, world_size = (
            whole_number("batch_size", batch_size, 1),
            whole_number("world_size", world_size, 1),
        )
        rank, seed = (
            whole_number("rank", rank, 0, world_size - 1),
            whole_number("seed", seed, 0, (1 << 64) - 1),
        )
        n_per_step = batch_size * world_size
        n_steps = len(windows) // n_per_step
        if not n_steps:
            found = counted(len(windows), "window")
            warnings.warn(
                f"no batches: the corpus has {found}, and a step takes {n_per_step:,}", stacklevel=2
            )
        firsts = range(rank * batch_size, n_steps * n_per_step, n_per_step)
        return Batches(windows, seed, firsts[whole_number("start", start, 0, n_steps) :], batch_size)

    def to_dataset(self, *, packed: bool | None = None, cache_dir: StrPath | None = None) -> Any:
        """Return a ``datasets.Dataset`` with the columns that the trainers of `transformers` and TRL take.

        A row has ``input_ids`` and ``labels``, which are not shifted, and are -100 outside the loss mask.
        A preference pair has ``prompt_ids``, ``chosen_ids`` and ``rejected_ids``. No row has padding.

        Parameters
        ----------
        packed : bool, optional
            Give the stored rows in place of single documents, with the ``seq_lengths`` and ``position_ids``
            that keep their documents apart. By default, if the job had a ``seq_len``; pairs never are.
        cache_dir : path, optional
            Where to keep the data set, as an Arrow file that is mapped, and used again by later calls.
            By default that of over 8 million ids goes to the cache of `datasets`, and a smaller one stays
            in memory.
        """
        return to_dataset(self._split, packed, cache_dir)

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._files)

    def _number(self, index: SupportsIndex) -> int:
        position = position_of(index, len(self), "document")
        return int(self._split.numbers(position, position + 1)[0])

    def _span(self, index: SupportsIndex) -> tuple[int, int]:
        return self._split.span(position_of(index, self._split.n_documents, "document"))
