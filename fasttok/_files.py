"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def make_folder_for(path: StrPath) -> None:
    """Create the missing folders above `path`. A file in their way is left for the writing to report."""
    with suppress(FileExistsError):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


@contextmanager
def replace_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and rename it to `path` if the block ends without an error."""
    from pathlib import Path  # with urllib, a twentieth of the time of `import fasttok`

    target = Path(path)
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)) and error.errno is not None:
            raise type(error)(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        with suppress(OSError):  # It is gone, or could not be made; either way the first error is the news.
            partial.unlink()
