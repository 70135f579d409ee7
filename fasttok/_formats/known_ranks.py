"""The well-known rank files, and what their makers' code adds to them: a pattern and special tokens."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fasttok._compile.patterns.pattern import GPT2_PATTERN

END_OF_TEXT = "<|endoftext|>"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_R50K_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_O200K_PATTERN = "|".join(
    [
        r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}*{_LOWER}+{_CONTRACTION}?",
        r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}+{_LOWER}*{_CONTRACTION}?",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*",
        _SPACES,
    ]
)
_LLAMA3_PATTERN = _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
QWEN_PATTERN = _LLAMA3_PATTERN.replace("{1,3}", "")


class Known(NamedTuple):
    name: str
    pattern: str
    special_tokens: Mapping[str, int]
    roles: Mapping[str, str] = {"eos_token": END_OF_TEXT}
    same_pattern: str = ""  # another spelling, which tokenizer.json files use


def _numbered(first_id: int, tokens: list[str]) -> dict[str, int]:
    return {token: id for id, token in enumerate(tokens, first_id)}


def _in_bars(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


# The names of Llama 3.1 to 3.3. Llama 3.0 has the same ranks, and leaves three more ids reserved.
_LLAMA3_TOKENS = _in_bars(
    "begin_of_text end_of_text reserved_special_token_0 reserved_special_token_1 finetune_right_pad_id "
    "reserved_special_token_2 start_header_id end_header_id eom_id eot_id python_tag"
) + [f"<|reserved_special_token_{number}|>" for number in range(3, 248)]
_QWEN_TOKENS = _in_bars("endoftext im_start im_end") + [f"<|extra_{number}|>" for number in range(205)]
_GLM4_TOKENS = [
    *(END_OF_TEXT, "[MASK]", "[gMASK]", "[sMASK]", "<sop>", "<eop>"),
    *_in_bars("system user assistant observation begin_of_image end_of_image begin_of_video end_of_video"),
]

# By the SHA-256 of the file as `tiktoken` writes it.
KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": Known(
        "r50k_base", _R50K_PATTERN, {END_OF_TEXT: 50256}, same_pattern=GPT2_PATTERN
    ),
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": Known(
        "p50k_base", _R50K_PATTERN, {END_OF_TEXT: 50256}, same_pattern=GPT2_PATTERN
    ),
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": Known(
        "cl100k_base",
        _CL100K_PATTERN,
        _numbered(100257, _in_bars("endoftext fim_prefix fim_middle fim_suffix"))
        | {"<|endofprompt|>": 100276},
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": Known(
        "o200k_base", _O200K_PATTERN, {END_OF_TEXT: 199999, "<|endofprompt|>": 200018}
    ),
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Known(
        "Llama 3",
        _LLAMA3_PATTERN,
        _numbered(128000, _LLAMA3_TOKENS),
        {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"},
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": Known(
        "Qwen", QWEN_PATTERN, _numbered(151643, _QWEN_TOKENS)
    ),
    "5a493598071550244b2ee7f26118f3edec2150b9dfa967929a99052ac83fe716": Known(
        "GLM-4", _LLAMA3_PATTERN, _numbered(151329, _GLM4_TOKENS)
    ),
}
