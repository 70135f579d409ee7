"""Which encoding a text file has. Only a byte-order mark tells; nothing is guessed."""

import codecs

_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def marked_encoding(head: bytes) -> str:
    """Return the codec that reads data which begins with `head`, and drops its mark. No mark means UTF-8.

    >>> data = "é".encode("utf-16")
    >>> data.decode(marked_encoding(data)), marked_encoding(b"plain")
    ('é', 'utf-8')
    """
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")
