"""The report's plots, as inline SVG. No text from the user reaches them: tokenizers go by letter."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttok._base.extras import import_extra
from fasttok.analysis._laws import Fit
from fasttok.analysis._report.figures import Figures


@dataclass(frozen=True, slots=True)
class Look:
    """How one series is told from the others: by letter and shape as well as by colour."""

    label: str
    colour: str
    marker: str
    glyph: str


LOOKS = (
    Look("A", "#0b6bb0", "o", "●"),
    Look("B", "#c2500a", "s", "■"),
    Look("C", "#08805f", "^", "▲"),
    Look("D", "#a8478a", "D", "◆"),
    Look("E", "#8a6a00", "v", "▼"),
    Look("F", "#5b4bc4", "P", "✚"),
    Look("G", "#b3263a", "X", "✖"),
    Look("H", "#3d7a8a", "*", "★"),
)
GOLD = Look("gold", "#1d2530", "x", "×")
WORDS = Look("words", "#1d2530", "x", "×")
GREY = "#5c6775"
STYLE = {
    "figure.figsize": (4.6, 3.1),
    "figure.constrained_layout.use": True,
    "font.size": 10.5,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0ca",
    "axes.labelcolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.frameon": False,
}
MIN_WORDS = 5  # behind a point of a table, where some point has that many
MAX_X = 25  # of lengths and piece counts; the tail beyond is noise
MARKERS_PER_LINE = 12

Series = Sequence[tuple[Look, Figures]]
Plot = tuple[str, Callable[[Any, Any], None], Any]  # its name, what draws it on axes, and from which data


def require_matplotlib() -> Any:
    return import_extra("matplotlib.style", "the report's page")


def draw_all(figures: Figures) -> dict[str, str]:
    """Return the SVG of each plot that the figures allow, by name."""
    return _draw(_plots(figures))


def draw_stats(figures: Figures) -> dict[str, str]:
    """Do the same for the figures of a stored corpus."""
    lengths = figures["lengths"]
    return _draw(
        (key, _histogram, (lengths["histogram"], key)) for key in ("share", "token_share") if lengths
    )


def _draw(plots: Iterable[Plot]) -> dict[str, str]:
    with require_matplotlib().context(["default", STYLE]):
        return {name: _render(name, draw, data) for name, draw, data in plots}


def _plots(figures: Figures) -> Iterator[Plot]:
    def of(entries: list[Figures], key: str) -> list[tuple[Look, Figures]]:
        return [(look, entry[key]) for look, entry in zip(LOOKS, entries, strict=False)]

    yield "token_ranks", _ranks, of(figures["tokenizers"], "rank_frequency")
    if words := figures["words"]:
        yield "menzerath", _menzerath, of(figures["tokenizers"], "menzerath")
        yield "evenness", _evenness, of(figures["tokenizers"], "evenness")
        yield "word_ranks", _ranks, [(WORDS, words["rank_frequency"])]
        yield "length_frequency", _length_frequency, words["length_frequency"]
        yield "word_lengths", _word_lengths, words
        for name, draw in {"entropy": _entropy, "redundancy": _redundancy, "trade_off": _trade_off}.items():
            yield name, draw, words["merge_curve"]
    if parallel := figures["parallel"]:
        yield "costs", _costs, [language["costs"] for language in parallel["languages"]]
    if gold := figures["gold"]:
        for key, plot in {"menzerath": _menzerath, "evenness": _evenness}.items():
            yield f"gold_{key}", plot, [*of(gold["tokenizers"], key), (GOLD, gold[key])]


def _render(name: str, draw: Callable[[Any, Any], None], data: Any) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure()
    axes = figure.subplots()
    draw(axes, data)
    if (n_series := len(axes.get_legend_handles_labels()[0])) > 1:
        axes.legend(ncols=1 + n_series // 5)
    out = io.StringIO()
    # The salt makes ids the same on every run, and different in every plot of the page.
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = out.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _line(axes: Any, look: Look, x: Any, y: Any, **options: Any) -> None:
    spacing = 1 / MARKERS_PER_LINE if len(x) > MAX_X else None
    axes.plot(x, y, color=look.colour, marker=look.marker, markevery=spacing, label=look.label, **options)


def _fitted(axes: Any, look: Look, x: Any, fit: Figures | None) -> None:
    if fit:
        points = np.geomspace(min(x), max(x), 40)
        axes.plot(points, Fit(**fit)(points), color=look.colour, linestyle=(0, (3, 2)), linewidth=1)


def _solid_rows(table: Figures) -> tuple[Any, Any]:
    x, y, n = (np.array(table[name]) for name in "xyn")
    keep = (n >= MIN_WORDS) & (x <= MAX_X)
    return (x[keep], y[keep]) if keep.sum() > 1 else (x, y)


def _compact(value: float, _position: object = None) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def _logarithmic(axes: Any, names: str) -> None:
    for name in names:
        axes.set(**{f"{name}scale": "log"})
        getattr(axes, f"{name}axis").set_major_formatter(_compact)
    axes.minorticks_off()


def _whole_ticks(axes: Any) -> None:
    axes.xaxis.get_major_locator().set_params(integer=True)


def _ranks(axes: Any, series: Series) -> None:
    _logarithmic(axes, "xy")
    for look, table in series:
        _line(axes, look, table["x"], table["y"])
        _fitted(axes, look, table["x"], table["fit"])
    axes.set(xlabel="rank", ylabel="occurrences", ylim=(0.5, 3 * max(table["y"][0] for _, table in series)))


def _menzerath(axes: Any, series: Series) -> None:
    for look, table in series:
        x, y = _solid_rows(table)
        _line(axes, look, x, y, linestyle="none" if table["fit"] else "-")
        _fitted(axes, look, x, table["fit"])
    axes.set(xlabel="pieces in the word", ylabel="characters per piece", ylim=(0, None))
    _whole_ticks(axes)


def _evenness(axes: Any, series: Series) -> None:
    for look, table in series:
        _line(axes, look, *_solid_rows(table))
    axes.set(xlabel="characters in the word", ylabel="longest − shortest piece")
    _whole_ticks(axes)


def _length_frequency(axes: Any, table: Figures) -> None:
    _logarithmic(axes, "y")
    x, y = _solid_rows(table)
    _line(axes, WORDS, x, y)
    _fitted(axes, WORDS, x, table["fit"])
    axes.set(xlabel="characters in the word", ylabel="mean occurrences", ylim=(0.5, max(20, 2 * max(y))))
    _whole_ticks(axes)


def _word_lengths(axes: Any, words: Figures) -> None:
    counts = words["length_counts"][1 : MAX_X + 1]
    axes.bar(range(1, len(counts) + 1), counts, color="#93a1b2")
    axes.axvline(words["median_length"], color=WORDS.colour, linestyle=(0, (3, 2)), linewidth=1)
    axes.yaxis.set_major_formatter(_compact)
    axes.set(xlabel="characters in the word", ylabel="words")
    _whole_ticks(axes)


def _histogram(axes: Any, data: tuple[list[Figures], str]) -> None:
    rows, key = data
    axes.bar(range(len(rows)), [row[key] for row in rows], width=0.92, align="edge", color=LOOKS[0].colour)
    edges = [rows[0]["min"], *(row["max"] + 1 for row in rows)]
    ticks = range(0, len(edges), 1 + len(edges) // 8)
    axes.set_xticks(
        ticks, [f"{edges[tick]:,}" if edges[tick] < 10_000 else _compact(edges[tick]) for tick in ticks]
    )
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(xlabel="tokens in the document", ylabel="documents" if key == "share" else "tokens")


def _by_merge(axes: Any, curve: Figures, column: str, label: str) -> None:
    turn = curve["merges"].index(curve["turning_point"])
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter(_compact)
    axes.plot(curve["merges"], curve[column], color=WORDS.colour)
    axes.plot(curve["merges"][turn], curve[column][turn], "o", color=WORDS.colour, mfc="white", ms=8, mew=1.6)
    axes.set(xlabel="merges", ylabel=label, xlim=(0, None))
    axes.minorticks_off()


def _entropy(axes: Any, curve: Figures) -> None:
    _by_merge(axes, curve, "entropy", "bits per piece")


def _redundancy(axes: Any, curve: Figures) -> None:
    _by_merge(axes, curve, "redundancy", "redundancy")


def _trade_off(axes: Any, curve: Figures) -> None:
    axes.plot(curve["vocab_size"], curve["n_tokens"], color=WORDS.colour)
    axes.xaxis.set_major_formatter(_compact)
    axes.yaxis.set_major_formatter(_compact)
    axes.set(xlabel="vocabulary size", ylabel="text length in pieces (solid)", ylim=(0, None))
    right = axes.twinx()
    right.plot(curve["vocab_size"], curve["chars_per_token"], color=GREY, linestyle=(0, (3, 2)))
    right.set(ylabel="characters per piece (dashed)", ylim=(0, None))
    right.grid(False)


def _costs(axes: Any, costs: list[list[float]]) -> None:
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    for look, column in zip(LOOKS, zip(*costs, strict=True), strict=False):
        _line(axes, look, range(1, len(column) + 1), sorted(column))
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.set(xlabel="languages, cheapest first", ylabel="cost")
    _whole_ticks(axes)
