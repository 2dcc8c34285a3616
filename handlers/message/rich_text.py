"""All that a Slack message shows beyond its `text`: blocks, tables, forwarded messages and attachments. Pure.

The result is Slack's wire text, so that mentions and links are spelled out in one place, by typed_text.py.
Slack keeps adding kinds of block, so one that is unknown here is read by the fields that the known ones share.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, cast

from ...cards.kit.text import escape
from ...slack_api.web_client import Json

# The fields of a block or element that people see, in reading order.
_SHOWN = (
    *("label", "title", "subtitle", "caption", "text", "body", "description", "details", "output", "fields"),
    *("elements", "element", "blocks", "child_blocks", "tasks", "sources", "hero_image", "accessory", "actions"),
)
# These show nothing that could be part of a request.
_WORDLESS = ("divider", "actions", "context_actions", "input")
_MENTIONS = {
    "user": "<@{user_id}>",
    "canvas_user_mention": "<@{user_id}>",
    "channel": "<#{channel_id}>",
    "usergroup": "<!subteam^{usergroup_id}>",
    "broadcast": "<!{range}>",
    "emoji": ":{name}:",
}
# Slack ends a message with this when an app sends it for a person. It is not among their words.
_SENT_USING = re.compile(r"\*Sent using\* <@[^<>]+>\s*$")
_NO_PREVIEW = "[no preview available]"


@dataclass
class Content:
    # What the sender typed.
    typed: str = ""
    # Whatever else the message shows.
    more: str = ""
    files: list[Json] = field(default_factory=list[Json])
    # What it shows that cannot be put in words, each as a phrase such as "the image Latency".
    unread: list[str] = field(default_factory=list[str])


def content_of(message: Json) -> Content:
    reader = _Reader()
    parts = [part for part in reader.parts(message) if not _SENT_USING.match(part)]
    # An app may send blocks and no text. Their first part then stands for what was typed.
    typed = _SENT_USING.sub("", message.get("text") or "") or (parts.pop(0) if parts else "")
    parts += map(reader.attachment, _objects(message.get("attachments")))
    files = {file.get("id"): file for file in [*reader.files, *_objects(message.get("files"))]}
    with_enclosures = [each for file in files.values() for each in (file, *enclosures(file))]
    return Content(typed, _join(parts, "\n\n"), with_enclosures, reader.unread)


def enclosures(file: Json) -> list[Json]:
    """What is attached to an e-mail, in the shape of Slack's other files."""
    attached = _objects(file.get("attachments")) if file.get("filetype") == "email" else []
    return [{**each, "name": each.get("filename"), "url_private": each.get("url")} for each in attached]


