"""Reading gold morphemes: SIGMORPHON's, Morpho Challenge's and plain tab-separated files."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from fasttok._base.files import StrPath
from fasttok._base.wording import counted
from fasttok._sources import read_texts
from fasttok.analysis._boundaries import cut_at
from fasttok.analysis._checks import Pieces
from fasttok.errors import InputError

MAX_LINE_CHARS = 10_000
_LABELLED = re.compile(r"((?:\\.|[^\\:])*):.*")  # Morpho Challenge 2010: `s:+PL`, with `\:` for a colon


class Gold(NamedTuple):
    """The usable analyses of a file, and the number of entries that had none."""

    analyses: list[Pieces]
    n_skipped: int


def read_gold(path: StrPath) -> list[Pieces]:
    """Read gold morphemes, as each word's pieces.

    A line holds a word, a tab, and its morphemes: ``un kind``, ``un @@kind`` (SIGMORPHON) or
    ``un:un_p kind:kind_A`` (Morpho Challenge). Commas part alternatives, and each is returned.
    Entries whose morphemes do not spell the word have no boundaries to compare: they and phrases
    are left out, with one warning.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "gold.tsv")
    ...     _ = path.write_text("unkind\\tun @@kind\\n")
    ...     read_gold(path)
    [('un', 'kind')]
    """
    gold = load_gold(path)
    if gold.n_skipped:
        warnings.warn(
            f"{os.fspath(path)}: left out {counted(gold.n_skipped, 'entry', 'entries')}; "
            "a phrase, or a word that its morphemes do not spell, has no boundaries to compare",
            stacklevel=2,
        )
    return gold.analyses


def load_gold(path: StrPath) -> Gold:
    """Read a gold file without warning of the entries left out."""
    analyses: list[Pieces] = []
    n_skipped = 0
    for word, field in _entries(path):
        readings = [field, *re.split(r",\s+", field)] if "," in field else [field]
        found = [pieces for reading in readings if (pieces := _parse(word, reading))]
        analyses += found
        n_skipped += not found
    # With the columns swapped, only words of one morpheme would be left.
    if not analyses or (n_skipped and max(map(len, analyses)) == 1):
        raise InputError(f"{os.fspath(path)}: no line has a word, a tab, and then morphemes that spell it")
    return Gold(list(dict.fromkeys(analyses)), n_skipped)


def _entries(path: StrPath) -> Iterator[tuple[str, str]]:
    blocks = read_texts(path, split="line", input_format="text", verbatim_lines=True, progress=False)
    texts = (block[row] for block in blocks for row in range(len(block)))
    lines = (line for text in texts for line in text.rstrip("\r\n").split("\r"))  # CR alone ends lines too
    for number, line in enumerate(lines, 1):
        place = f"{os.fspath(path)}, line {number}"
        if len(line) > MAX_LINE_CHARS:
            raise InputError(f"{place}: the line is longer than the limit of {MAX_LINE_CHARS:,} characters")
        word, *fields = (_unquote(cell.strip()) for cell in line.strip().split("\t"))
        if not word or (word.startswith("#") and not fields):
            continue
        if not fields or not fields[0]:
            raise InputError(f"{place}: expected a word, a tab and its morphemes; got {line.strip()[:60]!r}")
        yield word, fields[0]


def _unquote(cell: str) -> str:
    """Undo a spreadsheet's quoting, which it adds around a comma."""
    is_quoted = len(cell) >= 2 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _parse(word: str, analysis: str) -> Pieces | None:
    """Cut the word by the first reading of the analysis that spells it, in any case."""
    if len(word.split()) > 1:
        return None
    plain = analysis.split()
    sigmorphon = [morph.removeprefix("@@") for morph in plain]
    labelled = [match[1] if (match := _LABELLED.fullmatch(morph)) else morph for morph in plain]
    challenge = [morph.replace("\\:", ":") for morph in labelled if morph != "~"]
    for morphs in (plain, sigmorphon, challenge):
        spelled = "".join(morphs)
        if len(spelled) == len(word) and spelled.lower() == word.lower():
            return cut_at(word, list(accumulate(len(morph) for morph in morphs if morph))[:-1])
    return None
