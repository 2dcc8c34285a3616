"""Marks what differs between the preview that people approved and the one that they are shown now."""

from collections import Counter
from itertools import zip_longest

from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, paragraph, words

MOST_LINES = 5
LINE_CHARS = 120
# How much of what two long lines have in common is kept before their first difference.
LEAD_CHARS = 30


def preview_changes(wait: MaskedWait) -> tuple[list[Block], bool]:
    """Paragraphs of rich text, and whether they leave anything out. The cost is linear, however long the previews."""
    if wait.preview_before is None:
        return [], False
    then, now = (t.visible(text).split("\n") for text in (wait.preview_before, wait.preview or ""))
    pairs = list(zip_longest(_only_in(then, now), _only_in(now, then), fillvalue=""))
    if not pairs:
        what = "A masked value in the preview" if then == now else "The order or spacing of the preview’s lines"
        return [paragraph(words(f"{what} has changed.", "bold"))], then != now
    lines = [paragraph(words("Changed in the preview:", "bold"))]
    lines += [_line(old, new) for old, new in pairs[:MOST_LINES]]
    more = [paragraph(words(f"…and {len(pairs) - MOST_LINES:,} more", "italic"))] if pairs[MOST_LINES:] else []
    return lines + more, bool(more) or any(t.size(line) > LINE_CHARS for pair in pairs for line in pair)


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    left, found = Counter(others), list[str]()
    for line in lines:
        left[line] -= 1
        if left[line] < 0 and line.strip():
            found.append(line)
    return found


def _line(old: str, new: str) -> Block:
    in_common = next((at for at, (was, now) in enumerate(zip_longest(old, new)) if was != now), 0)
    if max(t.size(old), t.size(new)) > LINE_CHARS and (skipped := in_common - LEAD_CHARS) > 0:
        old, new = f"…{old[skipped:]}", f"…{new[skipped:]}"
    was, now = words(t.cut(old, LINE_CHARS), "strike"), words(t.cut(new, LINE_CHARS))
    return paragraph(was, words(" → "), now) if old and new else paragraph(was) if old else paragraph(words("+ "), now)
