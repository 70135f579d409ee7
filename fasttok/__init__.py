"""A fast, exact tokenizer: from raw text to training ids."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from fasttok._base import interrupts as _interrupts  # noqa: F401  (before any slow import)

try:
    from fasttok._core.common import buffer  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"the fasttok in {__path__[0]} is not compiled. If that is a checkout, run Python from another "
        "folder to use the installed package, or build it in place with `pip install -e .`"
    ) from error

from fasttok import decoders, errors, models, normalizers, pre_tokenizers, processors
from fasttok._base.forks import guard_forks
from fasttok._base.ragged import RaggedIds
from fasttok._compile.patterns.pattern import Regex
from fasttok._moved import MovedModules
from fasttok._spec.added_tokens import AddedToken
from fasttok._tokenizer import Tokenizer

if TYPE_CHECKING:
    from fasttok import analysis, compat, trainers
    from fasttok._corpus.mix import mix_corpora
    from fasttok._corpus.read.corpus import Corpus, open_corpus
    from fasttok._corpus.summary import CorpusSummary
    from fasttok._corpus.write.job import encode_corpus
    from fasttok._model_inputs.batch_encoding import BatchEncoding
    from fasttok._model_inputs.encoding import Encoding
    from fasttok._recipes.extend import extend
    from fasttok._recipes.prune import prune
    from fasttok._recipes.train import train

sys.meta_path.append(MovedModules())
guard_forks()

__version__ = "0.2.0"
__all__ = [
    "AddedToken",
    "BatchEncoding",
    "Corpus",
    "CorpusSummary",
    "Encoding",
    "RaggedIds",
    "Regex",
    "Tokenizer",
    "analysis",
    "compat",
    "decoders",
    "encode_corpus",
    "errors",
    "extend",
    "mix_corpora",
    "models",
    "normalizers",
    "open_corpus",
    "pre_tokenizers",
    "processors",
    "prune",
    "train",
    "trainers",
]

# Imported on first use, so that `import fasttok` costs little more than numpy.
_LAZY_MODULES = ("analysis", "compat", "trainers")
_LAZY_NAMES = {
    "BatchEncoding": "_model_inputs.batch_encoding",
    "Encoding": "_model_inputs.encoding",
    "Corpus": "_corpus.read.corpus",
    "CorpusSummary": "_corpus.summary",
    "encode_corpus": "_corpus.write.job",
    "extend": "_recipes.extend",
    "mix_corpora": "_corpus.mix",
    "open_corpus": "_corpus.read.corpus",
    "prune": "_recipes.prune",
    "train": "_recipes.train",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"fasttok.{name}")
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"fasttok.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'fasttok' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
