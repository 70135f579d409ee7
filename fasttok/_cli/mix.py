"""``fasttok mix``."""

from __future__ import annotations

import argparse
import time

from fasttok._base.urls import without_secrets
from fasttok._base.wording import counted
from fasttok._cli.jobs import job_options, report_counts
from fasttok._cli.options import positive_int
from fasttok._cli.outputs import add_corpus_output_arguments, report_files, settle_format
from fasttok._cli.terminal import say
from fasttok._corpus.mix import read_mix_options, run_mix


def _weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected numbers between commas, such as 0.7,0.3; got {text!r}"
        ) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", metavar="CORPUS", help="an output of `fasttok encode` or `mix`")
    add("--weights", type=_weights, metavar="W,W,...", help="each corpus's share of the training tokens")
    add(
        "--tokens",
        type=positive_int,
        metavar="N",
        help="the training tokens to take (default: as many as there are)",
    )
    add("--threads", type=positive_int, metavar="N", help="default: every core that the process may use")
    add("--progress", action=argparse.BooleanOptionalAction, help="show a bar (default: on a terminal)")
    add_corpus_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settle_format(args)
    options, how = job_options(args, read_mix_options)
    start = time.perf_counter()
    summary = run_mix(args.corpora, args.output, args.weights, args.tokens, options, how)
    if summary.is_complete:
        sizes = f"{counted(summary.n_documents, 'document')}, {counted(summary.n_tokens, 'token')}"
        say(f"{sizes} in {time.perf_counter() - start:,.1f} s")
        n_taken = sum(source["n_tokens"] for source in summary.sources) or 1
        for name, source in zip(args.corpora, summary.sources, strict=True):
            share = f"{counted(source['n_tokens'], 'token')} ({source['n_tokens'] / n_taken:.1%})"
            say(f"from {without_secrets(name)}: {share}, {source['epochs']:.2f} epochs")
        report_counts(summary)
    report_files(summary, args)
