"""Files that hold only a vocabulary or merges: vocab.txt, vocab.json, merges.txt, subword-nmt's codes.

The rest of the pipeline is that of the model that made each format known: BERT, GPT-2, subword-nmt.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fasttok import decoders, models, normalizers, pre_tokenizers, processors
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats import config_files, differences
from fasttok._formats.folders import CONFIG_FILE, Folder
from fasttok._formats.known_ranks import END_OF_TEXT, QWEN_PATTERN
from fasttok._formats.model_classes import defaults_of, family_of
from fasttok._parsing.files import blame, plain_name
from fasttok._parsing.json_values import parse_object
from fasttok._parsing.vocabularies import SPACES, load_merges, load_vocabulary, parse_lines, parse_merges
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec

Settings = dict[str, Any]

_END_OF_WORD = "</w>"
_PARTNERS = [("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe")]
# The classes of `transformers` whose pipeline we know. Others use the same two files in other ways.
_GPT2_FAMILIES = {"", "gpt2", "gptj", "gptneo", "gptbigcode", "codegen", "pretrained"}
_ROBERTA_FAMILIES = {"roberta", "bart", "longformer", "led"}
_QWEN_FAMILIES = {"qwen2", "qwen2moe", "qwen3", "qwen3moe"}


def read_settings(folder: Folder | None) -> Settings:
    """Return a folder's ``tokenizer_config.json``, with the model's family under "tokenizer_class"."""
    if folder is None:
        return {"tokenizer_class": ""}
    settings = config_files.read_object(folder, CONFIG_FILE)
    family = family_of(config_files.class_name_of(folder, settings))
    return defaults_of(family) | settings | {"tokenizer_class": family}


def _roles(settings: Settings, ids: dict[str, int]) -> dict[str, str]:
    """Return the special tokens that the settings name and the vocabulary has."""
    named = {key: value for key, value in settings.items() if key.endswith("_token")}
    texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in named.items()}
    return {role: text for role, text in texts.items() if isinstance(text, str) and text in ids}


def _with_special(spec: Spec, roles: dict[str, str], lstrip: Iterable[str] = ()) -> tuple[Spec, Config]:
    added = [AddedToken(token, special=True, lstrip=token in lstrip) for token in roles.values()]
    return spec.with_added(added), Config(special_tokens=roles)


def read_wordpiece(data: bytes, settings: Settings) -> tuple[Spec, Config]:
    """Parse a ``vocab.txt``."""
    ids = parse_lines(data)
    roles = _roles(defaults_of("bert") | settings, ids)
    if "unk_token" not in roles:
        raise ValueError(
            f"the vocabulary lacks its unknown token, {settings.get('unk_token', '[UNK]')!r:.60}"
        )
    if (
        settings.get("do_basic_tokenize") is False
        or settings.get("never_split")
        or "word_tokenizer_type" in settings
    ):
        raise ValueError("tokenizer_config.json asks for another way to split words than BERT's")
    normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings["do_lower_case"] if "do_lower_case" in settings else _is_uncased(ids),
    )
    spec = Spec(
        models.WordPiece(ids, roles["unk_token"]),
        normalizer,
        pre_tokenizers.BertPreTokenizer(),
        decoder=decoders.WordPiece(),
    )
    if ends := _sep_and_cls(roles, ids):
        is_mpnet = settings.get("tokenizer_class") == "mpnet"
        processor = (
            processors.RobertaProcessing(*ends, True, False) if is_mpnet else processors.BertProcessing(*ends)
        )
        spec = replace(spec, post_processor=processor)
    return _with_special(spec, roles)


def _is_uncased(tokens: Iterable[str]) -> bool:
    """Tell whether no token has a capital, apart from those in brackets such as ``[CLS]``."""
    text = "".join(token for token in tokens if not token.startswith(("[", "<")))
    return text == text.lower()


def _sep_and_cls(
    roles: dict[str, str], ids: dict[str, int]
) -> tuple[tuple[str, int], tuple[str, int]] | None:
    sep, cls = roles.get("sep_token"), roles.get("cls_token")
    return None if sep is None or cls is None else ((sep, ids[sep]), (cls, ids[cls]))


def write_wordpiece(spec: Spec) -> tuple[bytes, list[str]]:
    """Return a ``vocab.txt``, and a sentence for each thing that it does not hold."""
    model = spec.model._base
    if not isinstance(model, models.WordPiece):
        raise ValueError(
            f"vocab.txt holds WordPiece only, and this tokenizer's model is {type(model).__name__}"
        )
    tokens = [model.id_to_token(id) for id in range(model._vocabulary.n_ids)]
    for id, token in enumerate(tokens):
        if token is None or "\n" in token or token != token.rstrip(SPACES):
            raise ValueError(f"vocab.txt has one token a line, so it cannot hold id {id}, which is {token!r}")
    data = "".join(f"{token}\n" for token in tokens).encode()
    stored = read_wordpiece(data, {"unk_token": model.unk_token})[0]
    problems = differences.between(spec, stored)
    if model != models.WordPiece(model._vocabulary):
        problems.append("its unknown token, prefix or longest word is not BERT's, and is not stored")
    return data, problems


def read_bpe(
    path: str, data: bytes, is_merges: bool, folder: Folder, settings: Settings
) -> tuple[Spec, Config]:
    """Parse a vocabulary or a list of merges, with the other one of the pair if it is in `folder`."""
    name = plain_name(os.path.basename(path))
    partners = [pair[::-1] if is_merges else pair for pair in _PARTNERS]
    wanted = next((name.removesuffix(own) + other for own, other in partners if name.endswith(own)), None)
    other_path = folder.find(wanted or partners[0][1]) if wanted or not is_merges else None
    if other_path is None:
        if is_merges and _END_OF_WORD.encode() in data:
            return _read_codes(data)
        if not is_merges:
            _refuse_alphabet(parse_object(data), settings["tokenizer_class"])
        _check_family(settings["tokenizer_class"])
        if wanted:
            raise ValueError(f"this file needs its {wanted} beside it")
        raise ValueError(
            f"this is not a text tokenizer, or only half of one that needs its {partners[0][1]} beside it"
        )
    vocabulary_path, merges_path = (other_path, path) if is_merges else (path, other_path)
    vocabulary = load_vocabulary(vocabulary_path, is_json=True)
    merges = load_merges(merges_path, vocabulary)
    with blame(merges_path):
        return _byte_level(models.BPE(vocabulary, merges), vocabulary.to_dict(), settings)


def _refuse_alphabet(ids: dict[str, Any], family: str) -> None:
    """Speech models keep the labels of their output in a ``vocab.json``, with "|" between words."""
    has_only_letters = "|" in ids and all(len(token) == 1 or token.startswith(("<", "[")) for token in ids)
    if has_only_letters or family.startswith("wav2vec2") or family.endswith("ctc"):
        raise ValueError("this is the alphabet that a speech model writes in, not a text tokenizer")


def _check_family(family: str) -> None:
    if family not in _GPT2_FAMILIES | _ROBERTA_FAMILIES | _QWEN_FAMILIES:
        raise ValueError(
            f"these files don't say how {family!r:.40} splits text; load its tokenizer.json, "
            "or pass via_transformers=True (--via-transformers)"
        )


def _byte_level(model: models.BPE, ids: dict[str, int], settings: Settings) -> tuple[Spec, Config]:
    family = settings["tokenizer_class"]
    _check_family(family)
    if "Ġ" not in ids or any(token.endswith(_END_OF_WORD) and token != _END_OF_WORD for token in ids):
        raise ValueError(
            "these files are not byte-level BPE, and don't say how to split text; use models.BPE"
        )
    adds_space = bool(settings.get("add_prefix_space"))
    roles = _roles({"eos_token": END_OF_TEXT} | settings, ids)
    spec = Spec(model, pre_tokenizer=pre_tokenizers.ByteLevel(adds_space), decoder=decoders.ByteLevel())
    if family in _QWEN_FAMILIES:
        split = pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated")
        steps = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(adds_space, use_regex=False)])
        spec = replace(spec, normalizer=normalizers.NFC(), pre_tokenizer=steps)
    if family in _ROBERTA_FAMILIES and (ends := _sep_and_cls(roles, ids)):
        spec = replace(spec, post_processor=processors.RobertaProcessing(*ends, True, adds_space))
    return _with_special(spec, roles, lstrip=["<mask>"])


def _read_codes(data: bytes) -> tuple[Spec, Config]:
    """Parse subword-nmt's codes. They hold no ids: ``<unk>`` is 0, then characters, then merged tokens."""
    merges = list(dict.fromkeys(parse_merges(data)))  # of a pair listed twice, the first rank counts
    if any(right == _END_OF_WORD for _, right in merges):
        raise ValueError("these codes are of version 0.1, where </w> stands alone; only 0.2 is supported")
    tokens = dict.fromkeys(token for pair in merges for token in (*pair, "".join(pair)))
    characters = sorted({character for token in tokens for character in token.removesuffix(_END_OF_WORD)})
    symbols = [character + end for character in characters for end in ("", _END_OF_WORD)]
    ids = {token: id for id, token in enumerate(dict.fromkeys(["<unk>", *symbols, *tokens]))}
    spec = Spec(
        models.BPE(ids, merges, unk_token="<unk>", end_of_word_suffix=_END_OF_WORD),
        pre_tokenizer=pre_tokenizers.Split(Regex(r"[ \r\n]+"), "removed"),
        decoder=decoders.BPEDecoder(_END_OF_WORD),
    )
    return spec, Config(special_tokens={"unk_token": "<unk>"})
