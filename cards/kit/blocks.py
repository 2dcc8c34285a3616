"""The few Block Kit shapes that everything is built from."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...agent.core.limits import SUMMARY_CHARS
from .text import cut, head, line, size, uncoloured, visible

Block = dict[str, Any]
SECTION_CHARS = 3000
QUOTED_LINES = 6


@dataclass(frozen=True)
class Message:
    """`text` is what notifications show. It is mrkdwn, so everything in it has been escaped."""

    text: str
    blocks: list[Block]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.text, self.blocks]).encode()).hexdigest()[:16]

    def simplified(self) -> "Message":
        """The same words and buttons without rich text, for when Slack refuses the blocks."""
        blocks: list[Block] = []
        for block in self.blocks:
            if block["type"] != "rich_text":
                blocks.append(block)
                continue
            parts = pieces(plain(block), SECTION_CHARS)
            blocks += [{"type": "section", "text": label(part, SECTION_CHARS)} for part in parts if part.strip()]
        return Message(self.text, blocks)


def weight(blocks: object) -> int:
    """Bytes on the wire, which is what Slack's limit on a view counts at worst."""
    return len(json.dumps(blocks))


def plain(block: Block) -> str:
    """The words of a rich text block."""
    return "".join(_words(block)).strip()


def _words(node: Block) -> Iterator[str]:
    yield node.get("text") or node.get("url") or ""
    for child in node.get("elements", ()):
        yield from _words(child)
    if "elements" in node:
        yield "\n"


def pieces(text: str, most: int) -> Iterator[str]:
    """The text in parts that fit, broken at a line or a space where there is one nearby."""
    while size(text[: most + 1]) > most:
        part = head(text, most)
        end = next((at + 1 for mark in "\n " if (at := part.rfind(mark)) > len(part) // 2), len(part))
        yield text[:end]
        text = text[end:]
    if text:
        yield text


def notice(text: str, *more: Block) -> Message:
    """A message that is one line of our own mrkdwn, and perhaps more."""
    return Message(text, [section(text), *more])


def label(text: str, most: int) -> Block:
    return {"type": "plain_text", "text": cut(text, most) or " ", "emoji": False}


def _mrkdwn(text: str) -> Block:
    return {"type": "mrkdwn", "text": cut(text, SECTION_CHARS), "verbatim": True}


def section(text: str, beside: Block | None = None) -> Block:
    return {"type": "section", "text": _mrkdwn(text), **({"accessory": beside} if beside else {})}


def context(*parts: str) -> Block:
    return {"type": "context", "elements": [_mrkdwn("  ·  ".join(filter(None, parts)))]}


def aside(intro: str, text: str, most: int = SUMMARY_CHARS) -> list[Block]:
    """Small print: our mrkdwn, then someone else's words as plain text. They cannot close the quotes around them."""
    if not (said := text and line(text, most).replace("“", "‘").replace("”", "’")):
        return []
    if any(mark in intro for mark in "<&*`"):
        return [{"type": "context", "elements": [_mrkdwn(intro), label(f"“{said}”", most + 2)]}]
    # As one text it wraps like a sentence, which saves a line.
    return [{"type": "context", "elements": [label(f"{intro} “{said}”", SECTION_CHARS)]}]


def header(text: str) -> Block:
    return {"type": "header", "text": label(text, 150)}


def divider() -> Block:
    return {"type": "divider"}


def button(text: str, action: str, value: object, style: str | None = None) -> Block:
    styled = {"style": style} if style else {}
    return {"type": "button", "text": label(text, 75), "action_id": action, "value": str(value), **styled}


def actions(buttons: Sequence[Block]) -> list[Block]:
    return [{"type": "actions", "elements": list(buttons)}] if buttons else []


def words(text: str, *styles: str) -> Block:
    return {"type": "text", "text": text, **({"style": dict.fromkeys(styles, True)} if styles else {})}


def paragraph(*elements: Block) -> Block:
    return {"type": "rich_text_section", "elements": list(elements)}


def preformatted(text: str) -> Block:
    return {"type": "rich_text_preformatted", "elements": [words(text or " ")]}


def rich(*elements: Block) -> Block:
    return {"type": "rich_text", "elements": list(elements)}


def flowed(elements: Sequence[Block]) -> Block:
    """Rich text in which paragraphs that follow each other are the lines of one."""
    joined: list[Block] = []
    for element in elements:
        if joined and joined[-1]["type"] == element["type"] == "rich_text_section":
            joined[-1]["elements"] += [words("\n"), *element["elements"]]
        else:
            joined.append(element | {"elements": list(element["elements"])})
    return rich(*joined)


def quote(text: str, most: int) -> list[Block]:
    """Someone else's words, set apart so that they cannot pass for ours."""
    shown = cut(visible(uncoloured(text).strip()[: most + 1], prose=True), most)
    return [rich({"type": "rich_text_quote", "elements": [words(shown)]})] if shown else []


def quoted(text: str, most: int = SUMMARY_CHARS) -> list[Block]:
    """A short quote. Blank lines are dropped, or a model could use them to push the buttons out of sight."""
    lines = [one for one in text.splitlines() if one.strip()]
    return quote("\n".join(lines[:QUOTED_LINES]) + " …" * (len(lines) > QUOTED_LINES), most)


def modal(title: str, blocks: list[Block], *, submit: str = "", callback: str = "", about: object = "") -> Block:
    view: Block = {"type": "modal", "title": label(title, 24), "blocks": blocks}
    view |= {"close": label("Cancel" if submit else "Close", 24), "private_metadata": str(about)}
    return view | ({"submit": label(submit, 24), "callback_id": callback} if submit else {})
