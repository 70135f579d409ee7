"""Cutting a job into units. The cuts depend on the inputs alone, never on who runs them."""

from __future__ import annotations

from typing import NamedTuple

from fasttok._sources import blocks
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import Source
from fasttok._sources.reader import is_line_delimited

# A unit is what a killed worker costs. The aim keeps a thousand workers busy, within these sizes.
_UNITS_AIMED_FOR = 1024
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 1024


class Unit(NamedTuple):
    """The whole sources from `first` to `end`, or the lines that begin in a byte range of one."""

    first: int
    end: int
    size: int
    start: int = 0
    stop: int | None = None


def whole(sources: list[Source]) -> Unit:
    return Unit(0, len(sources), sum(source.size or 0 for source in sources))


def plan_units(sources: list[Source], options: ReadOptions) -> list[Unit]:
    n_blocks = whole(sources).size // blocks.BLOCK_BYTES // _UNITS_AIMED_FOR
    unit_bytes = min(max(n_blocks, _FEWEST_BLOCKS), _MOST_BLOCKS) * blocks.BLOCK_BYTES
    units: list[Unit] = []
    room = 0
    for number, source in enumerate(sources):
        size = source.size or 0
        if size > unit_bytes and is_line_delimited(source, options):
            for start in range(0, size, unit_bytes):
                stop = start + unit_bytes if start + unit_bytes < size else None
                units.append(Unit(number, number + 1, (stop or size) - start, start, stop))
            room = 0
        elif size < room:
            units[-1] = Unit(units[-1].first, number + 1, units[-1].size + size)
            room -= size
        else:
            units.append(Unit(number, number + 1, size))
            room = unit_bytes - size
    return units
