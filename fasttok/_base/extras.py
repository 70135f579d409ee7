"""Optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, purpose: str) -> Any:
    """Import an optional module, or say which package `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"{purpose} needs {package}: pip install {package}", name=package
        ) from error
