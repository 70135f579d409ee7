"""Mistral's ``tekken.json``: ranks as in a rank file, with the special tokens' ids before them."""

from __future__ import annotations

import msgspec

from fasttok._formats import ranks
from fasttok._parsing.json_values import parse
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec

MAX_SPECIAL_TOKENS = 100_000

# Files before version 7 do not list their special tokens.
_FIRST_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"),
    *("[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_ROLES = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}


class _Settings(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes  # msgspec decodes the base64


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: str


class _File(msgspec.Struct):
    config: _Settings
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


def read(data: bytes) -> tuple[Spec, Config]:
    """Parse a file. It lists more tokens than its model uses; those are left out."""
    try:
        file = msgspec.convert(parse(data), _File)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    n_special, n_ids = file.config.default_num_special_tokens, file.config.default_vocab_size
    special = _special_tokens(file, n_special)
    if not n_special <= n_ids <= n_special + len(file.vocab):
        raise ValueError(
            f"default_vocab_size is {n_ids:,}, but there are {n_special:,} + {len(file.vocab):,} tokens"
        )
    used = file.vocab[: n_ids - n_special]
    for position, token in enumerate(used):
        if token.rank != position:
            raise ValueError(f"$.vocab[{position}]: the rank is {token.rank}, not the token's position")
    tokens = [token.token_bytes for token in used]
    spec = ranks.build(tokens, range(n_special, n_ids), file.config.pattern, special)
    return spec, Config(special_tokens={role: token for role, token in _ROLES.items() if token in special})


def _special_tokens(file: _File, count: int) -> dict[str, int]:
    if not 0 <= count <= MAX_SPECIAL_TOKENS:
        raise ValueError(f"default_num_special_tokens is {count:,}; the limit is {MAX_SPECIAL_TOKENS:,}")
    names = dict(enumerate(_FIRST_SPECIAL_TOKENS))
    if file.special_tokens is not None:
        names = {token.rank: token.token_str for token in file.special_tokens}
    ids = {names.get(id) or f"<SPECIAL_{id}>": id for id in range(count)}
    if len(ids) < count or not names.keys() <= set(range(count)):
        raise ValueError(f"the special tokens must all differ, and have ranks below {count:,}")
    return ids
