"""``fasttok report``: compare tokenizers on a corpus, as a page or as JSON."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from contextlib import ExitStack
from typing import Any

from fasttok._base.files import make_folder_for, open_output
from fasttok._base.wording import counted
from fasttok._cli.options import add_input_arguments, input_options
from fasttok._cli.terminal import UsageError, say
from fasttok._sources.files import find_sources
from fasttok._tokenizer import Tokenizer
from fasttok.analysis._gold import load_gold
from fasttok.analysis._parallel import load_parallel
from fasttok.analysis._reading import read_corpus
from fasttok.analysis._report import page
from fasttok.analysis._report.figures import Figures, measure
from fasttok.analysis._report.plots import require_matplotlib

STDOUT = "-"
_FIGURES_START = rb'\s*\{\s*"version":\s*\d+,\s*"corpus":'
_PAGE_START = rb"(?s)\s*<!DOCTYPE html>.*<title>Tokenizer report</title>"


class _Pattern(argparse.Action):
    """Files each ``--pattern`` under the number of the ``-t`` before it, or of the first."""

    def __call__(self, parser: Any, args: Any, value: Any, option_string: str | None = None) -> None:
        index = len(args.tokenizer) - 1 if args.tokenizer else 0
        if index in args.patterns:
            parser.error("put each --pattern after its own -t")
        args.patterns = {**args.patterns, index: value}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add = parser.add_argument
    add("-t", "--tokenizer", action="append", required=True, help="a hub name, folder or file; repeat it")
    add(
        "--pattern",
        action=_Pattern,
        dest="patterns",
        default={},
        metavar="PATTERN",
        help="the split pattern of a tiktoken rank file; put it after that file's -t",
    )
    add("--name", action="append", help="what the report calls a tokenizer; one for each -t, in order")
    add("-o", "--output", metavar="FILE", help="the page (default: report.html, unless --json is given)")
    add("--json", nargs="?", const=STDOUT, metavar="FILE", help="the figures (default: standard output)")
    add("--parallel", metavar="PATH", help="translations: records with lang and text, or a folder of files")
    add("--reference", metavar="LANG", help="the language of --parallel that costs 1 (default: English)")
    add("--gold", metavar="FILE", help="words and their morphemes, separated by a tab")


def run(args: argparse.Namespace) -> None:
    page_path = args.output or (None if args.json else "report.html")
    paths = [path for path in (page_path, args.json) if path not in (None, STDOUT)]
    _check_usage(args, page_path, paths)
    if page_path:
        require_matplotlib()
    # The outputs are opened first, so that a bad path is reported before the long part.
    for path in paths:
        make_folder_for(path)
    with ExitStack() as stack:
        files = {path: stack.enter_context(open_output(path)) for path in paths} | {STDOUT: sys.stdout.buffer}
        figures = _measure(args, paths)
        if page_path:
            files[page_path].write(page.render(figures, args.inputs).encode())
        if args.json:
            files[args.json].write(json.dumps(figures, allow_nan=False).encode() + b"\n")
    for entry in figures["tokenizers"]:
        tokens = counted(entry["n_tokens"], "token")
        say(f"{entry['name']}: {tokens}, {entry['bytes_per_token']:.2f} bytes per token")
    if paths:
        say(f"wrote {' and '.join(paths)}")


def _check_usage(args: argparse.Namespace, page_path: str | None, paths: list[str]) -> None:
    names = args.name or args.tokenizer
    if len(args.tokenizer) > page.MAX_TOKENIZERS:
        raise UsageError(f"a report compares at most {page.MAX_TOKENIZERS} tokenizers")
    if len(names) != len(args.tokenizer):
        raise UsageError(f"give one --name for each -t: got {len(names)} for {len(args.tokenizer)}")
    if len(set(names)) < len(names):
        raise UsageError("two tokenizers have the same name; drop one, or tell them apart with --name")
    if args.reference and not args.parallel:
        raise UsageError("--reference needs --parallel")
    if args.output == args.json == STDOUT or len(set(map(os.path.realpath, paths))) < len(paths):
        raise UsageError("-o and --json must name different files")
    given = filter(None, [*args.inputs, *args.tokenizer, args.parallel, args.gold])
    if clashes := set(map(os.path.realpath, paths)).intersection(map(os.path.realpath, given)):
        raise UsageError(f"{min(clashes)} is both an input and an output")
    # In `--json *.jsonl`, the flag takes the first file of the corpus for its own.
    if args.json in paths and holds_other_data(args.json, _FIGURES_START, _PAGE_START):
        raise UsageError(f"--json would overwrite {args.json}, which is not a report; put the inputs first")
    if page_path in paths and holds_other_data(page_path, _FIGURES_START, _PAGE_START):
        raise UsageError(f"the page would overwrite {page_path}, which is not a report; name another with -o")


def holds_other_data(path: str, *starts: bytes) -> bool:
    """Say whether a file has content that begins like none of these patterns."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(1000)
    return bool(head) and not any(re.match(start, head) for start in starts)


def _measure(args: argparse.Namespace, outputs: list[str]) -> Figures:
    # A report left in an input folder by an earlier run is not part of the corpus.
    sources = find_sources(
        args.inputs, None, set(map(os.path.abspath, outputs)).__contains__, data_split=args.data_split
    )
    parallel = load_parallel(args.parallel, args.reference) if args.parallel else None
    gold = load_gold(args.gold) if args.gold else None
    loaded = [
        Tokenizer.from_pretrained(name, pattern=args.patterns.get(index))
        for index, name in enumerate(args.tokenizer)
    ]
    blocks = read_corpus(loaded, sources, **input_options(args))
    tokenizers = dict(zip(args.name or args.tokenizer, loaded, strict=True))
    names = [source.name for source in sources]
    return measure(tokenizers, blocks, names, parallel=parallel, gold=gold, threads=args.threads)
