"""``fasttok count``."""

from __future__ import annotations

import argparse
import json
import time

from fasttok._cli.jobs import add_document_arguments, job_options, report
from fasttok._cli.options import load_tokenizer, positive_int
from fasttok._corpus.summary import COUNTS
from fasttok._corpus.write.encoding import count_corpus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_document_arguments(parser)
    parser.add_argument(
        "--seq-len", type=positive_int, metavar="N", help="the length that --too-long goes by"
    )
    parser.add_argument("--json", action="store_true", help="print every count, not only that of tokens")


def run(args: argparse.Namespace) -> None:
    options, how = job_options(args)
    tok = load_tokenizer(args)
    start = time.perf_counter()
    summary = count_corpus(tok, args.inputs, options, how)
    counts = {name: getattr(summary, name) for name in (*COUNTS, "filters", "notes")}
    print(json.dumps(counts) if args.json else summary.n_tokens, flush=True)
    report(summary, time.perf_counter() - start)
