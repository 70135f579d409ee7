"""``fasttok encode``."""

from __future__ import annotations

import argparse
import time

from fasttok._cli.jobs import add_document_arguments, job_options, report
from fasttok._cli.options import load_tokenizer
from fasttok._cli.outputs import add_corpus_output_arguments, report_files, settle_format
from fasttok._cli.terminal import UsageError
from fasttok._corpus.write.encoding import run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_document_arguments(parser)
    add("--keep", action="append", metavar="FIELD", help="store this field beside the ids; repeatable")
    add("--dry-run", action="store_true", help="show what would be read, and write nothing")
    add_corpus_output_arguments(parser, required=False)


def run(args: argparse.Namespace) -> None:
    if args.output is None and not args.dry_run:
        raise UsageError("the following arguments are required: -o/--output (see `fasttok encode --help`)")
    args.output = args.output or "out"
    settle_format(args)
    options, how = job_options(args)
    tok = load_tokenizer(args)
    start = time.perf_counter()
    summary = run_job(tok, args.inputs, None, args.output, options, how)
    if not args.dry_run:
        # The counts of a resumed or shared job include work that this process did not time.
        report(summary, time.perf_counter() - start, with_speed=not how.resume and how.rank is None)
        report_files(summary, args)
