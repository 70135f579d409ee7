"""``fasttok convert``: write a tokenizer in another format."""

from __future__ import annotations

import argparse
import os

from fasttok._base.files import is_stream, make_folder_for
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import UsageError, say
from fasttok._formats import saving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tokenizer_arguments(parser, positional=True)
    endings = ", ".join(saving.FORMATS.values())
    parser.add_argument(
        "-o", "--output", required=True, help=f"the file to write; its ending is the format: {endings}"
    )
    parser.add_argument("--format", choices=list(saving.FORMATS), help="the format, whatever the file's name")
    parser.add_argument(
        "--exact", action="store_true", help="fail if the file cannot hold the tokenizer exactly"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def run(args: argparse.Namespace) -> None:
    try:
        format = args.format or saving.format_of(args.output)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if os.path.lexists(args.output) and not (args.overwrite or is_stream(args.output)):
        raise FileExistsError(f"{args.output} exists; pass --overwrite to replace it")
    data, problems = saving.render(load_tokenizer(args)._spec, format)
    if problems and args.exact:
        raise ValueError(saving.describe(args.output, problems))
    make_folder_for(args.output)
    saving.write_file(args.output, data)
    say(f"warning: {saving.describe(args.output, problems)}" if problems else f"wrote {args.output}")
