"""What ``AutoTokenizer`` 5 makes of a folder, told without importing it.

A tokenizer class takes the vocabulary from the file, and builds the normalizer and the pre-tokenizer from
its own code. These are the rules of the common classes.
"""

from __future__ import annotations

from dataclasses import replace

from fasttok import decoders, normalizers, pre_tokenizers
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats import config_files
from fasttok._formats.differences import members
from fasttok._formats.folders import CONFIG_FILE, Folder
from fasttok._formats.known_ranks import QWEN_PATTERN
from fasttok._formats.model_classes import family_of
from fasttok._spec.spec import Spec
from fasttok.models._pieces import pieces_of

# For these types of model it reads the file as it is, whatever class the config names.
_TYPES_THAT_KEEP_THE_FILE = {
    "mistral",
    "mixtral",
    "phi3",
    "gpt_bigcode",
    "olmo2",
    "granite",
    "modernbert",
    "umt5",
}


def as_rebuilt(spec: Spec, folder: Folder) -> Spec:
    """Return the pipeline of the folder's class, or `spec` if that follows the file or is not known."""
    settings = config_files.read_object(folder, CONFIG_FILE)
    if str(config_files.read_object(folder, "config.json").get("model_type")) in _TYPES_THAT_KEEP_THE_FILE:
        return spec
    adds_space = settings.get("add_prefix_space")
    byte_level = pre_tokenizers.ByteLevel(bool(adds_space))
    match family_of(config_files.class_name_of(folder, settings)):
        case "gpt2" | "roberta" | "bart":
            return replace(spec, normalizer=None, pre_tokenizer=byte_level)
        case "gptneox":
            return replace(spec, normalizer=normalizers.NFC(), pre_tokenizer=byte_level)
        case "qwen2":
            split = pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated")
            steps = pre_tokenizers.Sequence([split, replace(byte_level, use_regex=False)])
            return replace(spec, normalizer=normalizers.NFC(), pre_tokenizer=steps)
        case "llama" if not isinstance(spec.decoder, decoders.ByteLevel):
            scheme = "never" if adds_space is False else "always" if settings.get("legacy") else "first"
            metaspace = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
            return replace(spec, normalizer=None, pre_tokenizer=metaspace)
        case "t5" | "xlmroberta" if pieces_of(spec.model) is None:
            maps = [step for step in members(spec.normalizer) if isinstance(step, normalizers.Precompiled)]
            steps = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
            return replace(spec, normalizer=next(iter(maps), None), pre_tokenizer=steps)
        case "bert" | "distilbert":
            normalizer = normalizers.BertNormalizer(
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
                strip_accents=settings.get("strip_accents"),
                lowercase=settings.get("do_lower_case", True),
            )
            return replace(spec, normalizer=normalizer, pre_tokenizer=pre_tokenizers.BertPreTokenizer())
    return spec


def is_renumbered(folder: Folder) -> bool:
    """Tell whether the folder's class moves the pieces of its SentencePiece model, as fairseq did."""
    family = family_of(config_files.class_name_of(folder, config_files.read_object(folder, CONFIG_FILE)))
    is_fairseq = family in ("xlmroberta", "camembert", "mbart", "mbart50", "nllb", "xglm")
    return is_fairseq and folder.find("tokenizer.json") is None
