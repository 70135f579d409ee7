"""A true subclass of the `transformers` fast tokenizer, for clients that check the type.

chonkie checks it by looking for "transformers" in the type's full name, so this module's name must hold that.
"""

from __future__ import annotations

import operator
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fasttok._base.extras import import_extra
from fasttok._formats.saving import describe, render
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok.errors import InexactWarning

transformers = import_extra("transformers", "as_transformers")

# What the base class defines must be sent on explicitly; any other name reaches __getattr__.
_METHODS = (
    "__call__ _convert_id_to_token add_special_tokens add_tokens apply_chat_template batch_decode "
    "convert_ids_to_tokens convert_tokens_to_ids convert_tokens_to_string decode encode get_chat_template "
    "get_added_vocab get_special_tokens_mask get_vocab num_special_tokens_to_add pad tokenize "
    "train_new_from_iterator"
)
_ATTRIBUTES = (
    "add_bos_token add_eos_token added_tokens_decoder all_special_ids all_special_tokens decoder model "
    "model_input_names pad_token_type_id padding_side special_tokens_map truncation_side vocab vocab_size"
)


class FasttokTokenizer(transformers.PreTrainedTokenizerFast):  # type: ignore[misc, name-defined]
    """Keeps no settings of its own: it reads and changes those of the fasttok tokenizer."""

    def __init__(self, tokenizer: Any) -> None:
        # The base constructor is left out: it would overwrite the tokenizer's settings with its defaults.
        self.__setstate__(
            {"fasttok": tokenizer, "deprecation_warnings": {}, "init_kwargs": {}, "verbose": False}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        type(self)._tokenizer_class = type(self.fasttok)  # for `from_pretrained`

    def __getattr__(self, name: str) -> Any:
        # chonkie takes any `count_tokens` for one that leaves out special tokens; without one, it encodes.
        is_misread = name == "count_tokens" and sys._getframe(1).f_globals.get("__package__") == "chonkie"
        if name.startswith("_") or name == "fasttok" or is_misread:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.fasttok, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and hasattr(type(self.fasttok), name) and not callable(value):
            setattr(self.fasttok, name, value)
        else:
            self.__dict__[name] = value

    def __len__(self) -> int:
        return len(self.fasttok)

    def __repr__(self) -> str:
        return f"{self.fasttok!r}.as_transformers()"

    @classmethod
    def from_pretrained(cls, name_or_path: Any, **options: Any) -> FasttokTokenizer:
        return cls(cls._tokenizer_class.from_pretrained(name_or_path, **options))

    def save_pretrained(
        self, save_directory: Any, push_to_hub: bool = False, *, max_shard_size: Any = None, **pushing: Any
    ) -> Any:
        """Write the folder. `pushing` is for `push_to_hub`, which passes `max_shard_size` for models."""
        if pushing and not push_to_hub:
            raise TypeError(f"save_pretrained does not support the argument {', '.join(map(repr, pushing))}")
        paths = self.fasttok.save_pretrained(save_directory)
        if push_to_hub:
            self.push_to_hub(pushing.pop("repo_id", Path(save_directory).name), **pushing)
        return paths

    @property
    def added_tokens_encoder(self) -> Any:
        return self.fasttok.get_added_vocab()

    @property
    def backend_tokenizer(self) -> Any:
        """A copy as a ``tokenizers.Tokenizer``, from which grammar engines read the tokens and the decoder.

        It encodes nothing for this view, and changing it changes nothing here.
        """
        data, problems = render(self.fasttok._spec, "json")
        if problems:
            warnings.warn(describe("backend_tokenizer", problems), InexactWarning, stacklevel=2)
        return import_extra("tokenizers", "backend_tokenizer").Tokenizer.from_str(data.decode())


def _theirs(result: Any) -> Any:
    if not isinstance(result, BatchEncoding):
        return result
    converted = transformers.BatchEncoding(result.data)
    if result.is_fast:
        converted._encodings = _Rows(result)
    return converted


class _Rows(Sequence[Any]):
    """A batch's encodings, still made only on first use."""

    def __init__(self, batch: BatchEncoding) -> None:
        self._batch = batch

    def __len__(self) -> int:
        return len(self._batch._rows())

    def __getitem__(self, row: Any) -> Any:
        return self._batch[row]


def _forwarded_method(name: str) -> Callable[..., Any]:
    def method(self: FasttokTokenizer, *arguments: Any, **named: Any) -> Any:
        return _theirs(getattr(self.fasttok, name)(*arguments, **named))

    method.__name__, method.__doc__ = name, f"See `fasttok.Tokenizer.{name}`."
    return method


for _name in _METHODS.split():
    setattr(FasttokTokenizer, _name, _forwarded_method(_name))
for _name in _ATTRIBUTES.split():
    setattr(FasttokTokenizer, _name, property(operator.attrgetter(f"fasttok.{_name}")))
