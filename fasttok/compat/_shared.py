"""What the three layers have in common."""

from __future__ import annotations


def unsupported(name: str) -> NotImplementedError:
    return NotImplementedError(f"fasttok.compat does not support {name}")
