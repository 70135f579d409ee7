"""The output formats, one class each; docs/reference/stored-files.md gives them byte for byte."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._corpus.layout.files import NPY_HEADER_BYTES, npy_header

MAX_INT32 = (1 << 31) - 1
DTYPES = ("uint8", "uint16", "uint32", "int32", "int64")
Shape = tuple[int, ...]


class Format:
    """All that differs between formats. The defaults are bare ids, with a ``.npy`` mask beside them."""

    suffix = ".bin"
    dtypes: tuple[str, ...] = DTYPES
    wide_dtype = "uint32"
    n_narrow_ids = 1 << 16  # the largest vocabulary that gets uint16
    ids_offset, mask_offset = 0, NPY_HEADER_BYTES
    # Files that list a shard's documents. With any, documents stay whole, and `suffix` is not the user's.
    index_suffixes: tuple[str, ...] = ()

    def mask_suffix(self, ids_suffix: str) -> str:
        return ".mask.npy"

    def check_shard(self, n_ids: int) -> None:
        """Refuse a shard that is too long."""

    def ids_header(self, dtype: np.dtype[Any], shape: Shape) -> bytes:
        return b""

    def mask_header(self, shape: Shape) -> bytes:
        return npy_header(np.uint8, shape) if self.mask_offset else b""

    def indexes(self, dtype: np.dtype[Any], lengths: NDArray[np.int64], tokenizer: str) -> list[list[Any]]:
        """Return the buffers that make up each file of `index_suffixes`."""
        return []


class Npy(Format):
    suffix, ids_offset = ".npy", NPY_HEADER_BYTES

    def ids_header(self, dtype: np.dtype[Any], shape: Shape) -> bytes:
        return npy_header(dtype, shape)


class Raw(Format):
    mask_offset = 0

    def mask_suffix(self, ids_suffix: str) -> str:
        return ".mask" + ids_suffix


class Llmc(Format):
    dtypes, ids_offset = ("uint16", "uint32"), 1024

    def check_shard(self, n_ids: int) -> None:
        if n_ids > MAX_INT32:
            raise ValueError(f"an llm.c file holds at most {MAX_INT32:,} tokens; pass --shard-tokens")

    def ids_header(self, dtype: np.dtype[Any], shape: Shape) -> bytes:
        magic, version = (20240520, 1) if dtype == np.uint16 else (20240801, 7)
        return struct.pack("<3i", magic, version, np.prod(shape)).ljust(self.ids_offset, b"\0")


class Megatron(Format):
    dtypes, wide_dtype, n_narrow_ids = ("uint8", "uint16", "int32", "int64"), "int32", 65499
    index_suffixes = (".idx",)

    def indexes(self, dtype: np.dtype[Any], lengths: NDArray[np.int64], tokenizer: str) -> list[list[Any]]:
        if len(lengths) and lengths.max() > MAX_INT32:
            raise ValueError(f"Megatron's index cannot hold a document of more than {MAX_INT32:,} tokens")
        sizes = lengths[lengths > 0]  # an empty document has no sequence
        code = {"uint8": 1, "int32": 4, "int64": 5, "uint16": 8}[dtype.name]
        header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, code, len(sizes), len(lengths) + 1)
        offsets = (np.cumsum(sizes) - sizes) * dtype.itemsize
        firsts = np.append(0, np.cumsum(lengths > 0, dtype=np.int64))
        return [[header, sizes.astype(np.int32), offsets, firsts]]


class Datatrove(Format):
    suffix, dtypes, mask_offset = ".ds", ("uint16", "uint32"), 0
    index_suffixes = (".ds.index", ".ds.metadata")

    def mask_suffix(self, ids_suffix: str) -> str:
        return ".ds.loss"

    def indexes(self, dtype: np.dtype[Any], lengths: NDArray[np.int64], tokenizer: str) -> list[list[Any]]:
        n_ids = int(lengths.sum())
        thousands = min((len(str(n_ids)) - 1) // 3, 5)
        rounded = f"{n_ids / 1000**thousands:.3g} {('', 'k', 'M', 'G', 'T', 'P')[thousands]}T"
        metadata = f"{tokenizer}|{dtype.itemsize}\n{n_ids}\n{rounded}"
        return [[np.cumsum(lengths).astype(np.uint64)], [metadata.encode()]]


FORMATS = {"npy": Npy(), "raw": Raw(), "llmc": Llmc(), "megatron": Megatron(), "datatrove": Datatrove()}
