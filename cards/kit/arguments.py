"""A call's arguments as a reviewer reads them: exact, with nothing unseen, and marked where they are cut."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import JsonValue

from ...agent.core.events import Arguments
from ...agent.core.values import as_text
from .blocks import Block, paragraph, preformatted, rich, words
from .text import count, cut, head, size, visible

MOST_ROWS = 20
MOST_LINES = 15
VALUE_CHARS = 1_000
TOTAL_CHARS = 3_000
INLINE_CHARS = 80
INLINE_ITEMS = 5


class Row(NamedTuple):
    value: JsonValue
    # How far down a list or an object it stands, at whichever depth that is furthest.
    rank: float


def weight(blocks: object) -> int:
    """Bytes on the wire, which is what Slack's limit on a view counts at worst."""
    return len(json.dumps(blocks))


def rows(value: JsonValue, path: str = "", rank: int = 0) -> Iterator[tuple[str, Row]]:
    """Each value at any depth, with the path that leads to it. A short, flat list is one value."""
    if isinstance(value, dict) and (value or not path):
        for number, (key, inner) in enumerate(value.items()):
            # Keys can come from a model too, and an odd one must not read as a path of its own.
            name = key if re.fullmatch(r"[\w-]+( [\w-]+)*", key) else as_text([key])[1:-1]
            yield from rows(inner, f"{path}.{name}", max(rank, number)) if path else rows(inner, name)
    elif isinstance(value, list) and not _fits_a_line(value):
        for number, inner in enumerate(value):
            yield from rows(inner, f"{path}[{number + 1}]", max(rank, number))
    else:
        yield path, Row(value, rank)


def _fits_a_line(items: list[JsonValue]) -> bool:
    if len(items) > INLINE_ITEMS or any(isinstance(item, list | dict) or item == "" for item in items):
        return False
    text = ", ".join(map(exact, items))
    return size(text) <= INLINE_CHARS and "\n" not in text


def exact(value: JsonValue) -> str:
    """A value as text, in which even the blanks at its ends can be seen."""
    text = visible(as_text(value))
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    marks = str.maketrans({" ": "␣", "\t": "⇥", "\n": "⏎"})
    return text[:start].translate(marks) + text[start:end] + text[max(start, end) :].translate(marks)


def excerpt(text: str, most: int, lines: int = MOST_LINES) -> str:
    """The start of a text. Lines count too, so that blank ones cannot push the rest of a card out of sight."""
    return "\n".join(head(text, most).split("\n")[:lines])


def cut_mark(more: int, noun: str = "character") -> Block:
    return words(f"✂ Cut: {count(more, f'more {noun}')}", "italic")


def spelled(arguments: Arguments) -> str:
    """All of the arguments as text."""
    return "\n".join(f"{visible(path)}: " + exact(row.value).replace("\n", "\n    ") for path, row in rows(arguments))


class Listing:
    """The rich text for some arguments, and whether it leaves anything out."""

    def __init__(self, arguments: Arguments, before: Arguments | None = None, *, inline: bool = False) -> None:
        """With `inline`, short values share a line."""
        self.cut = False
        self._between = "  ·  " if inline else "\n"
        self.elements: list[Block] = []
        self._room = TOTAL_CHARS
        now, then = dict(rows(arguments)), dict(rows(arguments if before is None else before))
        every = then | now
        changed = {path for path in every if _stored(now.get(path)) != _stored(then.get(path))}
        # A long list must not push another argument, or an edit, off the card.
        ranked = sorted(every, key=lambda path: min(every[path].rank, 0.5) if path in changed else every[path].rank)
        kept = set(ranked[:MOST_ROWS])
        paths = [path for path in now | then if path in kept]
        for number, path in enumerate(paths, 1):
            self._name(path)
            if path in changed:
                self._old(then.get(path))
            self._value(now.get(path), reserved=(len(paths) - number) * INLINE_CHARS)
        if len(every) > MOST_ROWS:
            self.cut = True
            self._line(cut_mark(len(every) - MOST_ROWS, "value"))

    @property
    def blocks(self) -> list[Block]:
        return [rich(*self.elements)] if self.elements else []

    def _short(self, text: str) -> str:
        self.cut |= size(text) > INLINE_CHARS
        self._room -= min(size(text), INLINE_CHARS)
        return cut(text, INLINE_CHARS)

    def _name(self, path: str) -> None:
        self._line(words(self._short(visible(path)), "bold"), words("  "))

    def _old(self, row: Row | None) -> None:
        was = "nothing" if row is None else _blank(row.value) or ", ".join(map(exact, _items(row.value)))
        self._add(words(self._short(was.replace("\n", "⏎")), "strike"), words(" → "))

    def _value(self, row: Row | None, reserved: int) -> None:
        if row is None or _blank(row.value):
            self._add(words("removed" if row is None else _blank(row.value), "italic"))
            return
        if isinstance(row.value, list):
            self._add(*[part for item in row.value for part in (words(", "), words(exact(item), "code"))][1:])
            return
        text = exact(row.value)
        shown = excerpt(text, max(min(VALUE_CHARS, self._room - reserved), INLINE_CHARS))
        self._room -= size(shown)
        if "\n" in shown or size(text) > INLINE_CHARS:
            self.elements.append(preformatted(shown))
        else:
            self._add(words(shown, "code"))
        if shown != text:
            self.cut = True
            self._line(cut_mark(len(text) - len(shown)))

    def _line(self, *elements: Block) -> None:
        if self.elements and self.elements[-1]["type"] == "rich_text_section":
            self._add(words(self._between), *elements)
        else:
            self.elements.append(paragraph(*elements))

    def _add(self, *elements: Block) -> None:
        self.elements[-1]["elements"] += elements


def _stored(row: Row | None) -> str | None:
    """Tells 1 from true, as `==` does not."""
    return row and json.dumps(row.value)


def _items(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [value]


def _blank(value: JsonValue) -> str:
    return "none" if value is None else "empty" if value in ("", [], {}) else ""
