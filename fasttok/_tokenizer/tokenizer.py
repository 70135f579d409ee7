"""The public tokenizer class: loading and saving folders, model inputs, and chat."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttok._base.files import StrPath
from fasttok._base.ragged import RaggedIds
from fasttok._model_inputs.columns import as_texts
from fasttok._spec.config import choose_template
from fasttok._spec.spec import Spec
from fasttok._tokenizer.attributes import ConfiguredTokenizer
from fasttok.errors import TokenizerFileError
from fasttok.models import Model

if TYPE_CHECKING:
    from datetime import datetime

    from fasttok._model_inputs.batch import Batch
    from fasttok._model_inputs.batch_encoding import BatchEncoding
    from fasttok._model_inputs.encoding import Encoding
    from fasttok._model_inputs.maker import InputMaker
    from fasttok._model_inputs.options import Options

_LOADING = ("pattern", "revision", "subfolder", "token", "cache_dir", "local_files_only", "force_download")


class Tokenizer(ConfiguredTokenizer):
    """Text to ids and back, with the methods and attributes of a `transformers` tokenizer.

    Padding and truncation are arguments of a call, never state, so threads can share one tokenizer.

    Parameters
    ----------
    model : fasttok.models.Model
    normalizer, pre_tokenizer, post_processor, decoder : optional
        The other components. Each is also an attribute that can be assigned.

    Examples
    --------
    >>> tok = Tokenizer.from_pretrained("bytes")
    >>> tok.decode(tok.encode("hi"), skip_special_tokens=True)
    'hi'
    """

    __module__ = "fasttok._tokenizer"  # Pickles hold this path, and `datasets` keys its cache by them.

    name_or_path = ""
    is_fast = True  # to `transformers`, this means that there are offsets
    pad_token_type_id = 0
    response_template = None  # Generation pipelines ask; parsing replies is not supported.

    def _set_spec(self, spec: Spec) -> None:
        super()._set_spec(spec)
        self._maker: InputMaker | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "name_or_path": self.name_or_path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.name_or_path = state.get("name_or_path", "")

    def _with_model(self, model: Model) -> Self:
        variant = super()._with_model(model)
        variant.name_or_path = self.name_or_path
        return variant

    def _inputs(self) -> InputMaker:
        if self._maker is None:
            from fasttok._model_inputs.maker import InputMaker

            self._maker = InputMaker(self._pipeline)
        return self._maker

    @classmethod
    def from_pretrained(cls, name_or_path: StrPath, **options: Any) -> Self:
        """Load a tokenizer by hub name, from a folder, or from a file of any supported format.

        Parameters
        ----------
        name_or_path : str or path
            Files are told apart by content, and may be compressed with gzip or zstd. The names
            ``bytes`` and ``chars`` need no file.
        pattern : str, optional
            The split pattern of a tiktoken rank file that is not a well-known one.
        revision, subfolder, token, cache_dir, local_files_only, force_download
            As in `huggingface_hub`.
        **options
            Settings that take the place of the files' own: a role such as ``pad_token``,
            ``extra_special_tokens``, ``model_max_length``, ``model_input_names``, ``padding_side``,
            ``truncation_side``, ``split_special_tokens``, ``chat_template``, ``add_bos_token``,
            ``add_eos_token`` and ``add_prefix_space``.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes", padding_side="left")(["a", "bc"], padding=True).input_ids
        [[0, 100, 1], [101, 102, 1]]
        """
        from fasttok._formats.pretrained import load

        loading = {name: options.pop(name) for name in _LOADING if name in options}
        if options:
            from fasttok._tokenizer import overrides

            overrides.check_overrides(options)
        tok = cls._from_spec(*load(name_or_path, **loading))
        tok.name_or_path = str(name_or_path)
        if options:
            overrides.apply_overrides(tok, options)
        try:
            tok._pipeline.compile()
        except ValueError as error:
            raise TokenizerFileError(f"{name_or_path}: {error}") from None
        return tok

    def save_pretrained(self, save_directory: StrPath) -> tuple[str, ...]:
        """Write a folder that `from_pretrained` and ``AutoTokenizer`` load, and return its files' paths."""
        from fasttok._formats.saving import save_folder

        return save_folder(self._spec, self._config, save_directory)

    def as_transformers(self) -> Any:
        """Return this tokenizer behind a true ``PreTrainedTokenizerBase``, which Trainer and TRL demand.

        It is a view: fasttok does the work, and a change to either shows in both.
        """
        from fasttok._tokenizer.adapter import FasttokTokenizer

        return FasttokTokenizer(self)

    def _options(self, **keywords: Any) -> Options:
        pad_id = self.pad_token_id if keywords.get("padding") else None
        return self._inputs().read_options(self._config, pad_id, **keywords)

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        **options: Any,
    ) -> BatchEncoding:
        """Make a model's inputs from a text, a pair, a list or column of either, or lists of words.

        Parameters
        ----------
        text, text_pair
            What to encode.
        text_target, text_pair_target
            Their ids are returned as ``labels``, cut to ``max_target_length`` if that is given.
        **options
            As in `transformers`: ``add_special_tokens``, ``padding``, ``truncation``, ``max_length``,
            ``stride``, ``is_split_into_words``, ``pad_to_multiple_of``, ``padding_side``,
            ``truncation_side``, ``split_special_tokens``, ``verbose``, ``return_tensors``,
            ``return_token_type_ids``, ``return_attention_mask``, ``return_overflowing_tokens``,
            ``return_special_tokens_mask``, ``return_offsets_mapping`` and ``return_length``.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes")(["a", "bc"], padding=True)
        {'input_ids': [[100, 1, 0], [101, 102, 1]], 'attention_mask': [[1, 1, 0], [1, 1, 1]]}
        """
        length = options.pop("max_target_length", None)
        if text_target is not None:
            target_options = options if length is None else options | {"max_length": length}
            targets = self(text_target, text_pair_target, **target_options)
            if text is None:
                return targets
            labelled = self(text, text_pair, **options)
            labelled["labels"] = targets["input_ids"]
            return labelled
        if text is None or text_pair_target is not None:
            raise ValueError(
                "pass text, or text_target" if text is None else "text_pair_target needs text_target"
            )
        if length is not None:
            raise ValueError("max_target_length needs text_target")
        # `transformers` drops an empty pair.
        if isinstance(text, str) and (text_pair is None or text_pair == ""):
            text_pair = None
            if (inputs := self._inputs().plain(text, self._config, options)) is not None:
                return inputs
        return self._inputs().batch(text, text_pair, self._options(**options)).inputs()

    def encode(
        self, text: Any, text_pair: Any = None, *, add_special_tokens: bool = True, **options: Any
    ) -> list[int]:
        """Return the ids of one text or one pair. `options` are those of calling the tokenizer.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").encode("hello", truncation=True, max_length=3)
        [107, 104, 1]
        """
        if text_pair is None and not options:
            return self._pipeline.encode(text, add_special_tokens, self._config.split_special_tokens)
        ids: list[int] = self._one(text, text_pair, add_special_tokens, options, False).inputs()["input_ids"]
        return ids

    def encode_detailed(
        self, text: Any, text_pair: Any = None, *, add_special_tokens: bool = True, **options: Any
    ) -> Encoding:
        """Return one text's or one pair's tokens, with their offsets, words and type ids.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").encode_detailed("hi").tokens
        ['h', 'i', '</s>']
        """
        return self._one(text, text_pair, add_special_tokens, options, True)[0]

    def _one(self, text: Any, text_pair: Any, adds: bool, keywords: Mapping[str, Any], traced: bool) -> Batch:
        """Encode for a method that returns one row, and so could honour no other `return_` keyword."""
        if idle := [k for k in keywords if k.startswith("return_") and (traced or k != "return_tensors")]:
            raise TypeError(f"{idle[0]} has no effect here; call the tokenizer instead")
        options = self._options(add_special_tokens=adds, **keywords)._replace(outputs=("input_ids",))
        if not (isinstance(text, str) or options.is_split_into_words):
            raise TypeError(f"expected a str, got {type(text).__name__}; for many texts, call the tokenizer")
        return self._inputs().batch(text, text_pair, options, traced)

    def tokenize(
        self, text: Any, pair: Any = None, add_special_tokens: bool = False, **options: Any
    ) -> list[str]:
        """Return the tokens of one text or one pair."""
        return self.encode_detailed(text, pair, add_special_tokens=add_special_tokens, **options).tokens

    def encode_batch(
        self, texts: Any, *, add_special_tokens: bool = True, threads: int | None = None
    ) -> RaggedIds:
        """Return the ids of many texts: any iterable, or a pyarrow, pandas or polars string column.

        The ids never depend on `threads`, which defaults to every core.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").encode_batch(["a", "bc"]).tolist()
        [[100, 1], [101, 102, 1]]
        """
        return self._encode_rows(as_texts(texts), add_special_tokens, threads)

    def count_tokens(
        self, texts: Any, *, add_special_tokens: bool = True, threads: int | None = None
    ) -> int | NDArray[np.int64]:
        """Count the tokens of one text, or of each of many, without keeping their ids.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").count_tokens(["a", "bc"]).tolist()
        [2, 3]
        """
        counts = self._pipeline.count_rows(
            [texts] if isinstance(texts, str) else as_texts(texts),
            add_special_tokens=add_special_tokens,
            split_special=self._config.split_special_tokens,
            threads=threads,
        )
        return int(counts[0]) if isinstance(texts, str) else counts

    def pad(
        self,
        encoded_inputs: Any,
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad inputs that are already encoded: one example, a mapping of columns, or a list of examples.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").pad([{"input_ids": [7]}, {"input_ids": [8, 9]}])
        {'input_ids': [[7, 0], [8, 9]], 'attention_mask': [[1, 0], [1, 1]]}
        """
        from fasttok._model_inputs.options import read_padding, warn_if_length_is_idle
        from fasttok._model_inputs.padding import pad_encoded

        if verbose:
            warn_if_length_is_idle(padding, max_length, stacklevel=3)
        rule = read_padding(
            self._config, self.pad_token_id, padding, max_length, pad_to_multiple_of, padding_side
        )
        if return_attention_mask is None:
            return_attention_mask = "attention_mask" in self._config.model_input_names
        return pad_encoded(encoded_inputs, rule, return_attention_mask, return_tensors)

    def get_chat_template(self, chat_template: str | None = None, tools: Any = None) -> str:
        """Return the source of the template that `apply_chat_template` would use."""
        return choose_template(self._config.chat_templates, chat_template, tools is not None)

    def apply_chat_template(
        self,
        conversation: Any,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        *,
        sanitize_control_tokens: bool | None = None,
        padding: bool | str = False,
        truncation: bool | str = False,
        max_length: int | None = None,
        return_tensors: str | None = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: Mapping[str, Any] | None = None,
        now: datetime | None = None,
        **variables: Any,
    ) -> Any:
        """Turn a conversation, or a list of them, into a model's inputs or into text, as `transformers` does.

        Parameters
        ----------
        conversation : list of dict
            Messages, each with a ``role`` and its ``content``.
        tools : list, optional
            JSON schemas, or functions with type hints and a Google-style docstring.
        chat_template : str, optional
            The name of one of the tokenizer's templates, or a template's source.
        sanitize_control_tokens : bool
            Keep the caller's text from becoming a special token, or an added token that the template writes.
        return_assistant_tokens_mask : bool
            Add ``assistant_masks``: 1 for what the assistant wrote, with its end-of-turn token. The template
            needs no ``{% generation %}`` block. An empty or ambiguous mask is an error.
        now : datetime, optional
            The time that the template sees, in place of the clock's.
        **variables
            Passed to the template, such as ``enable_thinking``.

        Examples
        --------
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.chat_template = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"
        >>> chat = [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}]
        >>> tok.apply_chat_template(chat, return_assistant_tokens_mask=True).assistant_masks
        [0, 0, 0, 0, 1, 1]
        """
        from fasttok._chat.api import apply_chat_template
        from fasttok._chat.renderer import Settings

        protect, wants_mask = sanitize_control_tokens, return_assistant_tokens_mask
        settings = Settings(
            variables, documents, add_generation_prompt, continue_final_message, now, protect, wants_mask
        )
        call = {"pad_id": self.pad_token_id, "padding": padding, "truncation": truncation}
        call |= {"max_length": max_length, "return_tensors": return_tensors, **(tokenizer_kwargs or {})}
        parts = self._pipeline, self._config, self._inputs()
        return apply_chat_template(
            *parts, conversation, tools, chat_template, settings, call if tokenize else None, return_dict
        )


# `doctest` passes over a class that names another module as its own.
__test__ = {"Tokenizer": Tokenizer}
