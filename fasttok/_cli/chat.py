"""The flags for fine-tuning data, which `encode`, `count` and `show` share."""

from __future__ import annotations

import argparse

from fasttok._chat.options import CHAT_DATE, CHAT_FORMATS, TOO_LONG, TRAIN_ON


def add_chat_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("fine-tuning data")
    add = group.add_argument
    add("--chat", action="store_true", help="read conversations, and mask what the model is to learn")
    add("--chat-format", choices=CHAT_FORMATS, help="the records' shape; implies --chat (default: auto)")
    add("--chat-template", metavar="FILE|NAME", help="a Jinja file, or one of the tokenizer's templates")
    add(
        "--chat-var",
        metavar="NAME=JSON",
        action="append",
        help="a variable of the template, such as enable_thinking=false; repeatable",
    )
    add("--chat-date", metavar="DATE", default=CHAT_DATE, help=f"a template's today (default: {CHAT_DATE})")
    add(
        "--train-on",
        choices=TRAIN_ON,
        default="assistant",
        help="learn every assistant turn, the last one, or all tokens (default: assistant)",
    )
    add(
        "--too-long",
        choices=TOO_LONG,
        help="for a conversation longer than --seq-len (default: cut it where rows end, and warn)",
    )
    return group
