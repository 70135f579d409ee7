"""The earlier paths of private modules, which stored pickles name."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType

# Earlier path -> present path. Add a row whenever a class that users can pickle moves.
MOVED = {
    "fasttok._added_tokens": "fasttok._spec.added_tokens",
    "fasttok._compile.pattern": "fasttok._compile.patterns.pattern",
    "fasttok._core._vocabulary": "fasttok._core.common.vocabulary",
    "fasttok._corpus.reading": "fasttok._corpus.read.corpus",
    "fasttok._inputs": "fasttok._model_inputs",
    "fasttok._inputs.batch_encoding": "fasttok._model_inputs.batch_encoding",
    "fasttok._inputs.encoding": "fasttok._model_inputs.encoding",
    "fasttok._ragged": "fasttok._base.ragged",
    "fasttok._tokenizer.adapter": "fasttok._tokenizer.transformers_view",
}


class MovedModules:
    """An entry of ``sys.meta_path``: importing an earlier path gives the names of the present one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        present = importlib.import_module(MOVED[module.__name__])
        vars(module).update((name, value) for name, value in vars(present).items() if name[:2] != "__")
