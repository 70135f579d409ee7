"""``fasttok prune``."""

from __future__ import annotations

import argparse

from fasttok._base.wording import counted
from fasttok._cli.options import (
    add_input_arguments,
    add_output_arguments,
    add_tokenizer_arguments,
    load_tokenizer,
    positive_int,
    training_options,
)
from fasttok._cli.terminal import say
from fasttok._recipes.folder import ID_MAP_FILE
from fasttok._recipes.prune import prune


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)
    parser.add_argument(
        "--vocab-size",
        type=positive_int,
        metavar="N",
        help="how many tokens to keep (default: all that are used)",
    )
    add_tokenizer_arguments(parser)
    add_input_arguments(parser)


def run(args: argparse.Namespace) -> None:
    old = load_tokenizer(args)
    new, _ = prune(old, args.inputs, vocab_size=args.vocab_size, **training_options(args))
    kept = f"{len(new):,} of {counted(len(old), 'token')}"
    say(f"kept {kept}, and wrote them and {ID_MAP_FILE} to {args.output}")
