"""The things in a workspace. Messages and views are snapshots: an edit makes a new one."""

import mimetypes
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .loopback import Json
from .markup import Markup, has_link, pings, unescape, walk


class SlackError(Exception):
    """An `ok: false` answer."""

    def __init__(self, code: str, detail: str = "", **extra: object) -> None:
        super().__init__(f"{code} ({detail})" if detail else code)
        self.code, self.detail, self.extra = code, detail, extra


class Suggestion(NamedTuple):
    """A request that the page offers in one click. A `draft` is put in the box to be filled in, not sent."""

    label: str
    text: str
    about: str = ""
    draft: bool = False
    # A channel in whose first thread it is sent.
    thread_in: str | None = None
    # A channel to which it is sent as it stands, with no mention of the app.
    channel: str | None = None
    # Who sends it, if not the workspace's first person.
    sender: str | None = None


@dataclass
class Person:
    id: str
    name: str
    email: str | None = None
    guest: bool = False
    external: bool = False
    bot: bool = False
    deleted: bool = False
    timezone: str = "UTC"

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", ".")


@dataclass
class Channel:
    id: str
    name: str
    members: set[str]
    private: bool = False
    direct: bool = False
    everyone: bool = False
    archived: bool = False


@dataclass
class Group:
    id: str
    handle: str
    members: set[str]


@dataclass
class File:
    id: str
    name: str
    url: str
    content: bytes | None = field(default=None, repr=False)
    complete: bool = False
    # Slack describes a file from another organisation only to an app that asks files.info.
    withheld: bool = False

    def in_message(self) -> Json:
        stub = {"id": self.id, "mode": "file_access", "file_access": "check_file_info", "created": 0, "user": ""}
        return stub if self.withheld else self.wire()

    def wire(self) -> Json:
        sniffed = "application/octet-stream" if b"\0" in (self.content or b"")[:1024] else "text/plain"
        return {
            "id": self.id,
            "name": self.name,
            "title": self.name,
            "mimetype": mimetypes.guess_type(self.name)[0] or sniffed,
            "filetype": self.name.rpartition(".")[2],
            "mode": "hosted",
            "file_access": "visible",
            "size": len(self.content or b""),
            "url_private": self.url,
            "url_private_download": self.url,
        }


@dataclass(frozen=True, kw_only=True)
class Surface:
    blocks: list[Json] = field(repr=False)
    markup: Markup = field(repr=False, compare=False)

    @cached_property
    def expanded(self) -> list[Json]:
        return self.markup.expand(self.blocks)

    @cached_property
    def shown(self) -> str:
        """The text as a person reads it: no formatting marks, entities or button labels."""
        return "\n".join(filter(None, map(self.markup.read, self.expanded)))

    @cached_property
    def controls(self) -> list[tuple[str, str, Json]]:
        """Each button's label, block id and element."""
        return [
            (unescape(node["text"]["text"]), block["block_id"], node)
            for block in self.blocks
            for node in walk(block)
            if node.get("type") == "button"
        ]

    @property
    def buttons(self) -> list[str]:
        return [label for label, _, _ in self.controls]


@dataclass(frozen=True, kw_only=True)
class Message(Surface):
    channel: str
    ts: str
    thread_ts: str | None
    user: str
    text: str
    only_for: str | None = None
    files: tuple[File, ...] = ()
    options: Json = field(repr=False)
    original: "Message | None" = field(default=None, repr=False)
    edits: int = 0
    # More fields for its payload, such as `attachments`. One that is None is taken out.
    extra: Json = field(default_factory=dict[str, Any], repr=False)
    # Who was in the channel when it was posted, if that is known.
    audience: frozenset[str] | None = field(default=None, repr=False)

    @cached_property
    def _text(self) -> Json:
        parse = self.options.get("parse")
        names = parse == "full" or bool(self.options.get("link_names"))
        styles = self.options.get("mrkdwn", True)
        return self.markup.parse(self.text, names=names, urls=parse != "none", styles=styles)

    @cached_property
    def expanded(self) -> list[Json]:
        return self.markup.expand(self.blocks) or [self._text]

    @cached_property
    def pings(self) -> frozenset[str]:
        """Whom this text and these blocks mention: user ids, group ids, here, channel, everyone."""
        return pings([self._text, *self.expanded])

    @property
    def addressed(self) -> frozenset[str]:
        """Whom the notification text mentions, leaving out those who are only named in the blocks."""
        return pings([self._text])

    @property
    def notified(self) -> frozenset[str]:
        """The pings that had an effect. An edit notifies nobody, nor does a mention of someone outside the channel."""
        pings, inside = (self.original or self).pings, self.audience
        return pings if inside is None else frozenset(id for id in pings if id in inside or id[0] not in "UW")

    @property
    def unfurls(self) -> bool:
        allowed = self.options.get("unfurl_links", True) or self.options.get("unfurl_media", True)
        return allowed and has_link([self._text, *self.expanded])


@dataclass(frozen=True, kw_only=True)
class View(Surface):
    id: str
    hash: str
    user: str
    source: Json = field(repr=False)
    block_errors: dict[str, str] = field(default_factory=dict[str, str])

    @property
    def title(self) -> str:
        return unescape(self.source["title"]["text"]) if "title" in self.source else "Home"

    @property
    def inputs(self) -> dict[str, Json]:
        """The input blocks by label."""
        return {unescape(block["label"]["text"]): block for block in self.blocks if block["type"] == "input"}

    @property
    def errors(self) -> dict[str, str]:
        """What the last submission got wrong, by the field's label."""
        labels = {block["block_id"]: label for label, block in self.inputs.items()}
        return {labels.get(id, id): error for id, error in self.block_errors.items()}
