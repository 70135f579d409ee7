"""``fasttok verify``."""

from __future__ import annotations

import argparse

from fasttok._base.wording import counted
from fasttok._cli.options import add_tokenizer_arguments, load_tokenizer
from fasttok._cli.terminal import say
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.verify import find_problems, require_same_tokenizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help="the output of `fasttok encode`, or its manifest")
    add_tokenizer_arguments(parser, required=False)


def run(args: argparse.Namespace) -> int:
    path, _ = find_manifest(args.corpus)
    files = StoredFiles(path)
    if args.tokenizer:
        require_same_tokenizer(files, load_tokenizer(args), args.corpus, args.revision, args.pattern)
    if problems := find_problems(files):
        for problem in problems:
            say(f"fasttok: {path}: {problem}")
        return 1
    counts = files.manifest.counts
    sizes = {
        "file": len(files.manifest.files),
        "document": counts["n_documents"],
        "token": counts["n_tokens"],
    }
    say("ok: " + ", ".join(counted(number, noun) for noun, number in sizes.items()))
    return 0
