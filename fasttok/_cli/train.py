"""``fasttok train``."""

from __future__ import annotations

import argparse
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fasttok._base.checks import whole_number
from fasttok._base.wording import counted
from fasttok._cli.options import add_input_arguments, add_output_arguments, positive_int, training_options
from fasttok._cli.terminal import UsageError, say
from fasttok._compile.charsmap import BUILTIN_NAMES
from fasttok._formats.known_ranks import PATTERNS
from fasttok._recipes.models import MODELS, make_recipe, options_of
from fasttok._recipes.train import train
from fasttok._training.morfessor.search import DAMPENINGS
from fasttok._training.unigram.em import LOG

_SWITCH = {"action": argparse.BooleanOptionalAction}
_NUMBER = {"type": int, "metavar": "N"}
_TEXT = {"metavar": "TEXT"}
_TEXTS = {"nargs": "+", "action": "extend", "metavar": "TEXT"}

# Each option of a model in `MODELS`: its help, and the other arguments of `add_argument`.
MODEL_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "eos_token": ("ends a document; `encode --eos` needs one, and bpe has none", _TEXT),
    "bos_token": ("starts a document", _TEXT),
    "pad_token": ("fills up a short row; it may be the same as --eos-token", _TEXT),
    "unk_token": ("stands for text outside the vocabulary", _TEXT),
    "n_merges": ("stop after so many merges, in place of --vocab-size", _NUMBER),
    "min_frequency": ("leave out what is rarer", _NUMBER),
    "special_tokens": ("tokens that take the first ids", _TEXTS),
    "pattern": (f"splits words: {', '.join(PATTERNS)} or a regex (default: gpt2)", {"metavar": "NAME|REGEX"}),
    "max_token_length": ("keep tokens shorter than this", _NUMBER),
    "limit_alphabet": ("keep only the most frequent characters", _NUMBER),
    "end_of_word_suffix": ("marks a word's last token (default: </w>)", _TEXT),
    "lowercase": ("lower-case the text (default: only for wordpiece)", _SWITCH),
    "strip_accents": ("remove accents and other combining marks (default: with --lowercase)", _SWITCH),
    "criterion": ("which pair to merge (default: frequency)", {"choices": ("frequency", "likelihood")}),
    "normalization_rule_name": ("default: nmt_nfkc", {"choices": BUILTIN_NAMES}),
    "normalization_rule_tsv": ("rules of your own, in SentencePiece's layout", {"metavar": "FILE"}),
    "add_dummy_prefix": ("put a space before each text (default: yes)", _SWITCH),
    "remove_extra_whitespaces": ("trim spaces, and join runs of them (default: yes)", _SWITCH),
    "character_coverage": (
        "the share of the text to spell (default: 0.9995)",
        {"type": float, "metavar": "SHARE"},
    ),
    "required_chars": ("characters to keep whatever their count", _TEXT),
    "byte_fallback": ("spell other characters in bytes", _SWITCH),
    "max_sentencepiece_length": ("in characters (default: 16)", _NUMBER),
    "split_by_unicode_script": ("keep each piece in one script (default: yes)", _SWITCH),
    "split_by_number": ("keep digits apart from letters (default: yes)", _SWITCH),
    "split_digits": ("make each digit a piece", _SWITCH),
    "allow_whitespace_only_pieces": (
        "learn runs of spaces, if --no-remove-extra-whitespaces keeps them",
        _SWITCH,
    ),
    "unk_surface": ("what the unknown piece of tokenizer.model decodes to", _TEXT),
    "unk_id": ("default: 0", _NUMBER),
    "bos_id": ("default: 1; -1 for none", _NUMBER),
    "eos_id": ("default: 2; -1 for none", _NUMBER),
    "pad_id": ("default: -1, for none", _NUMBER),
    "unk_piece": ("default: <unk>", _TEXT),
    "bos_piece": ("default: <s>", _TEXT),
    "eos_piece": ("default: </s>", _TEXT),
    "pad_piece": ("default: <pad>", _TEXT),
    "control_symbols": ("pieces that only reserve an id", _TEXTS),
    "user_defined_symbols": ("pieces that are always matched whole", _TEXTS),
    "seed_sentencepiece_size": ("how many substrings to start from (default: 1000000)", _NUMBER),
    "shrinking_factor": (
        "the share that one pruning keeps (default: 0.75)",
        {"type": float, "metavar": "SHARE"},
    ),
    "num_sub_iterations": ("EM rounds between prunings (default: 2)", _NUMBER),
    "corpus_weight": ("higher gives longer morphs (default: 1)", {"type": float, "metavar": "WEIGHT"}),
    "dampening": ("how a word's count is flattened (default: ones)", {"choices": DAMPENINGS}),
}


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _vocab_size(text: str) -> int | str:
    return text if text.endswith(("x", "redundancy")) else positive_int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_output_arguments(parser)
    add("--model", choices=MODELS, default="bpe", help="default: bpe")
    add(
        "--vocab-size",
        type=_vocab_size,
        metavar="N",
        help="a count (default: 32000), a share of the distinct words such as 0.4x, or min-redundancy",
    )
    add("--input-sentence-size", type=positive_int, metavar="N", help="train on a sample of so many texts")
    add("--seed", type=int, default=0, metavar="N", help="for that sample, and for morfessor (default: 0)")
    add_input_arguments(parser)
    known = {model: options_of(model) for model in MODELS}
    groups: dict[str, Any] = {}
    for option, (summary, arguments) in MODEL_FLAGS.items():
        title = "options of " + ", ".join(model for model in MODELS if option in known[model])
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        groups[title].add_argument(_flag(option), help=summary, **arguments)


class _Report(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr)  # Erase the bar; it draws itself again.
        say(record.getMessage())


@contextmanager
def _reporting_rounds() -> Iterator[None]:
    handler, level = _Report(), LOG.level
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(level)


def run(args: argparse.Namespace) -> None:
    options = {name: value for name in MODEL_FLAGS if (value := getattr(args, name)) is not None}
    if foreign := [name for name in options if name not in options_of(args.model)]:
        raise UsageError(f"{_flag(foreign[0])} does not apply to --model {args.model}")
    try:
        whole_number("--seed", args.seed)
        with warnings.catch_warnings(action="ignore"):  # `train` gives them
            make_recipe(args.model, args.vocab_size, args.progress, **options)
    except ValueError as error:
        raise UsageError(str(error)) from None
    with _reporting_rounds():
        tok = train(
            args.inputs,
            model=args.model,
            vocab_size=args.vocab_size,
            input_sentence_size=args.input_sentence_size,
            seed=args.seed,
            **training_options(args),
            **options,
        )
    say(f"wrote a {args.model} tokenizer of {counted(len(tok), 'token')} to {args.output}")
