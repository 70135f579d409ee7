"""Checks of an option's value, which several layers share."""

PREPEND_SCHEMES = ("always", "first", "never")


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(filter(None, choices))}; got {value!r}")


def check_character(name: str, value: object) -> None:
    if not isinstance(value, str) or len(value) != 1 or "\ud800" <= value <= "\udfff":
        raise ValueError(f"{name} must be one character; got {value!r}")
