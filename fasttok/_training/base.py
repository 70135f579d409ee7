"""What all trainers share."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard, TypeVar

from fasttok._base.progress import progress_bar
from fasttok._base.ragged import PackedTexts
from fasttok._base.wording import counted
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.spec import Spec
from fasttok._training.words import WordCounts, count_words
from fasttok.models import Model

if TYPE_CHECKING:
    from fasttok._sources import Inputs

UNKNOWN = "<unk>"

ModelType = TypeVar("ModelType", bound=Model)


class Trainer(ABC):
    """The base class of trainers, which are immutable values."""

    _model_class: ClassVar[type[Any]] = Model  # what the tokenizer must have
    show_progress: bool | None

    @abstractmethod
    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        """Return `spec` with a model learned from the words."""

    def _train(self, spec: Spec, blocks: Iterable[PackedTexts], threads: int | None = None) -> Spec:
        require_model(self, spec.model, self._model_class)  # before any text is read
        return self._fit(spec, require_words(count_words(spec, blocks, threads)), threads)

    def _read(self, files: Inputs) -> Iterator[PackedTexts]:
        return read_corpus(files, None, progress=self.show_progress)

    def _wrap(self, texts: Iterable[Any]) -> Iterator[PackedTexts]:
        return read_corpus(None, texts, progress=self.show_progress)

    def _bar(self, description: str, total: int | None, unit: str) -> Bar:
        return progress_bar(self.show_progress, description, total, unit)


Bar = AbstractContextManager[Callable[[int], object]]
MakeBar = Callable[[str, int | None, str], Bar]  # description, total, unit


@dataclass(frozen=True, slots=True)
class Recipe:
    """A value of ``--model``: a pipeline around an empty model, and the trainer that fills it."""

    spec: Spec
    trainer: Trainer
    roles: Mapping[str, str] = field(default_factory=dict)  # such as "unk_token" -> "<unk>"
    keeps_line_ends: bool = True
    harm_to_marks: str | None = None  # "cut" or "stripped", if a default does that to combining marks


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The options of every model: the special tokens that a language model looks for by their role."""

    unk_token: str | None = None
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None

    def _roles(self, **defaults: str) -> dict[str, str]:
        """Return the token of each role that has one: the caller's, or else the pipeline's own."""
        given = {
            role.name: token for role in fields(Roles) if (token := getattr(self, role.name)) is not None
        }
        for role, token in given.items():
            if not isinstance(token, str):
                raise TypeError(f"{role} must be a str, not {type(token).__name__}")
            if not token:
                raise ValueError(f"{role} cannot be empty")
        return defaults | given


def read_corpus(
    inputs: Inputs | None, texts: Iterable[Any] | None, *, keep_line_ends: bool = True, **options: Any
) -> Iterator[PackedTexts]:
    """Read text files by line, as other trainers do. An item of `texts` may be a batch of texts."""
    from fasttok._sources import read_texts
    from fasttok._sources.iterables import is_table

    if _is_batch(texts) and not is_table(texts):
        texts = (text for item in texts for text in (item if _is_batch(item) else (item,)))
    return read_texts(inputs, texts=texts, default_split="line", verbatim_lines=keep_line_ends, **options)


def _is_batch(item: object) -> TypeGuard[Iterable[Any]]:
    return not isinstance(item, str | bytes | Mapping) and isinstance(item, Iterable)


def require_words(words: WordCounts) -> WordCounts:
    if not len(words):
        raise ValueError("the corpus is empty: it holds no words, so no vocabulary size is feasible")
    return words


class SizeTooSmall(ValueError):
    """The alphabet and the special tokens alone are more than was asked for."""


def check_size(vocab_size: int, smallest: int, largest: int | None = None) -> None:
    """Refuse a size that cannot hold the `smallest` tokens that every vocabulary of this text has."""
    if vocab_size < smallest:
        sizes = f"{smallest} or more" if largest is None else f"from {smallest} to at most {largest}"
        raise SizeTooSmall(
            f"vocab_size {vocab_size} is too small for the alphabet and the special tokens; "
            f"for this text it can be {sizes}"
        )


def warn_if_short(asked: int, got: int, noun: str = "token") -> None:
    if got < asked:
        warnings.warn(f"the text yields only {counted(got, noun)}, not the {asked:,} asked for", stacklevel=3)


def require_model(trainer: Trainer, model: Model, kind: type[ModelType]) -> ModelType:
    if not isinstance(model, kind):
        raise TypeError(
            f"{type(trainer).__name__} trains a {kind.__name__} model, not {type(model).__name__}"
        )
    return model


def as_special(tokens: Iterable[str | AddedToken]) -> tuple[AddedToken, ...]:
    """Return the tokens marked as special, each once."""
    if isinstance(tokens, str):
        raise TypeError(f"special_tokens must be a list, such as [{tokens!r}]")
    by_content: dict[str, AddedToken] = {}
    for token in tokens:
        added = (
            replace(token, special=True) if isinstance(token, AddedToken) else AddedToken(token, special=True)
        )
        if not added.content:
            raise ValueError("a special token cannot be empty")
        by_content.setdefault(added.content, added)
    return tuple(by_content.values())


def with_special(spec: Spec, model: Model, special_tokens: Iterable[str | AddedToken]) -> Spec:
    """Put a new model in place. The added tokens, old and new, take their ids from it."""
    old = [token for _, token in spec.added_tokens]
    return replace(spec, model=model, added_tokens=()).with_added([*old, *as_special(special_tokens)])
