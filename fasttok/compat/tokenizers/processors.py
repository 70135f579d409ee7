"""In place of ``tokenizers.processors``. The arguments are those of `fasttok.processors`."""

from __future__ import annotations

from typing import Any

from fasttok import processors
from fasttok.compat.tokenizers._component import Chain, Stage


class PostProcessor(Stage):
    _module = processors
    _key = "post_processor"


class Sequence(Chain, PostProcessor): ...


class BertProcessing(PostProcessor): ...


class RobertaProcessing(PostProcessor): ...


class TemplateProcessing(PostProcessor): ...


class ByteLevel(PostProcessor):
    def __init__(self, *arguments: Any, type: str = "ByteLevel", **keywords: Any) -> None:
        """Take `type` too, so that the JSON of a state can be passed as keywords."""
        super().__init__(*arguments, **keywords)
