"""``fasttok encode``."""

from __future__ import annotations

import argparse
import os
import time

from fasttok._cli.jobs import add_document_arguments, job_options, report
from fasttok._cli.options import load_tokenizer, positive_int
from fasttok._cli.terminal import UsageError, say
from fasttok._corpus.layout.formats import DTYPES, FORMATS
from fasttok._corpus.layout.names import guess_format
from fasttok._corpus.options import PACKINGS
from fasttok._corpus.write.execute import run_job

_MAX_FILES_LISTED = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_document_arguments(parser)
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", required=True, help="the file of ids; the others take their names from it")
    add("--format", choices=FORMATS, help="default: npy")
    add("--dtype", choices=DTYPES, help="default: uint16 if every id fits, else 32 bits")
    add("--shard-tokens", type=positive_int, metavar="N", help="write files of at most N ids")
    add("--val-fraction", type=float, default=0.0, metavar="F", help="hold out this share of the documents")
    add("--shuffle", action="store_true", help="store the documents in a random order")
    add("--seed", type=int, default=0, help="of the shuffle (default: 0)")
    add("--seq-len", type=positive_int, metavar="N", help="store rows of N ids")
    add("--pack", choices=PACKINGS, default="concat", help="how rows are filled (default: concat)")
    add("--overwrite", action="store_true", help="replace an existing output")
    add("--resume", action="store_true", help="go on from the last checkpoint, if there is one")
    add = parser.add_argument_group("many machines").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--rank", type=int, metavar="I", help="do share I, from 0, of --world-size")
    add("--world-size", type=positive_int, metavar="N", help="the number of ranks")


def run(args: argparse.Namespace) -> None:
    try:
        args.format = args.format or guess_format(args.output)
    except ValueError as error:
        raise UsageError(f"{error}, with --format") from None
    options, how = job_options(args)
    tok = load_tokenizer(args)
    start = time.perf_counter()
    summary = run_job(tok, args.inputs, None, args.output, options, how)
    # The counts of a resumed or shared job include work that this process did not time.
    report(summary, time.perf_counter() - start, with_speed=not how.resume and how.rank is None)
    if not summary.is_complete:
        say(f"rank {how.rank} has done its share; the last rank to end writes {args.output}")
        return
    names = [os.path.basename(path) for path in summary.files]
    if len(names) > _MAX_FILES_LISTED:
        names[_MAX_FILES_LISTED - 2 : -1] = [f"{len(names) - _MAX_FILES_LISTED + 1:,} more"]
    say(f"wrote {', '.join(names)}")
