"""What the same content costs in different languages."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from fasttok._base.files import StrPath
from fasttok._sources import read_texts
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.fields import FIELD_REMEDY
from fasttok._sources.files import find_sources
from fasttok._sources.reader import locate, read_chunks
from fasttok.analysis._checks import check_tokenizer
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

ENGLISH = ("eng", "en", "eng_Latn", "English", "english")
_NOTES = ("README", "LICENSE", "LICENCE")  # in a folder of translations


class Parallel(NamedTuple):
    """Translations by language code, the languages' names where known, and the code that costs 1."""

    texts: dict[str, str]
    names: dict[str, str]
    reference: str


def language_costs(
    tokenizer: Tokenizer, texts: Mapping[str, str], *, reference: str | None = None
) -> dict[str, float]:
    """Return each translation's number of tokens, divided by that of the reference language.

    Parameters
    ----------
    tokenizer : Tokenizer
    texts : mapping of str to str
        The same content in each language.
    reference : str, optional
        A key of `texts`. By default English: ``eng``, ``en``, ``eng_Latn`` or ``English``.

    Examples
    --------
    >>> import fasttok
    >>> language_costs(fasttok.Tokenizer.from_pretrained("bytes"), {"en": "peace", "ru": "мир"})
    {'en': 1.0, 'ru': 1.2}
    """
    check_tokenizer(tokenizer)
    reference = _find_reference(texts, reference)
    sizes = tokenizer._pipeline.count_rows(list(texts.values()), add_special_tokens=False, split_special=True)
    n_tokens = dict(zip(texts, sizes.tolist(), strict=True))
    for code, count in n_tokens.items():
        if not count:
            raise ValueError(f"the text of the language {code!r} has no tokens")
    return {code: count / n_tokens[reference] for code, count in n_tokens.items()}


def read_parallel(path: StrPath) -> dict[str, str]:
    """Read translations, as a text for each language code.

    Parameters
    ----------
    path : path
        A folder with a text file for each language, such as ``deu.txt``; or a JSON Lines, CSV or
        Parquet file with the fields ``lang`` and ``text``. A language's lines or rows are joined.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "eng.txt").write_text("All human beings\\n")
    ...     read_parallel(folder)
    {'eng': 'All human beings'}
    """
    if os.path.isdir(path):
        return _read_folder(path)
    rows = defaultdict(list)
    codes, texts = _column(path, "lang"), _column(path, "text")
    for code, text in zip(codes, texts, strict=True):
        if code == text:  # a plain text file gives its content for every field
            raise InputError(f"{os.fspath(path)}: expected records with `lang` and `text`, or a folder")
        rows[code.strip()].append(text)
    if not rows:
        raise InputError(f"{os.fspath(path)}: there are no translations in it")
    _refuse_blanks(path, "lang", codes, "the language")
    _refuse_blanks(path, "text", texts, "the translation")
    fewest, most = (choose(rows, key=lambda code: len(rows[code])) for choose in (min, max))
    if len(rows[fewest]) != len(rows[most]):
        raise InputError(
            f"{os.fspath(path)}: the text is not parallel: "
            f"{most!r} has {len(rows[most])} rows, and {fewest!r} has {len(rows[fewest])}"
        )
    return {code: "\n".join(texts) for code, texts in rows.items()}


def load_parallel(path: StrPath, reference: str | None) -> Parallel:
    """Read translations, with the optional field ``name``."""
    texts = read_parallel(path)
    names = {}
    if not os.path.isdir(path):
        with suppress(InputError):
            names = dict(zip(map(str.strip, _column(path, "lang")), _column(path, "name"), strict=True))
    return Parallel(texts, names, _find_reference(texts, reference))


def _read_folder(path: StrPath) -> dict[str, str]:
    texts: dict[str, str] = {}
    for source in find_sources(path, None):
        code = os.path.basename(source.path).partition(".")[0]
        if code.upper() in _NOTES:
            continue
        if code in texts:
            raise InputError(f"{source.name}: another file in the folder is also for the language {code!r}")
        lines = _column(source.path, "text", default_split="line")
        texts[code] = "\n".join(lines)
        if not texts[code].strip():
            raise InputError(f"{source.name}: the translation is empty")
        _refuse_blanks(source.path, "text", lines, "the translation")
    return texts


def _column(path: StrPath, field: str, default_split: str = "file") -> list[str]:
    blocks = read_texts(path, field=field, default_split=default_split, progress=False)
    try:
        return [block[row] for block in blocks for row in range(len(block))]
    except InputError as error:
        cause, remedy, _ = str(error).partition(f" ({FIELD_REMEDY}")
        if remedy:  # That flag is for the corpus.
            raise InputError(f"{cause} (in translations, the field must be named {field!r})") from None
        raise


def _refuse_blanks(path: StrPath, field: str, cells: list[str], what: str) -> None:
    """A missing translation would make its language look cheap."""
    for index, cell in enumerate(cells):
        if not cell.strip(" \t\r\n"):
            raise InputError(f"{next(islice(_places(path, field), index, None))}: {what} is empty")


def _places(path: StrPath, field: str) -> Iterator[str]:
    """Word the place of each cell of a column."""
    for source in find_sources(path, None):
        first_line = 0
        for chunk in read_chunks(source, ReadOptions(field, default_split="line")):
            block = chunk.parse()
            yield from (locate(source, chunk.place, first_line + line) for line in block.lines.tolist())
            first_line += block.n_lines


def _find_reference(codes: Collection[str], reference: str | None) -> str:
    for code in ENGLISH if reference is None else (reference,):
        if code in codes:
            return code
    wanted = "English" if reference is None else repr(reference)
    examples = ", ".join(map(repr, list(codes)[:5]))
    raise ValueError(f"the parallel text has no {wanted}; give as reference one of its languages: {examples}")
