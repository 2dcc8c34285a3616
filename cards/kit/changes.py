"""What differs between two versions of a long text, a line at a time."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from .blocks import Block, paragraph, words
from .text import cut, size

MOST_LINES = 5
LINE_CHARS = 120
# How much of what two long lines have in common is kept before their first difference.
LEAD_CHARS = 30
# Aligning two texts takes more than linear time, so longer stretches are compared line by line.
MOST_ALIGNED = 200


class Change(NamedTuple):
    """One line, before and after. It is empty on the side that lacks it."""

    old: str
    new: str
    # Counted from 1, or 0 where its place is not known.
    line: int = 0


def in_place(then: Sequence[str], now: Sequence[str]) -> list[Change]:
    """Every line that differs or has moved, with its number."""
    start = _in_common(then, now)
    end = _in_common(then[start:][::-1], now[start:][::-1])
    old, new = ([line or "⏎" for line in lines[start : len(lines) - end]] for lines in (then, now))
    spans = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MOST_ALIGNED:
        spans = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        Change(was, becomes, number)
        for _, old_start, old_end, new_start, new_end in spans
        for number, (was, becomes) in enumerate(
            zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue=""), start + new_start + 1
        )
        if was != becomes
    ]


def in_any_order(then: Sequence[str], now: Sequence[str]) -> list[Change]:
    """The lines that only one of the texts has. The cost is linear, however long they are."""
    return [Change(*pair) for pair in zip_longest(_only_in(then, now), _only_in(now, then), fillvalue="")]


def _only_in(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    left, found = Counter(others), list[str]()
    for line in lines:
        left[line] -= 1
        if left[line] < 0 and line.strip():
            found.append(line)
    return found


def _in_common(one: Sequence[str], other: Sequence[str]) -> int:
    """How many lines or characters the two begin with alike."""
    return next((at for at, (mine, theirs) in enumerate(zip_longest(one, other)) if mine != theirs), len(one))


def listed(changes: Sequence[Change], most: int = MOST_LINES) -> tuple[list[Block], bool]:
    """A paragraph for each of the first `most`, and whether that leaves anything out."""
    more = [paragraph(words(f"…and {len(changes) - most:,} more", "italic"))] if changes[most:] else []
    is_long = any(max(size(change.old), size(change.new)) > LINE_CHARS for change in changes[:most])
    return [*map(_line, changes[:most]), *more], bool(more) or is_long


def _line(change: Change) -> Block:
    old, new, number = change
    if max(size(old), size(new)) > LINE_CHARS and (skipped := _in_common(old, new) - LEAD_CHARS) > 0:
        old, new = f"…{old[skipped:]}", f"…{new[skipped:]}"
    was, now = words(cut(old, LINE_CHARS), "strike"), words(cut(new, LINE_CHARS))
    place = [words(f"Line {number}: ", "italic")] if number else []
    return paragraph(*place, *([was, words(" → "), now] if old and new else [was] if old else [words("+ "), now]))