class _Reader:
    def __init__(self) -> None:
        self.files: list[Json] = []
        self.unread: list[str] = []

    def parts(self, message: Json) -> list[str]:
        """The parts of a message's blocks that its text does not repeat."""
        parts: list[str] = []
        for block in _objects(message.get("blocks")):
            kind, unread = block.get("type"), len(self.unread) + len(self.files)
            read = [self.read(part) for part in _objects(block.get("elements") if kind == "rich_text" else [block])]
            if not any(read) and kind not in (*_WORDLESS, "rich_text") and unread == len(self.unread) + len(self.files):
                self.unread.append(f"a block of the kind {kind}")
            parts += read
        known = _gist(message.get("text") or "")
        # Drop the parts that the text repeats. With no text, keep them all: `_gist` would reduce a "?" to nothing.
        return [p for p in parts if p and not (message.get("text") and all(_gist(n) in known for n in p.split("\n")))]

    def read(self, node: Any) -> str:
        if isinstance(node, list):
            return _join([self.read(child) for child in cast(list[Any], node)])
        if not isinstance(node, dict):
            return escape(node) if isinstance(node, str) else ""
        item = cast(Json, node)
        match item.get("type"):
            case "mrkdwn" | "plain_text":
                return item.get("text") or ""
            case "rich_text_section":
                return self._inline(item)
            case "rich_text_quote":
                return _quoted(self._inline(item))
            case "rich_text_preformatted":
                return f"```\n{self._inline(item)}\n```"
            case "rich_text_list":
                indent, ordered = "    " * (item.get("indent") or 0), item.get("style") == "ordered"
                entries = enumerate(_objects(item.get("elements")), (item.get("offset") or 0) + 1)
                return _join([f"{indent}{f'{n}.' if ordered else '•'} {self.read(entry)}" for n, entry in entries])
            case "table" | "data_table":
                rows: list[list[Any]] = item.get("rows") or []
                lines = ("| " + " | ".join(map(self._cell, row)) + " |" for row in rows)
                return _join([self.read(item.get("caption")), *lines])
            case "data_visualization":
                return _join([self.read(item.get("title")), escape(json.dumps(item.get("chart"), ensure_ascii=False))])
            case "raw_number":
                return escape(str(item.get("text") or item.get("value", "")))
            case "image":
                return self._image(item)
            case "file":
                self.files.append(item.get("file") or {"id": item.get("file_id"), "file_access": "check_file_info"})
                return ""
            case "button" if not item.get("url"):
                return ""
            case _:
                words = self.read([item.get(name) for name in _SHOWN])
                return _linked(words, item.get("url") or item.get("title_url") or item.get("video_url"))

    def _inline(self, section: Json) -> str:
        return "".join(map(self._word, _objects(section.get("elements"))))

    def _word(self, element: Json) -> str:
        kind = str(element.get("type"))
        if kind in _MENTIONS:
            return re.sub(r"{(\w+)}", lambda name: str(element.get(name[1], "")), _MENTIONS[kind])
        if kind == "date":
            return f"<!date^{element.get('timestamp')}^{{date}}>"
        words = escape(str(element.get("text") or element.get("label") or element.get("value") or ""))
        style: Json = element.get("style") or {}
        # Of the styles, only this one changes what the words mean.
        words = f"~{words}~" if words and style.get("strike") else words
        # A mention of a message, list or record may have no address, and then only its ids say which it is.
        ids = [escape(str(value)) for name, value in element.items() if name.endswith(("_id", "_ts", "_channel"))]
        return _linked(words, element["url"]) if element.get("url") else _join([words, *ids], " ")

    def _cell(self, cell: Any) -> str:
        return " ".join(self.read(cell).split()).replace(" | ", r" \| ")

    def _image(self, image: Json) -> str:
        hosted: Json = image.get("slack_file") or {}
        if "id" in hosted:
            self.files.append({"id": hosted["id"], "file_access": "check_file_info"})
            return ""
        # Any other image is at an address of the sender's choosing, which is never fetched.
        about = image.get("alt_text") or "without a description"
        self.unread.append(f"the image {about}")
        return f"[Image {_linked(escape(about), image.get('image_url') or hosted.get('url'))}]"

    def attachment(self, attachment: Json) -> str:
        """A forwarded message, pasted cells, a link's preview, or what an app attaches."""
        get = attachment.get
        self.files += _objects(get("files"))
        forwarded = _objects([shared.get("message") for shared in _objects(get("message_blocks"))])
        blocks = [block for holder in (attachment, *forwarded) for block in _objects(holder.get("blocks"))]
        title = _linked(get("title") or "", get("title_link"))
        fields = [_join([field.get("title"), field.get("value")], ": ") for field in _objects(get("fields"))]
        body = [get("pretext"), title, get("text"), *fields, *self.parts({"text": get("text"), "blocks": blocks})]
        body += [
            _linked(action.get("text") or "", action["url"]) for action in _objects(get("actions")) if action.get("url")
        ]
        body += map(self.attachment, _objects(get("attachments")))
        address = get("from_url") or get("original_url")
        if get("image_url") and not address:
            body.append(self._image({"image_url": get("image_url"), "alt_text": get("title")}))
        words = _join(body) or (get("fallback") or "").replace(_NO_PREVIEW, "")
        if get("is_share") or get("is_msg_unfurl"):
            author = f"<@{get('author_id')}>" if get("author_id") else get("author_name")
            source = [author and f"from {author}", get("channel_id") and f"in <#{get('channel_id')}>"]
            heading = _join(["Forwarded message", *source, address and f"({_linked('', address)})"], " ")
            if not words and not get("files"):
                self.unread.append("a forwarded message")
            return f"{heading}:\n{_quoted(words)}"
        if address:
            return words and f"Preview of {_linked('', address)}:\n{_quoted(words)}"
        return _join([get("author_name"), words, get("footer")])


def _objects(value: Any) -> list[Json]:
    return [item for item in cast(list[Any], value) if isinstance(item, dict)] if isinstance(value, list) else []


def _join(parts: list[Any], between: str = "\n") -> str:
    return between.join(str(part) for part in parts if part)


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.splitlines())


def _linked(words: str, url: str | None) -> str:
    if not url:
        return words
    return (
        f"<{escape(url)}|{words}>"
        if words and not re.search(r"[<>]", words)
        else _join([words, f"<{escape(url)}>"], " ")
    )


def _gist(wire: str) -> str:
    """Only the letters and digits, which are the same in a message's text and in its rich text."""
    targets = re.sub(r"<(!date\^\d+|[^<>|]*+)[^<>]*+>", r"\1", re.sub(r"(?m)^[ \t]*\d+\. ", "", wire))
    return re.sub(r"&(?:amp|lt|gt);|[\W_]", "", targets)
