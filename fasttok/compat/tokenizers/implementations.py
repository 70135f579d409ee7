"""In place of ``tokenizers.implementations``: well-known pipelines, each with its trainer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from fasttok._base.files import StrPath
from fasttok._compile.patterns.pattern import Regex
from fasttok.compat.tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers
from fasttok.compat.tokenizers._added_token import AddedToken
from fasttok.compat.tokenizers._tokenizer import Tokenizer

Name = str | AddedToken


class BaseTokenizer:
    """Has the attributes and methods of the `Tokenizer` that it holds, but trains by keywords."""

    normalizer: Any
    pre_tokenizer: Any
    decoder: Any

    def __init__(self, tokenizer: Tokenizer, parameters: dict[str, Any] | None = None) -> None:
        self._tokenizer, self._parameters = tokenizer, parameters or {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._tokenizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "model" or (not name.startswith("_") and hasattr(Tokenizer, name)):
            setattr(self._tokenizer, name, value)
        else:
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        model = type(self).__name__.removesuffix("Tokenizer")
        return f"Tokenizer(vocabulary_size={self.get_vocab_size()}, model={model})"

    def normalize(self, sequence: str) -> str:
        return str(self.normalizer.normalize_str(sequence))

    def save_model(self, directory: StrPath, prefix: str | None = None) -> list[str]:
        return self._tokenizer.model.save(directory, prefix)

    def train(self, files: Any, *arguments: Any, **keywords: Any) -> None:
        self._tokenizer.train(files, self._trainer(*arguments, **keywords))

    def train_from_iterator(
        self, iterator: Any, *arguments: Any, length: int | None = None, **keywords: Any
    ) -> None:
        self._tokenizer.train_from_iterator(iterator, self._trainer(*arguments, **keywords))

    def _assemble(self, model: models.Model, chain: Sequence[Any], special: Sequence[Name] = ()) -> None:
        """Start with those normalizers that are not false, and the special tokens that the model has."""
        BaseTokenizer.__init__(self, Tokenizer(model))
        kept = [normalizer for normalizer in chain if normalizer]
        self.normalizer = normalizers.Sequence(kept) if len(kept) > 1 else next(iter(kept), None)
        self.add_special_tokens([text for text in map(str, special) if model.token_to_id(text) is not None])

    def _cut_at_metaspace(self, replacement: str, add_prefix_space: bool) -> None:
        scheme = "always" if add_prefix_space else "never"
        self.pre_tokenizer = pre_tokenizers.Metaspace(replacement, scheme)
        self.decoder = decoders.Metaspace(replacement, scheme)


class _BpeTokenizer(BaseTokenizer):
    @classmethod
    def from_file(cls, vocab_filename: Any, merges_filename: Any, **options: Any) -> Self:
        return cls(vocab_filename, merges_filename, **options)


def _normal_form(name: str | None) -> normalizers.Normalizer | None:
    return normalizers.unicode_normalizer_from_str(name) if name else None


class ByteLevelBPETokenizer(_BpeTokenizer):
    """GPT-2's pipeline."""

    def __init__(
        self,
        vocab: Any = None,
        merges: Any = None,
        add_prefix_space: bool = False,
        lowercase: bool = False,
        dropout: float | None = None,
        unicode_normalizer: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        trim_offsets: bool = False,
    ) -> None:
        model = models.BPE()
        if vocab is not None and merges is not None:
            affixes = {
                "continuing_subword_prefix": continuing_subword_prefix or "",
                "end_of_word_suffix": end_of_word_suffix or "",
            }
            model = models.BPE(vocab, merges, dropout=dropout, **affixes)
        self._assemble(model, [_normal_form(unicode_normalizer), lowercase and normalizers.Lowercase()])
        self.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space)
        self.post_processor = processors.ByteLevel(trim_offsets=trim_offsets)
        self.decoder = decoders.ByteLevel()

    def _trainer(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 2,
        show_progress: bool = True,
        special_tokens: Sequence[Name] = (),
    ) -> trainers.Trainer:
        return trainers.BpeTrainer(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            show_progress=show_progress,
            special_tokens=special_tokens,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        )


