"""``fasttok check``: look for common faults in a tokenizer."""

from __future__ import annotations

import argparse

from fasttok._base.wording import counted
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import printable, say, write_line
from fasttok._formats.pretrained import folder_of
from fasttok._tokenizer import Tokenizer
from fasttok._tokenizer.faults import find_departures, find_faults, first_difference
from fasttok.errors import TokenizerFileError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tokenizer_arguments(parser, positional=True)
    parser.add_argument("--strict", action="store_true", help="exit with status 1 if there is a warning")


def run(args: argparse.Namespace) -> int:
    tok = load_tokenizer(args)
    faults = find_faults(tok)
    if args.via_transformers:
        say(printable(_compare_with_files(tok, args)))
    elif folder := folder_of(args.tokenizer, args.revision):
        faults += find_departures(tok, folder)
    for name, explanation in faults:
        write_line(printable(f"warning: {name}: {explanation}"))
    say(f"{args.tokenizer}: {counted(len(faults), 'warning') if faults else 'no warnings'}")
    return int(bool(faults) and args.strict)


def _compare_with_files(theirs: Tokenizer, args: argparse.Namespace) -> str:
    try:
        difference = first_difference(
            Tokenizer.from_pretrained(args.tokenizer, revision=args.revision), theirs
        )
    except TokenizerFileError as error:
        difference = str(error)
    if difference is None:
        return "--via-transformers changed the ids of none of the texts tried"
    return f"--via-transformers is needed to match AutoTokenizer: {difference}"
