"""From a block of documents to their ids. It runs on any thread, and keeps no state."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts, RaggedIds
from fasttok._base.wording import counted
from fasttok._core.io.digests import hash_rows
from fasttok._core.io.rows import frame_rows
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.ranges import edges_of, take
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import FILTER, Tally
from fasttok._corpus.write.first_pass.frame import choose_frame
from fasttok._sources.blocks import Block, Reject

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

SPECIAL_TEXT_CAUSE = "the document holds the text of a special token"
_NO_ROWS: Ints = np.empty(0, np.int64)
_NO_TEXTS = PackedTexts(np.empty(0, np.uint8), np.zeros(1, np.int64))


class Encoded(NamedTuple):
    ids: NDArray[Any]  # framed, in the stored type
    lengths: Ints  # of each document
    mask: NDArray[np.uint8] | None
    is_val: NDArray[np.bool_] | None
    tally: Tally
    block: Block  # without its texts; it has a line for each document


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
        self._prefix = np.array(self.frame.prefix, self.dtype)
        self._suffix = np.array(self.frame.suffix, self.dtype)
        self.reading = options.reading
        if not self.frame.is_in_pipeline:
            self.reading = self.reading._replace(find_cut=self._pipe.find_cut)

    @property
    def is_random(self) -> bool:
        return bool(self._pipe.plan.segmenter.is_random)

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

    def running(self, n_threads: int) -> AbstractContextManager[object]:
        """Hold whatever `encode` needs while so many threads call it."""
        return nullcontext()

    def warnings(self, tally: Tally) -> list[str]:
        """Judge the counts of a whole job, before its output appears."""
        if not tally["n_with_end_id"] or self.options.special_text != "text":
            return []
        return [
            f"in {counted(tally['n_with_end_id'], 'document')}, plain text gives the id of "
            f"{self.frame.eos_token!r}, which looks like an end; --special-text error refuses such text"
        ]

    def encode(self, block: Block, first_row: int) -> Encoded:
        """Encode a block. `first_row` fixes the random stream of a tokenizer that samples."""
        rows, special = self._encode_rows(block, first_row)
        prefix = self._prefix[:0] if block.continues else self._prefix
        suffix = self._suffix[:0] if block.is_unfinished else self._suffix
        ids, lengths, n_unknown, ended = frame_rows(
            rows.ids, rows.bounds, prefix, suffix, self._unknown_id, self._unwanted_id
        )
        if self.options.special_text == "error" and (len(special) or len(ended)):
            causes = dict.fromkeys(ended.tolist(), f"the text gives the id of {self.frame.eos_token!r}")
            causes |= dict.fromkeys(special.tolist(), SPECIAL_TEXT_CAUSE)
            return self.encode(without_rows(block, causes), first_row)
        counts = {"n_unknown": n_unknown, "n_with_special_text": len(special), "n_with_end_id": len(ended)}
        return self._result(block, ids, lengths, None, counts)

    def _encode_rows(self, block: Block, first_row: int) -> tuple[RaggedIds, Ints]:
        """Return the ids, and the rows in which special-token text stayed text."""
        as_text = self.options.special_text != "match"
        if (block.continues or block.is_unfinished) and len(block.texts):
            data = block.texts.data
            ids, held = self._pipe.encode_slice(
                data, continues=block.continues, split_special=as_text, threads=1
            )
            special = np.zeros(1, np.int64) if held and as_text else _NO_ROWS
            return RaggedIds(ids, np.array([0, len(ids)], np.int64)), special
        add = self.frame.is_in_pipeline
        if as_text:
            return self._pipe.encode_plain_rows(
                block.texts, add_special_tokens=add, threads=1, first_row=first_row
            )
        rows = self._pipe.encode_rows(block.texts, add_special_tokens=add, threads=1, first_row=first_row)
        return rows, _NO_ROWS

    def _result(
        self,
        block: Block,
        ids: NDArray[Any],
        lengths: Ints,
        mask: NDArray[np.uint8] | None,
        counts: dict[str, int],
    ) -> Encoded:
        """Keep the books of a block that has one text per document. `counts` has the encoder's own."""
        texts, tally = block.texts, Tally(counts)
        n_filtered = sum(block.filtered.values())
        tally.update(
            {FILTER + name: n for name, n in block.filtered.items()},
            n_read=len(texts) - tally["n_extra"] + len(block.rejects) + n_filtered,
            n_documents=len(texts),
            n_skipped=len(block.rejects),
            n_filtered=n_filtered,
            n_tokens=len(ids),
            n_text_bytes=len(texts.data) - (_first_char_bytes(texts) if block.continues else 0),
        )
        is_val = None
        if self.options.val_fraction:
            is_val = hash_rows(texts.data, texts.bounds) < np.uint64(self.options.val_fraction * 2**64)
        return Encoded(ids, lengths, mask, is_val, tally, block._replace(texts=_NO_TEXTS))


def _first_char_bytes(texts: PackedTexts) -> int:
    return len(texts.data[:4].tobytes().decode(errors="ignore")[:1].encode())


def _take_texts(texts: PackedTexts, rows: Ints) -> PackedTexts:
    sizes = np.diff(texts.bounds)[rows]
    return PackedTexts(take(texts.data, texts.bounds[rows], sizes), edges_of(sizes))


def with_rows(block: Block, rows: Ints) -> Block:
    """Keep the documents `rows` of a block; one may be repeated."""
    return block._replace(
        texts=_take_texts(block.texts, rows) if len(block.texts) else block.texts,
        lines=block.lines[rows],
        files=None if block.files is None else block.files[rows],
        kept=None if block.kept is None else _take_texts(block.kept, rows),
    )


def without_rows(block: Block, causes: dict[int, str]) -> Block:
    """Turn some of a block's documents into rejects."""
    rejects = [
        Reject(int(block.lines[row]), cause, 0 if block.files is None else int(block.files[row]))
        for row, cause in causes.items()
    ]
    rejects = sorted([*block.rejects, *rejects], key=lambda reject: (reject.file, reject.line))
    return with_rows(block, np.delete(np.arange(len(block.lines)), list(causes)))._replace(rejects=rejects)
