"""Training from raw sentences, with the options and the ids of SentencePiece."""

from __future__ import annotations

import math
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fasttok import pre_tokenizers
from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._base.lazy import cached_property
from fasttok._compile import charsmap
from fasttok._compile.added import MatchAdded, Pattern
from fasttok._compile.patterns.pattern import Regex
from fasttok._compile.step import compile_steps
from fasttok._core.common.classes import ClassTable
from fasttok._formats import sentencepiece
from fasttok._formats.sentencepiece import Kind
from fasttok._formats.sentencepiece.components import SPACE
from fasttok._parsing.files import read_bytes
from fasttok._spec.spec import Spec
from fasttok._training.alphabet import Characters, most_frequent
from fasttok._training.base import Recipe, Roles, Trainer, check_size
from fasttok._training.bpe.curve import learn_merges
from fasttok._training.bpe.run import MergeRun
from fasttok._training.sentencepiece.scripts import (
    ALONE,
    FIRST_SCRIPT,
    INHERITS,
    JOINS_ANY,
    STARTS,
    ScriptMarker,
)
from fasttok._training.sizes import DEFAULT_SIZE, check_vocab_size, resolve_size
from fasttok._training.spelling import Spelling
from fasttok._training.unigram.em import UnigramSettings, train_unigram
from fasttok._training.words import Splitter, WordCounts
from fasttok._unicode import charset, script_runs
from fasttok._unicode.byte_alphabet import BYTE_TOKENS
from fasttok._unicode.charsets import CharSet
from fasttok.models import BPE

_DIGITS = CharSet.between("0", "9") | CharSet.between("０", "９")
_CUT, UNKNOWN_MARK = "\t", "\u2585"  # SentencePiece's own marks
_RESERVED_CHARACTERS = ("\0", _CUT, UNKNOWN_MARK)
_DEFAULT_RULE = "nmt_nfkc"
_ROLES = ("unk", "bos", "eos", "pad")


class _Text(NamedTuple):
    """The corpus, as pieces are learned from it."""

    spelling: Spelling
    alphabet: list[str]  # the character of each symbol of the spelling
    counts: dict[str, int]  # of the characters


