"""The figures of `fasttok stats` as a page like the report's, and the wording that the terminal shares."""

from __future__ import annotations

from fasttok.analysis._report.figures import Figures
from fasttok.analysis._report.page import fill
from fasttok.analysis._report.plots import LOOKS, draw_stats


def render(figures: Figures) -> str:
    return fill(
        "stats.jinja",
        figures,
        looks=LOOKS[:1],
        plots=draw_stats(figures),
        largest=largest,
        spell_unused=spell_unused,
    )


def largest(sources: list[Figures], n_most: int) -> list[Figures]:
    """Return few sources as they are; of many, those with the most tokens, and the sum of the others."""
    if len(sources) <= n_most:
        return sources

    def total(entries: list[Figures]) -> Figures:
        return {key: sum(entry[key] for entry in entries) for key in ("n_documents", "n_tokens")}

    ranked = sorted(sources, key=lambda source: -source["n_tokens"])
    rest = ranked[n_most - 1 :]
    splits = {name: total([source["splits"][name] for source in rest]) for name in rest[0]["splits"]}
    return [*ranked[: n_most - 1], {"path": f"{len(rest):,} others", **total(rest), "splits": splits}]


def spell_range(least: int, most: int, form: str = ",") -> str:
    return format(least, form) if least == most else f"{least:{form}}–{most:{form}}"


def spell_unused(ranges: list[list[int]], n_most: int) -> str:
    """Spell the first of some half-open ranges of ids.

    >>> spell_unused([[0, 3], [7, 8], [9, 10]], 2)
    '0–2, 7, ...'
    """
    spelled = [spell_range(start, end - 1, "d") for start, end in ranges[:n_most]]
    return ", ".join(spelled + ["..."] * (len(ranges) > n_most))
