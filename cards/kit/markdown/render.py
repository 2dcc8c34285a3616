"""A model's Markdown as Slack rich text, split into as many messages as it needs."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest

from markdown_it.tree import SyntaxTreeNode as Node

from ..blocks import Block, paragraph, pieces, preformatted, rich, words
from ..text import size, visible
from . import urls
from .dialect import is_wide, with_emoji
from .parser import parse

# Slack has been seen to refuse a message near 13,000 characters, however it is divided.
MESSAGE_CHARS = 9_000
PIECE_CHARS = 2_900
# Each element counts as this many characters, so that a long list of short items is split too.
ELEMENT_COST = 30
DEEPEST_LIST = 6
WIDEST_COLUMN = 40
# A table is not aligned if the spaces would make it more than this many times as long.
MOST_PADDING = 8

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}


def messages(markdown: str) -> list[Block]:
    """One rich text block for each message."""
    nodes = parse(_visible(markdown))
    return literal(markdown) if nodes is None else _packed(_blocks(nodes))


def literal(text: str) -> list[Block]:
    """One rich text block for each message, with the text shown as it is and nothing read as Markdown."""
    return _packed([paragraph(*_linked(_visible(text)))]) if text.strip() else []


def _visible(text: str) -> str:
    return visible(text.replace("\r\n", "\n"), prose=True)


def _packed(elements: Iterable[Block]) -> list[Block]:
    groups: list[list[Block]] = []
    room = 0
    for element in elements:
        for number, part in enumerate(_split(element)):
            if number or _cost(part) > room:
                groups.append([])
                room = MESSAGE_CHARS
            room -= _cost(part)
            _append(groups[-1], part)
    return [rich(*group) for group in groups]


def _append(group: list[Block], part: Block) -> None:
    last = group[-1] if group else {}
    if part["type"] == "rich_text_list" == last.get("type"):
        follows = last.get("offset", 0) + len(last["elements"]) == part.get("offset", 0) or part["style"] == "bullet"
        if follows and (last["style"], last["indent"]) == (part["style"], part["indent"]):
            last["elements"] += part["elements"]
            return
    if part["type"] == "rich_text_section" == last.get("type"):
        last["elements"] += [words("\n\n"), *part["elements"]]
    else:
        group.append(part)


def _cost(node: Block) -> int:
    own = size(node.get("text", "")) + len(node.get("url", ""))
    return ELEMENT_COST + own + sum(map(_cost, node.get("elements", ())))


def _split(element: Block) -> Iterator[Block]:
    """An element in parts that each fit a message. The rest of a long list item goes on as paragraphs."""
    listed = element["type"] == "rich_text_list"
    holder = element["elements"][0] if listed else element
    runs: list[list[Block]] = [[]]
    room = MESSAGE_CHARS - 2 * ELEMENT_COST
    for inline in holder["elements"]:
        for part in [inline | {"text": text} for text in pieces(inline.get("text", ""), PIECE_CHARS)] or [inline]:
            if _cost(part) > room and runs[-1]:
                runs.append([])
                room = MESSAGE_CHARS - 2 * ELEMENT_COST
            room -= _cost(part)
            runs[-1].append(part)
    for number, run in enumerate(runs):
        part = holder | {"elements": run}
        yield element | {"elements": [part]} if listed and number == 0 else part


def _blocks(nodes: list[Node], depth: int = 0) -> Iterator[Block]:
    for node in nodes:
        match node.type:
            case "bullet_list" | "ordered_list":
                yield from _list(node, depth)
            case "fence" | "code_block":
                yield preformatted(node.content.rstrip("\n"))
            case "table":
                yield {"type": "rich_text_preformatted", "elements": _table(node)}
            case "hr":
                yield paragraph(words("———"))
            case "blockquote":
                for inner in _blocks(node.children, depth):
                    quoted = {"type": "rich_text_quote"} if inner["type"] == "rich_text_section" else {"border": 1}
                    yield inner if inner["type"] == "rich_text_quote" else inner | quoted
            case _:
                if inline := list(_inline(node, ("bold",) if node.type == "heading" else ())):
                    yield paragraph(*inline)


def _list(node: Node, depth: int) -> Iterator[Block]:
    ordered = node.type == "ordered_list"
    for offset, item in enumerate(node.children, max(int(node.attrs.get("start", 1)) - 1, 0)):
        begins = bool(item.children) and item.children[0].type == "paragraph"
        first = list(_inline(item.children[0], ())) if begins else []
        yield {
            "type": "rich_text_list",
            "style": "ordered" if ordered else "bullet",
            "indent": min(depth, DEEPEST_LIST),
            **({"offset": offset} if ordered and offset else {}),
            "elements": [paragraph(*(first or [words(" ")]))],
        }
        yield from _blocks(item.children[begins:], depth + 1)


def _inline(node: Node, styles: tuple[str, ...]) -> Iterator[Block]:
    for child in node.children:
        match child.type:
            case "text":
                # Checked again, because the parser turns an entity such as &#x202E; into an invisible character.
                if child.content:
                    yield words(with_emoji(_visible(child.content)), *styles)
            case "code_inline":
                yield words(child.content or " ", *styles, "code")
            case "softbreak" | "hardbreak":
                yield words("\n")
            case "link" | "image":
                url, text = str(child.attrs.get("href") or child.attrs.get("src") or ""), _visible(_plain(child))
                if re.match(r"https?://|mailto:", url, re.IGNORECASE) and len(url) <= urls.LONGEST:
                    yield words(text or url, *styles) | {"type": "link", "url": url}
                else:
                    yield words(f"{text} ({url})" if url else text or " ", *styles)
            case kind:
                yield from _inline(child, (*styles, _STYLES[kind]) if kind in _STYLES else styles)


def _linked(text: str) -> Iterator[Block]:
    for part, is_address in urls.split(text):
        yield {"type": "link", "url": part} if is_address else words(part)


def _plain(node: Node) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return " "
    return "".join(map(_plain, node.children)) if node.children else node.content or ""


def _cell(node: Node) -> list[list[Block]]:
    """The lines of a cell. A code block keeps links, but no styles."""
    lines: list[list[Block]] = [[]]
    for part in _inline(node, ()):
        if part["text"] == "\n":
            lines.append([])
        else:
            lines[-1].append({key: value for key, value in part.items() if key != "style"})
    return lines


def _width(parts: list[Block]) -> int:
    texts = [part["text"] for part in parts]
    return sum(len(text) + (0 if text.isascii() else sum(map(is_wide, text))) for text in texts)


def _table(node: Node) -> list[Block]:
    """A table as aligned text. A row whose cells have several lines takes as many."""
    cells = [[_cell(cell) for cell in row.children] for row in node.children]
    widths = [0] * max(map(len, cells))
    for row in cells:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], min(max(map(_width, cell)), WIDEST_COLUMN))
    padded = sum(max(map(len, row), default=0) * (sum(widths[: len(row)]) + 2 * len(row)) for row in cells)
    if padded > MOST_PADDING * sum(_width(line) + 1 for row in cells for cell in row for line in cell):
        lines = [_joined([_joined(cell, " / ") for cell in row], " | ") for row in cells]
    else:
        cells.insert(1, [[[words("─" * width)]] for width in widths])
        lines = [_aligned(line, widths) for row in cells for line in zip_longest(*row, fillvalue=list[Block]())]
    merged: list[Block] = []
    for is_link, group in groupby(_joined(lines, "\n"), lambda part: "url" in part):
        parts = list(group)
        merged += parts if is_link else [words("".join(part["text"] for part in parts))]
    return [part for part in merged if part["text"]] or [words(" ")]


def _aligned(cells: tuple[list[Block], ...], widths: list[int]) -> list[Block]:
    last = max((column for column, cell in enumerate(cells) if _width(cell)), default=0)
    padded = [[*cell, words(" " * (width - _width(cell)))] for cell, width in zip(cells[:last], widths, strict=False)]
    return _joined([*padded, cells[last]], "  ")


def _joined(groups: list[list[Block]], between: str) -> list[Block]:
    return [part for group in groups for part in (words(between), *group)][1:]
