"""Added tokens that a config lists beside a file which holds none: ranks, or a SentencePiece model.

The model was trained with the listed ids, so they hold, gaps and all. An id within the vocabulary gives
its token a new name.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from fasttok._base.checks import whole_number
from fasttok._core.bpe.pairs import MAX_BPE_ID
from fasttok._formats import ranks, sentencepiece
from fasttok._formats.plain_added import byte_level_decoder
from fasttok._spec.added_tokens import AddedToken, check_length
from fasttok._spec.spec import Spec
from fasttok.models._pieces import Kind, Pieces, pieces_of


def place(spec: Spec, listed: Mapping[int, AddedToken], file: str) -> Spec:
    """Return `spec` with the tokens that `file` lists, each under its id."""
    listed = {id: token for id, token in listed.items() if token.content}
    for id, token in listed.items():
        whole_number(f"the id of {check_length(token, token.content)!r:.60}", id, most=MAX_BPE_ID)
    counts = Counter(token.content for token in listed.values())
    if len(counts) < len(listed):
        raise ValueError(f"the added token {counts.most_common(1)[0][0]!r:.60} is listed with two ids")
    names = {id: token.content for id, token in listed.items()}
    if (pieces := pieces_of(spec.model)) is None:
        return _with_tokens(ranks.without_renamed(spec, names), listed)
    if _is_renumbered(pieces, names):
        warnings.warn(
            f"{file} numbers the pieces differently from the SentencePiece model, whose ids are used; "
            "for those of `transformers`, load with via_transformers=True (--via-transformers)",
            stacklevel=1,
        )
        return spec.with_added(listed[id] for id in sorted(listed))
    return _with_tokens(sentencepiece.with_names(spec, pieces, names), listed)


def as_plain_text(spec: Spec) -> Spec:
    """Make every added token match wherever it stands, and decode to its own text."""
    if pieces_of(spec.model) is None:
        return replace(spec, decoder=byte_level_decoder(spec))
    # A normalized token would begin with the dummy prefix, and so match only after a space.
    added = tuple((id, replace(token, normalized=False)) for id, token in spec.added_tokens)
    return replace(spec, added_tokens=added)


def _with_tokens(spec: Spec, listed: Mapping[int, AddedToken]) -> Spec:
    """Add the tokens. The file's own stay as they are, unless the list uses their id or text otherwise."""
    own = {(id, token.content): token for id, token in spec.added_tokens}
    texts = {token.content for token in listed.values()}
    kept = [(id, token) for (id, text), token in own.items() if id not in listed and text not in texts]
    new = [(id, own.get((id, token.content), token)) for id, token in listed.items()]
    return replace(spec, added_tokens=tuple(sorted(kept + new, key=lambda entry: entry[0])))


def _is_renumbered(pieces: Pieces, names: Mapping[int, str]) -> bool:
    """Tell whether the list moves a piece that keeps its name, as fairseq's models do to all of them."""
    is_ordinary = pieces.are(Kind.NORMAL)
    own_ids = {id: pieces.vocabulary.id_of(name) for id, name in names.items() if id < len(is_ordinary)}
    return any(own not in (None, id) and (is_ordinary[id] or own not in names) for id, own in own_ids.items())
