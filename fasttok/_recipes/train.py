"""``fasttok.train``."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.threads import count_threads
from fasttok._formats import tokenizer_json
from fasttok._formats.saving import render
from fasttok._recipes.folder import SENTENCEPIECE_FILE, VOCAB_FILE, check_folder, write_folder
from fasttok._recipes.marks import MarkWatch
from fasttok._recipes.models import make_recipe, options_of
from fasttok._sources import Inputs
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok._training.base import read_corpus
from fasttok._training.sampling import sample_texts
from fasttok.decoders import _SentencePiece
from fasttok.errors import InexactWarning
from fasttok.models import WordPiece


def train(
    inputs: Inputs | None = None,
    *,
    texts: Iterable[Any] | None = None,
    model: str = "bpe",
    vocab_size: int | str | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    input_sentence_size: int | None = None,
    seed: int = 0,
    field: str = "text",
    split: str | None = None,
    separator: str | None = None,
    input_format: str | None = None,
    on_error: str = "fail",
    data_split: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Tokenizer:
    """Train a tokenizer. The same text gives the same one, at any number of threads.

    Parameters
    ----------
    inputs : path, folder or glob, or a list of them
        Whatever `encode_corpus` reads. A plain text file is read by line.
    texts : iterable of str
        In place of `inputs`.
    model : str
        ``"bpe"`` (GPT-2's pipeline), ``"wordpiece"`` (BERT's), ``"unigram"`` or
        ``"sentencepiece-bpe"`` (SentencePiece's), ``"char-bpe"``, ``"morfessor"``, or one of the
        baselines ``"word"``, ``"char"`` and ``"char-bigram"``.
    vocab_size : int or str, optional
        The number of tokens, 32,000 for most models; or a share of the distinct words, such as
        ``"0.4x"``; or, for a model made of merges, ``"min-redundancy"``.
    output : path, optional
        A folder for ``tokenizer.json``, with ``vocab.txt`` or ``tokenizer.model`` where they apply.
    overwrite : bool
        Replace a tokenizer that the folder holds, with all its files. Otherwise that is an error.
    input_sentence_size, seed : int, optional
        Train on a random sample of so many lines or documents, which bounds the memory.
    field, split, separator, input_format, on_error, data_split, storage_options, threads, progress
        As in `encode_corpus`.
    **options
        ``eos_token``, ``bos_token``, ``pad_token`` and ``unk_token``, which become special tokens with
        those roles; and the model's own options, which ``docs/guides/training.md`` lists.

    Examples
    --------
    >>> tok = train(texts=["low lower lowest"], vocab_size=258)
    >>> [tok.id_to_token(id) for id in tok.encode("slow")]
    ['s', 'low']
    """
    if "seed" in options_of(model):
        options["seed"] = seed
    recipe = make_recipe(model, vocab_size, progress, **options)
    n_threads = count_threads(threads)
    check_folder(output, overwrite=overwrite)
    reading: dict[str, Any] = {
        "field": field,
        "split": split,
        "separator": separator,
        "input_format": input_format,
    }
    reading |= {"data_split": data_split, "storage_options": storage_options}
    blocks = read_corpus(
        inputs, texts, keep_line_ends=recipe.keeps_line_ends, on_error=on_error, progress=progress, **reading
    )
    whole_number("seed", seed)
    if input_sentence_size is not None:
        whole_number("input_sentence_size", input_sentence_size, 1)
        blocks = sample_texts(blocks, input_sentence_size, seed)
    watch = MarkWatch(recipe.harm_to_marks) if recipe.harm_to_marks else None
    spec = recipe.trainer._train(recipe.spec, watch.passing(blocks) if watch else blocks, n_threads)
    if watch and (warning := watch.warning()):
        warnings.warn(warning, stacklevel=2)

    config = Config(special_tokens=dict(recipe.roles))
    if isinstance(spec.model, WordPiece):
        config = replace(config, model_input_names=("input_ids", "token_type_ids", "attention_mask"))
    portable, problems = tokenizer_json.to_storable(spec)
    tok = Tokenizer._from_spec(portable, config)
    has_own_rules = options.get("normalization_rule_tsv") is not None
    # Without a folder there is no second file, but a rule may hold in training and not in the result.
    if problems and (output is not None or has_own_rules):
        _warn_of_differences(problems, has_own_rules=has_own_rules)
    if output is not None:
        write_folder(output, tok, _side_files(spec))
    return tok


def _side_files(spec: Spec) -> dict[str, bytes]:
    if isinstance(spec.model, WordPiece):
        return {VOCAB_FILE: render(spec, "vocab")[0]}
    if isinstance(spec.decoder, _SentencePiece):
        return {SENTENCEPIECE_FILE: render(spec, "sentencepiece")[0]}
    return {}


def _warn_of_differences(problems: list[str], *, has_own_rules: bool) -> None:
    """Warn of what the options brought about. The differences of every such pair of files are in the docs."""
    from fasttok._formats.sentencepiece import portable

    usual = {portable.TIES_DIFFER, portable.SPECIAL_DIFFERS, portable.SPACES_DIFFER, portable.MAP_DIFFERS}
    unusual = [problem for problem in problems if problem not in usual]
    if has_own_rules and portable.MAP_DIFFERS in problems:
        unusual.append("only the second applies a normalization rule that spans several graphemes")
    if unusual:
        message = (
            f"tokenizer.json, which is what train returns, and {SENTENCEPIECE_FILE} can give different ids: "
            + "; ".join(unusual)
        )
        warnings.warn(message, InexactWarning, stacklevel=3)
