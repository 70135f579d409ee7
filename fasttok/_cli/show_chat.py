"""``fasttok show --chat``: the first records of a file, as a job would store them."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from fasttok._base.wording import counted
from fasttok._chat.documents import Document
from fasttok._chat.notes import DROPPED, PAIRS, SPELLS_CONTROL
from fasttok._chat.options import ChatOptions
from fasttok._cli.colors import paint_mask, wants_color
from fasttok._cli.options import load_tokenizer
from fasttok._cli.terminal import UsageError, printable, write_line
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import FILTER, NOTE
from fasttok._corpus.write.first_pass.chat import ChatEncoder
from fasttok._corpus.write.first_pass.encoder import Encoded, with_rows
from fasttok._sources.blocks import BadFile, BadRecord, Block
from fasttok._sources.files import Source, find_sources
from fasttok._sources.json_records import parse_record
from fasttok._sources.reader import fatal_error, locate, read_chunks
from fasttok.errors import InputError


def run(args: argparse.Namespace) -> None:
    given = {name: getattr(args, name) for name in (*ChatOptions._fields, "field", "seq_len")}
    try:
        options = JobOptions(chat=True, pack="best-fit" if args.seq_len else "concat", **given).checked()
    except ValueError as error:
        raise UsageError(str(error)) from None
    encoder = ChatEncoder(load_tokenizer(args), options)
    if args.text and args.text[0].startswith(("{", "[{")):  # a record, in the place of a file
        sources = find_sources(None, [parse_record(" ".join(args.text).encode())])
    else:
        sources = find_sources(args.text or ["-"], None)
    faults = []
    for place, block in islice(_records(sources, encoder), args.limit):
        encoded = encoder.encode(block, 0)
        if encoded.block.rejects:
            faults.append(f"{place}: {encoded.block.rejects[0].cause}")
            write_line(printable(f"── {faults[-1]}\n", keep="\n"))
        else:
            _show(place, encoded, encoder, args)
    sys.stdout.flush()
    for warning in encoder.warnings(Counter()):
        warnings.warn(warning, stacklevel=1)
    if faults:
        raise InputError(f"{counted(len(faults), 'bad record')}; the first: {faults[0]}")


def _records(sources: list[Source], encoder: ChatEncoder) -> Iterator[tuple[str, Block]]:
    """Yield each record's place, and a block that has only that record, good or bad."""
    for source in sources:
        first_line = 0
        for chunk in read_chunks(source, encoder.reading):
            try:
                block = chunk.parse()
            except (BadFile, BadRecord) as error:
                raise fatal_error(source, chunk.place, first_line, error) from None
            for line in sorted({*block.lines.tolist(), *(reject.line for reject in block.rejects)}):
                place = locate(source, chunk.place, first_line + line)
                for reject in (reject for reject in block.rejects if reject.line == line):
                    yield place, with_rows(block, block.lines[:0])._replace(rejects=[reject])
                for row in np.flatnonzero(block.lines == line):  # A JSON array may be all on one line.
                    yield place, with_rows(block, np.array([row]))._replace(rejects=[])
            first_line += block.n_lines


def _show(place: str, encoded: Encoded, encoder: ChatEncoder, args: argparse.Namespace) -> None:
    assert encoded.mask is not None
    tok, tally, start = encoder.tok, encoded.tally, 0
    size = counted(len(encoded.ids), "token")
    learned = "a pair" if tally[PAIRS] else f"{np.count_nonzero(encoded.mask):,} learned"
    lines = [f"{place}: too long, and dropped" if tally[FILTER + DROPPED] else f"{place}: {size}, {learned}"]
    lines += [f"one of the {key.removeprefix(NOTE)}" for key in sorted(+tally) if key.startswith(NOTE)]
    lines += ["it spells a control token, which stays text"] * tally[SPELLS_CONTROL]
    write_line("\n".join(f"── {printable(line)}" for line in lines))
    for length in encoded.lengths.tolist():
        ids, mask = Document(encoded.ids, encoded.mask).cut(start, start := start + length)
        if args.ids or args.pieces:
            write_line(" ".join(str(id) if args.ids else tok.id_to_token(id) or "" for id in ids.tolist()))
        else:
            write_line(paint_mask(tok, ids, mask, wants_color(args)).removesuffix("\n") + "\n", is_safe=True)
