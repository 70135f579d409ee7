"""The well-known rank files, and what their makers' code adds to them: a pattern and special tokens."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fasttok._compile.patterns.pattern import GPT2_PATTERN

END_OF_TEXT = "<|endoftext|>"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_R50K_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"

# In the dialect of `tiktoken`. Only that of cl100k would mean something else in Oniguruma's.
PATTERNS = {
    "gpt2": GPT2_PATTERN,
    "cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "llama3": _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES,
    "o200k": "|".join(
        [
            r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}*{_LOWER}+{_CONTRACTION}?",
            r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}+{_LOWER}*{_CONTRACTION}?",
            r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*",
            _SPACES,
        ]
    ),
    "qwen3.5": (
        _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
    ),
}
QWEN_PATTERN = PATTERNS["llama3"].replace("{1,3}", "")


class Known(NamedTuple):
    name: str
    sha256: str  # of the file as `tiktoken` writes it
    pattern: str
    special_tokens: Mapping[str, int]  # Of two with one id, the later is what the id decodes to.
    roles: Mapping[str, str] = {"eos_token": END_OF_TEXT}
    same_pattern: str = ""  # another spelling, which tokenizer.json files use
    # Whether `pattern=` leaves the special tokens to the caller, as it does for a file that is not known.
    # Programs load these files that way, and then add tokens whose ids must not move.
    is_bare_with_pattern: bool = False


def _numbered(first_id: int, tokens: Iterable[str]) -> dict[str, int]:
    return {token: id for id, token in enumerate(tokens, first_id)}


def _in_bars(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def _reserved(purpose: str, start: int, stop: int) -> list[str]:
    return [f"<|{purpose}reserved_special_token_{number}|>" for number in range(start, stop)]


_LLAMA_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
# The names of Llama 3.1 to 3.3. Llama 3.0 has the same ranks, and leaves three more ids reserved.
_LLAMA3_TOKENS = _in_bars(
    "begin_of_text end_of_text reserved_special_token_0 reserved_special_token_1 finetune_right_pad_id "
    "reserved_special_token_2 start_header_id end_header_id eom_id eot_id python_tag"
) + _reserved("", 3, 248)
_LLAMA4_TOKENS = [
    *_in_bars("begin_of_text end_of_text fim_prefix fim_middle fim_suffix"),
    *_in_bars("header_start header_end eom eot step"),
    *_reserved("text_post_train_", 0, 6),
    *_in_bars("python_start python_end finetune_right_pad"),
    *_reserved("text_post_train_", 8, 69),
    *_in_bars("image_start image_end"),
    *_reserved("vision_", 0, 2),
    *_in_bars("tile_x_separator tile_y_separator"),
    *_reserved("vision_", 2, 6),
    *_in_bars("image vision_reserved_special_token_6 patch"),
    *_reserved("vision_", 7, 1048),
    *_reserved("reasoning_", 0, 8),
    *_in_bars("reasoning_thinking_start reasoning_thinking_end"),
    *_reserved("", 0, 904),
]
_QWEN_TOKENS = _in_bars("endoftext im_start im_end") + [f"<|extra_{number}|>" for number in range(205)]
_QWEN3_5_TOKENS = [
    *_in_bars("endoftext im_start im_end object_ref_start object_ref_end box_start box_end"),
    *_in_bars("quad_start quad_end vision_start vision_end vision_pad image_pad video_pad"),
    *("<tool_call>", "</tool_call>"),
    *_in_bars("fim_prefix fim_middle fim_suffix fim_pad repo_name file_sep"),
    *("<tool_response>", "</tool_response>", "<think>", "</think>", "<|audio_start|>", "<|audio_end|>"),
    *("<tts_pad>", "<tts_text_bos>", "<tts_text_eod>", "<tts_text_bos_single>", "<|audio_pad|>"),
]
_GLM4_TOKENS = [
    *(END_OF_TEXT, "[MASK]", "[gMASK]", "[sMASK]", "<sop>", "<eop>"),
    *_in_bars("system user assistant observation begin_of_image end_of_image begin_of_video end_of_video"),
]
# The 99 languages up to large-v2. Later models have the same ranks and one more, which shifts the rest.
_WHISPER_TOKENS = _in_bars(
    "endoftext startoftranscript en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs "
    "ro da hu ta no th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq "
    "sw gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt "
    "haw ln ha ba jw su translate transcribe startoflm startofprev nospeech notimestamps"
) + [f"<|{step / 50:.2f}|>" for step in range(1501)]
_FIM_TOKENS = _in_bars("fim_prefix fim_middle fim_suffix")
_HARMONY_NAMES = {
    199998: "startoftext",
    200002: "return",
    200003: "constrain",
    200005: "channel",
    200006: "start",
    200007: "end",
    200008: "message",
    200012: "call",
    199999: "endoftext",
}
_HARMONY_TOKENS = {f"<|{_HARMONY_NAMES.get(id, f'reserved_{id}')}|>": id for id in range(199998, 201088)}

_R50K = Known(
    "r50k_base",
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    _R50K_PATTERN,
    {END_OF_TEXT: 50256},
    same_pattern=GPT2_PATTERN,
)
_P50K = _R50K._replace(
    name="p50k_base", sha256="94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
)
_CL100K = Known(
    "cl100k_base",
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    PATTERNS["cl100k"],
    _numbered(100257, [END_OF_TEXT, *_FIM_TOKENS]) | {"<|endofprompt|>": 100276},
)
_O200K = Known(
    "o200k_base",
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    PATTERNS["o200k"],
    {END_OF_TEXT: 199999, "<|endofprompt|>": 200018},
)
_OTHER_MAKERS = [
    Known(
        "Llama 3",
        "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        PATTERNS["llama3"],
        _numbered(128000, _LLAMA3_TOKENS),
        _LLAMA_ROLES,
    ),
    Known(
        "Llama 4",
        "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        PATTERNS["o200k"],
        _numbered(200000, _LLAMA4_TOKENS),
        _LLAMA_ROLES | {"pad_token": "<|finetune_right_pad|>"},
        is_bare_with_pattern=True,
    ),
    Known(
        "Qwen",
        "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
        QWEN_PATTERN,
        _numbered(151643, _QWEN_TOKENS),
    ),
    Known(
        "Qwen 3.5",
        "8dde380a6405e935f5de16a99eb61c824f3f814dd1ed298784c72babb7a03cdd",
        PATTERNS["qwen3.5"],
        _numbered(248044, _QWEN3_5_TOKENS),
        is_bare_with_pattern=True,
    ),
    Known(
        "GLM-4",
        "5a493598071550244b2ee7f26118f3edec2150b9dfa967929a99052ac83fe716",
        PATTERNS["llama3"],
        _numbered(151329, _GLM4_TOKENS),
    ),
    Known(
        "multilingual Whisper",
        "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126",
        GPT2_PATTERN,
        _numbered(50257, _WHISPER_TOKENS),
        is_bare_with_pattern=True,
    ),
]
KNOWN = {known.sha256: known for known in [_R50K, _P50K, _CL100K, _O200K, *_OTHER_MAKERS]}

# The encodings of `tiktoken`. Some share a file, which is the one that their `name` gives.
ENCODINGS = {
    "gpt2": _R50K,
    **{known.name: known for known in (_R50K, _P50K, _CL100K, _O200K)},
    "p50k_edit": _P50K._replace(special_tokens={END_OF_TEXT: 50256} | _numbered(50281, _FIM_TOKENS)),
    "o200k_harmony": _O200K._replace(special_tokens={**_HARMONY_TOKENS, **_O200K.special_tokens}),
}
_MODELS = {
    "o200k_base": "o1 o3 o4-mini gpt-5 gpt-4.1 gpt-4o",
    "cl100k_base": (
        "gpt-4 gpt-3.5-turbo gpt-3.5 gpt-35-turbo davinci-002 babbage-002 "
        "text-embedding-ada-002 text-embedding-3-small text-embedding-3-large"
    ),
    "p50k_base": (
        "text-davinci-003 text-davinci-002 code-davinci-002 code-davinci-001 "
        "code-cushman-002 code-cushman-001 davinci-codex cushman-codex"
    ),
    "p50k_edit": "text-davinci-edit-001 code-davinci-edit-001",
    "r50k_base": "code-search-babbage-code-001 code-search-ada-code-001 "
    + " ".join(
        f"{size} text-{size}-001 text-similarity-{size}-001 text-search-{size}-doc-001"
        for size in ("davinci", "curie", "babbage", "ada")
    ),
    "gpt2": "gpt2 gpt-2",
}
_MODEL_PREFIXES = {  # The first that fits counts.
    "o200k_base": "o1- o3- o4-mini- gpt-5 gpt-4.5- gpt-4.1- chatgpt-4o- gpt-4o- ft:gpt-4o",
    "cl100k_base": (
        "gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo ft:davinci-002 ft:babbage-002"
    ),
    "o200k_harmony": "gpt-oss-",
}
# What follows such a prefix in the names of OpenAI's models, besides dates, versions and sizes.
_VARIANTS = (
    "api audio chat codex deep diarize high instruct latest max mini nano preview pro realtime research "
    "safeguard search transcribe tts turbo vision"
)
ENCODING_OF_MODEL = {model: name for name, models in _MODELS.items() for model in models.split()}
ENCODING_OF_PREFIX = {start: name for name, starts in _MODEL_PREFIXES.items() for start in starts.split()}


def pattern_by_name(pattern: object) -> str | None:
    """Return the pattern of a well-known name, or None for a regex. Warn if that looks like a name."""
    if not isinstance(pattern, str):
        return None
    found = ({name: known.pattern for name, known in ENCODINGS.items()} | PATTERNS).get(pattern)
    if found is None and re.fullmatch(r"\w[\w.-]*", pattern):
        warnings.warn(
            f"the pattern {pattern!r} is taken as a regex, since it is none of {', '.join(PATTERNS)}",
            stacklevel=1,
        )
    return found


def encoding_of_model(model: str) -> str | None:
    """Return the name of the encoding that one of OpenAI's models uses, or None for an unknown model."""
    by_prefix = (name for start, name in ENCODING_OF_PREFIX.items() if model.startswith(start))
    return ENCODING_OF_MODEL.get(model) or next(by_prefix, None)


def is_openai_name(name: str) -> bool:
    """Tell an encoding or a model from a name that only begins like one, such as a mistyped folder's."""
    if name in ENCODINGS or name in ENCODING_OF_MODEL or name.startswith("ft:"):
        return True
    start = next(filter(name.startswith, ENCODING_OF_PREFIX), None)
    words = set(re.split("[-.]", name.removeprefix(start or ""))) - {"", *_VARIANTS.split()}
    return start is not None and all(re.fullmatch(r"\d+[kb]?", word) for word in words)
