"""A call's arguments as a reviewer reads them: exact, with nothing unseen, and marked where they are cut."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import JsonValue

from ...agent.core.events import Arguments
from ...agent.core.values import as_text
from . import changes
from .blocks import Block, paragraph, preformatted, rich, words
from .text import count, cut, duration, head, size, visible

MOST_ROWS = 20
MOST_LINES = 15
VALUE_CHARS = 1_000
TOTAL_CHARS = 3_000
INLINE_CHARS = 80
INLINE_ITEMS = 5
# A small object of short values is a record, and takes one line.
RECORD_FIELDS = 8
RECORD_CHARS = 160
# Arguments that fit on one line of a phone share it.
PHONE_CHARS = 40
_PLAIN_KEY = re.compile(r"[\w-]+( [\w-]+)*")
BETWEEN = "  ·  "


class Row(NamedTuple):
    value: JsonValue
    # The greatest index on its path through lists and objects. Rows with a low rank are the last to be cut.
    rank: float
    # The path of the record that it is a field of, if it is one.
    record: str = ""


def rows(value: JsonValue, path: str = "", rank: int = 0) -> Iterator[tuple[str, Row]]:
    """Each value at any depth, with the path that leads to it. A short, flat list is one value."""
    if isinstance(value, dict) and (value or not path):
        is_record = bool(path) and _is_record(value)
        for number, (key, inner) in enumerate(value.items()):
            # Keys can come from a model too, and an odd one must not read as a path of its own.
            name = key if _PLAIN_KEY.fullmatch(key) else as_text([key])[1:-1]
            if is_record:
                yield f"{path}.{name}", Row(inner, rank, path)
            else:
                yield from rows(inner, f"{path}.{name}", max(rank, number)) if path else rows(inner, name)
    elif isinstance(value, list) and not _fits_a_line(value):
        for number, inner in enumerate(value):
            yield from rows(inner, f"{path}[{number + 1}]", max(rank, number))
    else:
        yield path, Row(value, rank)


def _is_record(fields: dict[str, JsonValue]) -> bool:
    if not 1 < len(fields) <= RECORD_FIELDS or not all(_fits_a_line(_items(v)) or v == "" for v in fields.values()):
        return False
    return sum(size(exact(name)) + size(exact(value)) for name, value in fields.items()) <= RECORD_CHARS


def _fits_a_line(items: list[JsonValue]) -> bool:
    if len(items) > INLINE_ITEMS or any(isinstance(item, list | dict) or item == "" for item in items):
        return False
    text = ", ".join(map(exact, items))
    return size(text) <= INLINE_CHARS and "\n" not in text


def exact(value: JsonValue) -> str:
    """A value as text, in which even the blanks at its ends can be seen."""
    text = visible(as_text(value))
    if text == text.strip():
        return text
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    marks = str.maketrans({" ": "␣", "\t": "⇥", "\n": "⏎"})
    return text[:start].translate(marks) + text[start:end] + text[max(start, end) :].translate(marks)


def excerpt(text: str, most: int, lines: int = MOST_LINES) -> str:
    """The start of a text. Lines count too, so that blank ones cannot push the rest of a card out of sight."""
    return "\n".join(head(text, most).split("\n")[:lines])


def ends(text: str, most: int, lines: int) -> tuple[str, str]:
    """The start and the end of a long text, since a total often comes last. A short text has an empty end."""
    if excerpt(text, most, lines) == text:
        return text, ""
    start = excerpt(text, most * 2 // 3, lines * 2 // 3)
    return start, excerpt(text[len(start) :].rstrip()[::-1], most // 3, lines // 3)[::-1].lstrip("\n")


def cut_mark(more: int, noun: str = "character") -> Block:
    return words(f"✂ Cut: {count(more, f'more {noun}')}", "italic")


def spelled(arguments: Arguments) -> str:
    """All of the arguments as text."""
    return "\n".join(f"{visible(path)}: " + exact(row.value).replace("\n", "\n    ") for path, row in rows(arguments))


class Listing:
    """The rich text for some arguments, and whether it leaves anything out."""

    def __init__(
        self,
        arguments: Arguments,
        before: Arguments | None = None,
        *,
        inline: bool = False,
        meanings: Mapping[str, str] | None = None,
    ) -> None:
        """With `inline`, short values share a line. `meanings` has words to put beside some of the arguments."""
        self.cut = False
        self.elements: list[Block] = []
        self._room, self._meanings = TOTAL_CHARS, meanings or {}
        now = dict(rows(arguments))
        then = now if before is None else dict(rows(before))
        every = now | then | now
        changed = {path for path in every if then is not now and _stored(now.get(path)) != _stored(then.get(path))}
        self._between = BETWEEN if inline or (not changed and _fit_a_phone(now)) else "\n"
        lines: dict[tuple[str, bool], list[str]] = {}
        for path, row in every.items():
            lines.setdefault((row.record or path, bool(row.record)), []).append(path)

        def rank(paths: list[str]) -> float:
            """A long list must not push another argument, or an edit, off the card."""
            return every[paths[0]].rank if changed.isdisjoint(paths) else min(every[paths[0]].rank, 0.5)

        kept = {paths[0] for paths in sorted(lines.values(), key=rank)[:MOST_ROWS]}
        shown = [(name, is_record, paths) for (name, is_record), paths in lines.items() if paths[0] in kept]
        for number, (name, is_record, paths) in enumerate(shown, 1):
            self._line(words(self._short(visible(name)), "bold"), words("  "))
            for path in paths:
                if is_record:
                    self._add(words(f"{'' if path == paths[0] else ', '}{visible(path[len(name) + 1 :])} "))
                if path in changed:
                    self._old(then.get(path), now.get(path))
                self._value(path, now.get(path), reserved=(len(shown) - number) * INLINE_CHARS)
        if left_out := len(every) - sum(len(paths) for _, _, paths in shown):
            self.cut = True
            self._line(cut_mark(left_out, "value"))

    @property
    def blocks(self) -> list[Block]:
        return [rich(*self.elements)] if self.elements else []

    def _short(self, text: str) -> str:
        self.cut |= size(text) > INLINE_CHARS
        self._room -= min(size(text), INLINE_CHARS)
        return cut(text, INLINE_CHARS)

    def _old(self, row: Row | None, new: Row | None) -> None:
        if row and new and isinstance(row.value, str) and isinstance(new.value, str) and _is_long(exact(row.value)):
            self._changed_lines(exact(row.value), exact(new.value))
            return
        was = "nothing" if row is None else _blank(row.value) or ", ".join(map(exact, _items(row.value)))
        self._add(words(self._short(was.replace("\n", "⏎")), "strike"), words(" → "))

    def _changed_lines(self, old: str, new: str) -> None:
        """List the lines that an edit changed, since they may be beyond the part of a long text that a card shows."""
        room = min(changes.MOST_LINES, max(self._room // (4 * changes.LINE_CHARS), 0))
        paragraphs, _ = changes.listed(changes.in_place(old.split("\n"), new.split("\n")), room)
        self._add(words("changed:", "italic"))
        for changed in paragraphs:
            self._add(words("\n"), *changed["elements"])
            self._room -= sum(size(part["text"]) for part in changed["elements"])
        self._add(words("\nIt is now: ", "italic"))
        self.cut = True

    def _value(self, path: str, row: Row | None, reserved: int) -> None:
        if row is None or _blank(row.value):
            self._add(words("removed" if row is None else _blank(row.value), "italic"))
            return
        if isinstance(row.value, list):
            self._add(*[part for item in row.value for part in (words(", "), words(exact(item), "code"))][1:])
            return
        text = exact(row.value)
        shown = excerpt(text, max(min(VALUE_CHARS, self._room - reserved), INLINE_CHARS))
        self._room -= size(shown)
        if _is_long(text):
            self.elements.append(preformatted(shown))
        else:
            meaning = self._meanings.get(path) or duration(text)
            self._add(words(shown, "code"), *([words(f" ({self._short(visible(meaning))})")] if meaning else []))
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


def _is_long(text: str) -> bool:
    return "\n" in text or size(text) > INLINE_CHARS


def _fit_a_phone(found: dict[str, Row]) -> bool:
    if len(found) > INLINE_ITEMS or any(row.record for row in found.values()):
        return False
    return sum(len(f"{path} {row.value} · ") for path, row in found.items()) <= PHONE_CHARS


def _stored(row: Row | None) -> str | None:
    """The value as JSON, for comparing: Python's `==` takes 1 and True for equal."""
    return row and json.dumps(row.value)


def _items(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [value]


def _blank(value: JsonValue) -> str:
    return "none" if value is None else "empty" if value in ("", [], {}) else ""
