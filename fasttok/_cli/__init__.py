"""The command line. Each command is a module here with ``add_arguments(parser)`` and ``run(args)``."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from fasttok import __version__
from fasttok._base.interrupts import catching_interrupts
from fasttok._cli.terminal import UsageError, say

COMMANDS = {
    "encode": "turn a corpus into training ids",
    "mix": "merge, weigh or repack stored corpora",
    "decode": "print stored documents, or lines of ids, as text",
    "count": "count the documents and tokens of a corpus",
    "show": "print the tokens of a text",
    "stats": "describe a stored corpus: sources, lengths and tokens",
    "verify": "check a stored corpus against its manifest",
    "train": "train a tokenizer",
    "extend": "add tokens learned from new text to a tokenizer",
    "prune": "remove the tokens that a corpus needs least",
    "convert": "write a tokenizer in another format",
    "check": "look for common faults in a tokenizer",
    "report": "compare tokenizers on a corpus",
}
BAD_INPUT, BAD_USAGE, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """Return the parser, with the flags of `commands` only: the others are not even imported."""
    parser = _Parser(prog="fasttok", description="A fast, exact tokenizer: from raw text to training ids.")
    parser.add_argument("--version", action="version", version=f"fasttok {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in commands:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. FASTTOK_TRACEBACK=1 lets errors through."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        with catching_interrupts(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"fasttok: warning: {message}")
            args = build_parser(arguments[:1]).parse_args(arguments)
            status: int | None = args.run(args)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        say("fasttok: interrupted")
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("FASTTOK_TRACEBACK"):
            raise
        _drop_unwritable_output()
        say(f"fasttok: {_describe(error)}")
        if isinstance(error, BrokenPipeError):
            return CLOSED_PIPE
        return BAD_USAGE if isinstance(error, UsageError) else BAD_INPUT


def _describe(error: Exception) -> str:
    if isinstance(error, BrokenPipeError):
        return "the output pipe was closed"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    message = " ".join(str(error).splitlines())
    if message and isinstance(
        error, OSError | ValueError | TypeError | IndexError | ImportError | RuntimeError
    ):
        return message
    return f"{type(error).__name__}: {message} (FASTTOK_TRACEBACK=1 shows where)"


def _drop_unwritable_output() -> None:
    """Keep Python from failing again, with a traceback, when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
