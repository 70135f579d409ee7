"""In place of ``tokenizers.models``. The arguments are those of `fasttok.models`."""

from __future__ import annotations

import json
import os
from typing import Any, ClassVar, NamedTuple, Self

from fasttok import models
from fasttok._base.files import StrPath
from fasttok._formats.saving import render, write_file
from fasttok._parsing.vocabularies import load_merges, load_vocabulary
from fasttok._spec.spec import Spec
from fasttok._tokenizer import Tokenizer
from fasttok.compat.tokenizers import trainers
from fasttok.compat.tokenizers._component import Component


class Token(NamedTuple):
    """A token of a word, with its offsets in bytes."""

    id: int
    value: str
    offsets: tuple[int, int]

    def as_tuple(self) -> tuple[Any, ...]:
        return tuple(self)


class Model(Component):
    _module = models
    _trainer: ClassVar[type[trainers.Trainer]]

    def _make(self, *arguments: Any, **keywords: Any) -> Any:
        if (unknown := keywords.pop("unk_token", None)) is not None:
            keywords["unk_token"] = str(unknown)  # It may be an AddedToken.
        return super()._make(*arguments, **keywords)

    def get_trainer(self) -> trainers.Trainer:
        return self._trainer()

    def tokenize(self, sequence: str) -> list[Token]:
        """Return the tokens of one word."""
        found = Tokenizer(self._held).encode_detailed(sequence)
        spans = [
            (len(sequence[:start].encode()), len(sequence[:end].encode())) for start, end in found.offsets
        ]
        return list(map(Token, found.ids, found.tokens, spans))

    def save(self, folder: StrPath, prefix: str | None = None) -> list[str]:
        """Write the model's own files, such as ``vocab.json`` and ``merges.txt``, and return their paths."""
        files = {
            os.path.join(folder, f"{prefix}-{name}" if prefix else name): text
            for name, text in self._files().items()
        }
        for path, text in files.items():
            write_file(path, text.encode())
        return list(files)

    def _files(self) -> dict[str, str]:
        return {"vocab.json": json.dumps(self._stored()["vocab"], ensure_ascii=False, separators=(",", ":"))}

    def _stored(self) -> Any:
        return json.loads(render(Spec(self._held), "json")[0])["model"]


class BPE(Model):
    _trainer = trainers.BpeTrainer

    @staticmethod
    def read_file(vocab: StrPath, merges: StrPath) -> tuple[dict[str, int], list[tuple[str, str]]]:
        vocabulary = load_vocabulary(vocab, is_json=True)
        return vocabulary.to_dict(), load_merges(merges, vocabulary)

    @classmethod
    def from_file(cls, vocab: StrPath, merges: StrPath, **options: Any) -> Self:
        return cls(vocab, merges, **options)

    def _with(self, name: str, value: Any) -> Any:
        old = self._held
        return models.BPE._from_ids(old._vocabulary, old._merges, **old._options() | {name: value})

    def _files(self) -> dict[str, str]:
        merges = "".join(f"{left} {right}\n" for left, right in self._held._merge_pairs())
        return super()._files() | {"merges.txt": "#version: 0.2\n" + merges}


class WordLevel(Model):
    _trainer = trainers.WordLevelTrainer

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return load_vocabulary(vocab, is_json=True).to_dict()

    @classmethod
    def from_file(cls, vocab: StrPath, unk_token: str | None = None) -> Self:
        return cls(vocab, unk_token=unk_token)


class WordPiece(Model):
    _trainer = trainers.WordPieceTrainer

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return load_vocabulary(vocab, is_json=False).to_dict()

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> Self:
        return cls(vocab, **options)

    def _files(self) -> dict[str, str]:
        return {"vocab.txt": "".join(f"{token}\n" for token in self._stored()["vocab"])}


class Unigram(Model):
    _trainer = trainers.UnigramTrainer

    def _files(self) -> dict[str, str]:
        return {"unigram.json": json.dumps(self._stored(), ensure_ascii=False, indent=2)}
