"""The state of the made-up workspace and of the app installed in it. No I/O."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .loopback import Json
from .markup import BROADCASTS, Markup
from .records import Channel, File, Group, Message, Person, SlackError, View


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(5).upper()


class Workspace:
    team_id = "T0SANDBOX"
    enterprise_id = "E0SANDBOX"
    # Whether the app is installed across an organisation, whose token belongs to no one workspace.
    org_wide = False
    app_id = "A0SANDBOX"
    bot_id = "B0SANDBOX"
    bot_user_id = "U0SANDBOXBOT"

    def __init__(self, manifest: Json) -> None:
        features: Json = manifest.get("features", {})
        settings: Json = manifest.get("settings", {})
        self.scopes: set[str] = set(manifest.get("oauth_config", {}).get("scopes", {}).get("bot", []))
        self.events: set[str] = set(settings.get("event_subscriptions", {}).get("bot_events", []))
        self.commands: dict[str, Json] = {c["command"]: c for c in features.get("slash_commands", [])}
        self.interactive: bool = settings.get("interactivity", {}).get("is_enabled", False)
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.signing_secret = secrets.token_hex(16)
        self.url = ""
        self.request_urls: list[str] = []

        # Slack's own times, in seconds. Tests may shorten them.
        self.ack_seconds = 3.0
        self.trigger_seconds = 3.0
        self.response_url_seconds = 1800.0
        self.retry_delays: Sequence[float] = (1, 60, 300)

        self.violations: list[str] = []
        self.scopes_used: set[str] = set()
        self.events_used: set[str] = set()

        self.markup = Markup()
        self.people: dict[str, Person] = {}
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, Group] = {}
        self.files: dict[str, File] = {}
        self.views: dict[tuple[str, str], View] = {}
        self.watchers: set[asyncio.Event] = set()
        # Told of each message that is posted, edited or (with True) deleted.
        self.recorders: list[Callable[[Message, bool], None]] = []
        # Each message is filed under every query that finds it, so that no reading scans the workspace.
        self._shelves: defaultdict[tuple[str | None, ...], dict[str, Message]] = defaultdict(dict)
        self._clock = 0

        name = features.get("bot_user", {}).get("display_name")
        self.add_person(self.bot_user_id, name or manifest["display_information"]["name"], bot=True)

    def add_person(
        self,
        id: str,
        name: str,
        email: str | None = None,
        guest: bool = False,
        external: bool = False,
        bot: bool = False,
        timezone: str = "UTC",
    ) -> Person:
        person = self.people[id] = Person(id, name, email, guest, external, bot, timezone=timezone)
        self.markup.learn(id, f"@{name}", f"@{id}")
        for channel in self.channels.values():
            if channel.everyone:
                channel.members.add(id)
        return person

    def add_channel(
        self,
        id: str,
        name: str,
        members: Iterable[str] | None = None,
        private: bool = False,
        bot_is_member: bool = True,
    ) -> Channel:
        """Without `members`, everyone is in it, people added later too."""
        inside = set(self.people if members is None else members) - {self.bot_user_id}
        channel = self.channels[id] = Channel(id, name, inside, private, everyone=members is None)
        self.markup.learn(id, f"#{name}", f"#{id}|{name}")
        if bot_is_member:
            self.invite_bot(id)
        return channel

    def add_group(self, id: str, handle: str, members: Iterable[str]) -> Group:
        group = self.groups[id] = Group(id, handle, set(members))
        self.markup.learn(id, f"@{handle}", f"!subteam^{id}|@{handle}")
        return group

    def invite_bot(self, channel: str) -> None:
        self.channels[channel].members.add(self.bot_user_id)

    def dm(self, user: str) -> str:
        return self.direct(f"D{user}", user, self.bot_user_id)

    def dm_between(self, a: str, b: str) -> str:
        return self.direct("D" + "".join(sorted((a, b))), a, b)

    def direct(self, id: str, *members: str) -> str:
        # The id follows from the people, so that one stored by the bot still works after a restart.
        self.channels.setdefault(id, Channel(id, "directmessage", set(members), private=True, direct=True))
        return id

    def can_see(self, user: str, channel: Channel) -> bool:
        person = self.people[user]
        return user in channel.members or not (channel.private or person.guest or person.external)

    def team_of(self, user: str) -> str:
        return "T0ELSEWHERE" if self.people[user].external else self.team_id

    def need(self, scope: str) -> None:
        self.scopes_used.add(scope)
        if scope not in self.scopes:
            raise SlackError("missing_scope", scope, needed=scope, provided=",".join(sorted(self.scopes)))

    def messages(self, channel: str | None = None, thread_ts: str | None = None) -> list[Message]:
        """Oldest first, replies included. With `thread_ts`, that thread's replies only."""
        return list(self._shelves.get((channel, thread_ts), {}).values())

    def ephemerals(self, user: str) -> list[Message]:
        return list(self._shelves.get((user,), {}).values())

    def find(self, channel: str, ts: str, only_for: str | None = None) -> Message | None:
        return self._shelves.get((only_for,) if only_for else (channel, None), {}).get(ts)

    def latest(self, message: Message) -> Message:
        """The message as it is now."""
        current = self.find(message.channel, message.ts, message.only_for)
        if not current:
            raise LookupError(f"Message {message.ts} was deleted.")
        return current

    def modal(self, user: str) -> View | None:
        return self.views.get((user, "modal"))

    def home(self, user: str) -> View | None:
        return self.views.get((user, "home"))

    def next_ts(self) -> str:
        self._clock = max(self._clock + 1, time.time_ns() // 1000)
        return f"{self._clock // 10**6}.{self._clock % 10**6:06}"

    def post(self, channel: str, user: str, thread_ts: str | None = None, **content: Any) -> Message:
        if thread_ts and (parent := self.find(channel, thread_ts)):
            thread_ts = parent.thread_ts or parent.ts
        elif not self._shelves.get((channel, thread_ts)):
            thread_ts = None  # There is no such thread, so the message lands in the channel.
        content |= {"markup": self.markup, "audience": frozenset(self.channels[channel].members)}
        return self.shelve(Message(channel=channel, ts=self.next_ts(), thread_ts=thread_ts, user=user, **content))

    def reached(self, message: Message) -> set[str]:
        """The people whom a message notified: the reader of a DM, and the channel's members whom it mentioned."""
        channel, called = self.channels[message.channel], set(message.notified)
        inside = channel.members if message.audience is None else message.audience
        if channel.direct or called.intersection(BROADCASTS):
            called |= inside
        called.update(*(self.groups[id].members for id in message.notified if id in self.groups))
        return called.intersection(inside) - {message.user}

    def edit(self, message: Message, **content: Any) -> Message:
        original = message.original or message
        return self.shelve(replace(message, original=original, edits=message.edits + 1, **content))

    def delete(self, message: Message) -> None:
        for shelf in self._shelves_of(message):
            shelf.pop(message.ts, None)
        for record in self.recorders:
            record(message, True)
        self.changed()

    def shelve(self, message: Message) -> Message:
        for shelf in self._shelves_of(message):
            shelf[message.ts] = message
        for record in self.recorders:
            record(message, False)
        self.changed()
        return message

    def _shelves_of(self, message: Message) -> list[dict[str, Message]]:
        if message.only_for:
            return [self._shelves[message.only_for,]]
        return [self._shelves[c, t] for c in (None, message.channel) for t in {None, message.thread_ts}]

    def add_file(self, name: str, content: bytes | None = None) -> File:
        id = new_id("F")
        file = self.files[id] = File(id, name, f"{self.url}files/{id}", content, content is not None)
        return file

    def show(self, user: str, source: Json, id: str | None = None) -> View:
        view = self.views[user, source["type"]] = View(
            id=id or new_id("V"),
            hash=self.next_ts(),
            user=user,
            source=source,
            blocks=source["blocks"],
            markup=self.markup,
        )
        self.changed()
        return view

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher.set()

    def wire_message(self, message: Message) -> Json:
        bot, replies = self.people[message.user].bot, len(self._shelves.get((message.channel, message.ts), ()))
        fields: Json = {
            "type": "message",
            "user": message.user,
            "ts": message.ts,
            "team": self.team_of(message.user),
            "thread_ts": message.thread_ts or (replies and message.ts),
            "reply_count": replies,
            # Slack's composer sends what a person types twice: as text, and as rich text.
            "blocks": message.blocks or (not bot and message.text and message.expanded),
            "files": [file.in_message() for file in message.files],
            "bot_id": bot and self.bot_id_of(message.user),
            "bot_profile": bot and {"id": self.bot_id_of(message.user), "name": self.people[message.user].name},
            **message.extra,
        }
        return {"text": message.text} | {key: value for key, value in fields.items() if value}

    def bot_id_of(self, user: str) -> str:
        return self.bot_id if user == self.bot_user_id else f"B{user}"

    def wire_view(self, view: View, values: Json | None = None) -> Json:
        return {
            "private_metadata": "",
            "callback_id": "",
            **view.source,
            "id": view.id,
            "root_view_id": view.id,
            "hash": view.hash,
            "team_id": self.team_id,
            "app_id": self.app_id,
            "bot_id": self.bot_id,
            "state": {"values": values or {}},
        }
