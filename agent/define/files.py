"""A file that a developer's code hands over: to the requester, or to reviewers."""

import asyncio
from pathlib import Path
from typing import TypeGuard, cast

from ..core.limits import FILE_BYTES

File = Path | str | tuple[str, bytes | str]


def is_file(value: object) -> TypeGuard[File]:
    """Whether `value` is meant as a file: a path, or a pair that begins with a name. `content_of` checks the rest."""
    pair = cast(tuple[object, ...], value) if isinstance(value, tuple) else ()
    return isinstance(value, Path | str) or (len(pair) == 2 and isinstance(pair[0], str))


def content_of(file: tuple[str, object]) -> bytes:
    """The bytes of a file that is given with its name. Text is encoded as UTF-8, and anything else is `ValueError`."""
    name, content = file
    if not isinstance(content, bytes | str):
        raise ValueError(f"the content of the file {name} must be bytes or text, not {type(content).__name__}")
    return content if isinstance(content, bytes) else content.encode(errors="replace")


async def read(file: File) -> tuple[str, bytes]:
    """Its name and its bytes. Raises `ValueError` for what is no file, or is past the limit."""
    if not is_file(cast(object, file)):
        raise ValueError("a file is a path, or a name and its bytes or text")
    if isinstance(file, tuple):
        name, content = file[0], content_of(file)
    else:
        name, content = Path(file).name, await asyncio.to_thread(_start_of, file)
    if not 0 < len(content) <= FILE_BYTES:
        raise ValueError(f"Signoff takes a file of 1 to {FILE_BYTES:,} bytes, and {name} is not one")
    return name, content


def _start_of(path: Path | str) -> bytes:
    with open(path, "rb") as opened:
        return opened.read(FILE_BYTES + 1)
