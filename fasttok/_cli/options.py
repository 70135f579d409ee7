"""Flags that several commands share."""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fasttok._sources import INPUT_FORMATS, ON_ERROR, SPLITS

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def positive_int(text: str) -> int:
    """Parse a count, which may be written as ``1e8`` or ``100_000``."""
    try:
        value = float(text)
    except ValueError:
        value = 0.0
    if value < 1 or not value.is_integer():
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(value)


def _separator(text: str) -> str:
    if "\\n" in text:
        warnings.warn(r"the separator holds a backslash and an n; Bash spells a newline $'\n'", stacklevel=1)
    return text


def unescaped(text: str) -> str:
    r"""Read ``\n``, ``\t`` and ``\\`` in a flag's value, where a newline is hard to type."""
    return re.sub(r"\\([nt\\])", lambda match: {"n": "\n", "t": "\t", "\\": "\\"}[match[1]], text)


class _Field(argparse.Action):
    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(args, "has_field", False) and value != args.field:
            warnings.warn(
                f"--field is given more than once, and only the last counts: {value!r}; "
                "`encode` and `count` join fields with --text-template",
                stacklevel=1,
            )
        args.field, args.has_field = value, True


def add_input_arguments(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add ``args.inputs``, ``args.threads`` and the flags that `input_options` collects."""
    group = parser.add_argument_group("input")
    add = group.add_argument
    add("inputs", nargs="+" if required else "*", metavar="INPUT", help="file, folder, glob, URL, or -")
    add("--data-split", metavar="NAME", help="read only this split of a data set, such as train")
    add(
        "--field",
        action=_Field,
        default="text",
        help="the column or key of the text; a.b if nested (default: text)",
    )
    cut = group.add_mutually_exclusive_group()
    cut.add_argument("--split", choices=SPLITS, help="what one document of a text file is")
    cut.add_argument(
        "--separator", type=_separator, metavar="TEXT", help="the text between a file's documents"
    )
    add("--input-format", choices=INPUT_FORMATS, help="default: by each file's name, else its content")
    add("--on-error", choices=ON_ERROR, default="fail", help="what a bad record does (default: fail)")
    add("--threads", type=positive_int, metavar="N", help="default: every core that the process may use")
    add("--progress", action=argparse.BooleanOptionalAction, help="show a bar (default: on a terminal)")


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `read_texts` that the flags set."""
    names = ("field", "split", "separator", "input_format", "on_error", "progress")
    options = {name: getattr(args, name) for name in names}
    return options if args.data_split is None else {**options, "data_split": args.data_split}


def add_tokenizer_arguments(
    parser: argparse.ArgumentParser, *, positional: bool = False, required: bool = True
) -> None:
    """Add ``-t TOKENIZER`` (or a positional TOKENIZER) and the flags that say how to load it."""
    add = parser.add_argument_group("tokenizer").add_argument
    what = "a hub name, a folder, a file, or one of tiktoken's names"
    if positional:
        add("tokenizer", metavar="TOKENIZER", help=what)
    else:
        add("-t", "--tokenizer", required=required, help=what)
    add("--revision", help="the branch, tag or commit on the hub")
    add("--pattern", help="the split pattern of a tiktoken rank file")
    add(
        "--via-transformers",
        action="store_true",
        help="use the pipeline that AutoTokenizer builds, where that departs from the file",
    )


def load_tokenizer(args: argparse.Namespace) -> Tokenizer:
    """Load the tokenizer that `add_tokenizer_arguments` asked for."""
    from fasttok._tokenizer import Tokenizer

    via = {"via_transformers": True} if args.via_transformers else {}
    return Tokenizer.from_pretrained(args.tokenizer, revision=args.revision, pattern=args.pattern, **via)


def add_special_tokens_argument(add: Callable[..., object]) -> None:
    """Add ``args.add_special_tokens``, with the `add_argument` of a parser or of one of its groups."""
    add(
        "--no-special-tokens", dest="add_special_tokens", action="store_false", help="skip the post-processor"
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where tokenizer.json goes")
    parser.add_argument("--overwrite", action="store_true", help="replace a tokenizer that is there")


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords that `train`, `extend` and `prune` share: the flags of input and output."""
    return {
        "output": args.output,
        "overwrite": args.overwrite,
        "threads": args.threads,
        **input_options(args),
    }
