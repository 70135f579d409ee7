"""What the commands that run a job share: the flags that decide a document's ids, and the closing lines."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from fasttok._base.wording import counted
from fasttok._cli.chat import add_chat_arguments
from fasttok._cli.options import (
    add_input_arguments,
    add_special_tokens_argument,
    add_tokenizer_arguments,
    unescaped,
)
from fasttok._cli.terminal import UsageError, say
from fasttok._corpus.options import EOS_POSITIONS, SPECIAL_TEXT, JobOptions, RunOptions, read_options
from fasttok._corpus.summary import CorpusSummary


def _count_or_share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a count, or a share such as 0.01 or 1%; got {text!r}"
        ) from None


def add_document_arguments(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Add the flags, and return what adds another to those that choose records."""
    add_input_arguments(parser)
    add_tokenizer_arguments(parser)
    add = parser.add_argument_group("each document").add_argument
    add("--bos", action="store_true", help="add the begin token, unless the post-processor does")
    add("--eos", action="store_true", help="add the end token, unless the post-processor does")
    add("--eos-token", metavar="TEXT", help="the end token; implies --eos")
    add("--eos-position", choices=EOS_POSITIONS, default="after", help="default: after")
    add_special_tokens_argument(add)
    add(
        "--special-text",
        choices=SPECIAL_TEXT,
        default="text",
        help="what a special token's text in a document is (default: text)",
    )
    add_chat_arguments(parser)
    add = parser.add_argument_group("choosing records").add_argument
    add(
        "--where",
        action="append",
        metavar="TEST",
        help="keep the records that pass, such as 'score>=3'; repeatable",
    )
    add(
        "--text-template",
        type=unescaped,
        metavar="TEXT",
        help=r"make the text from fields: '{title}\n\n{text}'",
    )
    add("--transform", metavar="MODULE:FUNCTION", help="a function from a record to its text, or None")
    add("--min-tokens", type=float, metavar="N", help="leave out shorter documents")
    add("--max-tokens", type=float, metavar="N", help="leave out longer documents")
    add(
        "--max-errors",
        type=_count_or_share,
        metavar="N|SHARE",
        help="skip bad records, but stop at more than this",
    )
    return add


def job_options(
    args: argparse.Namespace, read: Callable[[dict[str, Any]], tuple[JobOptions, RunOptions]] = read_options
) -> tuple[JobOptions, RunOptions]:
    try:
        return read(vars(args))
    except ValueError as error:
        raise UsageError(str(error)) from None


def report(summary: CorpusSummary, seconds: float, *, with_speed: bool = True) -> None:
    megabytes = summary.n_text_bytes / 1e6
    speed = f", {megabytes / max(seconds, 1e-6):,.1f} MB/s" if with_speed else ""
    say(
        f"{counted(summary.n_documents, 'document')}, {counted(summary.n_tokens, 'token')}, "
        f"{megabytes:,.1f} MB of text in {seconds:,.1f} s{speed}"
    )
    report_counts(summary)


def report_counts(summary: CorpusSummary) -> None:
    notes = {
        "end token": summary.eos_token,
        "records skipped": summary.n_skipped and f"{summary.n_skipped:,} of {summary.n_read:,} read",
        **{f"records left out by {name}": n_records for name, n_records in summary.filters.items()},
        "duplicates dropped": summary.n_duplicates,
        "preference pairs": summary.n_pairs,
        "validation documents": summary.n_val_documents,
        "padding ids": summary.n_padding,
        "unknown tokens": summary.n_unknown,
        "documents with special-token text, kept as text": summary.n_with_special_text,
        "documents whose text gives the end token's id": summary.n_with_end_id,
        **summary.notes,
    }
    for name, value in notes.items():
        if value:
            say(f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value}")
