"""Decoders: the rules that turn tokens back into text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from fasttok._base.checks import PREPEND_SCHEMES, check_character, check_choice, whole_number
from fasttok._base.frozen import frozen
from fasttok._compile import decode_steps as steps
from fasttok._compile.decode_steps import MARK, DecodeStep, Rewrite, swap

if TYPE_CHECKING:
    from fasttok._compile.patterns.pattern import Regex
    from fasttok.normalizers import Normalizer

__all__ = [
    "CTC",
    "BPEDecoder",
    "ByteFallback",
    "ByteLevel",
    "Decoder",
    "Fuse",
    "Metaspace",
    "Replace",
    "Sequence",
    "Strip",
    "WordPiece",
]

_CLEANUP = (
    *(swap(" " + ending, ending) for ending in ".?!,"),
    swap(" ' ", "'"),
    *(swap(" " + ending, ending) for ending in ("n't", "'m")),
    swap(" do not", " don't"),
    *(swap(" " + ending, ending) for ending in ("'s", "'ve", "'re")),
)


class Decoder(ABC):
    """The base of all decoders. They are immutable values."""

    __slots__ = ()

    @abstractmethod
    def _steps(self) -> tuple[DecodeStep, ...]:
        """State the rule."""

    def decode(self, tokens: Iterable[str]) -> str:
        """Return the text of `tokens`."""
        row = steps.to_row(map(str.encode, tokens))
        return steps.run_all(self._steps(), row).replace(MARK, b"").decode()


@frozen(slots=True)
class ByteLevel(Decoder):
    """Read GPT-2's stand-in characters as bytes. Bytes that are not UTF-8 become U+FFFD.

    Examples
    --------
    >>> ByteLevel().decode(["caf", "Ã©", "Ġnoir"])
    'café noir'
    """

    def _steps(self) -> tuple[DecodeStep, ...]:
        return Rewrite(steps.from_byte_characters), steps.Join(lossy=True)


@frozen(slots=True)
class _ByteLevelPlainAdded(ByteLevel):
    """As in `tiktoken` and `tokenizers` 1.0: an added token that the model lacks is text, not stand-ins."""


@frozen(slots=True)
class WordPiece(Decoder):
    """Put a space before each token that does not continue a word.

    Parameters
    ----------
    prefix : str
        What a continuing token starts with.
    cleanup : bool
        Leave out the space before some punctuation and English contractions.

    Examples
    --------
    >>> WordPiece().decode(["token", "##s", "count", "!"])
    'tokens count!'
    """

    prefix: str = "##"
    cleanup: bool = True

    def __post_init__(self) -> None:
        _check_text(prefix=self.prefix)

    def _steps(self) -> tuple[DecodeStep, ...]:
        cleanup = _CLEANUP if self.cleanup else ()
        attach = steps.Swap(steps.ADD_SPACE.new + self.prefix.encode(), MARK)
        return (Rewrite(steps.ADD_SPACE, attach, *cleanup, first=cleanup),)


@frozen(slots=True)
class Metaspace(Decoder):
    """Turn the character that stands for a space back into one.

    Parameters
    ----------
    replacement : str
        That character.
    prepend_scheme : {"always", "first", "never"}
        Unless "never", the first token loses the character, wherever it stands.
    split : bool
        Has no effect on decoding; files hold it.

    Examples
    --------
    >>> Metaspace().decode(["▁Good", "▁morn", "ing"])
    'Good morning'
    """

    replacement: str = "▁"
    prepend_scheme: str = "always"
    split: bool = True

    def __post_init__(self) -> None:
        check_character("replacement", self.replacement)
        check_choice("prepend_scheme", self.prepend_scheme, PREPEND_SCHEMES)

    def _steps(self) -> tuple[DecodeStep, ...]:
        first = None if self.prepend_scheme == "never" else (swap(self.replacement, ""),)
        return (Rewrite(swap(self.replacement, " "), first=first),)


@frozen(slots=True)
class BPEDecoder(Decoder):
    """Turn the mark that ends a word into a space, but for the last.

    Parameters
    ----------
    suffix : str
        That mark.

    Examples
    --------
    >>> BPEDecoder().decode(["low", "er</w>", "case</w>"])
    'lower case'
    """

    suffix: str = "</w>"

    def __post_init__(self) -> None:
        _check_text(suffix=self.suffix)

    def _steps(self) -> tuple[DecodeStep, ...]:
        return (Rewrite(swap(self.suffix, " "), last=(swap(self.suffix, ""),)),)


@frozen(slots=True)
class ByteFallback(Decoder):
    """Read each run of tokens such as ``<0x41>`` as UTF-8. If it is not, every byte becomes U+FFFD.

    Examples
    --------
    >>> ByteFallback().decode(["caf", "<0xC3>", "<0xA9>"])
    'café'
    """

    def _steps(self) -> tuple[DecodeStep, ...]:
        return (steps.ByteRuns(),)


@frozen(slots=True)
class Fuse(Decoder):
    """Join the tokens into one, so that later decoders see the whole text.

    Examples
    --------
    >>> Sequence([Fuse(), Replace("ab", "-")]).decode(["xa", "by"])
    'x-y'
    """

    def _steps(self) -> tuple[DecodeStep, ...]:
        return (steps.Join(),)


@frozen(slots=True)
class Strip(Decoder):
    """Take copies of a character off the ends of each token.

    Parameters
    ----------
    content : str
        The character.
    left, right : int
        How many copies at most.

    Examples
    --------
    >>> Strip("_", left=1).decode(["__a", "_b_"])
    '_ab_'
    """

    content: str = " "
    left: int = 0
    right: int = 0

    def __post_init__(self) -> None:
        check_character("content", self.content)
        for name in ("left", "right"):
            count = int(given) if isinstance(given := getattr(self, name), bool) else given
            object.__setattr__(self, name, whole_number(name, count, most=2**64 - 1))

    def _steps(self) -> tuple[DecodeStep, ...]:
        return (Rewrite(steps.Trim(self.content.encode(), self.left, self.right)),)


@frozen(slots=True)
class Replace(Decoder):
    """Replace every match in each token.

    Parameters
    ----------
    pattern : str or Regex
        What to find. A str is literal.
    content : str
        What to put there, literally.

    Examples
    --------
    >>> Replace("▁", " ").decode(["a", "▁b"])
    'a b'
    """

    pattern: str | Regex
    content: str

    def __post_init__(self) -> None:
        self._steps()  # refuses arguments of the wrong type

    def _steps(self) -> tuple[DecodeStep, ...]:
        if isinstance(self.pattern, str) and self.pattern and isinstance(self.content, str):
            return (Rewrite(swap(self.pattern, self.content)),)
        from fasttok import normalizers

        return (Rewrite(steps.Call(normalizers.Replace(self.pattern, self.content).normalize_str)),)


@frozen(slots=True)
class CTC(Decoder):
    """Decode the output of a speech model: drop repeats, then padding.

    Parameters
    ----------
    pad_token : str
        The token that separates true repeats.
    word_delimiter_token : str
        The token that stands for a space.
    cleanup : bool
        Turn that token into a space, and tidy spaces as `WordPiece` does.

    Examples
    --------
    >>> CTC().decode(["a", "a", "l", "<pad>", "l", "|", "i", "n", "n"])
    'all in'
    """

    pad_token: str = "<pad>"
    word_delimiter_token: str = "|"
    cleanup: bool = True

    def __post_init__(self) -> None:
        _check_text(pad_token=self.pad_token, word_delimiter_token=self.word_delimiter_token)

    def _steps(self) -> tuple[DecodeStep, ...]:
        cleanup = (*_CLEANUP, swap(self.word_delimiter_token, " ")) if self.cleanup else ()
        return steps.DropRepeats(), Rewrite(swap(self.pad_token, ""), *cleanup), steps.DropEmpty()


@frozen(slots=True, init=False)
class Sequence(Decoder):
    """Run decoders in turn, each on the tokens that the one before it gives.

    Parameters
    ----------
    decoders : iterable of Decoder

    Examples
    --------
    >>> Sequence([Replace("▁", " "), Fuse(), Strip(" ", left=1)]).decode(["▁a", "▁b"])
    'a b'
    """

    decoders: tuple[Decoder, ...]

    def __init__(self, decoders: Iterable[Decoder]) -> None:
        object.__setattr__(self, "decoders", tuple(decoders))
        for decoder in self.decoders:
            if not isinstance(decoder, Decoder):
                raise TypeError(f"a Sequence takes decoders, not {type(decoder).__name__}")

    def __getitem__(self, index: int) -> Decoder:
        return self.decoders[index]

    def _steps(self) -> tuple[DecodeStep, ...]:
        return tuple(step for decoder in self.decoders for step in decoder._steps())


@frozen(slots=True)
class _SentencePiece(Decoder):
    """The rule of `sentencepiece` itself, which ``tokenizer.json`` cannot hold."""

    control: tuple[str, ...] = ()
    unknown: str = "<unk>"
    unknown_surface: str = " ⁇ "
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    byte_fallback: bool = False
    denormalizer: Normalizer | None = None

    def _steps(self, verbatim: Iterable[str] = ()) -> tuple[DecodeStep, ...]:
        space = "▁".encode()
        surfaces = dict.fromkeys(self.control, "") | {self.unknown: self.unknown_surface}
        surfaces |= {text: text for text in verbatim}
        # A surface stays as it is written, so its "▁" hides behind a byte that no text has.
        names = {
            piece.encode(): surface.encode().replace(space, b"\xfd") for piece, surface in surfaces.items()
        }
        rename, spaces = steps.Rename(names), (swap("▁", " "), steps.Swap(b"\xfd", space))
        silent = {piece.encode() for piece, surface in surfaces.items() if not surface}
        if self.remove_extra_whitespaces:
            silent.add(space)
        strips = self.add_dummy_prefix or self.remove_extra_whitespaces
        first = (rename, steps.Swap(MARK + space, MARK), *spaces) if strips else None
        rule: list[DecodeStep] = [Rewrite(rename, *spaces, first=first, silent=frozenset(silent))]
        if self.byte_fallback:
            rule.append(steps.ByteRuns(sentencepiece=True))
        if self.denormalizer is not None:
            rule += steps.Join(), Rewrite(steps.Call(self.denormalizer.normalize_str))
        return tuple(rule)


def _check_text(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}")