@dataclass(frozen=True, kw_only=True)
class SentencePieceTrainer(Trainer, Roles):
    """Makes a whole tokenizer, pipeline included. The fields have SentencePiece's names and defaults."""

    _model_type: ClassVar[str]
    # A word, if runs of spaces can be pieces. The run's last space goes to what follows it.
    _word_with_runs: ClassVar[str] = f"{SPACE}+(?![^{SPACE}])|{SPACE}?[^{SPACE}]+"

    vocab_size: int | str = DEFAULT_SIZE
    show_progress: bool | None = None
    normalization_rule_name: str | None = None
    normalization_rule_tsv: StrPath | None = None
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    character_coverage: float = 0.9995
    required_chars: str = ""
    byte_fallback: bool = False
    max_sentencepiece_length: int = UnigramSettings().max_piece_length
    split_by_unicode_script: bool = True
    split_by_number: bool = True
    split_digits: bool = False
    unk_id: int = 0
    bos_id: int = 1
    eos_id: int = 2
    pad_id: int = -1
    unk_piece: str = "<unk>"
    bos_piece: str = "<s>"
    eos_piece: str = "</s>"
    pad_piece: str = "<pad>"
    control_symbols: Sequence[str] = ()
    user_defined_symbols: Sequence[str] = ()
    allow_whitespace_only_pieces: bool = False
    unk_surface: str = " ⁇ "

    def __post_init__(self) -> None:
        if not 0 < self.character_coverage <= 1:
            raise ValueError(
                f"character_coverage must be above 0 and at most 1; got {self.character_coverage!r}"
            )
        if self.normalization_rule_name is not None and self.normalization_rule_tsv is not None:
            raise ValueError("give normalization_rule_name or normalization_rule_tsv, not both")
        for name in ("control_symbols", "user_defined_symbols"):
            symbols = getattr(self, name)  # SentencePiece also takes one string with commas.
            object.__setattr__(self, name, tuple(symbols.split(",") if isinstance(symbols, str) else symbols))
        UnigramSettings(self.max_sentencepiece_length)
        self._adopt_roles()
        self._fixed_pieces()

    def _adopt_roles(self) -> None:
        """Say ``eos_token`` and its kin in SentencePiece's terms, a piece and an id."""
        given = {name.removesuffix("_token"): token for name, token in self._roles().items()}
        for role, token in given.items():
            piece, id = getattr(self, f"{role}_piece"), getattr(self, f"{role}_id")
            if piece not in (token, getattr(SentencePieceTrainer, f"{role}_piece")):
                raise ValueError(f"give {role}_token or {role}_piece, not both")
            if id == -1 and role != "pad":
                raise ValueError(f"{role}_token needs an id, and {role}_id is -1")
            object.__setattr__(self, f"{role}_piece", token)
        if "pad" in given and self.pad_id == -1:
            taken = (self.unk_id, self.bos_id, self.eos_id)
            object.__setattr__(self, "pad_id", next(id for id in count() if id not in taken))
        # Roles may share a piece, as when a model pads with its end token. The first keeps its id.
        owners: dict[str, str] = {}
        for role, _, text in self._role_pieces():
            if (owner := owners.setdefault(text, role)) != role and given.keys() & {owner, role}:
                object.__setattr__(self, f"{role}_id", -1)

    @abstractmethod
    def _learn(self, words: WordCounts, reserved: list[str], threads: int | None) -> list[tuple[str, float]]:
        """Return the pieces that are not reserved, with their scores."""

    def recipe(self) -> Recipe:
        normalizer = sentencepiece.text_normalizer(**self._text_settings)
        words = pre_tokenizers.Split(SPACE, "merged_with_next")
        if self.allow_whitespace_only_pieces:
            words = pre_tokenizers.Split(Regex(self._word_with_runs), "isolated")
        spec = Spec(BPE(), normalizer, words)
        roles = {f"{role}_token": text for role, _, text in self._role_pieces()}
        return Recipe(spec, self, self._roles(**roles), keeps_line_ends=False)

    def _role_pieces(self) -> list[tuple[str, int, str]]:
        for role in _ROLES:
            whole_number(f"{role}_id", getattr(self, f"{role}_id"), 0 if role == "unk" else -1)
        named = ((role, getattr(self, f"{role}_id"), getattr(self, f"{role}_piece")) for role in _ROLES)
        return [(role, id, text) for role, id, text in named if id >= 0]

    def _fixed_pieces(self) -> dict[int, tuple[str, Kind]]:
        """Return the text and kind of each id that is not learned."""
        pieces: dict[int, tuple[str, Kind]] = {}
        for role, id, text in self._role_pieces():
            if id in pieces:
                raise ValueError(f"{role}_id is {id}, which is the id of {pieces[id][0]!r} too")
            pieces[id] = text, Kind.UNKNOWN if role == "unk" else Kind.CONTROL
        # Listing the text of bos, eos or pad as a symbol only changes its kind.
        role_ids = {text: id for id, (text, kind) in pieces.items() if kind == Kind.CONTROL}
        free_ids = (id for id in count() if id not in pieces)
        byte_pieces = BYTE_TOKENS if self.byte_fallback else ()
        for texts, kind in (
            (self.control_symbols, Kind.CONTROL),
            (self.user_defined_symbols, Kind.USER_DEFINED),
            (byte_pieces, Kind.BYTE),
        ):
            for text in texts:
                pieces[role_ids.pop(text) if text in role_ids else next(free_ids)] = text, kind
        seen = set()
        for text, _ in pieces.values():
            if not isinstance(text, str) or not text or "\0" in text:
                raise ValueError(f"a symbol must be text that is not empty and holds no NUL; got {text!r}")
            if text in seen:
                raise ValueError(f"the symbol {text!r} is defined twice")
            seen.add(text)
        return pieces

    @cached_property
    def _text_settings(self) -> dict[str, Any]:
        if (path := self.normalization_rule_tsv) is None:
            rules = charsmap.builtin_map(self.normalization_rule_name or _DEFAULT_RULE)
        else:
            rules = charsmap.compile_rules(charsmap.parse_rules(read_bytes(path), str(path)))
        return {
            "charsmap": rules,
            "add_dummy_prefix": self.add_dummy_prefix,
            "remove_extra_whitespaces": self.remove_extra_whitespaces,
        }

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        fixed = self._fixed_pieces()
        reserved = [text for text, _ in fixed.values()]
        learned = self._learn(words, reserved, threads)
        n_pieces = len(fixed) + len(learned)
        if max(fixed) >= n_pieces:
            raise ValueError(
                f"the id of {fixed[max(fixed)][0]!r} is {max(fixed)}, but there are only {n_pieces} pieces"
            )
        others = ((text, score, Kind.NORMAL) for text, score in learned)
        pieces = [
            (fixed[id][0], 0.0, fixed[id][1]) if id in fixed else next(others) for id in range(n_pieces)
        ]
        return sentencepiece.build(
            pieces,
            self._model_type,
            rule_name=None if self.normalization_rule_tsv else self.normalization_rule_name or _DEFAULT_RULE,
            byte_fallback=self.byte_fallback,
            unk_surface=self.unk_surface,
            roles={role: getattr(self, f"{role}_piece") for role in _ROLES},
            **self._text_settings,
        )

    def _spell(self, words: WordCounts, reserved: list[str], threads: int | None) -> _Text:
        characters = Characters(words.split(self._piece_splitter(reserved), threads))
        counts = characters.counts()
        kept = {
            *most_frequent(counts, self.character_coverage),
            *self.required_chars.replace(" ", SPACE),
            SPACE,
        }
        kept -= {*_RESERVED_CHARACTERS, *reserved}
        alphabet = sorted(kept, key=lambda character: (-counts.get(character, 0), character))
        spelling = characters.spell({text: id for id, text in enumerate(alphabet)}.get, cut_unknown=True)
        return _Text(spelling, alphabet, counts)

    def _piece_splitter(self, symbols: list[str]) -> Splitter:
        """Cut the symbols out of words, and cut words wherever no piece may span."""
        scripts, lengths = script_runs()
        classes = np.repeat(scripts.astype(np.uint8) + FIRST_SCRIPT, lengths)
        classes[classes == FIRST_SCRIPT] = classes[ord("!")]
        classes[charset("Inherited").mask()] = INHERITS
        if not self.split_by_unicode_script:
            classes[:] = JOINS_ANY
        if self.split_digits or not self.split_by_number:
            classes[_DIGITS.mask()] = ALONE if self.split_digits else JOINS_ANY
        classes[ord(SPACE)] = JOINS_ANY if self.allow_whitespace_only_pieces else STARTS
        matcher = MatchAdded(tuple(Pattern(text, 0, False, False, False, False) for text in symbols))
        # A symbol counts as one character for the coverage.
        return Splitter(compile_steps([matcher]), ScriptMarker(ClassTable(classes)), token_word=_CUT.encode())


