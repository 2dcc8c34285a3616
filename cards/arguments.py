"""A call's arguments as a reviewer reads them: exact, with nothing unseen, and marked where they are cut."""

import json
import re
from collections.abc import Iterator

from pydantic import JsonValue

from ..agent.events import Arguments
from ..agent.values import as_text
from .blocks import Block, paragraph, preformatted, rich, words
from .text import count, cut, head, size, visible

MOST_ROWS = 20
VALUE_CHARS = 1_000
TOTAL_CHARS = 3_500
INLINE_CHARS = 80
_ABSENT = object()


def weight(blocks: object) -> int:
    """Bytes on the wire, which is what Slack's limit on a view counts at worst."""
    return len(json.dumps(blocks))


def rows(value: JsonValue, path: str = "") -> Iterator[tuple[str, JsonValue]]:
    """Each value at any depth, with the path that leads to it."""
    if isinstance(value, dict) and (value or not path):
        for key, inner in value.items():
            # Keys can come from a model too, and an odd one must not read as a path of its own.
            name = key if re.fullmatch(r"[\w-]+( [\w-]+)*", key) else as_text([key])[1:-1]
            yield from rows(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        for number, inner in enumerate(value, 1):
            yield from rows(inner, f"{path}[{number}]")
    else:
        yield path, value


def spelled(arguments: Arguments) -> str:
    """All of the arguments as text."""
    lines = ((path, visible(as_text(value))) for path, value in rows(arguments))
    return "\n".join(f"{visible(path)}: " + text.replace("\n", "\n    ") for path, text in lines)


class Listing:
    """The rich text for some arguments, and whether it leaves anything out."""

    def __init__(self, arguments: Arguments, before: Arguments | None = None) -> None:
        self.cut = False
        self._elements: list[Block] = []
        self._room = TOTAL_CHARS
        now, then = dict(rows(arguments)), dict(rows(arguments if before is None else before))
        paths = list(now | then)
        # Each row keeps room for those after it, so that one long value cannot push another out of sight.
        for number, path in enumerate(paths[:MOST_ROWS]):
            reserved = (min(len(paths), MOST_ROWS) - number - 1) * INLINE_CHARS
            self._row(path, now.get(path, _ABSENT), then.get(path, _ABSENT), reserved)
        if len(paths) > MOST_ROWS:
            self.cut = True
            self._inline(words(f"✂ Cut: {count(len(paths) - MOST_ROWS, 'more value')}", "italic"))

    @property
    def blocks(self) -> list[Block]:
        return [rich(*self._elements)] if self._elements else []

    def _row(self, path: str, value: object, old: object, reserved: int) -> None:
        self.cut |= size(visible(path)) > INLINE_CHARS
        self._inline(words(cut(visible(path), INLINE_CHARS), "bold"), words("  "))
        if old != value:
            was = "nothing" if old is _ABSENT else _text(old)
            self._inline(words(cut(was.replace("\n", "⏎"), INLINE_CHARS) or "empty", "strike"), words(" → "), same=True)
        if value is _ABSENT or value is None or value in ("", [], {}):
            absent = "removed" if value is _ABSENT else "none" if value is None else "empty"
            self._inline(words(absent, "italic"), same=True)
            return
        text = _text(value)
        shown = head(text, max(min(VALUE_CHARS, self._room - reserved), INLINE_CHARS))
        self._room -= size(shown)
        if "\n" in shown or size(shown) > INLINE_CHARS:
            self._elements.append(preformatted(shown))
        else:
            self._inline(words(shown, "code"), same=True)
        if shown != text:
            self.cut = True
            self._inline(words(f"✂ Cut: {count(len(text) - len(shown), 'more character')}", "italic"))

    def _inline(self, *elements: Block, same: bool = False) -> None:
        if self._elements and self._elements[-1]["type"] == "rich_text_section":
            self._elements[-1]["elements"] += elements if same else (words("\n"), *elements)
        else:
            self._elements.append(paragraph(*elements))


def _text(value: object) -> str:
    return visible(value if isinstance(value, str) else as_text(value))  # pyright: ignore[reportArgumentType]
