"""A loaded ``.model`` file, and all that can be said about the pieces of one text."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from fasttok._base.lazy import cached_property
from fasttok._formats import sentencepiece
from fasttok._formats.sentencepiece import Kind
from fasttok._formats.sentencepiece.components import SPACE
from fasttok._tokenizer import Tokenizer
from fasttok.compat.sentencepiece._conventions import as_text, byte_positions
from fasttok.compat.sentencepiece._normalizer import Rules
from fasttok.models._pieces import pieces_of


class Located(NamedTuple):
    """Pieces that lie end to end in a text: piece i is ``text[edges[i]:edges[i + 1]]``, in characters."""

    text: str
    ids: list[int]
    pieces: list[str]
    edges: list[int]

    def as_mapping(self, in_bytes: bool) -> dict[str, Any]:
        edges, pieces = self.edges, self.pieces
        if in_bytes:
            edges = list(map(byte_positions(self.text).__getitem__, edges))
        spelled = [piece.encode() for piece in pieces] if in_bytes else pieces
        return {"ids": self.ids, "pieces": spelled, "offsets": list(itertools.pairwise(edges))}

    def as_message(self) -> Any:
        from fasttok.compat.sentencepiece.sentencepiece_pb2 import SentencePieceText

        text, positions = self.text, byte_positions(self.text)
        message = SentencePieceText(text=text)
        for id, piece, (start, end) in zip(
            self.ids, self.pieces, itertools.pairwise(self.edges), strict=True
        ):
            message.pieces.add(
                piece=piece, id=id, surface=text[start:end], begin=positions[start], end=positions[end]
            )
        return message


class Model:
    def __init__(self, data: bytes) -> None:
        spec, roles = sentencepiece.read_with_roles(data)
        self.data, self.tok = data, Tokenizer._from_spec(spec)
        self.rules = Rules(spec.normalizer)  # type: ignore[arg-type]
        pieces = pieces_of(spec.model)
        assert pieces is not None
        self.type, self.kinds, self.scores = pieces.model_type, pieces.kind_bytes, pieces.scores
        self.role_ids = {
            role.removesuffix("_token"): pieces.vocabulary.id_of(text) for role, text in roles.items()
        }
        self.unk_id = pieces.unk_id
        self._vocabulary = pieces.vocabulary

    @cached_property
    def texts(self) -> list[str]:
        return self._vocabulary.tokens()

    def id_of(self, piece: str | bytes) -> int:
        id = self._vocabulary.id_of(as_text(piece))
        return self.unk_id if id is None else id

    def spell(self, ids: list[int], text: str) -> list[str]:
        """Return the pieces of a text's ids, with the text itself for those that are unknown."""
        pieces = list(map(self.texts.__getitem__, ids))
        if self.unk_id not in ids:
            return pieces
        # Unknown text reaches up to the next piece. In a word model, that is a whole word.
        word_end = SPACE if self.type == "word" else ""
        normalized, start = self.rules.normalizer.normalize_str(text), 0
        searched = normalized + word_end
        for index, id in enumerate(ids):
            if id == self.unk_id:
                is_last = index + 1 == len(ids)
                end = len(normalized) if is_last else searched.find(pieces[index + 1] + word_end, start + 1)
                pieces[index] = normalized[start:end]
            start += len(pieces[index])
        return pieces

    def locate(self, ids: list[int], text: str) -> Located:
        """Place the ids in the text that they were encoded from."""
        pieces, origins = self.spell(ids, text), self.rules.origins(text)
        ends = itertools.accumulate(self._lengths(ids, pieces), initial=0)
        return Located(text, ids, pieces, [origins[end] for end in ends] if ids else [])

    def _lengths(self, ids: list[int], pieces: list[str]) -> list[int]:
        """Return each piece's length in normalized characters. Of a character's bytes, the last has 1."""
        continues = [
            self.kinds[id] == Kind.BYTE and piece[3] in "89AB" for id, piece in zip(ids, pieces, strict=True)
        ]
        return [
            int(not goes_on) if self.kinds[id] == Kind.BYTE else len(piece)
            for id, piece, goes_on in zip(ids, pieces, [*continues[1:], False], strict=False)
        ]

    def read(self, row: Sequence[Any]) -> tuple[list[int], list[str] | None]:
        """Return the ids of a row of ids or of pieces, and the pieces if some are not the model's."""
        if len(row) and isinstance(row[0], str | bytes):
            ids = list(map(self.id_of, row))
            return ids, list(map(as_text, row)) if self.unk_id in ids else None
        return row.tolist() if hasattr(row, "tolist") else list(row), None

    def decode(self, row: Sequence[Any]) -> str:
        ids, pieces = self.read(row)
        if pieces:
            return "".join(self._surfaces(ids, pieces))
        try:
            text = self.tok.decode(ids)
        except ValueError as error:
            raise IndexError(f"piece id is out of range: {error}") from None
        if not isinstance(text, str):
            raise TypeError("decode takes ids or pieces, or a list of such lists")
        return text

    def locate_decoded(self, row: Sequence[Any]) -> Located:
        """Place ids or pieces in the text that they decode to."""
        text, (ids, pieces) = self.decode(row), self.read(row)
        pieces = pieces or list(map(self.texts.__getitem__, ids))
        return Located(
            text, ids, pieces, list(itertools.accumulate(map(len, self._surfaces(ids, pieces)), initial=0))
        )

    def _surfaces(self, ids: list[int], pieces: list[str]) -> list[str]:
        """Return what each piece adds to the decoded text. One that the model lacks stands for itself."""
        stream, unk_surface = self.tok.decode_stream(), self.tok.decode([self.unk_id])
        surfaces = list(map(stream.step, ids))
        for index, piece in enumerate(pieces):
            if piece != self.texts[ids[index]]:
                surfaces[index] = surfaces[index].removesuffix(unk_surface) + piece
        return [*surfaces[:-1], surfaces[-1] + stream.flush()] if ids else []
