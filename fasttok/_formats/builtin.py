"""Tokenizers that need no file. Both are made of ordinary components, so they can be saved."""

from __future__ import annotations

from collections.abc import Callable

from fasttok import decoders, models, pre_tokenizers, processors
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS

_SURROGATES = range(0xD800, 0xE000)


def _bytes() -> tuple[Spec, Config]:
    """ByT5: three special tokens, the 256 bytes, then 125 sentinels."""
    roles = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    sentinels = tuple(f"<extra_id_{number}>" for number in range(125))
    spec = Spec(
        models.BPE(Vocabulary([*roles.values(), *BYTE_CHARS]), []),
        pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        post_processor=processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)]),
        decoder=decoders.ByteLevel(),
    )
    added = [AddedToken(token, lstrip=True, rstrip=True, special=True) for token in roles.values()]
    added += [AddedToken(token, special=True) for token in sentinels]
    return spec.with_added(added), Config(special_tokens=roles, extra_special_tokens=sentinels)


def _chars() -> tuple[Spec, Config]:
    """CANINE: a character's id is its code point, and a few private-use characters are special."""
    pad, cls, sep, mask = "\0", "\ue000", "\ue001", "\ue003"
    tokens = list(map(chr, range(0x110000)))
    # No text holds a surrogate, but a gap in the ids would be filled by the next added token.
    tokens[_SURROGATES.start : _SURROGATES.stop] = [f"<U+{code:04X}>" for code in _SURROGATES]
    spec = Spec(
        models.WordLevel(Vocabulary(tokens), unk_token="\ufffd"),
        pre_tokenizer=pre_tokenizers.FixedLength(1),
        post_processor=processors.TemplateProcessing(
            [cls, "$A", sep], [cls, "$A", sep, "$B", sep], [(cls, ord(cls)), (sep, ord(sep))]
        ),
        decoder=decoders.Fuse(),
    )
    added = [AddedToken(token, special=True) for token in (pad, cls, sep, mask)]
    roles = {"bos": cls, "eos": sep, "sep": sep, "pad": pad, "cls": cls, "mask": mask}
    return spec.with_added(added), Config(
        special_tokens={f"{role}_token": token for role, token in roles.items()},
        model_max_length=2048,
        model_input_names=("input_ids", "attention_mask", "token_type_ids"),
    )


BUILTIN: dict[str, Callable[[], tuple[Spec, Config]]] = {"bytes": _bytes, "chars": _chars}
