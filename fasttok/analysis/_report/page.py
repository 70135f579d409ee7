"""The report as one HTML page that needs no script and no other file."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from fasttok._base.wording import counted
from fasttok.analysis._report.figures import Figures
from fasttok.analysis._report.plots import LOOKS, draw_all

MAX_TOKENIZERS = len(LOOKS)
MAX_UNKNOWN_RATE = 0.01  # above it, a count of tokens is marked as flattering
MAX_ROWS = 200  # of the table by file


class Row(NamedTuple):
    """A line of the summary table. `best` is "max" or "min" where one direction is plainly better."""

    key: str
    title: str
    hint: str
    format: str
    best: str | None = None


SUMMARY = {
    "Compression": (
        Row("n_tokens", "Tokens", "the length of the corpus", ",", "min"),
        Row("bytes_per_token", "Bytes per token", "of UTF-8", ".2f", "max"),
        Row("chars_per_token", "Characters per token", "", ".2f", "max"),
        Row("tokens_per_word", "Tokens per word", "words lie between spaces", ".2f", "min"),
    ),
    "Coverage": (
        Row("vocab_size", "Vocabulary", "", ","),
        Row("vocabulary_use", "Vocabulary use", "tokens that occur at all", ".1%"),
        Row("unknown_rate", "Unknown tokens", "their text is lost", ".3%", "min"),
        Row("byte_fallback_rate", "Byte fallback", "tokens such as <0xE4>", ".3%"),
        Row("partial_char_rate", "Partial characters", "tokens that cut a character", ".3%"),
    ),
    "Information": (
        Row("entropy", "Entropy", "bits per token", ".2f"),
        Row("redundancy", "Redundancy", "0 if used tokens are equally common", ".3f"),
        Row("renyi_efficiency", "Rényi efficiency", "order 2.5", ".3f"),
        Row("fixed_bits_per_char", "Fixed-width code", "bits per character", ".2f", "min"),
        Row("huffman_bits_per_char", "Huffman code", "bits per character", ".2f", "min"),
    ),
}
BOUNDARIES = (
    Row("precision", "Precision", "cuts that are morpheme boundaries", ".3f", "max"),
    Row("recall", "Recall", "morpheme boundaries that are cut", ".3f", "max"),
    Row("f1", "F1", "", ".3f", "max"),
)
# These would reorder the text around them, and show nothing themselves.
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def fill(template: str, figures: Figures, **others: Any) -> str:
    """Lay out figures. Every value is escaped but the plots, which hold no text of the user's."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(show=format, visible=_visible, size=_size, cells=_cells, counted=counted)
    return environment.get_template(template).render(figures, **others)


def render(figures: Figures, inputs: list[str]) -> str:
    return fill(
        "page.jinja",
        figures,
        inputs=inputs,
        looks=LOOKS[: len(figures["tokenizers"])],
        plots=draw_all(figures),
        fewest=min(entry["n_tokens"] for entry in _contenders(figures["tokenizers"])),
        max_unknown=MAX_UNKNOWN_RATE,
        max_rows=MAX_ROWS,
        summary=SUMMARY,
        boundaries=BOUNDARIES,
    )


def _contenders(entries: list[Figures]) -> list[Figures]:
    """Return the tokenizers that may be called best: losing text is no way to win."""
    return [entry for entry in entries if entry.get("unknown_rate", 0) <= MAX_UNKNOWN_RATE] or entries


def _cells(row: Row, entries: list[Figures]) -> list[tuple[str, bool]]:
    """Return each tokenizer's value as shown, and whether it is the best. A tie of all has no best."""
    shown = [format(entry[row.key], row.format) for entry in entries]
    values = [entry[row.key] for entry in _contenders(entries)]
    best = format(max(values) if row.best == "max" else min(values), row.format)
    return [(text, bool(row.best) and text == best and len(set(shown)) > 1) for text in shown]


def _visible(text: str) -> str:
    return "".join(map(_visible_char, text))


def _visible_char(char: str) -> str:
    if char in "\n\t":
        return "↵" if char == "\n" else "⇥"
    if unicodedata.category(char) in ("Cc", "Cs") or unicodedata.bidirectional(char) in _DIRECTION_CONTROLS:
        return f"⟨{ord(char):02X}⟩"
    return char


def _size(n_bytes: int) -> str:
    for size, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return counted(n_bytes, "byte")
