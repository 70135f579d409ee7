"""Running units on Dask. Workers get paths and the tokenizer, write parts, and send nothing back."""

from __future__ import annotations

import functools
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fasttok._base.extras import import_extra
from fasttok._base.threads import count_threads
from fasttok._corpus.write.encoder import DocumentEncoder
from fasttok._corpus.write.encoders import make_encoder
from fasttok._corpus.write.plan import Unit
from fasttok._corpus.write.runner import Advance, run_shared_unit


@contextmanager
def connected(client: Any, scheduler: str | None) -> Iterator[Any]:
    """Give the caller's client, or one for the address that lasts as long as the block."""
    if scheduler is None:
        yield client
        return
    if not scheduler:  # Dask would start a cluster of its own
        raise ValueError("the scheduler's address is empty")
    with import_extra("distributed", "a job on Dask").Client(scheduler, set_as_default=False) as own:
        yield own


def run_on_dask(
    client: Any, encoder: DocumentEncoder, tasks: dict[Path, Unit], threads: int | None, advance: Advance
) -> None:
    distributed = import_extra("distributed", "a job on Dask")
    # A task, not `scatter`: the scheduler can compute it again when the workers that held it are gone.
    payload = client.submit(bytes, zlib.compress(pickle.dumps((encoder.tok, encoder.options)), 1), pure=False)
    futures = client.map(
        _run_task,
        list(tasks),
        [SimpleNamespace(unit=unit) for unit in tasks.values()],  # Dask would search a tuple for tasks
        payload=payload,
        threads=threads,
        pure=False,
    )
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            advance(future.result())
    except distributed.KilledWorker as error:
        raise RuntimeError(f"a unit killed every worker that tried it; --resume goes on: {error}") from None
    finally:
        client.cancel([payload, *futures])


@functools.lru_cache(maxsize=1)
def _load_encoder(payload: bytes) -> DocumentEncoder:
    return make_encoder(*pickle.loads(zlib.decompress(payload)))


def _run_task(folder: Path, work: SimpleNamespace, payload: bytes, threads: int | None) -> int:
    if not folder.parent.is_dir():
        raise FileNotFoundError(f"a worker cannot see {folder.parent}; the output must be on shared storage")
    run_shared_unit(_load_encoder(payload), work.unit, folder, count_threads(threads), lambda _: None)
    return int(work.unit.size)
