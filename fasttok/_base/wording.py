"""Counts in messages."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun.

    >>> counted(1, "token"), counted(1200, "token"), counted(0, "entry", "entries")
    ('1 token', '1,200 tokens', '0 entries')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
