"""The nearest ``tokenizer.json`` components to those of a ``.model`` file."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fasttok import decoders, normalizers, pre_tokenizers
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats.scores import storable
from fasttok._formats.sentencepiece.components import SPACE, PieceNormalizer, PieceSymbols
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.spec import Spec
from fasttok.models import BPE, Model, Unigram, WordLevel
from fasttok.models._pieces import Kind, Pieces, RespelledBPE, pieces_of, plain_bpe

# What differs between the two libraries, whichever way a tokenizer is converted.
MAP_DIFFERS = (
    "`tokenizers` applies the character map to whole graphemes and `sentencepiece` by the longest rule, "
    "so text with combining marks or CR LF can differ"
)
TIES_DIFFER = (
    "`tokenizers` and `sentencepiece` round Unigram scores differently, so they can break ties differently"
)
SPECIAL_DIFFERS = (
    "`tokenizers` matches and decodes special tokens such as <s> as text, and `sentencepiece` does not"
)
SPACES_DIFFER = 'whitespace other than single spaces, and "▁" in the text, can be treated differently'
SYMBOLS_DIFFER = (
    'after a user-defined piece or added token, `tokenizers` starts anew, with a "▁" if the text gets one'
)


def to_portable(spec: Spec) -> tuple[Spec, list[str]]:
    """Return a tokenizer without private components, and a sentence for each way in which it differs."""
    problems: list[str] = []
    pieces = pieces_of(spec.model)
    if pieces is not None:
        spec = _with_tokens(replace(spec, model=_model(spec.model._base, pieces, problems)), pieces, problems)
    if isinstance(spec.pre_tokenizer, PieceSymbols):
        spec = replace(spec, pre_tokenizer=None)
    if isinstance(spec.normalizer, PieceNormalizer):
        spec = _with_text_rules(spec, spec.normalizer, problems)
    if isinstance(spec.decoder, decoders._SentencePiece):
        spec = replace(spec, decoder=_decoder(spec.decoder, problems))
    return spec, problems


def _model(model: Model, pieces: Pieces, problems: list[str]) -> Model:
    if pieces.are(Kind.UNUSED).any() or isinstance(model, RespelledBPE):
        problems.append("unused pieces become ordinary ones, and characters that are no piece do not merge")
    if pieces.model_type == "word":
        problems.append("each unknown word becomes one unknown token, and a run of them is not fused")
        return WordLevel(pieces.vocabulary, *pieces.of_kind(Kind.UNKNOWN))
    if pieces.model_type != "unigram":
        return _ranked_bpe(pieces, getattr(model, "dropout", None), problems)
    problems.append(TIES_DIFFER)
    scores = pieces.scores.astype(np.float64)
    # `tokenizers` matches every piece, and prices an unknown character by the lowest score of all.
    scores[pieces.are(Kind.UNUSED, Kind.BYTE)] = scores[pieces.are(Kind.NORMAL)].min(initial=0)
    for text, id in pieces.of_kind(Kind.USER_DEFINED).items():
        scores[id] = 0.1 * (len(text.encode()) - 1)
    return Unigram._from_scores(pieces.vocabulary, storable(scores), pieces.unk_id, pieces.byte_fallback)


def _ranked_bpe(pieces: Pieces, dropout: float | None, problems: list[str]) -> BPE:
    """Return a BPE whose merges have no ties. Of tied merges, `sentencepiece` takes the leftmost."""
    model = plain_bpe(pieces)
    merges = model._live_merges()
    scores, lengths = pieces.scores[merges[:, 2]], np.diff(pieces.vocabulary.arrays()[1]).astype(np.int64)
    # Llama's runs of spaces all tie, so the leftmost grows a space at a time. Longest first does the same.
    order = np.lexsort((-lengths[merges[:, 2]], -scores))
    merges, scores = merges[order], scores[order]
    ties = np.flatnonzero(scores[1:] == scores[:-1])
    longer, shorter = merges[ties], merges[ties + 1]
    runs = {model.id_to_token(id) for id in shorter[:, 2].tolist()}
    is_growth = (longer[:, 0] == shorter[:, 2]) & (longer[:, 1] == shorter[:, 1])
    if not is_growth.all() or any(len(set(text or "")) > 1 for text in runs):
        problems.append("pieces with equal scores merge longest first, and not leftmost first")
    return BPE._from_ids(pieces.vocabulary, merges, **model._options() | {"dropout": dropout})


def _with_tokens(spec: Spec, pieces: Pieces, problems: list[str]) -> Spec:
    tokens = [AddedToken(text, special=True) for text in pieces.of_kind(Kind.UNKNOWN, Kind.CONTROL)]
    problems.append(SPECIAL_DIFFERS)
    if pieces.model_type in ("bpe", "char") and (symbols := pieces.of_kind(Kind.USER_DEFINED)):
        tokens += [AddedToken(text, normalized=False) for text in symbols if SPACE not in text]
        problems.append(SYMBOLS_DIFFER)
        if any(SPACE in text for text in symbols):
            problems.append('user-defined pieces that hold "▁" are not matched')
    known = {token.content for _, token in spec.added_tokens}
    return spec.with_added(token for token in tokens if token.content not in known)


def _with_text_rules(spec: Spec, rules: PieceNormalizer, problems: list[str]) -> Spec:
    chain: list[normalizers.Normalizer] = []
    if rules.charsmap:
        chain += _map_around_symbols(spec, rules, problems)
        problems.append(MAP_DIFFERS)
    if rules.remove_extra_whitespaces:
        problems.append(SPACES_DIFFER)
    has_words = spec.pre_tokenizer is None and _has_words(spec.model, rules)
    words: pre_tokenizers.PreTokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    has_blank_symbol = any(char.isspace() for symbol in rules.user_defined_symbols for char in symbol)
    if has_words and not has_blank_symbol and rules.normalize_str("\ta\n\r b▁▁c") == "▁a▁b▁c":
        # As in T5's file. This form can be cut into words before it is normalized, which is the fastest.
        words = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    else:
        chain += _space_rules(rules)
    if has_words and rules.treat_whitespace_as_suffix and not isinstance(spec.model, WordLevel):
        words = pre_tokenizers.Split(SPACE, "merged_with_previous")
    normalizer = chain[0] if len(chain) == 1 else normalizers.Sequence(chain) if chain else None
    return replace(spec, normalizer=normalizer, pre_tokenizer=words if has_words else spec.pre_tokenizer)


def _map_around_symbols(
    spec: Spec, rules: PieceNormalizer, problems: list[str]
) -> list[normalizers.Normalizer]:
    """Return the character map, with the user-defined pieces that it would change hidden from it.

    Each hides behind two noncharacters, which Unicode sets aside for such use. An added token would be
    safe too, but the text after it would gain a "▁".
    """
    charsmap = normalizers.Precompiled(rules.charsmap)
    added = {token.content for _, token in spec.added_tokens}
    symbols = (text for text in rules.user_defined_symbols if text not in added and SPACE not in text)
    changed = sorted(
        (text for text in symbols if charsmap.normalize_str(text) != text), key=len, reverse=True
    )
    covers = [chr(first) + chr(second) for first in range(0xFDD0, 0xFDE0) for second in range(0xFDE0, 0xFDF0)]
    if len(changed) > len(covers):
        problems.append(f"only {len(covers)} user-defined pieces are kept safe from the character map")
    hiding = map(normalizers.Replace, changed, covers)
    return [*hiding, charsmap, *map(normalizers.Replace, covers, changed)]


def _has_words(model: Model, rules: PieceNormalizer) -> bool:
    """Tell whether cutting the text at each "▁" changes no token."""
    if isinstance(model, WordLevel):
        return True
    inside = slice(-1) if rules.treat_whitespace_as_suffix else slice(1, None)
    texts = model._vocabulary.tokens()
    return SPACE in texts and not any(SPACE in text[inside] for text in texts)


def _space_rules(rules: PieceNormalizer) -> list[normalizers.Normalizer]:
    chain: list[normalizers.Normalizer] = []
    if rules.remove_extra_whitespaces:
        chain += normalizers.Replace(Regex(" {2,}"), " "), normalizers.Replace(Regex(r"\A | \z"), "")
    space = SPACE if rules.escape_whitespaces else " "
    if rules.add_dummy_prefix and rules.treat_whitespace_as_suffix:
        chain.append(normalizers.Replace(Regex(r"\z"), space))
    elif rules.add_dummy_prefix:
        chain.append(normalizers.Prepend(space))
    if rules.escape_whitespaces:
        chain.append(normalizers.Replace(" ", SPACE))
    return chain


def _decoder(decoder: decoders._SentencePiece, problems: list[str]) -> decoders.Decoder:
    if decoder.denormalizer is not None:
        problems.append("the rules for denormalizing decoded text are left out")
    chain: list[decoders.Decoder] = [decoders.Replace(SPACE, " ")]
    if decoder.byte_fallback:
        chain.append(decoders.ByteFallback())
    chain.append(decoders.Fuse())
    if decoder.add_dummy_prefix or decoder.remove_extra_whitespaces:
        chain.append(decoders.Strip(" ", 1, 0))
    return decoders.Sequence(chain)
