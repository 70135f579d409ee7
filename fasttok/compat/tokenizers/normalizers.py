"""In place of ``tokenizers.normalizers``. The arguments are those of `fasttok.normalizers`."""

from __future__ import annotations

from fasttok import normalizers
from fasttok.compat.tokenizers._component import Chain, Stage


class Normalizer(Stage):
    _module = normalizers
    _key = "normalizer"


class Sequence(Chain, Normalizer): ...


class BertNormalizer(Normalizer): ...


class ByteLevel(Normalizer): ...


class Lowercase(Normalizer): ...


class NFC(Normalizer): ...


class NFD(Normalizer): ...


class NFKC(Normalizer): ...


class NFKD(Normalizer): ...


class Nmt(Normalizer): ...


class Precompiled(Normalizer): ...


class Prepend(Normalizer): ...


class Replace(Normalizer): ...


class Strip(Normalizer): ...


class StripAccents(Normalizer): ...


def unicode_normalizer_from_str(normalizer: str) -> Normalizer:
    """Return the normalizer of a form's name, such as "nfc"."""
    forms = {form.__name__.lower(): form for form in (NFC, NFD, NFKC, NFKD)}
    if normalizer not in forms:
        raise ValueError(f"the normal form must be one of {', '.join(forms)}; got {normalizer!r}")
    return forms[normalizer]()
