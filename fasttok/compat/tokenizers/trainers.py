"""In place of ``tokenizers.trainers``. The arguments are those of `fasttok.trainers`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fasttok import trainers
from fasttok._spec.spec import Spec
from fasttok._training.base import SizeTooSmall, require_words
from fasttok._training.words import count_words
from fasttok.compat.tokenizers._added_token import AddedToken, frozen, thawed
from fasttok.compat.tokenizers._component import Component


class Trainer(Component):
    _module = trainers
    _key = "trainer"

    def _make(self, *arguments: Any, **keywords: Any) -> Any:
        special = frozen(keywords.pop("special_tokens", ()), special=True)
        return super()._make(*arguments, special_tokens=special, **{"show_progress": True} | keywords)

    def _with(self, name: str, value: Any) -> Any:
        return replace(
            self._held, **{name: frozen(value, special=True) if name == "special_tokens" else value}
        )

    @property
    def special_tokens(self) -> list[AddedToken]:
        return list(map(thawed, self._held.special_tokens))

    def _train(self, spec: Spec, texts: Iterable[Any]) -> Spec:
        """Train as `tokenizers` does: with bars only on a terminal, and with no word about the size."""
        trainer = replace(self._held, show_progress=None if self._held.show_progress else False)
        if not isinstance(spec.model, trainer._model_class):
            raise TypeError(f"{type(self).__name__} can only train a {trainer._model_class.__name__}")
        words = require_words(count_words(spec, trainer._wrap(texts)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the text yields only")
            try:
                trained: Spec = trainer._fit(spec, words, None)
            except SizeTooSmall:
                if not hasattr(trainer, "n_merges"):
                    raise
                trained = replace(trainer, n_merges=0)._fit(spec, words, None)
        return trained


class BpeTrainer(Trainer): ...


class UnigramTrainer(Trainer): ...


class WordLevelTrainer(Trainer): ...


class WordPieceTrainer(Trainer): ...
