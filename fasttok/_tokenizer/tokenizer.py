"""The public class. It holds a `Spec` and a `Config`, both immutable, and hands each call on.

Ids come from the `Pipeline`, text from the `TextDecoder`, a model's inputs from the `InputMaker`, and
single tokens from the `Lexicon`. Each is made from the spec on first use; `state` tells how a change
swaps them.

To follow a sentence to its ids, go on to `_core/run/encoder.pyx`. The decorators `quick_encode` and
`quick_count` take a plain call on one short text straight there, and the method's body serves the rest.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.ragged import RaggedIds
from fasttok._base.wording import counted
from fasttok._core.run.shortcut import quick_count, quick_encode
from fasttok._model_inputs.columns import as_texts
from fasttok._model_inputs.tensors import to_python
from fasttok._pipeline.decoding import TextDecoder, as_rows
from fasttok._pipeline.encoding import Pipeline, Texts
from fasttok._spec.added_tokens import AddedToken, Token, as_added, texts_of
from fasttok._spec.config import ROLES, Config, choose_template, named_templates, read_max_length
from fasttok._spec.lexicon import Lexicon
from fasttok._spec.spec import Spec
from fasttok._tokenizer.attributes import AddsRole, Component, Role, RoleId, Setting, check_components
from fasttok._tokenizer.state import CHANGING, Derived, forget_derived
from fasttok.decoders import Decoder
from fasttok.errors import TokenizerFileError
from fasttok.models import Model
from fasttok.normalizers import Normalizer
from fasttok.pre_tokenizers import PreTokenizer
from fasttok.processors import PostProcessor, assembly_of

if TYPE_CHECKING:
    from datetime import datetime

    from fasttok._core.run.encoder import Encoder
    from fasttok._model_inputs.batch_encoding import BatchEncoding
    from fasttok._model_inputs.encoding import Encoding
    from fasttok._model_inputs.maker import InputMaker
    from fasttok._pipeline.decode_stream import DecodeStream
    from fasttok.trainers import Trainer

PICKLE_VERSION = 1
_LOADING = (
    "pattern",
    "revision",
    "subfolder",
    "token",
    "cache_dir",
    "local_files_only",
    "force_download",
    "via_transformers",
)

Errors = Literal["strict", "ignore"]


class Tokenizer:
    """Text to ids and back, with the methods and attributes of a `transformers` tokenizer.

    Padding and truncation are arguments of a call, never state, so threads can share one tokenizer.

    Parameters
    ----------
    model : fasttok.models.Model
    normalizer, pre_tokenizer, post_processor, decoder : optional
        The other components. Each is also an attribute that can be assigned.

    Attributes
    ----------
    bos_token, eos_token, unk_token, sep_token, pad_token, cls_token, mask_token : str or None
        The token that has each role. Assigning one adds no token to the vocabulary.
    bos_token_id, eos_token_id, unk_token_id, sep_token_id, pad_token_id, cls_token_id, mask_token_id : int
        Their ids, or None.
    extra_special_tokens : list of str
        The special tokens that have no role.
    add_bos_token, add_eos_token : bool
        Whether each text gets that token. Assigning another value replaces the post-processor.
    model_max_length, padding_side, truncation_side, split_special_tokens
        The defaults of a call.
    model_input_names : list of str
        The outputs that a call returns by default.
    name_or_path : str
        What `from_pretrained` was given.
    is_fast, pad_token_type_id, response_template
        Always True, 0 and None; clients of `transformers` ask for them.

    Examples
    --------
    >>> tok = Tokenizer.from_pretrained("bytes")
    >>> tok.decode(tok.encode("hi"), skip_special_tokens=True)
    'hi'
    """

    __module__ = "fasttok._tokenizer"  # Pickles hold this path, and `datasets` keys its cache by them.

    model = Component[Model]()
    normalizer = Component[Normalizer | None]()
    pre_tokenizer = Component[PreTokenizer | None]()
    post_processor = Component[PostProcessor | None]()
    decoder = Component[Decoder | None]()

    bos_token, bos_token_id = Role(), RoleId()
    eos_token, eos_token_id = Role(), RoleId()
    unk_token, unk_token_id = Role(), RoleId()
    sep_token, sep_token_id = Role(), RoleId()
    pad_token, pad_token_id = Role(), RoleId()
    cls_token, cls_token_id = Role(), RoleId()
    mask_token, mask_token_id = Role(), RoleId()
    add_bos_token, add_eos_token = AddsRole(), AddsRole()
    extra_special_tokens = Setting[list[str]](texts_of)
    model_max_length = Setting[int](read_max_length)
    model_input_names = Setting[list[str]]()
    padding_side = Setting[str]()
    truncation_side = Setting[str]()
    split_special_tokens = Setting[bool]()

    name_or_path = ""
    is_fast = True  # to `transformers`, this means that there are offsets
    pad_token_type_id = 0
    response_template = None  # Generation pipelines ask; parsing replies is not supported.

    # Making, loading and saving

    def __init__(
        self,
        model: Model,
        *,
        normalizer: Normalizer | None = None,
        pre_tokenizer: PreTokenizer | None = None,
        post_processor: PostProcessor | None = None,
        decoder: Decoder | None = None,
    ) -> None:
        self._start(
            check_components(Spec(model, normalizer, pre_tokenizer, post_processor, decoder)), Config()
        )

    @classmethod
    def _from_spec(cls, spec: Spec, config: Config | None = None, name_or_path: str = "") -> Self:
        tok = cls.__new__(cls)
        tok._start(spec, config or Config())
        tok.name_or_path = name_or_path
        return tok

    @classmethod
    def from_pretrained(cls, name_or_path: StrPath, **options: Any) -> Self:
        """Load a tokenizer by hub name, from a folder, or from a file of any supported format.

        Parameters
        ----------
        name_or_path : str or path
            Files are told apart by content, and may be compressed with gzip or zstd. The names
            ``bytes`` and ``chars`` need no file. Those of `tiktoken`, such as ``cl100k_base`` and
            ``gpt-4o``, work too.
        pattern : str, optional
            The split pattern of a tiktoken rank file that is not a well-known one.
        revision, subfolder, token, cache_dir, local_files_only, force_download
            As in `huggingface_hub`.
        via_transformers : bool
            Load it with ``AutoTokenizer``, and take the result over as `from_transformers` does.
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
        from fasttok._tokenizer.overrides import apply_overrides, check_overrides

        loading = {name: options.pop(name) for name in _LOADING if name in options}
        check_overrides(options)
        tok = cls._from_spec(*load(name_or_path, **loading), str(name_or_path))
        apply_overrides(tok, options)
        return tok._compiled()

    @classmethod
    def from_file(cls, path: StrPath, *, pattern: str | None = None) -> Self:
        """Load one local file of any supported format, without the config files beside it.

        `pattern` is the split pattern of a tiktoken rank file that is not a well-known one.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Tokenizer.from_pretrained("bytes").save(f"{folder}/tokenizer.json")
        ...     Tokenizer.from_file(f"{folder}/tokenizer.json").encode("hi")
        [107, 108, 1]
        """
        from fasttok._formats.pretrained import load_file

        return cls._from_spec(*load_file(path, pattern), str(path))._compiled()

    @classmethod
    def from_str(cls, json_text: str) -> Self:
        """Load the content of a ``tokenizer.json``.

        Examples
        --------
        >>> model = '{"type": "WordLevel", "vocab": {"?": 0, "hi": 1}, "unk_token": "?"}'
        >>> Tokenizer.from_str('{"model": ' + model + "}").encode("hi")
        [1]
        """
        from fasttok._formats.pretrained import load_text

        return cls._from_spec(*load_text(json_text))._compiled()

    @classmethod
    def from_transformers(cls, auto_tokenizer: Any) -> Self:
        """Copy a tokenizer of `transformers`: its pipeline as it was built, its added tokens and settings.

        The ids are then those of ``AutoTokenizer``, even where that departs from the model's files.

        Examples
        --------
        >>> from transformers import AutoTokenizer  # doctest: +SKIP
        >>> Tokenizer.from_transformers(AutoTokenizer.from_pretrained("gpt2")).encode("hi")  # doctest: +SKIP
        [5303]
        """
        from fasttok._formats.auto_tokenizer import take_over

        own = getattr(auto_tokenizer, "fasttok", None)  # what stands behind `as_transformers`
        state = (own._spec, own._config) if isinstance(own, Tokenizer) else take_over(auto_tokenizer)
        return cls._from_spec(*state, str(auto_tokenizer.name_or_path))._compiled()

    def _compiled(self) -> Self:
        try:
            self._pipeline.compile()
        except ValueError as error:
            raise TokenizerFileError(f"{self.name_or_path or 'the tokenizer'}: {error}") from None
        return self

    def save_pretrained(self, save_directory: StrPath) -> tuple[str, ...]:
        """Write a folder that `from_pretrained` and ``AutoTokenizer`` load, and return its files' paths."""
        from fasttok._formats.saving import save_folder

        return save_folder(self._spec, self._config, save_directory)

    def save(self, path: StrPath, *, format: str | None = None) -> None:
        """Write the tokenizer as one file, with a warning if the format cannot hold it exactly.

        Parameters
        ----------
        path : str or path
        format : {"json", "sentencepiece", "tiktoken", "vocab"}, optional
            By default, the name's ending tells: ``.json``, ``.model``, ``.tiktoken`` or ``.txt``.
        """
        from fasttok._formats import save

        save(self._spec, path, format)

    def as_transformers(self) -> Any:
        """Return this tokenizer behind a true ``PreTrainedTokenizerFast``, for clients that check the type.

        It is a view: fasttok does the work, and a change to either shows in both. It needs `transformers`.
        """
        from fasttok._tokenizer.transformers_view import FasttokTokenizer

        return FasttokTokenizer(self)

    # Text to ids

    @quick_encode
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
        ids: list[int] = self._inputs.ids(self._config, text, text_pair, add_special_tokens, options)
        return ids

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

    def encode_to_numpy(
        self, text: str, *, add_special_tokens: bool = True, threads: int | None = None
    ) -> NDArray[np.uint32]:
        """Return the ids of one text as an array. A long text is shared between `threads`."""
        if not isinstance(text, str):
            raise TypeError(f"expected a str, got {type(text).__name__}")
        return self._encode_rows([text], add_special_tokens, threads).ids

    def _encode_rows(self, texts: Texts, add_special_tokens: bool, threads: int | None) -> RaggedIds:
        split_special = self._config.split_special_tokens
        return self._pipeline.encode_rows(
            texts, add_special_tokens=add_special_tokens, split_special=split_special, threads=threads
        )

    @quick_count
    def count_tokens(
        self, texts: Any, *, add_special_tokens: bool = True, threads: int | None = None
    ) -> int | NDArray[np.int64]:
        """Count the tokens of one text, or of each of many, without keeping their ids.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").count_tokens(["a", "bc"]).tolist()
        [2, 3]
        """
        if isinstance(texts, str):
            return self._pipeline.count(texts, add_special_tokens, self._config.split_special_tokens, threads)
        options = {
            "add_special_tokens": add_special_tokens,
            "split_special": self._config.split_special_tokens,
        }
        return self._pipeline.count_rows(as_texts(texts), threads=threads, **options)

    def encode_detailed(
        self, text: Any, text_pair: Any = None, *, add_special_tokens: bool = True, **options: Any
    ) -> Encoding:
        """Return one text's or one pair's tokens, with their offsets, words and type ids.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").encode_detailed("hi").tokens
        ['h', 'i', '</s>']
        """
        return self._inputs.encoding(self._config, text, text_pair, add_special_tokens, options)

    def tokenize(
        self, text: Any, pair: Any = None, add_special_tokens: bool = False, **options: Any
    ) -> list[str]:
        """Return the tokens of one text or one pair."""
        return self._inputs.tokens(self._config, text, pair, add_special_tokens, options)

    def encode_nbest(self, text: str, n: int, *, add_special_tokens: bool = True) -> list[list[int]]:
        """Return the ids of a text's `n` most probable Unigram segmentations, best first."""
        return self._pipeline.encode_nbest(text, n, add_special_tokens, self._config.split_special_tokens)

    # Text by token budget

    def truncate(self, text: str, max_tokens: int) -> str:
        """Return the start of a text, such that it encodes to at most `max_tokens`.

        A text that fits is returned whole. Otherwise the cut is at the end of a paragraph, sentence, line
        or word, if one is near. The post-processor's special tokens are not counted.

        Examples
        --------
        >>> Tokenizer.from_pretrained("bytes").truncate("It rained. We stayed in.", 15)
        'It rained.'
        """
        limit = whole_number("max_tokens", max_tokens, 0, None)
        return self._pipeline.budget(text, limit, self._config.split_special_tokens).truncate()

    def chunk(self, text: str, max_tokens: int, *, overlap: int = 0) -> list[str]:
        """Cut a text into stretches that each encode to at most `max_tokens`.

        Cuts are at the ends of paragraphs, sentences, lines or words, if those leave a chunk half full.

        Parameters
        ----------
        text : str
        max_tokens : int
            The post-processor's special tokens are not counted.
        overlap : int
            Each chunk starts with up to this many tokens of the one before. With none, the chunks join to
            the text.

        Examples
        --------
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.chunk("It rained. We stayed in.", 15)
        ['It rained.', ' We stayed in.']
        >>> tok.chunk("one two six ten", 8, overlap=4)
        ['one two', ' two six', ' six ten']
        """
        limit = whole_number("max_tokens", max_tokens, 1, None)
        overlap = whole_number("overlap", overlap, 0, limit - 1)
        return self._pipeline.budget(text, limit, self._config.split_special_tokens).chunk(overlap)

    # A model's inputs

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
        if text is None or text_target is not None or text_pair_target is not None:
            return self._inputs.with_labels(self, (text, text_pair), (text_target, text_pair_target), options)
        return self._inputs.call(self._config, text, text_pair, options)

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

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        """Return how many tokens the post-processor adds to one text, or to a pair."""
        return assembly_of(self._spec.post_processor, bool(pair), True).n_special

    def get_special_tokens_mask(
        self, token_ids_0: Any, token_ids_1: Any = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        """Flag the special tokens in the input that these ids are, or would make."""
        if not already_has_special_tokens:
            assembly = assembly_of(self._spec.post_processor, token_ids_1 is not None, True)
            return assembly.flag_special(token_ids_0, token_ids_1)
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence, not two")
        special = set(self.all_special_ids)
        return [int(id in special) for id in to_python(token_ids_0)]

    # Chat

    @property
    def chat_template(self) -> str | dict[str, str] | None:
        """The Jinja source, a dict of sources by name, or None."""
        templates = dict(self._config.chat_templates)
        return templates["default"] if list(templates) == ["default"] else templates or None

    @chat_template.setter
    def chat_template(self, value: str | Mapping[str, str] | None) -> None:
        self._configure(chat_templates=named_templates(value))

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
        parts = self._pipeline, self._config, self._inputs
        return apply_chat_template(
            *parts, conversation, tools, chat_template, settings, call if tokenize else None, return_dict
        )

    # Ids to text

    def decode(
        self,
        ids: Any = None,
        skip_special_tokens: bool = False,
        *,
        clean_up_tokenization_spaces: bool | None = None,
        errors: Errors = "strict",
        token_ids: Any = None,
    ) -> Any:
        """Return the text of ids: a list, array or tensor. With two dimensions, return a list of texts.

        Parameters
        ----------
        ids, token_ids
            The second is the name that `transformers` uses.
        skip_special_tokens : bool
        clean_up_tokenization_spaces : bool, optional
            Drop the spaces before punctuation and in contractions, unless the model is BPE.
        errors : {"strict", "ignore"}
            What to do with an id outside the vocabulary.

        Examples
        --------
        >>> from fasttok import Tokenizer
        >>> Tokenizer.from_pretrained("bytes").decode([[107, 108, 1], [100, 1, 0]], skip_special_tokens=True)
        ['hi', 'a']
        """
        if type(ids) is not list or (ids and type(ids[0]) is not int) or token_ids is not None:
            if (ids is None) == (token_ids is None):
                raise TypeError("decode takes either ids or token_ids")
            ids, is_nested = as_rows(token_ids if ids is None else ids)
            if is_nested:
                return self.batch_decode(
                    ids, skip_special_tokens, clean_up_tokenization_spaces, errors=errors
                )
        text = self._decoder.decode(ids, skip_special_tokens, errors)
        return self._decoder.tidy(text) if clean_up_tokenization_spaces else text

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        *,
        errors: Errors = "strict",
    ) -> list[str]:
        """Return the text of each row of ids, such as those of `encode_batch` or of a tensor."""
        texts = self._decoder.decode_rows(sequences, skip_special_tokens, errors)
        return list(map(self._decoder.tidy, texts)) if clean_up_tokenization_spaces else texts

    def decode_bytes(
        self, ids: Any, skip_special_tokens: bool = False, *, errors: Errors = "strict"
    ) -> bytes:
        r"""Like `decode` for one row of ids, but bytes that are not UTF-8 stay as they are.

        Examples
        --------
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.decode_bytes(tok.encode("né")[:2])
        b'n\xc3'
        """
        return self._decoder.decode_bytes(ids, skip_special_tokens, errors)

    def token_bytes(self, id: int) -> bytes:
        r"""Return the bytes that an id stands for in the middle of a text, such as ``b" the"`` for ``▁the``.

        Examples
        --------
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> [tok.token_bytes(id) for id in tok.encode("é")]
        [b'\xc3', b'\xa9', b'</s>']
        """
        self._convert_id_to_token(id)  # It refuses what is no id of the vocabulary.
        return self._decoder.decode_bytes([id], False, "strict", is_inside=True)

    def decode_stream(
        self,
        prompt_ids: Any = (),
        *,
        skip_special_tokens: bool = False,
        errors: Errors = "strict",
    ) -> DecodeStream:
        """Start decoding one id at a time, after a prompt whose own text is left out."""
        return self._decoder.stream(prompt_ids, skip_special_tokens, errors)

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        """Return the text of tokens."""
        return self._decoder.decode_tokens(tokens)

    # The vocabulary

    def __len__(self) -> int:
        """Return the size of an embedding matrix for this tokenizer: one more than the largest id."""
        return self._lexicon.n_ids

    @property
    def vocab_size(self) -> int:
        """The size of the model's own vocabulary; ``len(tok)`` counts added tokens too."""
        return len(self._spec.model._vocabulary)

    @property
    def vocab(self) -> dict[str, int]:
        """The result of `get_vocab`."""
        return self.get_vocab()

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        """Return a new dict of every token and its id."""
        return self._spec.model._vocabulary.to_dict() | (self._lexicon.added_ids if with_added_tokens else {})

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None."""
        return self._lexicon.id_of(token)

    def id_to_token(self, id: int) -> str | None:
        """Return an id's token, or None."""
        return self._lexicon.token_of(id)

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int | None: ...  # type: ignore[overload-overlap]
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int | None]: ...
    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int | None] | None:
        """Return the id of a token, or of each. One outside the vocabulary gets `unk_token_id`."""
        if isinstance(tokens, str):
            return self._id_or_unknown(tokens)
        return [self._id_or_unknown(token) for token in tokens]

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """Return the token of an id, or a list with that of each."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids if skip_special_tokens else ())
        return [self._convert_id_to_token(id) for id in map(operator.index, ids) if id not in skipped]

    def _convert_id_to_token(self, id: int) -> str:
        """Under this name, `generate(stop_strings=...)` calls it."""
        token = self.id_to_token(operator.index(id))
        if token is None:
            raise ValueError(f"the id {id} is not in the vocabulary")
        return token

    def _id_or_unknown(self, token: str) -> int | None:
        return self._lexicon.id_or_unknown(token, self._config)

    # Added and special tokens

    def add_tokens(self, new_tokens: Token | Iterable[Token], special_tokens: bool = False) -> int:
        """Add tokens that are matched whole, and return how many were new or changed.

        Examples
        --------
        >>> from fasttok import Tokenizer
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.add_tokens(["<doc>"]), tok.tokenize("a<doc>")
        (1, ['a', '<doc>'])
        """
        is_many = isinstance(new_tokens, Iterable) and not isinstance(new_tokens, str)
        given: Any = new_tokens if is_many else [new_tokens]
        tokens = [as_added(token, special_tokens) for token in given]
        with CHANGING:
            if n_added := self._lexicon.add(tokens):
                self._spec_changed()
        return n_added

    def add_special_tokens(
        self,
        special_tokens_dict: Mapping[str, Any] | Iterable[Token],
        replace_extra_special_tokens: bool = True,
    ) -> int:
        """Add special tokens, and return how many were new or changed.

        Parameters
        ----------
        special_tokens_dict : dict or list
            A token for each role, such as ``pad_token``, and a list under ``extra_special_tokens`` or
            ``additional_special_tokens``. A plain list gives no roles, as in `tokenizers`.
        replace_extra_special_tokens : bool
            Whether that list takes the place of the present one, or lengthens it.

        Examples
        --------
        >>> from fasttok import Tokenizer
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.add_special_tokens({"mask_token": "<mask>"}), tok.mask_token_id == len(tok) - 1
        (1, True)
        """
        if not isinstance(special_tokens_dict, Mapping):
            return self.add_tokens(special_tokens_dict, special_tokens=True)
        with CHANGING:
            config, tokens = self._config.with_special_tokens(
                special_tokens_dict, replace_extra_special_tokens
            )
            n_added = self.add_tokens(tokens, special_tokens=True)
            self._set_config(config)
        return n_added

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        """Each added token by its id."""
        return dict(self._spec.added_tokens)

    def get_added_vocab(self) -> dict[str, int]:
        """Return each added token's text and its id."""
        return dict(self._lexicon.added_ids)

    @property
    def special_tokens_map(self) -> dict[str, str]:
        """Each role that has a token, and the token."""
        roles = self._config.special_tokens
        return {role: roles[role] for role in [*ROLES, *roles] if role in roles}

    @property
    def all_special_tokens(self) -> list[str]:
        """The tokens with a role, then `extra_special_tokens`."""
        return list(dict.fromkeys([*self.special_tokens_map.values(), *self._config.extra_special_tokens]))

    @property
    def all_special_ids(self) -> list[int]:
        """The ids of `all_special_tokens`."""
        return [id for id in map(self._id_or_unknown, self.all_special_tokens) if id is not None]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...  # for the roles of `_show_own_roles`

    # Variants and training

    def with_sampling(
        self,
        *,
        dropout: float | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
        seed: int | None = None,
    ) -> Self:
        """Return a tokenizer that draws a segmentation at random, for subword regularization.

        Parameters
        ----------
        dropout : float, optional
            For BPE: the chance that a merge is passed over.
        alpha : float, optional
            For Unigram: segmentations are drawn with their probability raised to this power.
        nbest_size : int, optional
            For Unigram: draw among only so many of the best.
        seed : int, optional
            With one, the same sequence of calls gives the same ids at any thread count.
        """
        from fasttok.models._variants import with_sampling

        return self._with_model(
            with_sampling(self._spec.model, dropout=dropout, alpha=alpha, nbest_size=nbest_size, seed=seed)
        )

    def with_segmentation(self, rule: Literal["greedy", "shortest"]) -> Self:
        """Return a tokenizer that cuts words by longest match, or into the fewest tokens."""
        from fasttok.models._variants import with_segmentation

        special_ids = [id for id, token in self._spec.added_tokens if token.special]
        return self._with_model(with_segmentation(self._spec.model, rule, special_ids))

    def _with_model(self, model: Model) -> Self:
        return self._from_spec(replace(self._spec, model=model), self._config, self.name_or_path)

    def train(
        self, files: StrPath | Iterable[StrPath], trainer: Trainer, *, threads: int | None = None
    ) -> None:
        """Replace the model with one trained on files, through this tokenizer's normalizer and splitter."""
        _check_trainer(trainer)
        self._set_spec(trainer._train(self._spec, trainer._read(files), threads))

    def train_from_iterator(
        self,
        iterator: Iterable[str] | Iterable[Iterable[str]],
        trainer: Trainer,
        length: int | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        """Like `train`, on texts or batches of texts. `length` is accepted as in `tokenizers`."""
        _check_trainer(trainer)
        self._set_spec(trainer._train(self._spec, trainer._wrap(iterator), threads))

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[str] | Iterable[Iterable[str]],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: Sequence[str | AddedToken] | None = None,
        special_tokens_map: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Self:
        """Return a tokenizer of the same kind, with the same special tokens, trained on new text.

        `length` is a hint for the bar of `transformers`; ours counts bytes.
        """
        from fasttok._tokenizer.retrain import retrain

        tokens = new_special_tokens, special_tokens_map
        return self._from_spec(
            *retrain(self._spec, self._config, text_iterator, vocab_size, *tokens, **options)
        )

    # State

    @Derived
    def _spec(self) -> Spec:
        with CHANGING:
            return self._lexicon.spec()

    @Derived
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._spec)

    @Derived
    def _direct(self) -> tuple[Encoder, bool] | None:
        """What the compiled shortcuts of `encode` and `count_tokens` need; see `_core.run.shortcut`."""
        encoder = self._pipeline.compile()
        return (encoder, self._config.split_special_tokens) if encoder else None

    @Derived
    def _decoder(self) -> TextDecoder:
        return TextDecoder(self._spec)

    @Derived
    def _inputs(self) -> InputMaker:
        from fasttok._model_inputs.maker import InputMaker

        return InputMaker(self._pipeline)

    def _start(self, spec: Spec, config: Config) -> None:
        self._own_roles: dict[str, Any] = {}
        self._config = config
        self._set_spec(spec)

    def _set_spec(self, spec: Spec) -> None:
        with CHANGING:
            self._lexicon = Lexicon(spec)
            self._spec_changed()

    def _spec_changed(self) -> None:
        forget_derived(self)
        self._show_own_roles()

    def _configure(self, **changes: Any) -> None:
        with CHANGING:
            self._set_config(replace(self._config, **changes))

    def _set_config(self, config: Config) -> None:
        self._config = config
        forget_derived(self, "_direct")
        self._show_own_roles()

    def _show_own_roles(self) -> None:
        """Make attributes of the roles that only some models have: ``image_token`` and ``image_token_id``.

        A ``__getattr__`` could serve them, but it would slow the look-up of every method.
        """
        for role, token in self._config.special_tokens.items():
            if role not in ROLES and not role.startswith("_"):
                for name, value in ((role, token), (f"{role}_id", self._id_or_unknown(token))):
                    if getattr(self, name, None) == self._own_roles.get(name):  # Else the name is taken.
                        vars(self)[name] = self._own_roles[name] = value

    def __getstate__(self) -> dict[str, Any]:
        # Fields by name, so that a later release can add some. Never tables or caches: `datasets`
        # hashes the pickle to key its own cache.
        spec, config = _as_dict(self._spec), _as_dict(self._config)
        return {"version": PICKLE_VERSION, "spec": spec, "config": config, "name_or_path": self.name_or_path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError("this tokenizer was pickled by a later release of fasttok; upgrade to load it")
        self._start(Spec(**state["spec"]), Config(**state["config"]))
        self.name_or_path = state.get("name_or_path", "")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {type(self._spec.model).__name__} with {counted(len(self), 'id')}>"


def _check_trainer(trainer: object) -> None:
    if not hasattr(trainer, "_train"):
        kind = type(trainer)
        raise TypeError(f"trainer must be one of fasttok.trainers, not {kind.__module__}.{kind.__name__}")


def _as_dict(value: Spec | Config) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


# `doctest` passes over a class that names another module as its own.
__test__ = {"Tokenizer": Tokenizer}
