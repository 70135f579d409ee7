"""``fasttok decode``."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttok._cli.colors import add_color_argument, paint_mask, wants_color
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import UsageError, input_lines, write_line
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.layout.names import split_name
from fasttok._corpus.read.split import StoredSplit, position_of, stretches
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.verify import require_same_tokenizer
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._pipeline.decode_stream import DecodeStream
    from fasttok._tokenizer import Tokenizer


def _selection(text: str) -> int | slice:
    if not (match := re.fullmatch(r"(-?\d+)|(-?\d+)?:(-?\d+)?", text)):
        raise argparse.ArgumentTypeError(f"expected a number or START:STOP, got {text!r}")
    index, start, stop = (number and int(number) for number in match.groups())
    return index if isinstance(index, int) else slice(start, stop)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "corpus",
        nargs="?",
        default="-",
        metavar="CORPUS",
        help="a path or a URL; default: lines of ids on standard input",
    )
    add_tokenizer_arguments(parser)
    add("--documents", type=_selection, metavar="I|START:STOP", help="print only these, counting from 0")
    add("--pieces", action="store_true", help="standard input holds tokens, not ids")
    add("--skip-special-tokens", action="store_true", help="leave special tokens out")
    add("--jsonl", action="store_true", help='print each text as {"text": ...}, on one line')
    add("--mask", action="store_true", help="mark what a model will learn from chat data")
    add_color_argument(parser)


def run(args: argparse.Namespace) -> None:
    if args.corpus == "-" and args.documents is not None:
        raise UsageError("--documents needs a stored corpus")
    if args.corpus != "-" and args.pieces:
        raise UsageError(f"--pieces reads standard input, not a stored corpus; write `< {args.corpus}`")
    if args.corpus == "-" and args.mask:
        raise UsageError("--mask needs a stored corpus")
    tok = load_tokenizer(args)
    if args.corpus == "-":
        for text in _decode_lines(tok, args):
            _write([text], args)
    else:
        split = _open(args.corpus)
        tok = require_same_tokenizer(split.files, tok, args.corpus, args.revision, args.pattern)
        _print_corpus(tok, split, args)


def _write(parts: Iterable[str], args: argparse.Namespace) -> None:
    """Write one text, as its parts come."""
    if args.jsonl:
        parts = chain(['{"text": "'], (json.dumps(part, ensure_ascii=False)[1:-1] for part in parts), ['"}'])
    for part in parts:
        write_line(part, is_safe=args.mask, end="")
    write_line("")


def _open(path: str) -> StoredSplit:
    try:
        location, name = find_manifest(path)
    except FileNotFoundError as error:
        if error.errno is None and os.path.isfile(path) and not split_name(path)[1]:
            raise FileNotFoundError(f"{error}; for lines of ids, write `< {path}`") from None
        raise
    return StoredSplit(StoredFiles(location, streams=True), name)


def _print_corpus(tok: Tokenizer, split: StoredSplit, args: argparse.Namespace) -> None:
    """Read many short documents at once, and a long one in stretches."""
    if isinstance(args.documents, int):
        index = position_of(args.documents, split.n_documents, "document")
        chosen = range(index, index + 1)
    else:
        chosen = range(split.n_documents)[args.documents or slice(None)]
    for starts, ends in split.runs(chosen.start, chosen.stop):
        first, last = int(starts[0]), int(ends[-1])
        if len(starts) == 1 and not args.mask and len(cuts := list(stretches(first, last))) > 1:
            stream = tok.decode_stream(skip_special_tokens=args.skip_special_tokens)
            _write(_stream(stream, (split.ids(*cut) for cut in cuts)), args)
            continue
        ids, mask = split.ids(first, last), split.mask(first, last) if args.mask else None
        for span in map(slice, (starts - first).tolist(), (ends - first).tolist()):
            if mask is None:
                _write([tok.decode(ids[span], skip_special_tokens=args.skip_special_tokens)], args)
            else:
                _write([_paint(tok, ids[span], mask[span], args)], args)


def _stream(stream: DecodeStream, stretches_of_ids: Iterable[NDArray[Any]]) -> Iterator[str]:
    yield from map(stream.step, stretches_of_ids)
    yield stream.flush()


def _paint(tok: Tokenizer, ids: NDArray[Any], mask: NDArray[Any], args: argparse.Namespace) -> str:
    if args.skip_special_tokens:
        is_kept = ~np.isin(ids, tok._decoder._skipped(True))
        ids, mask = ids[is_kept], mask[is_kept]
    return paint_mask(tok, ids, mask, wants_color(args) and not args.jsonl)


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
