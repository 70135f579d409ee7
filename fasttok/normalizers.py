"""Normalizers rewrite text before it is split. Names and arguments are those of `tokenizers`."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import field
from typing import TYPE_CHECKING

from fasttok._base.frozen import frozen
from fasttok._compile import rewrites
from fasttok._compile.forms import NormalForm
from fasttok._compile.step import Step, compile_steps
from fasttok._core.common.stage import StageList

if TYPE_CHECKING:
    from fasttok._compile.patterns.pattern import Regex

__all__ = [
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "BertNormalizer",
    "ByteLevel",
    "Lowercase",
    "Nmt",
    "Normalizer",
    "Precompiled",
    "Prepend",
    "Replace",
    "Sequence",
    "Strip",
    "StripAccents",
]


class Normalizer(ABC):
    """The base of all normalizers. They are immutable, and equal when their settings are."""

    __slots__ = ()

    @abstractmethod
    def _steps(self) -> tuple[Step, ...]:
        """State the rule."""

    def normalize_str(self, sequence: str) -> str:
        """Return the normalized form of a text.

        >>> Sequence([NFKC(), Lowercase()]).normalize_str("Ⅲ ＡＢＣ")
        'iii abc'
        """
        return "".join(fragment for fragment, _ in _compile(self).apply(sequence, spans=False))


@functools.lru_cache(maxsize=16)
def _compile(normalizer: Normalizer) -> StageList:
    return compile_steps(normalizer._steps())


def _require(value: object, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")


@frozen(slots=True)
class NFC(Normalizer):
    r"""Unicode's composed form.

    >>> NFC().normalize_str("e\u0301") == "\xe9"
    True
    """

    def _steps(self) -> tuple[Step, ...]:
        return (NormalForm("nfc"),)


@frozen(slots=True)
class NFD(Normalizer):
    r"""Unicode's decomposed form.

    >>> NFD().normalize_str("\xe9") == "e\u0301"
    True
    """

    def _steps(self) -> tuple[Step, ...]:
        return (NormalForm("nfd"),)


@frozen(slots=True)
class NFKC(Normalizer):
    """Unicode's composed form, with variants of characters made plain.

    >>> NFKC().normalize_str("ＡＢＣ ① ㊤ Ⅲ ㌶ ﾊﾝｶｸｶﾅ")
    'ABC 1 上 III ヘクタール ハンカクカナ'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (NormalForm("nfkc"),)


@frozen(slots=True)
class NFKD(Normalizer):
    """Unicode's decomposed form, with variants of characters made plain.

    >>> NFKD().normalize_str("ﬁ²")
    'fi2'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (NormalForm("nfkd"),)


@frozen(slots=True)
class BertNormalizer(Normalizer):
    """The normalizer of BERT.

    Parameters
    ----------
    clean_text : bool
        Drop control characters, and turn whitespace into spaces.
    handle_chinese_chars : bool
        Put spaces around each Chinese character.
    strip_accents : bool, optional
        Decompose, and drop the accents. By default, the same as `lowercase`.
    lowercase : bool
        Turn to lower case.

    Examples
    --------
    >>> BertNormalizer().normalize_str("Café中")
    'cafe 中 '
    """

    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True

    def __post_init__(self) -> None:
        for name in ("clean_text", "handle_chinese_chars", "lowercase"):
            _require(getattr(self, name), bool, name)
        if self.strip_accents is not None:
            _require(self.strip_accents, bool, "strip_accents")

    def _steps(self) -> tuple[Step, ...]:
        strips = self.lowercase if self.strip_accents is None else self.strip_accents
        steps: list[Step] = []
        padded = "bert_chinese" if self.handle_chinese_chars else "nothing"
        if self.clean_text:
            steps.append(rewrites.MapChars("spaces", dropped="bert_control", padded=padded))
        elif self.handle_chinese_chars:
            steps.append(rewrites.MapChars(padded=padded))
        case = "lowercase" if self.lowercase else "identity"
        if strips:
            steps += [NormalForm("nfd"), rewrites.MapChars(case, dropped="bert_accents")]
        elif self.lowercase:
            steps.append(rewrites.MapChars(case))
        return tuple(steps)


@frozen(slots=True)
class Lowercase(Normalizer):
    """Turn each character to lower case, whatever stands around it.

    >>> Lowercase().normalize_str("ΟΔΟΣ")
    'οδοσ'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.MapChars("lowercase"),)


