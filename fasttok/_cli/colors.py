"""Showing tokens and loss masks, in colour or without."""

from __future__ import annotations

import argparse
import os
import sys
from itertools import cycle, groupby
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from fasttok._cli.terminal import printable

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

_BACKGROUNDS = (153, 223, 157, 218, 183)  # pale entries of the 256-colour palette, under black text
# By a mask's value: green or brackets for what is learned or chosen, and red or others for what is rejected.
_MASK_BACKGROUNDS = {1: 157, 2: 217}
_MASK_BRACKETS = {0: ("", ""), 1: ("⟦", "⟧"), 2: ("⟪", "⟫")}


def add_color_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--color", choices=("auto", "always", "never"), default="auto", help="default: on a terminal"
    )


def wants_color(args: argparse.Namespace) -> bool:
    is_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return bool(args.color == "always" or (args.color == "auto" and is_terminal))


def paint_tokens(labels: list[str], in_color: bool) -> str:
    """Set tokens apart. The result is safe for a terminal."""
    labels = list(map(printable, labels))
    return "".join(map(_on, labels, cycle(_BACKGROUNDS))) if in_color else "|".join(labels)


def paint_mask(tok: Tokenizer, ids: NDArray[Any], mask: NDArray[Any], in_color: bool) -> str:
    """Decode a document, and mark what a model will learn from it. The result is safe for a terminal."""
    painted, n_ids, n_chars = [], 0, 0
    for value, run in groupby(mask.tolist()):
        n_ids += len(list(run))
        decoded = tok.decode(ids[:n_ids])  # from the start, since a decoder may drop a leading space
        text, n_chars = printable(decoded[n_chars:], keep="\n\t"), len(decoded)
        if in_color and value:  # A newline has no colour, so it is spelled out too.
            lines = text.replace("\n", "↵\n").split("\n")
            painted.append("\n".join(_on(line, _MASK_BACKGROUNDS[value]) for line in lines))
        else:
            painted.append(text.join(_MASK_BRACKETS[value]))
    return "".join(painted)


def _on(text: str, background: int) -> str:
    return f"\x1b[30;48;5;{background}m{text}\x1b[0m"
