"""What every model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from fasttok._compile.plan import Plannable
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

MAX_MATCHED_BYTES = 8192


class Model(ABC):
    """A vocabulary, and the rule that cuts a word into its tokens. Models are immutable values."""

    _vocabulary: Vocabulary

    @abstractmethod
    def _segmenter(self) -> Segmenter:
        """Compile the rule."""

    def _for_plan(self, segmenter: Callable[[], Segmenter]) -> Plannable:
        """Return what `plan_ids` arranges the steps around. `segmenter` gives the compiled rule."""
        return segmenter()

    def _refuse_long_tokens(self) -> None:
        """For a rule that follows a near match from every place in a word, so that length multiplies time."""
        _, bounds, ids = self._vocabulary.arrays()
        if (lengths := np.diff(bounds)).max(initial=0) > MAX_MATCHED_BYTES:
            raise ValueError(
                f"token {ids[lengths.argmax()]} has {lengths.max():,} bytes; "
                f"the limit for {type(self).__name__} is {MAX_MATCHED_BYTES:,}"
            )

    @property
    def _unknown_id(self) -> int | None:
        """The id that stands for text outside the vocabulary, if there is one."""
        return None

    @property
    def _may_refuse_part_of_a_word(self) -> bool:
        """Whether a word that can be encoded may hold a character that, alone, is an error."""
        return self._unknown_id is None

    @property
    def _base(self) -> Model:
        """The model as a file holds it, without sampling or another rule of segmentation."""
        return self

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None."""
        return self._vocabulary.id_of(token)

    def id_to_token(self, id: int) -> str | None:
        """Return an id's token, or None."""
        return self._vocabulary.token_of(id)
