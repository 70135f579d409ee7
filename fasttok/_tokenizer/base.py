"""A tokenizer's state, and the methods that need nothing but its spec."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from fasttok._base.files import StrPath
from fasttok._base.lazy import cached_property
from fasttok._base.ragged import RaggedIds
from fasttok._base.wording import counted
from fasttok._model_inputs.tensors import as_rows
from fasttok._pipeline.tidy import tidy_spaces
from fasttok._pipeline.decoding import TextDecoder, ignores_unknown
from fasttok._pipeline.encoding import Pipeline, Texts
from fasttok._spec.added_tokens import AddedToken, assign_ids
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok.decoders import Decoder
from fasttok.models import Model
from fasttok.normalizers import Normalizer
from fasttok.pre_tokenizers import PreTokenizer
from fasttok.processors import PostProcessor

if TYPE_CHECKING:
    from fasttok._pipeline.decode_stream import DecodeStream
    from fasttok.trainers import Trainer

PICKLE_VERSION = 1
COMPONENT_TYPES = {
    "model": Model,
    "normalizer": Normalizer,
    "pre_tokenizer": PreTokenizer,
    "post_processor": PostProcessor,
    "decoder": Decoder,
}

T = TypeVar("T")
Errors = Literal["strict", "ignore"]


class _Component(Generic[T]):
    """A field of the spec, as an attribute that can be assigned."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, tokenizer: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tokenizer: TokenizerBase, owner: type) -> T: ...
    def __get__(self, tokenizer: TokenizerBase | None, owner: type) -> Any:
        return self if tokenizer is None else getattr(tokenizer._spec, self._name)

    def __set__(self, tokenizer: TokenizerBase, component: T) -> None:
        _check_component(self._name, component)
        changes: dict[str, Any] = {self._name: component}
        if isinstance(component, Model):  # Ids that the old model left free may be taken now.
            tokens = (token for _, token in tokenizer._spec.added_tokens)
            changes["added_tokens"] = assign_ids((), tokens, component._vocabulary)
        tokenizer._replace(**changes)


def _check_component(name: str, component: object) -> None:
    expected = COMPONENT_TYPES[name]
    if not isinstance(component, expected) and (component is not None or expected is Model):
        found = f"{type(component).__module__}.{type(component).__name__}"
        raise TypeError(f"{name} must be a fasttok {expected.__name__}, not {found}")


class TokenizerBase:
    """A thin holder of an immutable spec and what is compiled from it. A change swaps both."""

    model = _Component[Model]()
    normalizer = _Component[Normalizer | None]()
    pre_tokenizer = _Component[PreTokenizer | None]()
    post_processor = _Component[PostProcessor | None]()
    decoder = _Component[Decoder | None]()

    def __init__(
        self,
        model: Model,
        *,
        normalizer: Normalizer | None = None,
        pre_tokenizer: PreTokenizer | None = None,
        post_processor: PostProcessor | None = None,
        decoder: Decoder | None = None,
    ) -> None:
        spec = Spec(model, normalizer, pre_tokenizer, post_processor, decoder)
        for name in COMPONENT_TYPES:
            _check_component(name, getattr(spec, name))
        self._config = Config()
        self._set_spec(spec)

    @classmethod
    def _from_spec(cls, spec: Spec, config: Config | None = None) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer._config = config or Config()
        tokenizer._set_spec(spec)
        return tokenizer

    def _set_spec(self, spec: Spec) -> None:
        self._spec = spec
        self._pipeline = Pipeline(spec)
        self._decoder = TextDecoder(spec)
        self._added = _AddedIndex(spec)

    def _replace(self, **changes: Any) -> None:
        self._set_spec(replace(self._spec, **changes))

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
        return tidy_spaces(text, self._spec.model) if clean_up_tokenization_spaces else text

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        *,
        errors: Errors = "strict",
    ) -> list[str]:
        """Return the text of each row of ids, such as those of `encode_batch` or of a tensor."""
        ignores_unknown(errors)  # A wrong value is no row's fault.
        rows, is_nested = as_rows(sequences)
        if not is_nested:
            rows = [rows] if np.size(rows) else []
        texts: list[str] = []
        try:
            for row in rows:
                texts.append(self._decoder.decode(row, skip_special_tokens, errors))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"row {len(texts)} of the batch: {error}") from None
        return (
            [tidy_spaces(text, self._spec.model) for text in texts] if clean_up_tokenization_spaces else texts
        )

    def decode_stream(
        self,
        prompt_ids: Any = (),
        *,
        skip_special_tokens: bool = False,
        errors: Errors = "strict",
    ) -> DecodeStream:
        """Start decoding one id at a time, after a prompt whose own text is left out."""
        return self._decoder.stream(prompt_ids, skip_special_tokens, errors)

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None."""
        id = self._added.ids.get(token)
        return self._spec.model.token_to_id(token) if id is None else id

    def id_to_token(self, id: int) -> str | None:
        """Return an id's token, or None."""
        token = self._added.texts.get(id)
        return self._spec.model.id_to_token(id) if token is None else token

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        """Return a new dict of every token and its id."""
        return self._spec.model._vocabulary.to_dict() | (self._added.ids if with_added_tokens else {})

    def __len__(self) -> int:
        """Return the size of an embedding matrix for this tokenizer: one more than the largest id."""
        return self._added.n_ids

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
        return self._from_spec(replace(self._spec, model=model), self._config)

    def encode_nbest(self, text: str, n: int, *, add_special_tokens: bool = True) -> list[list[int]]:
        """Return the ids of a text's `n` most probable Unigram segmentations, best first."""
        from fasttok._core.unigram.sampling import best_segmentations
        from fasttok.models._variants import lattice_of

        lattice = lattice_of(self._pipeline.segmenter, "encode_nbest")
        rows = best_segmentations(lattice, self._pipeline.words(text, self._config.split_special_tokens), n)
        head, *tails = self._pipeline.frame if add_special_tokens else ((), ())
        return [[*head, *(id for tail in tails for id in (*ids, *tail))] for ids in rows]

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

        arguments = (text_iterator, vocab_size, new_special_tokens, special_tokens_map)
        return self._from_spec(*retrain(self._spec, self._config, *arguments, **options))

    def __getstate__(self) -> dict[str, Any]:
        # Fields by name, so that a later release can add some. Never tables or caches: `datasets`
        # hashes the pickle to key its own cache.
        return {"version": PICKLE_VERSION, "spec": _as_dict(self._spec), "config": _as_dict(self._config)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError("this tokenizer was pickled by a later release of fasttok; upgrade to load it")
        self._config = Config(**state["config"])
        self._set_spec(Spec(**state["spec"]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {type(self._spec.model).__name__} with {counted(len(self), 'id')}>"


class _AddedIndex:
    """Look-ups over a spec's added tokens."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token.content: id for id, token in self._spec.added_tokens}

    @cached_property
    def texts(self) -> dict[int, str]:
        return self._spec.added_texts()

    @cached_property
    def n_ids(self) -> int:
        return self._spec.n_ids


def _check_trainer(trainer: object) -> None:
    if not hasattr(trainer, "_train"):
        kind = type(trainer)
        raise TypeError(f"trainer must be one of fasttok.trainers, not {kind.__module__}.{kind.__name__}")


def _as_dict(value: Spec | Config) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
