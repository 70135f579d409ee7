"""From a block of documents to what a part stores. It runs on any thread, and keeps no state."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts, RaggedIds
from fasttok._core.io.rows import frame_rows, hash_rows
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import Tally
from fasttok._corpus.write.frame import choose_frame
from fasttok._sources.blocks import Block, Reject

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

Ints = NDArray[np.int64]
_NO_ROWS: Ints = np.empty(0, np.int64)


class Encoded(NamedTuple):
    ids: NDArray[Any]  # framed, in the stored type
    ends: Ints  # of each document, in `ids`
    mask: NDArray[np.uint8] | None
    is_val: NDArray[np.bool_] | None
    tally: Tally
    rejects: list[Reject]
    n_lines: int
    continues: bool
    is_unfinished: bool


class DocumentEncoder:
    def __init__(self, tok: Tokenizer, options: JobOptions) -> None:
        self.tok = tok
        self.options = options
        self.dtype = options.choose_dtype(tok._spec.n_ids)
        self.frame = choose_frame(tok, options)
        self._pipe = tok._pipeline
        self._unknown_id = tok._spec.model._unknown_id
        is_end_expected = options.special_text == "match" or self.frame.is_in_pipeline
        self._unwanted_id = None if is_end_expected else self.frame.eos_id
        self.reading = options.reading
        if not self.frame.is_in_pipeline:
            self.reading = self.reading._replace(find_cut=self._pipe.find_cut)

    def describe(self) -> dict[str, Any]:
        """Return all that the tokenizer contributes to the stored ids."""
        from fasttok._formats import fingerprint

        return {
            "fingerprint": fingerprint(self.tok._spec),
            "n_ids": self.tok._spec.n_ids,
            "prefix_ids": list(self.frame.prefix),
            "suffix_ids": list(self.frame.suffix),
            "eos_token": self.frame.eos_token if self.options.eos else None,
            "eos_id": self.frame.eos_id if self.options.eos else None,
            "pad_id": self.frame.pad_id if self.options.seq_len else None,
        }

    def encode(self, block: Block, first_row: int) -> Encoded:
        """Encode a block. `first_row` fixes the random stream of a tokenizer that samples."""
        n_read = len(block.texts) + len(block.rejects)
        rows, special = self._encode_rows(block, first_row)
        ended = _rows_with(rows, self._unwanted_id)
        if self.options.special_text == "error" and (len(special) or len(ended)):
            causes = dict.fromkeys(ended.tolist(), f"the text gives the id of {self.frame.eos_token!r}")
            block = without_rows(block, causes | dict.fromkeys(special.tolist(), SPECIAL_TEXT_CAUSE))
            rows, special = self._encode_rows(block, first_row)
            ended = _NO_ROWS
        prefix = () if block.continues else self.frame.prefix
        suffix = () if block.is_unfinished else self.frame.suffix
        ids, ends = rows.ids.astype(self.dtype, copy=False), rows.bounds[1:]
        if prefix or suffix:
            ids = frame_rows(ids, rows.bounds, prefix, suffix)
            ends = ends + np.arange(1, len(ends) + 1) * (len(prefix) + len(suffix))
        tally = self._tally(block, rows.ids, len(ids), n_read)
        tally = replace(tally, n_with_special_text=len(special), n_with_end_id=len(ended))
        return self._result(block, ids, ends, None, tally)

    def _encode_rows(self, block: Block, first_row: int) -> tuple[RaggedIds, Ints]:
        """Return the ids, and the rows in which special-token text stayed text."""
        as_text = self.options.special_text != "match"
        if len(block.texts) and (block.continues or block.is_unfinished):
            data = block.texts.data
            ids, held = self._pipe.encode_slice(
                data, continues=block.continues, split_special=as_text, threads=1
            )
            return RaggedIds(ids, np.array([0, len(ids)])), np.zeros(int(held and as_text), np.int64)
        add = self.frame.is_in_pipeline
        if as_text:
            return self._pipe.encode_plain_rows(
                block.texts, add_special_tokens=add, threads=1, first_row=first_row
            )
        return self._pipe.encode_rows(
            block.texts, add_special_tokens=add, threads=1, first_row=first_row
        ), _NO_ROWS

    def _tally(self, block: Block, own_ids: NDArray[Any], n_tokens: int, n_read: int) -> Tally:
        n_unknown = 0 if self._unknown_id is None else int(np.count_nonzero(own_ids == self._unknown_id))
        n_text_bytes = len(block.texts.data)
        if block.continues and n_text_bytes:
            n_text_bytes -= len(block.texts.data[:4].tobytes().decode(errors="ignore")[0].encode())
        return Tally(
            n_read=n_read,
            n_documents=len(block.texts),
            n_skipped=len(block.rejects),
            n_tokens=n_tokens,
            n_text_bytes=n_text_bytes,
            n_unknown=n_unknown,
        )

    def _result(
        self, block: Block, ids: NDArray[Any], ends: Ints, mask: NDArray[np.uint8] | None, tally: Tally
    ) -> Encoded:
        is_val = None
        if self.options.val_fraction:
            is_val = hash_rows(block.texts.data, block.texts.bounds) < np.uint64(
                self.options.val_fraction * 2**64
            )
        return Encoded(
            ids, ends, mask, is_val, tally, block.rejects, block.n_lines, block.continues, block.is_unfinished
        )


SPECIAL_TEXT_CAUSE = "the document holds the text of a special token"


def _rows_with(rows: RaggedIds, id: int | None) -> Ints:
    if id is None:
        return _NO_ROWS
    found = np.searchsorted(rows.bounds, np.flatnonzero(rows.ids == id), side="right") - 1
    return found[np.diff(found, prepend=-1) > 0] if len(found) else _NO_ROWS


def without_rows(block: Block, causes: dict[int, str]) -> Block:
    """Turn some of a block's documents into rejects."""
    is_kept = np.ones(len(block.texts), bool)
    is_kept[list(causes)] = False
    sizes = np.diff(block.texts.bounds)
    texts = PackedTexts(block.texts.data[np.repeat(is_kept, sizes)], np.append(0, np.cumsum(sizes[is_kept])))
    rejects = [*block.rejects, *(Reject(int(block.lines[row]), cause) for row, cause in causes.items())]
    return block._replace(texts=texts, lines=block.lines[is_kept], rejects=sorted(rejects))
