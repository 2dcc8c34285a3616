"""Reads mrkdwn into rich text, so that pings, readable text and the page all follow from one parser."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, cast

from .loopback import Json

BROADCASTS = ("here", "channel", "everyone")
URL = r"https?://[^\s<>]*[^\s<>.,;:!?)'\"*_~`]"
NAME = r"(?<![\w/&])[@#]\w(?:[\w.-]*\w)?"

_STYLES = {"*": "bold", "_": "italic", "~": "strike", "`": "code"}
_ANGLE = r"<(?P<angle>(?:[@#!]|[a-zA-Z][\w+.-]*:)[^<>\n]+)>"
_SPAN = (
    r"`(?P<code>[^`\n]+)`"
    r"|(?<![^\W_])(?P<mark>[*_~])(?!\s|(?P=mark))(?P<inner>(?><[^<>\n]*>|`[^`\n]*`|[^\n]){1,1000}?)"
    r"(?P=mark)(?![^\W_])"
)
_LITERAL = re.compile(f"{_ANGLE}|(?P<url>{URL})|(?P<name>{NAME})")
_FORMATTED = re.compile(f"{_LITERAL.pattern}|{_SPAN}")
_QUOTE = re.compile(r"((?:^(?:>|&gt;).*\n?)+)", re.MULTILINE)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def walk(node: Any) -> Iterator[Json]:
    """Every object in a JSON value, in the order written."""
    if isinstance(node, dict):
        yield node
        yield from walk(list(cast(Json, node).values()))
    elif isinstance(node, list):
        for child in cast(list[Any], node):
            yield from walk(child)


class Markup:
    """Knows the workspace's names: `labels` maps an id to `@Name`, `handles` a typed name to its id."""

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        self.handles: dict[str, str] = {f"@{name}": f"!{name}" for name in BROADCASTS}

    def learn(self, id: str, label: str, wire: str) -> None:
        self.labels[id] = label
        for handle in (label.split()[0], label.replace(" ", ".")):
            self.handles.setdefault(handle.lower(), wire)

    def from_typing(self, typed: str, *, link: bool = True) -> str:
        """The wire text that Slack makes of what a person types."""

        def convert(match: re.Match[str]) -> str:
            word = match[0]
            if match.lastgroup == "mail":
                return f"<mailto:{word}|{word}>"
            target = word if match.lastgroup == "url" else self.handles.get(word.lower())
            return f"<{target}>" if target else word

        pattern = rf"(?P<url>{URL})|(?P<mail>\b[\w.+-]+@[\w-]+(?:\.[\w-]+)+)|{NAME}"
        return re.sub(pattern, convert, escape(typed)) if link else escape(typed)

    def parse(self, text: str, *, names: bool, urls: bool, styles: bool = True) -> Json:
        """A rich_text block. `names` and `urls` say whether bare @names and addresses become mentions and links."""

        def part(kind: str, source: str, pattern: re.Pattern[str]) -> Json:
            elements = list(self._inline(source, pattern, {}, names, urls))
            return {"type": f"rich_text_{kind}", "elements": elements}

        if not styles:
            return {"type": "rich_text", "elements": [part("section", text, _LITERAL)]}
        parts: list[Json] = []
        for i, chunk in enumerate(re.split(r"\n?```\n?(.+?)\n?```\n?", text, flags=re.DOTALL)):
            if i % 2:
                parts.append(part("preformatted", chunk, _LITERAL))
                continue
            for j, lines in enumerate(_QUOTE.split(chunk)):
                if j % 2:
                    lines = re.sub(r"(?m)^(>|&gt;) ?", "", lines)
                if lines:
                    parts.append(part("quote" if j % 2 else "section", lines.removesuffix("\n"), _FORMATTED))
        return {"type": "rich_text", "elements": parts}

    def _inline(
        self, text: str, pattern: re.Pattern[str], style: Mapping[str, bool], names: bool, urls: bool
    ) -> Iterator[Json]:
        done = 0
        for match in pattern.finditer(text):
            found = match.groupdict()
            if mark := "`" if found.get("code") else found.get("mark"):
                inner, rules = (found["code"], _LITERAL) if mark == "`" else (found["inner"], pattern)
                elements = list(self._inline(inner, rules, {**style, _STYLES[mark]: True}, names, urls))
            elif target := (
                found["angle"]
                or (urls and found["url"])
                or (names and found["name"] and self.handles.get(found["name"].lower()))
            ):
                elements = [{**_angle(target), "style": style}]
            else:
                continue
            if match.start() > done:
                yield {"type": "text", "text": unescape(text[done : match.start()]), "style": style}
            yield from elements
            done = match.end()
        if done < len(text):
            yield {"type": "text", "text": unescape(text[done:]), "style": style}

    def expand(self, node: Any) -> Any:
        """A copy of some blocks with each mrkdwn object turned into rich text."""
        if isinstance(node, list):
            return [self.expand(child) for child in cast(list[Any], node)]
        if not isinstance(node, dict):
            return node
        item = cast(Json, node)
        if item.get("type") == "mrkdwn":
            live = not item.get("verbatim")
            return self.parse(item["text"], names=live, urls=live)
        return {key: self.expand(value) for key, value in item.items()}

    def read(self, node: Json) -> str:
        """What a person reads in an expanded block or element. Buttons are listed apart."""
        children: list[Json] = node.get("elements", [])
        match node["type"]:
            case "text":
                return node["text"]
            case "plain_text":
                return unescape(node["text"])
            case "link":
                return node.get("text") or node["url"]
            case "user" | "usergroup" | "channel" as kind:
                id = str(node[f"{kind}_id"])
                return self.labels.get(id, ("#" if kind == "channel" else "@") + id)
            case "broadcast":
                return f"@{node['range']}"
            case "emoji":
                return f":{node['name']}:"
            case "date":
                return node.get("fallback") or str(node["timestamp"])
            case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
                return "".join(map(self.read, children))
            case "rich_text_list":
                return "\n".join(
                    "  " * node.get("indent", 0)
                    + (f"{number}. " if node["style"] == "ordered" else "• ")
                    + self.read(child)
                    for number, child in enumerate(children, node.get("offset", 0) + 1)
                )
            case "button":
                return ""
            case _:
                texts = [node[key] for key in ("text", "label", "hint") if key in node]
                return "\n".join(filter(None, map(self.read, [*texts, *node.get("fields", []), *children])))


def _angle(inside: str) -> Json:
    target, _, label = unescape(inside).partition("|")
    if target[0] == "@":
        return {"type": "user", "user_id": target[1:]}
    if target[0] == "#":
        return {"type": "channel", "channel_id": target[1:]}
    if target[0] != "!":
        return {"type": "link", "url": target, "text": label}
    match target[1:].split("^"):
        case ["subteam", id]:
            return {"type": "usergroup", "usergroup_id": id}
        case ["date", seconds, layout, *_] if seconds.isdecimal():
            return {"type": "date", "timestamp": int(seconds), "format": layout, "fallback": label}
        case [name] if name in BROADCASTS:
            return {"type": "broadcast", "range": name}
        case _:
            return {"type": "text", "text": f"<{label or target[1:]}>"}


def pings(expanded: list[Json]) -> frozenset[str]:
    keys = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}
    return frozenset(node[keys[node["type"]]] for node in walk(expanded) if node.get("type") in keys)


def has_link(expanded: list[Json]) -> bool:
    return any(node.get("type") == "link" and node["url"].startswith("http") for node in walk(expanded))
