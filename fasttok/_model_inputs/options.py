"""The keywords of a `transformers` call, checked and brought to one spelling."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

from fasttok._base.checks import whole_number
from fasttok._core.run.pad import STRATEGIES
from fasttok._model_inputs.tensors import check_tensor_type
from fasttok._spec.config import Config, check_side

LONGEST = -1
MAX_PADDED_LENGTH = 1 << 24
_UNLIMITED_FROM = 10**20  # `transformers` reads a larger model_max_length as none


class Padding(NamedTuple):
    length: int = 0  # or LONGEST
    multiple: int = 1
    on_left: bool = False
    id: int = 0
    token: str = ""

    def width(self, longest: int) -> int:
        """Return the length to pad to. A longer row stays as it is."""
        length = longest if self.length == LONGEST else self.length
        return length + -length % self.multiple


class Truncation(NamedTuple):
    max_length: int
    strategy: str
    from_left: bool
    stride: int  # -1 if what is cut off is dropped


class Options(NamedTuple):
    """What one call asks for. Nothing of it is stored on the tokenizer, so threads can share one."""

    add_special_tokens: bool = True
    split_special: bool = False
    is_split_into_words: bool = False
    truncation: Truncation | None = None
    padding: Padding = Padding()
    outputs: tuple[str, ...] = ("input_ids",)
    tensor_type: str | None = None


def read_options(
    config: Config,
    pad_id: int | None,
    *,
    add_special_tokens: bool = True,
    padding: Any = False,
    truncation: Any = None,
    max_length: int | None = None,
    stride: int = 0,
    is_split_into_words: bool = False,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    truncation_side: str | None = None,
    return_tensors: str | None = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    split_special_tokens: bool | None = None,
    verbose: bool = True,
    **unknown: Any,
) -> Options:
    if unknown:
        raise TypeError(f"fasttok does not support the argument {', '.join(map(repr, unknown))}")
    if truncation is None and padding is False:
        truncation = max_length is not None
    stride = _count("stride", stride) if stride or return_overflowing_tokens else 0
    cut = _read_truncation(
        config, truncation, max_length, truncation_side, stride if return_overflowing_tokens else -1
    )
    pad = read_padding(config, pad_id, padding, max_length, pad_to_multiple_of, padding_side)
    if cut and cut.max_length % pad.multiple:
        raise ValueError(
            f"max_length={cut.max_length} is not a multiple of pad_to_multiple_of={pad.multiple}"
        )
    if verbose and not cut:
        warn_if_length_is_idle(padding, max_length, stacklevel=6)
    if return_token_type_ids is None:
        return_token_type_ids = "token_type_ids" in config.model_input_names
    if return_attention_mask is None:
        return_attention_mask = "attention_mask" in config.model_input_names
    wanted = {
        "input_ids": True,
        "token_type_ids": return_token_type_ids,
        "attention_mask": return_attention_mask,
        "special_tokens_mask": return_special_tokens_mask,
        "offset_mapping": return_offsets_mapping,
        "length": return_length,
        "overflow_to_sample_mapping": return_overflowing_tokens,
    }
    split = config.split_special_tokens if split_special_tokens is None else split_special_tokens
    outputs = tuple(filter(wanted.get, wanted))
    return Options(
        bool(add_special_tokens),
        bool(split),
        is_split_into_words,
        cut,
        pad,
        outputs,
        check_tensor_type(return_tensors),
    )


def read_padding(
    config: Config,
    pad_id: int | None,
    padding: Any,
    max_length: int | None,
    multiple: int | None,
    side: str | None,
) -> Padding:
    on_left = (config.padding_side if side is None else check_side("padding_side", side)) == "left"
    if padding is False or padding == "do_not_pad":
        return Padding()
    if padding is True or padding == "longest":
        length: int | None = LONGEST
    elif padding == "max_length":
        length = _limit(config, max_length)
    else:
        raise ValueError(
            f"padding must be True, False, 'longest', 'max_length' or 'do_not_pad'; got {padding!r}"
        )
    if length is None:
        return Padding()
    if pad_id is None:
        raise ValueError(
            "padding needs a pad token, and this tokenizer has none; set `tok.pad_token = tok.eos_token`, "
            "or call `tok.add_special_tokens({'pad_token': '[PAD]'})`"
        )
    multiple = _count("pad_to_multiple_of", multiple or 1)
    if max(length, multiple) > MAX_PADDED_LENGTH:
        raise ValueError(
            f"cannot pad to {max(length, multiple):,} tokens; the limit is {MAX_PADDED_LENGTH:,}"
        )
    return Padding(length, multiple, on_left, pad_id, config.special_tokens["pad_token"])


def warn_if_length_is_idle(padding: Any, max_length: int | None, stacklevel: int) -> None:
    if padding is True and max_length is not None:
        warnings.warn(
            "max_length has no effect with padding=True and no truncation; "
            "pass padding='max_length' or truncation=True",
            stacklevel=stacklevel,
        )


def _read_truncation(
    config: Config, truncation: Any, max_length: int | None, side: str | None, stride: int
) -> Truncation | None:
    from_left = (config.truncation_side if side is None else check_side("truncation_side", side)) == "left"
    if truncation is None or truncation is False or truncation == "do_not_truncate":
        return None
    if truncation is not True and truncation not in STRATEGIES:
        raise ValueError(
            f"truncation must be True, False, 'do_not_truncate' or one of {STRATEGIES}; got {truncation!r}"
        )
    length = _limit(config, max_length)
    strategy = STRATEGIES[0] if truncation is True else truncation
    return None if length is None else Truncation(length, strategy, from_left, stride)


def _limit(config: Config, max_length: int | None) -> int | None:
    length = config.model_max_length if max_length is None else max_length
    return None if isinstance(length, int) and length > _UNLIMITED_FROM else _count("max_length", length)


def _count(name: str, value: Any) -> int:
    return min(whole_number(name, value, most=None), 1 << 62)
