"""Cutting a job into units. The plan depends on the inputs alone, never on who runs it."""

from __future__ import annotations

import heapq
from typing import NamedTuple

from fasttok._sources import blocks
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import Source
from fasttok._sources.reader import is_line_delimited

# A unit is what a killed worker costs. The aim keeps a thousand workers busy, within these sizes.
_UNITS_AIMED_FOR = 1024
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 1024


class Unit(NamedTuple):
    """Whole sources that follow each other, or the lines that begin in a byte range of one."""

    first_source: int  # its number among the job's
    sources: list[Source]
    start: int = 0
    stop: int | None = None

    @property
    def size(self) -> int:
        return (self.stop or sum(source.size or 0 for source in self.sources)) - self.start


def plan_units(sources: list[Source], options: ReadOptions) -> list[Unit]:
    n_blocks = Unit(0, sources).size // blocks.BLOCK_BYTES // _UNITS_AIMED_FOR
    unit_bytes = min(max(n_blocks, _FEWEST_BLOCKS), _MOST_BLOCKS) * blocks.BLOCK_BYTES
    units: list[Unit] = []
    room = 0
    for number, source in enumerate(sources):
        size = source.size or 0
        if size > unit_bytes and is_line_delimited(source, options):
            for start in range(0, size, unit_bytes):
                units.append(
                    Unit(number, [source], start, start + unit_bytes if start + unit_bytes < size else None)
                )
            room = 0
        elif size < room:
            units[-1].sources.append(source)
            room -= size
        else:
            units.append(Unit(number, [source]))
            room = unit_bytes - size
    return units


def share_of(units: list[Unit], rank: int, world_size: int) -> list[int]:
    """Return the numbers of a rank's units: the largest first, each to the rank that has least."""
    loads = [(0, other) for other in range(world_size)]
    share = []
    for number in sorted(range(len(units)), key=lambda number: -units[number].size):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + units[number].size + 1, lightest))
        if lightest == rank:
            share.append(number)
    return sorted(share)
