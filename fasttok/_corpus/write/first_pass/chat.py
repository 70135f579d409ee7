"""From a block of fine-tuning records to ids and a loss mask. `_chat.preparer` does the work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from fasttok._chat import notes
from fasttok._chat.documents import Framing
from fasttok._chat.options import CHAT_FORMATS
from fasttok._chat.preparer import Prepared, Preparer, Recipe, Task
from fasttok._chat.template_files import with_template_source
from fasttok._chat.workers import in_workers
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import NOTE, Tally
from fasttok._corpus.write.first_pass.encoder import DocumentEncoder, Encoded, with_rows, without_rows
from fasttok._sources.blocks import Block, pack
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

MIN_WORKER_BYTES = 1 << 16  # a smaller block is not worth waiting for a new interpreter


class ChatEncoder(DocumentEncoder):
    def __init__(self, tok: Tokenizer, options: JobOptions) -> None:
        super().__init__(tok, options)
        self._recipe = Recipe(
            with_template_source(options.chat_options, tok._config.chat_templates),
            None if options.field == "text" else options.field,
            options.special_text,
            Framing(self.frame.prefix, self.frame.suffix, self.frame.eos_token),
            options.seq_len,
            holds_out=options.val_fraction > 0,
        )
        self._preparer = Preparer(self._pipe, tok._config, self._recipe)
        self._prepare_large: Callable[[Task], Prepared] = self._preparer.prepare

    def describe(self) -> dict[str, Any]:
        config = self.tok._config
        templates = dict(config.chat_templates)
        if (chosen := self._recipe.options.chat_template) is not None:
            templates = {"default": templates.get(chosen, chosen)}
        return super().describe() | {
            "chat_templates": templates,
            "special_tokens": dict(config.special_tokens),
        }

    @contextmanager
    def running(self, n_threads: int) -> Iterator[None]:
        if n_threads == 1:
            yield
            return
        self._pipe.compile()
        try:
            with in_workers(self._preparer.prepare, n_threads) as self._prepare_large:
                yield
        finally:
            self._prepare_large = self._preparer.prepare

    def encode(self, block: Block, first_row: int) -> Encoded:
        is_large = len(block.texts.data) >= MIN_WORKER_BYTES
        made = (self._prepare_large if is_large else self._preparer.prepare)(Task(block.texts, first_row))
        counts = made.counts
        filtered = Counter(block.filtered) + Counter({notes.DROPPED: counts.pop(notes.DROPPED, 0)})
        rejects = without_rows(block, made.causes).rejects if made.causes else block.rejects
        block = with_rows(block._replace(texts=pack([])), np.array(made.rows, np.int64))
        block = block._replace(texts=made.identities, rejects=rejects, filtered=dict(filtered))
        if self._unknown_id is not None:
            counts["n_unknown"] = int(np.count_nonzero(made.ids == self._unknown_id))
        if self.options.seq_len and self.options.pack == "concat":
            counts[notes.END_TO_END] = len(made.rows) - counts[notes.PAIRS]
        return self._result(block, made.ids.astype(self.dtype, copy=False), made.lengths, made.mask, +counts)

    def warnings(self, tally: Tally) -> list[str]:
        n_by_shape = {shape: tally[notes.shape(shape)] for shape in CHAT_FORMATS}
        if 0 < (n_pairs := n_by_shape["preference"]) < sum(n_by_shape.values()):
            raise InputError(
                f"the input mixes preference pairs ({n_pairs:,}) with conversations; "
                "encode them apart, or choose with --chat-format and --on-error skip"
            )
        found = [f"{key.removeprefix(NOTE)}: {tally[key]:,}" for key in notes.ALARMING if tally[key]]
        if idle := self._preparer.drafter.idle_variables:
            found.append(f"the chat template does not use {', '.join(idle)}")
        seq_len = self.options.seq_len or 0
        if tally[notes.TOO_LONG]:
            what, fate = ("pairs", "kept whole") if n_pairs else ("conversations", "cut where rows end")
            found.append(
                f"{what} longer than --seq-len {seq_len:,} are {fate}, "
                f"{tally[notes.TOO_LONG]:,} in all; choose what becomes of them with --too-long"
            )
        elif tally[notes.END_TO_END] and tally["n_tokens"] > seq_len:
            found.append("conversations are cut where rows end; --pack best-fit keeps each within a row")
        return found
