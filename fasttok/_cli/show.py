"""``fasttok show``."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from fasttok._base.wording import counted
from fasttok._chat.options import ChatOptions
from fasttok._cli.chat import add_chat_arguments
from fasttok._cli.colors import add_color_argument, paint_tokens, wants_color
from fasttok._cli.options import (
    add_special_tokens_argument,
    add_tokenizer_arguments,
    load_tokenizer,
    positive_int,
)
from fasttok._cli.terminal import UsageError, input_lines, say, write_line
from fasttok._formats.differences import members
from fasttok.decoders import ByteLevel

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="with --chat, files of records (default: standard input)"
    )
    add_tokenizer_arguments(parser)
    form = parser.add_mutually_exclusive_group().add_argument
    form("--pieces", action="store_true", help="print the tokens as the vocabulary spells them")
    form("--ids", action="store_true", help="print the ids")
    add_special_tokens_argument(parser.add_argument)
    add_color_argument(parser)
    add = add_chat_arguments(parser).add_argument
    add("--field", default="text", help="where the messages are; a.b if nested (default: by the shape)")
    add("--seq-len", type=positive_int, metavar="N", help="the length that --too-long goes by")
    add("-n", "--limit", type=positive_int, default=10, metavar="N", help="records to show (default: 10)")


def run(args: argparse.Namespace) -> None:
    if args.chat or args.chat_format:
        from fasttok._cli import show_chat

        return show_chat.run(args)
    if any(getattr(args, name) != default for name, default in ChatOptions._field_defaults.items()):
        raise UsageError("the flags for fine-tuning data need --chat")
    tok = load_tokenizer(args)
    has_text = args.text not in ([], ["-"])
    for text in [" ".join(args.text)] if has_text else (line for _, line in input_lines()):
        if args.ids:
            write_line(" ".join(map(str, tok.encode(text, add_special_tokens=args.add_special_tokens))))
        elif args.pieces:
            write_line(" ".join(tok.encode_detailed(text, add_special_tokens=args.add_special_tokens).tokens))
        else:
            ids = tok.encode(text, add_special_tokens=args.add_special_tokens)
            write_line(paint_tokens([_label(tok, id) for id in ids], wants_color(args)), is_safe=True)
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
