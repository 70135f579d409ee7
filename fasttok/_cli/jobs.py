"""What `encode` and `count` share: the flags that decide a document's ids, and the closing lines."""

from __future__ import annotations

import argparse
from typing import Any

from fasttok._base.wording import counted
from fasttok._cli.options import add_input_arguments, add_special_tokens_argument, add_tokenizer_arguments
from fasttok._cli.terminal import UsageError, say
from fasttok._corpus.options import CHAT_DATE, EOS_POSITIONS, SPECIAL_TEXT, JobOptions
from fasttok._corpus.summary import CorpusSummary
from fasttok._corpus.write.execute import RunOptions


def add_document_arguments(parser: argparse.ArgumentParser) -> None:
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
    add("--chat", action="store_true", help="read conversations from `messages`, and write a loss mask")
    add("--chat-date", metavar="DATE", default=CHAT_DATE, help=f"a template's today (default: {CHAT_DATE})")


def job_options(args: argparse.Namespace) -> tuple[JobOptions, RunOptions]:
    def given(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in vars(args).items() if name in names}

    try:
        run = RunOptions(**given(RunOptions._fields))
        run.check()
        return JobOptions(**given(JobOptions._fields)).checked(), run
    except ValueError as error:
        raise UsageError(str(error)) from None


def report(summary: CorpusSummary, seconds: float, *, with_speed: bool = True) -> None:
    megabytes = summary.n_text_bytes / 1e6
    speed = f", {megabytes / max(seconds, 1e-6):,.1f} MB/s" if with_speed else ""
    say(
        f"{counted(summary.n_documents, 'document')}, {counted(summary.n_tokens, 'token')}, "
        f"{megabytes:,.1f} MB of text in {seconds:,.1f} s{speed}"
    )
    notes = {
        "end token": summary.eos_token,
        "records skipped": summary.n_skipped and f"{summary.n_skipped:,} of {summary.n_read:,} read",
        "validation documents": summary.n_val_documents,
        "padding ids": summary.n_padding,
        "unknown tokens": summary.n_unknown,
        "documents with special-token text, kept as text": summary.n_with_special_text,
        "documents whose text gives the end token's id": summary.n_with_end_id,
    }
    for name, value in notes.items():
        if value:
            say(f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value}")
