"""Properties of a tokenizer that spoil training data without any error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fasttok._formats import rebuilt
from fasttok._formats.folders import Folder
from fasttok._model_inputs.tokens import count_per_row
from fasttok._pipeline.encoding import Pipeline, is_byte_level
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok._unicode.byte_alphabet import BYTE_CHARS, BYTE_TOKENS
from fasttok.models import BPE, Unigram, WordLevel, WordPiece

_N_EXAMPLES = 5
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
# Texts on which pipelines differ: spaces, digits, case, marks, compatibility forms and other scripts.
_PROBES = (
    *("Hello World", " a", "a ", "a  b", "a\n\n12", "a\tb\r\n", "In 2024, 1234567", "I'LL don't", "(x).y\n"),
    *(
        "Café",
        "cafe\u0301",
        "ﬁＡ½",
        "हिन्दी",
        "สวัสดี",
        "你好，世界",
        "camelCase",
        "a\x00\u200bb",
        "``a''",
        "a▁ b",
    ),
)


class Fault(NamedTuple):
    name: str
    explanation: str


def find_faults(tok: Tokenizer) -> list[Fault]:
    checks = _stored_settings, _missing_bytes, _unreachable_tokens, _pad_is_eos, _changed_by_decoding
    return [fault for check in checks for fault in check(tok)]


def find_departures(tok: Tokenizer, folder: Folder) -> list[Fault]:
    """Tell whether ``AutoTokenizer`` would give other ids than `tok`, which was loaded from `folder`."""
    difference: str | None = None
    if rebuilt.is_renumbered(folder):
        difference = "it numbers the pieces differently"
    elif (spec := rebuilt.as_rebuilt(tok._spec, folder)) != tok._spec:
        difference = first_difference(tok, Tokenizer._from_spec(spec, tok._config))
    remedy = "to match a run that used `transformers` 5, pass --via-transformers"
    return [Fault("AutoTokenizer departs from the files", f"{difference}; {remedy}")] if difference else []


def first_difference(tok: Tokenizer, auto: Tokenizer) -> str | None:
    """Describe a text to which the files' tokenizer and that of ``AutoTokenizer`` give different ids."""
    added = [*tok.all_special_tokens[:_N_EXAMPLES], *list(tok.get_added_vocab())[-_N_EXAMPLES:]]
    for text in [*_PROBES, *(f"a{space}{token}{space}b" for token in added for space in ("", " "))]:
        if (ours := tok.encode(text)) != (theirs := auto.encode(text)):
            return f"{text!r:.60} gives {ours} by the files, and {theirs} there"
    return None


def _examples(items: Sequence[str]) -> str:
    more = f" and {len(items) - _N_EXAMPLES:,} more" if len(items) > _N_EXAMPLES else ""
    return ", ".join(item if len(item) < 60 else f"{item[:60]}..." for item in items[:_N_EXAMPLES]) + more


def _stored_settings(tok: Tokenizer) -> Iterator[Fault]:
    effect = "fasttok ignores it, but `tokenizers` and tools built on it apply it to every text"
    if stored := tok._spec.truncation:
        yield Fault(
            "stored truncation", f"the file cuts texts to {stored.get('max_length')} tokens; {effect}"
        )
    if tok._spec.padding:
        yield Fault("stored padding", f"the file turns padding on; {effect}")


def _missing_bytes(tok: Tokenizer) -> Iterator[Fault]:
    if is_byte_level(tok._spec):
        tokens: Sequence[str] = BYTE_CHARS
    elif getattr(tok.model, "byte_fallback", False):
        tokens = BYTE_TOKENS
    else:
        return
    missing = [byte for byte, token in enumerate(tokens) if tok.model.token_to_id(token) is None]
    # An ASCII character that is a token itself needs no fallback.
    harmless = _NEVER_IN_UTF8 | {byte for byte in range(128) if tok.model.token_to_id(chr(byte)) is not None}
    if harmful := [f"0x{byte:02X}" for byte in missing if byte not in harmless]:
        fate = "dropped" if tok.model._unknown_id is None else "turned into the unknown token"
        yield Fault(
            "missing byte tokens",
            f"{len(missing)} of the 256 bytes have no token; "
            f"those that text can hold are {fate}: {_examples(harmful)}",
        )


def _unreachable_tokens(tok: Tokenizer) -> Iterator[Fault]:
    model = tok.model
    if isinstance(model, BPE):
        tokens = _never_merged(model)
    elif isinstance(model, Unigram):  # If other pieces spell one with a better score, they do so everywhere.
        tokens = _not_given_by_own_text(Pipeline(Spec(model)), model._vocabulary.tokens())
    elif isinstance(model, WordPiece | WordLevel) and not is_byte_level(tok._spec):
        tokens = _not_given_by_own_text(tok._pipeline, model._vocabulary.tokens())
        if isinstance(model, WordPiece):
            tokens = [
                t for t in tokens if not _can_continue(tok._pipeline, t, model.continuing_subword_prefix)
            ]
    else:
        return
    # These come by other ways than the model's search; the last are SentencePiece's control pieces.
    reachable = {*tok.get_added_vocab(), *tok.all_special_tokens, *getattr(tok.decoder, "control", ())}
    reachable.update(BYTE_TOKENS if getattr(model, "byte_fallback", False) else ())
    lost = [repr(t) for t in tokens if t not in reachable and model.token_to_id(t) != model._unknown_id]
    if lost:
        yield Fault(
            "unreachable tokens",
            f"no text gives {len(lost):,} of the tokens, so they stay untrained: {_examples(lost)}",
        )


def _never_merged(model: BPE) -> list[str]:
    if model.ignore_merges:  # Each token is then found as a whole word.
        return []
    made = set(model._live_merges()[:, 2].tolist())
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    return [
        token
        for token, id in model._vocabulary.to_dict().items()
        if id not in made and len(token.removeprefix(prefix).removesuffix(suffix)) > 1
    ]


def _not_given_by_own_text(pipeline: Pipeline, tokens: list[str]) -> list[str]:
    trace = pipeline.trace_rows(tokens)
    own_ids = np.repeat([pipeline.spec.model.token_to_id(token) for token in tokens], np.diff(trace.bounds))
    n_found = count_per_row(trace.ids == own_ids, trace.bounds)
    return [tokens[row] for row in np.flatnonzero(n_found == 0)]


def _can_continue(pipeline: Pipeline, token: str, prefix: str) -> bool:
    """Whether a continuation's text can stand inside a word: after a letter, or after its own kind."""
    if not token.startswith(prefix) or not (text := token.removeprefix(prefix)):
        return False
    words = (word for first in ("a", text[0]) for word in pipeline.words(first + text))
    return any(isinstance(word, str) and text in word[1:] for word in words)


def _pad_is_eos(tok: Tokenizer) -> Iterator[Fault]:
    if tok.pad_token_id is not None and tok.pad_token_id == tok.eos_token_id:
        yield Fault(
            "pad equals EOS",
            f"both are {tok.pad_token!r}; a collator that hides padding from the loss hides every "
            "end of text too, and the model never learns to stop",
        )


def _changed_by_decoding(tok: Tokenizer) -> Iterator[Fault]:
    changed = []
    for id, token in tok.added_tokens_decoder.items():
        text = tok.decode([id])
        # Many decoders drop a space at the very start of a text.
        if text.strip(" ") != token.content.strip(" "):
            changed.append(f"{token.content!r} gives {text!r}")
    if changed:
        yield Fault("added tokens that don't decode to themselves", _examples(changed))
