"""``fasttok decode``."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import UsageError, input_lines, write_line
from fasttok._corpus.layout.names import split_name
from fasttok._corpus.read.corpus import open_corpus
from fasttok._corpus.read.verify import require_same_tokenizer
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def _selection(text: str) -> int | slice:
    if not (match := re.fullmatch(r"(-?\d+)|(-?\d+)?:(-?\d+)?", text)):
        raise argparse.ArgumentTypeError(f"expected a number or START:STOP, got {text!r}")
    index, start, stop = (number and int(number) for number in match.groups())
    return index if isinstance(index, int) else slice(start, stop)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", nargs="?", default="-", metavar="CORPUS", help="default: lines of ids on standard input")
    add_tokenizer_arguments(parser)
    add("--documents", type=_selection, metavar="I|START:STOP", help="print only these, counting from 0")
    add("--pieces", action="store_true", help="standard input holds tokens, not ids")
    add("--skip-special-tokens", action="store_true", help="leave special tokens out")
    add("--jsonl", action="store_true", help='print each text as {"text": ...}, on one line')


def run(args: argparse.Namespace) -> None:
    if args.corpus == "-" and args.documents is not None:
        raise UsageError("--documents needs a stored corpus")
    if args.corpus != "-" and args.pieces:
        raise UsageError(f"--pieces reads standard input, not a stored corpus; write `< {args.corpus}`")
    tok = load_tokenizer(args)
    for text in _decode_lines(tok, args) if args.corpus == "-" else _decode_corpus(tok, args):
        write_line(json.dumps({"text": text}, ensure_ascii=False) if args.jsonl else text)


def _decode_corpus(tok: Tokenizer, args: argparse.Namespace) -> Iterator[str]:
    try:
        corpus = open_corpus(args.corpus)
    except FileNotFoundError as error:
        if error.errno is None and os.path.isfile(args.corpus) and not split_name(args.corpus)[1]:
            raise FileNotFoundError(f"{error}; for lines of ids, write `< {args.corpus}`") from None
        raise
    require_same_tokenizer(corpus._files, tok, args.corpus)
    chosen = slice(None) if args.documents is None else args.documents
    for number in range(len(corpus))[chosen] if isinstance(chosen, slice) else [chosen]:
        yield tok.decode(corpus[number], skip_special_tokens=args.skip_special_tokens)


def _decode_lines(tok: Tokenizer, args: argparse.Namespace) -> Iterator[str]:
    special = {
        added.content for _, added in tok._spec.added_tokens if added.special and args.skip_special_tokens
    }
    for number, line in input_lines(may_hold_returns=args.pieces):
        try:
            if args.pieces:
                yield tok.convert_tokens_to_string(
                    [piece for piece in line.split(" ") if piece and piece not in special]
                )
            else:
                yield tok.decode(_parse_ids(line), skip_special_tokens=args.skip_special_tokens)
        except (ValueError, OverflowError) as error:
            cause = str(error).partition("; pass errors=")[0]  # That remedy is for Python only.
            raise InputError(f"standard input, line {number}: {cause}") from None


def _parse_ids(line: str) -> list[int]:
    """Read ids between spaces, or as Python prints a list."""
    words = line.strip().strip("[]").replace(",", " ").split()
    for word in words:
        if not word.removeprefix("-").isdecimal():
            raise ValueError(f"{word[:40]!r} is not an id; for tokens, pass --pieces")
    return list(map(int, words))