@dataclass(frozen=True, kw_only=True)
class UnigramPieces(SentencePieceTrainer):
    _model_type = "unigram"

    seed_sentencepiece_size: int = UnigramSettings().seed_size
    shrinking_factor: float = UnigramSettings().shrinking_factor
    num_sub_iterations: int = UnigramSettings().n_sub_iterations

    def __post_init__(self) -> None:
        super().__post_init__()
        check_vocab_size(self.vocab_size, by_merges=False)
        self._settings()

    def _settings(self) -> UnigramSettings:
        return UnigramSettings(
            self.max_sentencepiece_length,
            self.seed_sentencepiece_size,
            self.shrinking_factor,
            self.num_sub_iterations,
        )

    def _learn(self, words: WordCounts, reserved: list[str], threads: int | None) -> list[tuple[str, float]]:
        text, size = self._spell(words, reserved, threads), resolve_size(self.vocab_size, len(words))
        return train_unigram(
            text.spelling, text.alphabet, set(reserved), size, self._settings(), threads, self._bar
        )


@dataclass(frozen=True, kw_only=True)
class BpePieces(SentencePieceTrainer):
    _model_type = "bpe"
    # The run and the letters after it compete for its last space, as in SentencePiece.
    _word_with_runs = f"{SPACE}+[^{SPACE}]*|[^{SPACE}]+"

    n_merges: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_vocab_size(self.vocab_size, by_merges=True, n_merges=self.n_merges)

    def _learn(self, words: WordCounts, reserved: list[str], threads: int | None) -> list[tuple[str, float]]:
        text = self._spell(words, reserved, threads)
        mixes_run_and_text = re.compile(f"{SPACE}{SPACE}[^{SPACE}]").search
        initial, longest = [*text.alphabet, *reserved], self.max_sentencepiece_length
        run = MergeRun(
            text.spelling,
            initial,
            order="sentencepiece",
            max_length=longest,
            only_new=True,
            is_barred=mixes_run_and_text,
        )
        tokens, _ = learn_merges(run, self.vocab_size, self.n_merges, len(words), self._bar)
        return [(piece, -float(rank)) for rank, piece in enumerate(tokens[len(initial) :] + text.alphabet)]


@dataclass(frozen=True, kw_only=True)
class CharPieces(SentencePieceTrainer):
    _model_type = "char"

    def _learn(self, words: WordCounts, reserved: list[str], threads: int | None) -> list[tuple[str, float]]:
        text = self._spell(words, reserved, threads)
        counts = {character: text.counts.get(character, 1) for character in text.alphabet}
        return self._commonest(counts, sum(counts.values()), len(reserved))

    def _commonest(self, counts: dict[str, int], total: int, n_reserved: int) -> list[tuple[str, float]]:
        check_size(size := resolve_size(self.vocab_size, len(counts)), n_reserved)
        ranked = sorted(counts, key=lambda piece: (-counts[piece], piece))[: size - n_reserved]
        return [(piece, math.log(counts[piece] / total)) for piece in ranked]


@dataclass(frozen=True, kw_only=True)
class WordPieces(CharPieces):
    _model_type = "word"

    def __post_init__(self) -> None:
        super().__post_init__()
        # A symbol is matched only as a whole word, which starts with the metaspace.
        forms = ((symbol, SPACE + symbol.removeprefix(SPACE)) for symbol in self.user_defined_symbols)
        object.__setattr__(self, "user_defined_symbols", tuple(dict.fromkeys(chain.from_iterable(forms))))

    def _learn(self, words: WordCounts, reserved: list[str], threads: int | None) -> list[tuple[str, float]]:
        alphabet, fixed = set(self._spell(words, reserved, threads).alphabet), set(reserved)
        spelled = {
            word: n for word, n in words.to_dict().items() if alphabet.issuperset(word) and word not in fixed
        }
        return self._commonest(spelled, int(words.counts.sum()), len(reserved))