class CharBPETokenizer(_BpeTokenizer):
    """The original BPE, whose words end in a suffix."""

    def __init__(
        self,
        vocab: Any = None,
        merges: Any = None,
        unk_token: Name = "<unk>",
        suffix: str = "</w>",
        dropout: float | None = None,
        lowercase: bool = False,
        unicode_normalizer: str | None = None,
        bert_normalizer: bool = True,
        split_on_whitespace_only: bool = False,
    ) -> None:
        model = models.BPE(vocab, merges, dropout=dropout, unk_token=unk_token, end_of_word_suffix=suffix)
        cleaning = bert_normalizer and normalizers.BertNormalizer(lowercase=False)
        chain = [_normal_form(unicode_normalizer), cleaning, lowercase and normalizers.Lowercase()]
        self._assemble(model, chain, [unk_token])
        self.pre_tokenizer = (
            pre_tokenizers.WhitespaceSplit()
            if split_on_whitespace_only
            else pre_tokenizers.BertPreTokenizer()
        )
        self.decoder = decoders.BPEDecoder(suffix)

    def _trainer(
        self, vocab_size: int = 30000, min_frequency: int = 2, *, suffix: str = "</w>", **options: Any
    ) -> trainers.Trainer:
        options = {
            "special_tokens": ["<unk>"],
            "limit_alphabet": 1000,
            "end_of_word_suffix": suffix,
        } | options
        return trainers.BpeTrainer(vocab_size=vocab_size, min_frequency=min_frequency, **options)


class SentencePieceBPETokenizer(_BpeTokenizer):
    """BPE on words that start with the metaspace."""

    def __init__(
        self,
        vocab: Any = None,
        merges: Any = None,
        unk_token: Name = "<unk>",
        replacement: str = "▁",
        add_prefix_space: bool = True,
        dropout: float | None = None,
        fuse_unk: bool = False,
    ) -> None:
        model = models.BPE(vocab, merges, dropout=dropout, unk_token=unk_token, fuse_unk=fuse_unk)
        self._assemble(model, [normalizers.NFKC()], [unk_token])
        self._cut_at_metaspace(replacement, add_prefix_space)

    def _trainer(self, vocab_size: int = 30000, min_frequency: int = 2, **options: Any) -> trainers.Trainer:
        options = {"special_tokens": ["<unk>"], "limit_alphabet": 1000} | options
        return trainers.BpeTrainer(vocab_size=vocab_size, min_frequency=min_frequency, **options)


class SentencePieceUnigramTokenizer(BaseTokenizer):
    """Unigram on words that start with the metaspace."""

    def __init__(self, vocab: Any = None, replacement: str = "▁", add_prefix_space: bool = True) -> None:
        chain = [normalizers.Nmt(), normalizers.NFKC(), normalizers.Replace(Regex(" {2,}"), " ")]
        self._assemble(models.Unigram(vocab), chain)
        self._cut_at_metaspace(replacement, add_prefix_space)

    def _trainer(self, vocab_size: int = 8000, **options: Any) -> trainers.Trainer:
        given = {name: value for name, value in options.items() if value is not None}
        return trainers.UnigramTrainer(vocab_size=vocab_size, **given)


class BertWordPieceTokenizer(BaseTokenizer):
    """BERT's pipeline."""

    def __init__(
        self,
        vocab: Any = None,
        unk_token: Name = "[UNK]",
        sep_token: Name = "[SEP]",
        cls_token: Name = "[CLS]",
        pad_token: Name = "[PAD]",
        mask_token: Name = "[MASK]",
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
        wordpieces_prefix: str = "##",
    ) -> None:
        normalizer = normalizers.BertNormalizer(clean_text, handle_chinese_chars, strip_accents, lowercase)
        special = [unk_token, sep_token, cls_token, pad_token, mask_token]
        self._assemble(models.WordPiece(vocab, unk_token=unk_token), [normalizer], special)
        self.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self.decoder = decoders.WordPiece(wordpieces_prefix)
        if vocab is not None:
            self.post_processor = processors.BertProcessing(
                self._with_id("sep_token", sep_token), self._with_id("cls_token", cls_token)
            )

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> Self:
        return cls(vocab, **options)

    def _with_id(self, role: str, token: Name) -> tuple[str, int]:
        if (id := self.token_to_id(str(token))) is None:
            raise TypeError(f"{role} not found in the vocabulary")
        return str(token), id

    def _trainer(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 2,
        *,
        wordpieces_prefix: str = "##",
        **options: Any,
    ) -> trainers.Trainer:
        defaults = {
            "special_tokens": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
            "limit_alphabet": 1000,
            "continuing_subword_prefix": wordpieces_prefix,
        }
        return trainers.WordPieceTrainer(
            vocab_size=vocab_size, min_frequency=min_frequency, **defaults | options
        )
