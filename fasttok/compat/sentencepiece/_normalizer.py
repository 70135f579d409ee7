"""Normalizing, and where each normalized character came from."""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fasttok._base.files import StrPath
from fasttok._base.lazy import cached_property
from fasttok._compile import charsmap
from fasttok._formats import sentencepiece
from fasttok._formats.sentencepiece import proto
from fasttok._formats.sentencepiece.components import PieceNormalizer
from fasttok._parsing.files import read_bytes
from fasttok._tokenizer import Tokenizer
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
        if not (model_file or model_proto or normalizer_spec or rule_tsv or rule_name or norm_map):
            raise ValueError("give model_file, model_proto, normalizer_spec, rule_tsv, rule_name or norm_map")
        rules = _compile_pairs(norm_map) if norm_map else b""
        with as_runtime_error():
            self._proto = proto.parse(
                read_bytes(model_file) if model_file else model_bytes(model_proto or b"")
            )
            spec = self._proto.normalizer
            if normalizer_spec:
                proto.merge(spec, model_bytes(normalizer_spec))
            elif rule_name:
                spec.name, spec.charsmap = rule_name.encode(), charsmap.builtin_map(rule_name)
            elif rule_tsv:
                spec.charsmap = charsmap.compile_rules(
                    charsmap.parse_rules(read_bytes(rule_tsv), str(rule_tsv))
                )
            elif norm_map:
                spec.charsmap = rules
            flags = {
                "add_dummy_prefix": add_dummy_prefix,
                "escape_whitespaces": escape_whitespaces,
                "remove_extra_whitespaces": remove_extra_whitespaces,
            }
            spec.MergeFrom(type(spec)(**flags))  # A flag that is None stays unset.
            self._rules = Rules(
                sentencepiece.text_normalizer(
                    spec.charsmap,
                    treat_whitespace_as_suffix=self._proto.trainer.treat_whitespace_as_suffix,
                    **{name: getattr(spec, name) for name in flags},
                )
            )

    def normalize(self, input: Any, with_offsets: bool | None = None) -> Any:
        return self._rules.apply(input, with_offsets)

    def serialized_model_proto(self) -> bytes:
        return model_bytes(self._proto)

    def serialized_normalizer_spec(self) -> bytes:
        return model_bytes(self._proto.normalizer)

    def decompile(self) -> list[tuple[str, str]]:
        """Return each text that is replaced, with its replacement, in order."""
        return sorted(_pairs_of(self._rules.normalizer.charsmap))


def _pairs_of(data: bytes) -> Iterator[tuple[str, str]]:
    """Walk a checked character map, whose layout is in ``_core/normalize/charsmap.pxd``."""
    if not data:
        return
    end = 4 + int.from_bytes(data[:4], "little")
    units = [unit for (unit,) in struct.iter_unpack("<I", data[4:end])]
    edges = defaultdict(list)  # by their node's base
    for position, unit in enumerate(units):
        if 0 < (label := unit & 0x800000FF) <= 0xFF:
            edges[position ^ label].append((position, bytes([label])))
    waiting = [(0, b"")]
    while waiting:
        position, old = waiting.pop()
        unit = units[position]
        base = position ^ (unit >> 10 << (8 if unit & 0x200 else 0))
        if unit & 0x100:
            start = end + (units[base] & 0x7FFFFFFF)
            yield old.decode(), data[start : data.index(0, start)].decode()
        waiting += [(child, old + byte) for child, byte in edges[base]]


def _compile_pairs(pairs: Iterable[tuple[Any, Any]]) -> bytes:
    rules: dict[str, str] = {}
    for pair in pairs:
        old, new = (side.decode() if isinstance(side, bytes) else side for side in pair)
        if old == new or old in rules:
            raise ValueError(f"norm_map must give {old!r} one replacement, other than itself")
        rules[old] = new
    return charsmap.compile_rules(rules)
