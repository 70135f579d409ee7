"""``fasttok show``."""

from __future__ import annotations

import argparse
import os
import sys
from itertools import cycle
from typing import TYPE_CHECKING

from fasttok._base.wording import counted
from fasttok._cli.options import add_special_tokens_argument, add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import input_lines, printable, say, write_line
from fasttok._formats.differences import members
from fasttok.decoders import ByteLevel

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

_BACKGROUNDS = (153, 223, 157, 218, 183)  # pale entries of the 256-colour palette, under black text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="default: each line of standard input")
    add_tokenizer_arguments(parser)
    form = parser.add_mutually_exclusive_group().add_argument
    form("--pieces", action="store_true", help="print the tokens as the vocabulary spells them")
    form("--ids", action="store_true", help="print the ids")
    add = parser.add_argument
    add_special_tokens_argument(add)
    add("--color", choices=("auto", "always", "never"), default="auto", help="default: on a terminal")


def run(args: argparse.Namespace) -> None:
    tok = load_tokenizer(args)
    is_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    in_color = args.color == "always" or (args.color == "auto" and is_terminal)
    has_text = args.text not in ([], ["-"])
    for text in [" ".join(args.text)] if has_text else (line for _, line in input_lines()):
        if args.ids:
            write_line(" ".join(map(str, tok.encode(text, add_special_tokens=args.add_special_tokens))))
        elif args.pieces:
            write_line(" ".join(tok.encode_detailed(text, add_special_tokens=args.add_special_tokens).tokens))
        else:
            ids = tok.encode(text, add_special_tokens=args.add_special_tokens)
            write_line(_paint([printable(_label(tok, id)) for id in ids], in_color), is_safe=True)
            if has_text:
                sys.stdout.flush()
                say(f"{counted(len(ids), 'token')}, {counted(len(text), 'character')}")


def _label(tok: Tokenizer, id: int) -> str:
    """Show a token as the text that it stands for, unless it is only a part of a character."""
    token = tok.id_to_token(id) or ""
    if not any(isinstance(part, ByteLevel) for part in members(tok.decoder)):
        return token
    text = tok.decode([id])
    return token if "\ufffd" in text else text


def _paint(labels: list[str], in_color: bool) -> str:
    if not in_color:
        return "|".join(labels)
    return "".join(
        f"\x1b[30;48;5;{color}m{label}\x1b[0m" for label, color in zip(labels, cycle(_BACKGROUNDS))
    )
