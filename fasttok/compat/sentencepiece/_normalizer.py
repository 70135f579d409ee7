"""Normalizing, and where each normalized character came from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fasttok._base.files import StrPath
from fasttok._base.lazy import cached_property
from fasttok._compile import charsmap
from fasttok._formats import sentencepiece
from fasttok._formats.sentencepiece.components import PieceNormalizer
from fasttok._parsing.files import read_bytes
from fasttok._tokenizer import Tokenizer
from fasttok.compat._shared import unsupported
from fasttok.compat.sentencepiece._conventions import TwoSpellings, as_runtime_error, as_text, byte_positions
from fasttok.models import BPE

_END = "\U0010ffff"  # a noncharacter, which no rule touches


class Rules:
    """A model's normalizer."""

    def __init__(self, normalizer: PieceNormalizer) -> None:
        self.normalizer = normalizer

    @cached_property
    def _by_character(self) -> Tokenizer:
        """Knows no character, so each is a token of its own, with its offsets."""
        return Tokenizer(BPE({"<unk>": 0}, [], unk_token="<unk>"), normalizer=self.normalizer)

    def origins(self, text: str) -> list[int]:
        """Return where in `text` each normalized character starts, and where the last one ends."""
        normalizer = self.normalizer
        n_chars = len(normalizer.normalize_str(text))
        # With something after it, a final space is kept: that is where the text ends. Else it ends at _END.
        spans = self._by_character.encode_detailed(text + _END).offsets
        origins = [start for start, _ in spans[: n_chars + 1]]
        if n_chars and normalizer.add_dummy_prefix and not normalizer.treat_whitespace_as_suffix:
            origins[0] = self._n_trimmed(text)
        if symbols := sorted(normalizer.user_defined_symbols, key=len, reverse=True):
            found = re.finditer("|".join(map(re.escape, symbols)), text)
            starts = {at: match.start() for match in found for at in range(*match.span())}
            origins = [starts.get(origin, origin) for origin in origins]
        return origins

    def _n_trimmed(self, text: str) -> int:
        """Return how many characters at the start are removed as spaces. The prefix stands after them."""
        if not self.normalizer.remove_extra_whitespaces:
            return 0
        mapped = PieceNormalizer(self.normalizer.charsmap, False, False, False).normalize_str
        return next((index for index, char in enumerate(text) if mapped(char) != " "), len(text))

    def apply(self, input: Any, with_offsets: bool | None) -> Any:
        """Serve ``normalize``. Bytes give bytes, and offsets that count bytes."""
        if isinstance(input, list):
            return [self.apply(text, with_offsets) for text in input]
        text = as_text(input)
        normalized = self.normalizer.normalize_str(text)
        if isinstance(input, str):
            return (normalized, self.origins(text)) if with_offsets else normalized
        if not with_offsets:
            return normalized.encode()
        positions, widths = byte_positions(text), [*(len(char.encode()) for char in normalized), 1]
        origins = zip(self.origins(text), widths, strict=False)
        return normalized.encode(), [positions[origin] for origin, width in origins for _ in range(width)]


def model_bytes(model_proto: Any) -> bytes:
    """Take a file's content, or a protobuf message of it."""
    return bytes(
        model_proto.SerializeToString() if hasattr(model_proto, "SerializeToString") else model_proto
    )


class SentencePieceNormalizer(TwoSpellings):
    """The normalizer of a model, a rule file, a named rule or a list of replacements.

    Examples
    --------
    >>> SentencePieceNormalizer(rule_name="nfkc_cf").normalize("ＡＢ c")
    '▁ab▁c'
    """

    def __init__(
        self,
        model_file: StrPath | None = None,
        model_proto: Any = None,
        normalizer_spec: Any = None,
        rule_tsv: StrPath | None = None,
        rule_name: str | None = None,
        norm_map: Iterable[tuple[Any, Any]] | None = None,
        add_dummy_prefix: bool | None = None,
        escape_whitespaces: bool | None = None,
        remove_extra_whitespaces: bool | None = None,
    ) -> None:
        if normalizer_spec:
            raise unsupported("normalizer_spec")
        if not (model_file or model_proto or rule_tsv or rule_name or norm_map):
            raise ValueError("give model_file, model_proto, rule_tsv, rule_name or norm_map")
        rules = _compile_pairs(norm_map) if norm_map else b""
        with as_runtime_error():
            if rule_tsv:
                rules = charsmap.compile_rules(charsmap.parse_rules(read_bytes(rule_tsv), str(rule_tsv)))
            normalizer: Any = sentencepiece.text_normalizer(
                charsmap.builtin_map(rule_name) if rule_name else rules
            )
            if model_file or model_proto:
                data = read_bytes(model_file) if model_file else model_bytes(model_proto)
                normalizer = replace(sentencepiece.read(data).normalizer, user_defined_symbols=())  # type: ignore[type-var]
        flags = {
            "add_dummy_prefix": add_dummy_prefix,
            "escape_whitespaces": escape_whitespaces,
            "remove_extra_whitespaces": remove_extra_whitespaces,
        }
        self._rules = Rules(
            replace(normalizer, **{name: flag for name, flag in flags.items() if flag is not None})
        )

    def normalize(self, input: Any, with_offsets: bool | None = None) -> Any:
        return self._rules.apply(input, with_offsets)


def _compile_pairs(pairs: Iterable[tuple[Any, Any]]) -> bytes:
    rules: dict[str, str] = {}
    for pair in pairs:
        old, new = (side.decode() if isinstance(side, bytes) else side for side in pair)
        if old == new or old in rules:
            raise ValueError(f"norm_map must give {old!r} one replacement, other than itself")
        rules[old] = new
    return charsmap.compile_rules(rules)
