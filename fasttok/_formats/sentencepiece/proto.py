"""The file's protobuf messages, described at run time so that no generated code pins a version.

Only the fields that we use are named. Protobuf carries the others along.
"""

from __future__ import annotations

import functools
from typing import Any

MODEL_TYPES = {1: "unigram", 2: "bpe", 3: "word", 4: "char"}

# Each field's name, number, type and default. Texts are bytes, so that we are the ones to check them.
Messages = dict[str, list[tuple[str, int, str, str | None]]]
_MESSAGES: Messages = {
    "Piece": [("text", 1, "bytes", None), ("score", 2, "float", None), ("kind", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("vocab_size", 4, "int32", "8000"),
        ("treat_whitespace_as_suffix", 24, "bool", None),
        ("byte_fallback", 35, "bool", None),
        ("unk_id", 40, "int32", "0"),
        ("bos_id", 41, "int32", "1"),
        ("eos_id", 42, "int32", "2"),
        ("pad_id", 43, "int32", "-1"),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
        ("unk_piece", 45, "bytes", "<unk>"),
        ("bos_piece", 46, "bytes", "<s>"),
        ("eos_piece", 47, "bytes", "</s>"),
        ("pad_piece", 48, "bytes", "<pad>"),
    ],
    "Normalizer": [
        ("name", 1, "bytes", None),
        ("charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece[]", None),
        ("trainer", 2, "Trainer", None),
        ("normalizer", 3, "Normalizer", None),
        ("denormalizer", 5, "Normalizer", None),
    ],
}


@functools.cache
def _model_class() -> Any:
    return message_classes(_MESSAGES)["Model"]


def message_classes(messages: Messages) -> dict[str, Any]:
    """Return the class of each message. A field's type ends in "[]" if it is repeated."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="fasttok_sentencepiece.proto", syntax="proto2")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            label = types.LABEL_REPEATED if kind.endswith("[]") else types.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label, default_value=default)
            if (kind := kind.removesuffix("[]")) in messages:
                field.type, field.type_name = types.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(types, f"TYPE_{kind.upper()}")
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}


def parse(data: bytes = b"") -> Any:
    """Return the message of a file, or an empty one."""
    message = _model_class()()
    merge(message, data)
    return message


def merge(message: Any, data: bytes) -> None:
    """Read stored fields into a message."""
    from google.protobuf.message import DecodeError

    try:
        message.MergeFromString(data)
    except DecodeError:
        raise ValueError("this SentencePiece model is cut short or damaged") from None
