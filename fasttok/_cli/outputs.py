"""What `encode` and `mix` share: the flags of the output and the cluster, and the closing line."""

from __future__ import annotations

import argparse
import os

from fasttok._cli.options import positive_int
from fasttok._cli.terminal import UsageError, say
from fasttok._corpus.layout.formats import DTYPES, FORMATS
from fasttok._corpus.layout.names import guess_format
from fasttok._corpus.options import PACKINGS
from fasttok._corpus.summary import CorpusSummary

_MAX_FILES_LISTED = 8


def add_corpus_output_arguments(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=required,
        help="the file or URL of the ids; the others take their names from it",
    )
    add("--format", choices=FORMATS, help="default: npy, or datatrove for a .ds output")
    add("--dtype", choices=DTYPES, help="default: uint16 if every id fits, else 32 bits")
    add("--shard-tokens", type=positive_int, metavar="N", help="write files of at most N ids")
    add("--shard-per-part", action="store_true", help="let each unit of work write its own shard")
    add("--dedup", action="store_true", help="keep only the first of documents with equal ids")
    add("--val-fraction", type=float, default=0.0, metavar="F", help="hold out this share of the documents")
    add("--shuffle", action="store_true", help="store the documents in a random order")
    add("--seed", type=int, default=0, help="of random choices (default: 0)")
    add("--seq-len", type=positive_int, metavar="N", help="store rows of N ids")
    add("--pack", choices=PACKINGS, default="concat", help="how rows are filled (default: concat)")
    add("--overwrite", action="store_true", help="replace an existing output")
    add("--resume", action="store_true", help="go on from the last checkpoint, if there is one")
    add = parser.add_argument_group("many machines").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--rank", type=int, metavar="I", help="do share I, from 0, of --world-size")
    add("--world-size", type=positive_int, metavar="N", help="the number of ranks")


def settle_format(args: argparse.Namespace) -> None:
    try:
        args.format = args.format or guess_format(args.output)
    except ValueError as error:
        raise UsageError(f"{error}, with --format") from None


def report_files(summary: CorpusSummary, args: argparse.Namespace) -> None:
    if not summary.is_complete:
        say(f"rank {args.rank} has done its share; the last rank to end writes the output")
        return
    names = [os.path.basename(path) for path in summary.files]
    if len(names) > _MAX_FILES_LISTED:
        names[_MAX_FILES_LISTED - 2 : -1] = [f"{len(names) - _MAX_FILES_LISTED + 1:,} more"]
    say(f"wrote {', '.join(names)}")
