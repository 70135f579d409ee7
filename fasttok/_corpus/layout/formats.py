"""The headers and indexes that each trainer reads; docs/layouts.md gives them byte for byte."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._corpus.layout.files import NPY_HEADER_BYTES, npy_header
from fasttok._corpus.options import JobOptions

MAX_INT32 = (1 << 31) - 1
_LLMC_HEADER_BYTES = 1024
_LLMC_MAGIC = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
_MEGATRON_TYPES = {"uint8": 1, "int32": 4, "int64": 5, "uint16": 8}


def ids_offset(format: str) -> int:
    return {"npy": NPY_HEADER_BYTES, "llmc": _LLMC_HEADER_BYTES}.get(format, 0)


def mask_offset(format: str) -> int:
    return 0 if format in ("raw", "datatrove") else NPY_HEADER_BYTES


def _shape(options: JobOptions, n_ids: int) -> tuple[int, ...]:
    return (n_ids // options.seq_len, options.seq_len) if options.seq_len else (n_ids,)


def ids_header(options: JobOptions, dtype: np.dtype[Any], n_ids: int) -> bytes:
    if options.format == "llmc":
        return struct.pack("<3i", *_LLMC_MAGIC[dtype.name], n_ids).ljust(_LLMC_HEADER_BYTES, b"\0")
    return npy_header(dtype, _shape(options, n_ids)) if options.format == "npy" else b""


def mask_header(options: JobOptions, n_ids: int) -> bytes:
    return npy_header(np.uint8, _shape(options, n_ids)) if mask_offset(options.format) else b""


def index_files(
    format: str, dtype: np.dtype[Any], lengths: NDArray[np.int64], tokenizer_name: str
) -> dict[str, list[Any]]:
    """Return the suffixes and contents of the files that list a shard's documents."""
    if format == "megatron":
        return {".idx": _megatron_index(dtype, lengths)}
    if format == "datatrove":
        n_ids = int(lengths.sum())
        metadata = f"{tokenizer_name}|{dtype.itemsize}\n{n_ids}\n{_rounded(n_ids)}T"
        return {".ds.index": [np.cumsum(lengths).astype(np.uint64)], ".ds.metadata": [metadata.encode()]}
    return {}


def _megatron_index(dtype: np.dtype[Any], lengths: NDArray[np.int64]) -> list[Any]:
    if len(lengths) and lengths.max() > MAX_INT32:
        raise ValueError(f"Megatron's index cannot hold a document of more than {MAX_INT32:,} tokens")
    sizes = lengths[lengths > 0]  # an empty document has no sequence
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, _MEGATRON_TYPES[dtype.name], len(sizes), len(lengths) + 1)
    offsets = (np.cumsum(sizes) - sizes) * dtype.itemsize
    return [header, sizes.astype(np.int32), offsets, np.append(0, np.cumsum(lengths > 0)).astype(np.int64)]


def _rounded(count: int) -> str:
    thousands = min((len(str(count)) - 1) // 3, 5)
    return f"{count / 1000**thousands:.3g} {('', 'k', 'M', 'G', 'T', 'P')[thousands]}"
