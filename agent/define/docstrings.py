"""What a developer wrote about a function, for the model: all of it, and nothing that Python generated."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import docstring_parser

_HEADING = re.compile(r"(keyword |other )?(args|arguments|parameters|params):?", re.IGNORECASE)


class Written(NamedTuple):
    """A docstring, as its words about each parameter and all the rest."""

    description: str
    parameters: dict[str, str]


def text_of(function: Callable[..., object]) -> str:
    """The docstring. For an object that is called, those of its class and of its `__call__`."""
    kind = type(function)
    if inspect.isroutine(function) or inspect.isclass(function) or "__doc__" in getattr(function, "__dict__", ()):
        return inspect.getdoc(function) or ""
    about = inspect.cleandoc(kind.__doc__ or "")
    # A dataclass with no docstring is given its signature as one, with the defaults in it.
    generated = dataclasses.is_dataclass(kind) and about.startswith(f"{kind.__name__}(")
    return "\n\n".join(filter(None, ["" if generated else about, inspect.cleandoc(kind.__call__.__doc__ or "")]))


def read(text: str, names: Collection[str]) -> Written:
    """Takes the entries of the parameters `names` out of a docstring, in any of the common styles."""
    parsed = docstring_parser.parse(text)
    notes = {each.arg_name: each.description or "" for each in parsed.params if each.arg_name in names}
    if not notes:
        return Written(text.strip(), {})
    opening = {line.strip() for line in (parsed.description or "").splitlines()}
    noted = {line.strip() for note in notes.values() for line in note.splitlines()} - {""}
    entry = re.compile(rf"([:@]\w+ (\S+ )?)?({'|'.join(map(re.escape, notes))})(\s*(\(.*\))?\s*:.*)?")
    kept: list[str] = []
    dropped = False
    for line in text.splitlines():
        words = line.strip()
        is_rule = dropped and set(words) == {"-"}
        is_entry = words in noted or _HEADING.fullmatch(words) or entry.fullmatch(words)
        if not (dropped := bool(is_rule or (is_entry and words not in opening))):
            kept.append(line)
    return Written(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), {k: v for k, v in notes.items() if v})
