"""The class `SentencePieceProcessor`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partialmethod
from typing import Any, NamedTuple, Self

import numpy as np

from fasttok._base.files import StrPath
from fasttok._formats.sentencepiece import Kind
from fasttok._parsing.files import blame, read_bytes
from fasttok._tokenizer import Tokenizer
from fasttok.compat.sentencepiece._conventions import TwoSpellings, as_runtime_error, as_text
from fasttok.compat.sentencepiece._model import Located, Model
from fasttok.compat.sentencepiece._normalizer import model_bytes

_LOCATED_TYPES = ("offset_mapping", "proto", "serialized_proto")
_RETURN_TYPES = (int, str, bytes, "numpy", *_LOCATED_TYPES)
_seeds: list[int] = []  # all that have been set. Setting one again starts its stream again.


def set_random_generator_seed(seed: int) -> None:
    """Make sampling repeatable. The samples are not those that `sentencepiece` draws for the seed."""
    _seeds.append(operator.index(seed))


@dataclass(frozen=True)
class ThreadPool:
    """Only a number of threads: fasttok starts its own."""

    _n_threads: int

    def num_threads(self) -> int:
        return self._n_threads


class _Options(NamedTuple):
    """The arguments of `encode`, in their order there."""

    add_bos: bool = False
    add_eos: bool = False
    reverse: bool = False
    emit_unk_piece: bool = False
    enable_sampling: bool = False
    nbest_size: int = -1
    alpha: float = 0.1
    num_threads: int = -1

    def updated(self, *values: Any, **named: Any) -> _Options:
        """Return these options with those that are given and not None."""
        for name in named.keys() - self._fields:
            raise TypeError(f"unexpected keyword argument {name!r}")
        given = dict(zip(self._fields, values, strict=False)) | named
        for name, value in given.items():
            if isinstance(value, type):  # Older versions took out_type in the place of add_bos.
                raise TypeError(f"{name} cannot be {value.__name__}; write return_type={value.__name__}")
        return self._replace(**{name: value for name, value in given.items() if value is not None})


def _return_type(return_type: Any, out_type: Any, default: Any, return_bytes: bool | None = None) -> Any:
    if return_type is not None and out_type is not None:
        raise ValueError("give return_type or its older name out_type, not both")
    kind = return_type or out_type or default
    if kind not in _RETURN_TYPES:
        raise ValueError(f"return_type must be one of {_RETURN_TYPES}; got {kind!r}")
    if return_bytes is not None and kind != "offset_mapping":
        raise ValueError("return_bytes needs return_type='offset_mapping'")
    return kind


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _export(located: Located, kind: str, in_bytes: bool) -> Any:
    if kind == "offset_mapping":
        return located.as_mapping(in_bytes)
    return located.as_message() if kind == "proto" else located.as_message().SerializeToString()


class SentencePieceProcessor(TwoSpellings):
    """Encodes and decodes by a ``.model`` file, with the interface of its namesake in `sentencepiece`.

    The arguments after `out_type` are the defaults of `encode`: ``add_bos``, ``add_eos``, ``reverse``,
    ``emit_unk_piece``, ``enable_sampling``, ``nbest_size``, ``alpha`` and ``num_threads``.
    """

    def __init__(
        self,
        model_file: StrPath | None = None,
        model_proto: Any = None,
        out_type: Any = None,
        *values: Any,
        return_type: Any = None,
        **options: Any,
    ) -> None:
        self._return_type = _return_type(return_type, out_type, int)
        self._options = _Options().updated(*values, **options)
        self._loaded: Model | None = None
        self._sampler: tuple[object, Tokenizer] | None = None
        if model_file or model_proto:
            self.load(model_file, model_proto)

    @property
    def _model(self) -> Model:
        if self._loaded is None:
            raise RuntimeError("Model is not initialized.")
        return self._loaded

    # Loading

    @classmethod
    def from_file(cls, model_file: StrPath, **options: Any) -> Self:
        return cls(model_file=model_file, **options)

    @classmethod
    def from_proto(cls, model_proto: Any, **options: Any) -> Self:
        return cls(model_proto=model_proto, **options)

    def load(self, model_file: StrPath | None = None, model_proto: Any = None) -> bool:
        if bool(model_file) == bool(model_proto):
            raise ValueError("give either model_file or model_proto")
        return self.load_from_file(model_file) if model_file else self.load_from_serialized_proto(model_proto)

    def load_from_file(self, filename: StrPath) -> bool:
        with as_runtime_error(), blame(filename):
            self._loaded, self._sampler = Model(read_bytes(filename)), None
        return True

    def load_from_serialized_proto(self, serialized: Any) -> bool:
        with as_runtime_error():
            self._loaded, self._sampler = Model(model_bytes(serialized)), None
        return True

    def serialized_model_proto(self) -> bytes:
        return self._loaded.data if self._loaded else b""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": self.serialized_model_proto(), "_sampler": None}

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        if isinstance(state, bytes):  # the model alone, as older versions of `sentencepiece` store it
            state = vars(SentencePieceProcessor()) | {"_loaded": state}
        vars(self).update(state, _loaded=Model(state["_loaded"]) if state["_loaded"] else None)

    # Encoding

    def encode(
        self,
        input: Any,
        *values: Any,
        return_type: Any = None,
        out_type: Any = None,
        return_bytes: bool | None = None,
        thread_pool: ThreadPool | None = None,
        **named: Any,
    ) -> Any:
        """Return the ids, or what `return_type` names, of a text or of each in a list."""
        kind = _return_type(return_type, out_type, self._return_type, return_bytes)
        options = self._options.updated(*values, **named) if values or named else self._options
        tok = self._sampling(options) if options.enable_sampling else self._model.tok
        if not isinstance(input, list):
            return self._shape(tok.encode(as_text(input)), input, kind, options, return_bytes)
        n_threads = thread_pool.num_threads() if thread_pool else operator.index(options.num_threads)
        rows = tok.encode_batch(
            list(map(as_text, input)), threads=n_threads if n_threads > 0 else None
        ).tolist()
        return [
            self._shape(ids, text, kind, options, return_bytes) for ids, text in zip(rows, input, strict=True)
        ]

    def _sampling(self, options: _Options) -> Tokenizer:
        if options.nbest_size in (0, 1):
            raise ValueError("enable_sampling needs an nbest_size above 1, or -1 for all segmentations")
        key = options.nbest_size, options.alpha, len(_seeds)
        if (sampler := self._sampler) is None or sampler[0] != key:
            how: dict[str, Any] = {"alpha": options.alpha, "nbest_size": max(options.nbest_size, -1)}
            if self._model.type == "bpe":
                how = {"dropout": min(options.alpha, 1)}
            with as_runtime_error():
                sampler = key, self._model.tok.with_sampling(**how, seed=_seeds[-1] if _seeds else None)
            self._sampler = sampler
        return sampler[1]

    def _shape(
        self,
        ids: list[int],
        text: str | bytes,
        kind: Any,
        options: _Options,
        return_bytes: bool | None = None,
    ) -> Any:
        """Give one text's ids the form that the caller asked for."""
        model, row = self._model, ids
        if kind is int and not any(options[:3]):
            return ids
        if kind in _LOCATED_TYPES:
            if any(options[:4]):
                raise RuntimeError(f"{', '.join(options._fields[:4])} do not go with return_type={kind!r}")
            return _export(
                model.locate(ids, as_text(text)),
                kind,
                isinstance(text, bytes) if return_bytes is None else return_bytes,
            )
        start, end = self._frame("bos", options.add_bos), self._frame("eos", options.add_eos)
        if kind in (int, "numpy"):
            row = [*start, *(ids[::-1] if options.reverse else ids), *end]
            return row if kind is int else np.frombuffer(np.array(row, np.int32).data.toreadonly(), np.int32)
        pieces = self.id_to_piece(ids) if options.emit_unk_piece else model.spell(ids, as_text(text))
        pieces = [
            *self.id_to_piece(start),
            *(pieces[::-1] if options.reverse else pieces),
            *self.id_to_piece(end),
        ]
        return pieces if kind is str else [piece.encode() for piece in pieces]

    def _frame(self, role: str, is_wanted: bool) -> list[int]:
        if is_wanted and self._role_id(role) < 0:
            raise ValueError(f"add_{role} needs a control piece for {role}, and this model has none")
        return [self._role_id(role)] if is_wanted else []

    def _sample(
        self, input: Any, nbest_size: int | None = None, alpha: float | None = None, **named: Any
    ) -> Any:
        return self.encode(input, enable_sampling=True, nbest_size=nbest_size, alpha=alpha, **named)

    def nbest_encode(self, input: Any, *, return_type: Any = None, out_type: Any = None, **named: Any) -> Any:
        """Return the `nbest_size` most probable segmentations of a text, or of each in a list."""
        if isinstance(input, list):
            return [
                self.nbest_encode(text, return_type=return_type, out_type=out_type, **named) for text in input
            ]
        kind, options = _return_type(return_type, out_type, self._return_type), self._options.updated(**named)
        with as_runtime_error():
            rows = self._model.tok.encode_nbest(as_text(input), max(options.nbest_size, 1))
        if kind not in ("proto", "serialized_proto"):
            return [self._shape(ids, input, kind, options) for ids in rows]
        from fasttok.compat.sentencepiece.sentencepiece_pb2 import NBestSentencePieceText

        message = NBestSentencePieceText(nbests=[self._shape(ids, input, "proto", options) for ids in rows])
        for best, ids in zip(message.nbests, rows, strict=True):
            best.score = self._model.scores[ids].sum()
        return message if kind == "proto" else message.SerializeToString()

    def _nbest(self, input: Any, nbest_size: int | None = None, **named: Any) -> Any:
        return self.nbest_encode(input, nbest_size=nbest_size, **named)

    def parallel_encode(self, input: Any, *, chunk_len: int | None = None, **named: Any) -> Any:
        """Like `encode`, which shares a long text between threads as it is, and chooses where to cut it."""
        if not isinstance(chunk_len, int) or chunk_len <= 0:
            raise ValueError("chunk_len must be positive")
        return self.encode(input, **named)

    tokenize = encode
    encode_as_ids = partialmethod(encode, return_type=int)
    encode_as_pieces = partialmethod(encode, return_type=str)
    encode_as_numpy = partialmethod(encode, return_type="numpy")
    encode_as_proto = partialmethod(encode, return_type="proto")
    encode_as_offset_mapping = partialmethod(encode, return_type="offset_mapping")
    sample_encode_as_ids = partialmethod(_sample, return_type=int)
    sample_encode_as_pieces = partialmethod(_sample, return_type=str)
    sample_encode_as_numpy = partialmethod(_sample, return_type="numpy")
    sample_encode_as_proto = partialmethod(_sample, return_type="proto")
    nbest_encode_as_ids = partialmethod(_nbest, return_type=int)
    nbest_encode_as_pieces = partialmethod(_nbest, return_type=str)
    nbest_encode_as_numpy = partialmethod(_nbest, return_type="numpy")
    nbest_encode_as_proto = partialmethod(_nbest, return_type="proto")
    parallel_encode_as_ids = partialmethod(parallel_encode, return_type=int)
    parallel_encode_as_pieces = partialmethod(parallel_encode, return_type=str)
    parallel_encode_as_numpy = partialmethod(parallel_encode, return_type="numpy")
    parallel_encode_as_proto = partialmethod(parallel_encode, return_type="proto")

    def normalize(self, input: Any, with_offsets: bool | None = None) -> Any:
        return self._model.rules.apply(input, with_offsets)

    # Decoding

    def decode(
        self,
        input: Any,
        return_type: Any = None,
        out_type: Any = None,
        num_threads: int | None = None,
        thread_pool: ThreadPool | None = None,
        return_bytes: bool | None = None,
    ) -> Any:
        """Return the text of one id or piece, of a list of them, or of each in a list of lists."""
        kind = _return_type(return_type, out_type, str, return_bytes)
        if kind in (int, "numpy"):
            raise ValueError(f"decode cannot return {kind!r}")
        if not _is_sequence(input):
            input = [] if input in (None, "", b"") else [input]
        if len(input) and _is_sequence(input[0]):
            return [self._decode(row, kind, bool(return_bytes)) for row in input]
        return self._decode(input, kind, bool(return_bytes))

    def _decode(self, row: Any, kind: Any, in_bytes: bool) -> Any:
        if kind in (str, bytes):
            text = self._model.decode(row)
            return text if kind is str else text.encode()
        located = self._model.locate_decoded(row)
        in_bytes = in_bytes or (len(row) > 0 and isinstance(row[0], bytes))
        result = _export(located, kind, in_bytes)
        if kind == "offset_mapping":
            return {"text": located.text.encode() if in_bytes else located.text, **result}
        return result

    detokenize = decode_ids = decode_pieces = decode
    decode_ids_as_proto = decode_pieces_as_proto = partialmethod(decode, return_type="proto")

    # The vocabulary. Each look-up takes one item or a list.

    def get_piece_size(self) -> int:
        return len(self._loaded.kinds) if self._loaded else 0

    __len__ = piece_size = vocab_size = get_piece_size

    def piece_to_id(self, piece: Any) -> Any:
        return list(map(self._model.id_of, piece)) if _is_sequence(piece) else self._model.id_of(piece)

    __getitem__ = piece_to_id

    def _look_up(self, id: Any, find: Callable[[int], Any]) -> Any:
        if _is_sequence(id):
            return [self._look_up(operator.index(one), find) for one in id]
        if not 0 <= operator.index(id) < len(self._model.kinds):
            raise IndexError(f"piece id is out of range: {id}")
        return find(id)

    def id_to_piece(self, id: Any) -> Any:
        return self._look_up(id, self._model.texts.__getitem__)

    def get_score(self, id: Any) -> Any:
        return self._look_up(id, self._model.scores.item)

    def _is_of_kind(self, kind: Kind, id: Any) -> Any:
        return self._look_up(id, lambda one: self._model.kinds[one] == kind)

    is_unknown = partialmethod(_is_of_kind, Kind.UNKNOWN)
    is_control = partialmethod(_is_of_kind, Kind.CONTROL)
    is_unused = partialmethod(_is_of_kind, Kind.UNUSED)
    is_byte = partialmethod(_is_of_kind, Kind.BYTE)

    def _role_id(self, role: str) -> int:
        id = self._model.role_ids.get(role)
        return -1 if id is None else id

    unk_id = partialmethod(_role_id, "unk")
    bos_id = partialmethod(_role_id, "bos")
    eos_id = partialmethod(_role_id, "eos")
    pad_id = partialmethod(_role_id, "pad")
