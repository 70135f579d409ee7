"""``fasttok check``: look for common faults in a tokenizer."""

from __future__ import annotations

import argparse

from fasttok._base.wording import counted
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import printable, say, write_line
from fasttok._tokenizer.faults import find_faults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tokenizer_arguments(parser, positional=True)
    parser.add_argument("--strict", action="store_true", help="exit with status 1 if there is a warning")


def run(args: argparse.Namespace) -> int:
    faults = find_faults(load_tokenizer(args))
    for name, explanation in faults:
        write_line(printable(f"warning: {name}: {explanation}"))
    say(f"{args.tokenizer}: {counted(len(faults), 'warning') if faults else 'no warnings'}")
    return int(bool(faults) and args.strict)
