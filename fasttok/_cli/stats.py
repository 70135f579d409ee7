"""``fasttok stats``: what a stored corpus holds, for the terminal, as JSON or as a page."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from fasttok._base.files import make_folder_for, open_output
from fasttok._base.wording import counted
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer, positive_int
from fasttok._cli.report import holds_other_data
from fasttok._cli.terminal import UsageError, printable, say, write_line
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.read.stats import Figures, measure
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.verify import require_same_tokenizer
from fasttok.analysis._report import stats_page
from fasttok.analysis._report.plots import require_matplotlib

_PAGE_START = rb"(?s)\s*<!DOCTYPE html>.*<title>Corpus statistics</title>"
_BAR_CHARS = 40
_MAX_SOURCES, _MAX_RANGES = 20, 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", metavar="CORPUS", help="the output of `fasttok encode` or `mix`: a path or a URL")
    add_tokenizer_arguments(parser, required=False)
    add(
        "--over",
        type=positive_int,
        action="append",
        metavar="N",
        help="count the documents of over N tokens; repeatable (default: its --seq-len, or 512, 2048, 8192)",
    )
    add("--top", type=positive_int, default=20, metavar="N", help="list the N commonest tokens (default: 20)")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--html", metavar="FILE", help="also write a page with plots")


def run(args: argparse.Namespace) -> None:
    location, split = find_manifest(args.corpus)
    files = StoredFiles(location, streams=True)
    tok = load_tokenizer(args) if args.tokenizer else None
    if tok is not None:
        tok = require_same_tokenizer(files, tok, args.corpus, args.revision, args.pattern)
    with ExitStack() as stack:
        if args.html:  # It is opened first, so that a bad path is reported before the long part.
            require_matplotlib()
            if holds_other_data(args.html, _PAGE_START):
                raise UsageError(f"--html would overwrite {args.html}, which is not a page of statistics")
            make_folder_for(args.html)
            page = stack.enter_context(open_output(args.html))
        names = [split] if split == "val" else list(files.manifest.splits)
        figures = measure(files, names, tok, over=args.over or (), n_top=args.top)
        if args.html:
            page.write(stats_page.render(figures).encode())
    for line in [json.dumps(figures, allow_nan=False)] if args.json else _describe(figures):
        write_line(printable(line))
    if args.html:
        say(f"wrote {args.html}")


def _describe(figures: Figures) -> Iterator[str]:
    n_tokens, mask = figures["n_tokens"], figures["mask"]
    yield f"{figures['corpus']}: {counted(figures['n_documents'], 'document')}, {counted(n_tokens, 'token')}"
    if figures["seq_len"]:
        padding = f"{counted(figures['n_padding'], 'id')}, {figures['padding_share']:.2%}"
        yield f"padding: {padding} of the rows of {figures['seq_len']:,}"
    if figures["n_unknown"] is None:
        yield "unknown tokens: give -t to count them"
    else:
        yield f"unknown tokens: {figures['n_unknown']:,}, {figures['unknown_share']:.3%}"
    if mask:
        sides = (
            f" ({mask['n_chosen']:,} chosen, {mask['n_rejected']:,} rejected)" if "n_chosen" in mask else ""
        )
        yield f"under the loss mask: {counted(mask['n_learned'], 'token')}, {mask['share']:.1%}{sides}"
    yield from _sizes("split", list(figures["splits"].items()), n_tokens)
    sources = stats_page.largest(figures["sources"], _MAX_SOURCES)
    if len(sources) > 1:
        yield from _sizes("source", [(source["path"], source) for source in sources], n_tokens)
    elif not sources:
        yield from ("", "by source: this corpus does not record which input gave which documents")
    if figures["lengths"]:
        yield from _lengths(figures["lengths"])
    yield from _vocabulary(figures["vocabulary"])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align all cells to the right but the last, which may be any text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    yield ""
    for row in rows:
        yield "  ".join([*map(str.rjust, row, widths), row[-1]]).rstrip()


def _sizes(title: str, entries: list[tuple[str, Figures]], n_tokens: int) -> Iterator[str]:
    has_val = "val" in entries[0][1].get("splits", ())
    rows = [["documents", "tokens", "share", *["in val"] * has_val, title]]
    for name, entry in entries:
        val = [f"{entry['splits']['val']['n_tokens']:,}"] if has_val else []
        share = entry["n_tokens"] / max(1, n_tokens)
        rows.append([f"{entry['n_documents']:,}", f"{entry['n_tokens']:,}", f"{share:.1%}", *val, name])
    return _table(rows)


def _lengths(lengths: Figures) -> Iterator[str]:
    marks = {
        "min": lengths["min"],
        **{f"{p}%": n for p, n in lengths["percentiles"].items()},
        "max": lengths["max"],
    }
    values = [f"{n:,}" for n in marks.values()]
    yield from _table([[*marks, "mean", ""], [*values, f"{lengths['mean']:,.1f}", "tokens in a document"]])
    most = max(row["n_documents"] for row in lengths["histogram"])
    rows = [["length", "documents", "share", ""]]
    for row in lengths["histogram"]:
        bar = "█" * -(-_BAR_CHARS * row["n_documents"] // most)
        rows.append(
            [
                stats_page.spell_range(row["min"], row["max"]),
                f"{row['n_documents']:,}",
                f"{row['share']:.1%}",
                bar,
            ]
        )
    yield from _table(rows)
    yield ""
    for row in lengths["over"]:
        documents = f"{counted(row['n_documents'], 'document')} ({row['share']:.1%})"
        yield f"over {row['length']:,} tokens: {documents}, with {row['token_share']:.1%} of the tokens"


def _vocabulary(vocabulary: Figures) -> Iterator[str]:
    if top := vocabulary["most_frequent"]:
        rows = [["count", "share", "id", "token" if top[0]["token"] else "(give -t to see the tokens)"]]
        rows += [
            [f"{row['count']:,}", f"{row['share']:.2%}", str(row["id"]), row["token"] or ""] for row in top
        ]
        yield from _table(rows)
    unused = stats_page.spell_unused(vocabulary["unused_ranges"], _MAX_RANGES)
    yield ""
    yield f"unused ids: {vocabulary['n_unused']:,} of {vocabulary['n_ids']:,}" + (unused and f" ({unused})")