@frozen(slots=True)
class Strip(Normalizer):
    """Drop whitespace at the ends of the text, and beside added tokens.

    Parameters
    ----------
    left, right : bool
        Strip that end.

    Examples
    --------
    >>> Strip(left=False).normalize_str(" a ")
    ' a'
    """

    left: bool = True
    right: bool = True

    def __post_init__(self) -> None:
        _require(self.left, bool, "left")
        _require(self.right, bool, "right")

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.StripSpace(self.left, self.right),)


@frozen(slots=True)
class StripAccents(Normalizer):
    """Drop combining marks. Put `NFD` first to reach those inside letters such as "é".

    >>> Sequence([NFD(), StripAccents()]).normalize_str("Việt")
    'Viet'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.MapChars(dropped="marks"),)


@frozen(slots=True)
class Replace(Normalizer):
    """Replace every match of a pattern.

    Parameters
    ----------
    pattern : str or Regex
        A `str` is matched literally.
    content : str
        What stands for each match. It is literal: ``$0`` is not expanded.

    Examples
    --------
    >>> Replace("``", '"').normalize_str("``a")
    '"a'
    """

    pattern: str | Regex
    content: str

    def __post_init__(self) -> None:
        _require(self.content, str, "content")
        if not isinstance(self.pattern, str):
            from fasttok._compile.patterns.pattern import Regex

            _require(self.pattern, Regex, "a pattern that is not a str")

    def _steps(self) -> tuple[Step, ...]:
        if isinstance(self.pattern, str) and len(self.pattern) == len(self.content) == 1:
            return (rewrites.SwapChar(self.pattern, self.content),)
        return (rewrites.ReplaceMatches(self.pattern, self.content),)


@frozen(slots=True)
class Prepend(Normalizer):
    """Put something before the text, and before each stretch that follows an added token.

    Parameters
    ----------
    prepend : str
        What to put there. An empty text stays empty.

    Examples
    --------
    >>> Prepend("▁").normalize_str("a b")
    '▁a b'
    """

    prepend: str

    def __post_init__(self) -> None:
        _require(self.prepend, str, "prepend")

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.Prepend(self.prepend),)


@frozen(slots=True)
class Nmt(Normalizer):
    r"""Drop most control characters, and turn line breaks and some invisible characters into spaces.

    >>> Nmt().normalize_str("a\x01\nb")
    'a b'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.MapChars("nmt_spaces", dropped="nmt_control"),)


@frozen(slots=True)
class Precompiled(Normalizer):
    """Apply a SentencePiece character map, in the way of `tokenizers`.

    Parameters
    ----------
    precompiled_charsmap : bytes
        The map, as a ``.model`` file holds it. A broken one raises ValueError.

    Examples
    --------
    >>> Precompiled(bytes([8, 0, 0, 0]))
    Traceback (most recent call last):
    ValueError: the precompiled character map is broken: it declares a table of 8 bytes, and has 4 in all
    """

    precompiled_charsmap: bytes = field(repr=False)

    def __post_init__(self) -> None:
        from fasttok._compile.precompiled import open_map

        _require(self.precompiled_charsmap, bytes, "precompiled_charsmap")
        open_map(self.precompiled_charsmap)

    def _steps(self) -> tuple[Step, ...]:
        from fasttok._compile.precompiled import MapGraphemes

        return (MapGraphemes(self.precompiled_charsmap),)


@frozen(slots=True)
class ByteLevel(Normalizer):
    """Write each byte as its printable character in GPT-2's alphabet.

    >>> ByteLevel().normalize_str("a é")
    'aĠÃ©'
    """

    def _steps(self) -> tuple[Step, ...]:
        return (rewrites.ToByteChars(),)


@frozen(slots=True, init=False)
class Sequence(Normalizer):
    """Apply normalizers one after another.

    Parameters
    ----------
    normalizers : iterable of Normalizer

    Examples
    --------
    >>> Sequence([Strip(), Lowercase()])[1]
    Lowercase()
    """

    normalizers: tuple[Normalizer, ...]

    def __init__(self, normalizers: Iterable[Normalizer]) -> None:
        object.__setattr__(self, "normalizers", tuple(normalizers))
        for normalizer in self.normalizers:
            _require(normalizer, Normalizer, "each item of a Sequence")

    def __len__(self) -> int:
        return len(self.normalizers)

    def __getitem__(self, index: int) -> Normalizer:
        return self.normalizers[index]

    def _steps(self) -> tuple[Step, ...]:
        return tuple(step for normalizer in self.normalizers for step in normalizer._steps())
