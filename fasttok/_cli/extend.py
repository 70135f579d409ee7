"""``fasttok extend``."""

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
from fasttok._recipes.extend import extend
from fasttok._recipes.folder import SPELLINGS_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--vocab-size", type=positive_int, metavar="N", help="the size afterwards")
    size.add_argument("--add", type=positive_int, metavar="N", help="how many tokens to add")
    parser.add_argument(
        "--min-frequency", type=positive_int, default=0, metavar="N", help="add nothing rarer"
    )
    add_tokenizer_arguments(parser)
    add_input_arguments(parser)


def run(args: argparse.Namespace) -> None:
    old = load_tokenizer(args)
    n_old = old._spec.n_ids
    size = args.vocab_size or n_old + args.add
    new = extend(
        old, args.inputs, vocab_size=size, min_frequency=args.min_frequency, **training_options(args)
    )
    added = counted(new._spec.n_ids - n_old, "token")
    say(f"added {added}, from id {n_old}, and wrote the tokenizer and {SPELLINGS_FILE} to {args.output}")
