"""What retraining, extending and pruning share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from fasttok import pre_tokenizers, processors
from fasttok._base.ragged import PackedTexts
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats import tokenizer_json
from fasttok._spec.spec import Spec
from fasttok._training.base import read_corpus, require_words
from fasttok._training.words import WordCounts, count_words
from fasttok._unicode.byte_alphabet import BYTE_OF_TOKEN
from fasttok.models import BPE, Model

Lookup = Callable[[str, int], tuple[str, int]]  # a token and its old id -> its new text and id


def editable(spec: Spec) -> Spec:
    """Return the tokenizer as a ``tokenizer.json`` holds it: public components, and merges in one order."""
    storable, _ = tokenizer_json.to_storable(spec)
    if isinstance(storable.model, BPE) and storable.model._priorities is not None:
        return tokenizer_json.read(tokenizer_json.write(storable))
    return storable


def fallback_tokens(model: Model) -> list[str]:
    """Return the tokens that stand in for text outside the vocabulary."""
    tokens = [] if model._unknown_id is None else [model._vocabulary.token_of(model._unknown_id) or ""]
    if getattr(model, "byte_fallback", False):
        tokens += [token for token in model._vocabulary.tokens() if token in BYTE_OF_TOKEN]
    return tokens


def count_for(spec: Spec, blocks: Iterable[PackedTexts], threads: int | None) -> WordCounts:
    """Count words, and end them at spaces even if the pipeline does not, as Llama 2's does not.

    Such a vocabulary was trained on words. With whole lines, tokens would span spaces and memory
    would follow the corpus.
    """
    probe = count_words(spec, read_corpus(None, ["a b"], progress=False), 1)
    if any("a▁b" in word for word in probe.words()):
        at_spaces = pre_tokenizers.Split(Regex("▁+[^▁]*"), "isolated")
        splitters = [at_spaces] if spec.pre_tokenizer is None else [spec.pre_tokenizer, at_spaces]
        spec = replace(spec, pre_tokenizer=pre_tokenizers.Sequence(splitters))
    return require_words(count_words(spec, blocks, threads))


def renumber(spec: Spec, lookup: Lookup) -> Spec:
    """Update the ids that the post-processor and the stored padding name."""
    padding = spec.padding
    if padding is not None and "pad_id" in padding and "pad_token" in padding:
        token, id = lookup(padding["pad_token"], padding["pad_id"])
        padding = {**padding, "pad_token": token, "pad_id": id}
    processor = spec.post_processor
    return replace(spec, padding=padding, post_processor=processor and _renumber(processor, lookup))


def named_tokens(spec: Spec) -> list[tuple[str, int]]:
    """Return the tokens that `renumber` would update."""
    found = []

    def note(token: str, id: int) -> tuple[str, int]:
        found.append((token, id))
        return token, id

    renumber(spec, note)
    return found


def _renumber(processor: processors.PostProcessor, lookup: Lookup) -> processors.PostProcessor:
    match processor:
        case processors.Sequence():
            return processors.Sequence(_renumber(part, lookup) for part in processor.processors)
        case processors.BertProcessing():
            return processors.BertProcessing(lookup(*processor.sep), lookup(*processor.cls))
        case processors.RobertaProcessing():
            sep, cls = lookup(*processor.sep), lookup(*processor.cls)
            return processors.RobertaProcessing(sep, cls, processor.trim_offsets, processor.add_prefix_space)
        case processors.TemplateProcessing():
            special = []
            for name, ids, tokens in processor.special_tokens:
                pairs = list(map(lookup, tokens, ids))
                special.append((name, [id for _, id in pairs], [token for token, _ in pairs]))
            return processors.TemplateProcessing(processor.single, processor.pair, special)
    return processor
