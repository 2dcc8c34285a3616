"""What people wrote in a thread before a message to us, for an agent with `thread_history`."""

import asyncio
from collections.abc import Callable
from decimal import Decimal

from ...agent.core.events import Thread, ThreadMessage
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json, Slack, SlackFailure
from ..shared import typed_text
from . import attachments
from .rich_text import content_of

MOST_PAGES = 10
MESSAGE_CHARS = 8_000
THREAD_CHARS = 100_000
_HISTORY_SCOPES = ("channels:history", "groups:history")
# Other subtypes are Slack's own notices, such as the stub of a deleted message.
WRITTEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")


async def read(backend: Backend, event: Json, most: int, since: str, skip: Callable[[str], bool]) -> Thread | None:
    """The first message and the newest ones, up to the event's. Raises `SlackFailure`.

    `since` is how far the run has read already. `skip` says, of a timestamp, whether the run has taken that message.
    """
    us = backend.slack.identity
    messages = [
        message
        for message in await _fetch(backend.slack, event, since)
        if Decimal(since or 0) < Decimal(message["ts"]) < Decimal(event["ts"])
        and message.get("subtype") in WRITTEN
        and message.get("user") != us["user_id"]
        and message.get("bot_id", "") != us.get("bot_id")
        and not skip(message["ts"])
    ]
    if not messages:
        return None
    first = [messages.pop(0)] if messages[0]["ts"] == event["thread_ts"] else []
    # The first message, then the newest first, so that the limits drop the oldest replies.
    chosen = [*first, *reversed(messages)][:most]
    kept: list[ThreadMessage] = []
    room = THREAD_CHARS
    for message in await _in_words(backend, chosen):
        if (room := room - len(message.text)) >= 0:
            kept.append(message)
    left_out = len(first) + len(messages) - len(kept)
    return Thread(messages=sorted(kept, key=lambda message: message.at), left_out=left_out, until=event["ts"])


async def _fetch(slack: Slack, event: Json, since: str) -> list[Json]:
    channel, cursor = event["channel"], None
    if not channel.startswith("D") and slack.scopes is not None and slack.scopes.isdisjoint(_HISTORY_SCOPES):
        raise SlackFailure("missing_scope")
    # The thread's first message heads every page.
    found: dict[str, Json] = {}
    span = {"oldest": since or None, "latest": event["ts"], "limit": 999}
    for _ in range(MOST_PAGES):
        page = await slack.call("conversations.replies", channel=channel, ts=event["thread_ts"], cursor=cursor, **span)
        found |= {message["ts"]: message for message in page["messages"]}
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return [found[ts] for ts in sorted(found, key=Decimal)]
    raise SlackFailure("thread_too_long")


async def _in_words(backend: Backend, messages: list[Json]) -> list[ThreadMessage]:
    contents = [content_of(message) for message in messages]
    wires = ["\n\n".join(filter(None, (content.typed, content.more))) for content in contents]
    authors = " ".join(f"<@{message['user']}>" for message in messages if message.get("user"))
    labels, read_files = await asyncio.gather(
        backend.directory.labels(typed_text.mentioned(" ".join([authors, *wires]))),
        attachments.read(backend.slack, [file for content in contents for file in content.files]),
    )
    files, found = iter(read_files), list[ThreadMessage]()
    for message, content, wire in zip(messages, contents, wires, strict=True):
        own = [next(files) for _ in content.files]
        text = attachments.after(typed_text.as_typed(wire, labels), own)
        if len(text) > MESSAGE_CHARS:
            text = f"{text[:MESSAGE_CHARS]}\n[Cut here, of {len(text):,} characters.]"
        author = message.get("user") or message.get("bot_id") or ""
        name = labels.get(author, "").removeprefix("@") or bot_name(message)
        attached = [file.attachment for file in own if file.attachment]
        found.append(ThreadMessage(author=author, name=name, text=text, at=float(message["ts"]), files=attached))
    return found


def bot_name(message: Json) -> str:
    profile: Json = message.get("bot_profile") or {}
    return message.get("username") or profile.get("name") or ""
