"""What has been posted for a run and what is still to post.

A copy of a wait's own card is recorded as `card:WAIT:DESTINATION`, and one of a batch as
`batch:LIKENESS.WAIT.WAIT...:DESTINATION`.
"""

import json
import logging
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel

from ...agent.core.events import Event
from ...agent.core.state import Run
from ..journal.change import thread_command
from ..journal.errors import Unreadable
from ..journal.journal import StoredJournal
from ..journal.layout import FIELDS
from ..journal.notices import Note
from ..journal.queues import Lease
from ..journal.writer import ANY_VERSION, Writer
from ..redis.connection import Command

log = logging.getLogger("signoff")
# Long enough to fill in a form.
HOME_SECONDS = 900


class Posted(BaseModel, extra="allow"):
    """A message in Slack, and a digest of what it showed when we last wrote it.

    Fields that another release has added are kept, and written back with the rest.
    """

    channel: str
    ts: str
    thread: str | None = None
    digest: str = ""
    # For a card: the round of its wait that its readers were last notified of.
    round: str = ""
    # Sums up the part of the message that a click changes. An edit that leaves this the same is cosmetic, and can wait.
    stance: str = ""

    @property
    def place(self) -> tuple[str, str]:
        """The channel and thread for a reply to it."""
        return self.channel, self.thread or self.ts


T = TypeVar("T", Posted, Note, str)


@dataclass
class Mail:
    """A run with its messages. Only the holder of its lease on the mail queue changes them."""

    outbox: "Outbox"
    run_id: str
    lease: Lease | None = None
    version: int = 0
    run: Run | None = None
    # Set if the run exists but cannot be read.
    unreadable: Unreadable | None = None
    posted: dict[str, Posted] = field(default_factory=dict[str, Posted])
    notes: dict[str, Note] = field(default_factory=dict[str, Note])
    # Small facts that delivery keeps between visits, such as a turn that it has booked.
    memos: dict[str, str] = field(default_factory=dict[str, str])
    # The messages that this visit has drawn and sent, with none posted since that they might have to link to.
    fresh: set[str] = field(default_factory=set[str])
    # Changes that go to the store with the next write.
    unwritten: list[Command] = field(default_factory=list[Command])

    @property
    def status(self) -> Posted | None:
        return self.posted.get("status")

    def copies(self, name: str, stance: str | None = None, *, changed: bool = False) -> dict[str, Posted]:
        """A message's copies. With `stance`, those that show it or, if `changed`, those that do not.

        With `stance`, fresh copies are left out, since drawing them again would change nothing.
        """
        copies = {key: posted for key, posted in self.posted.items() if f"{key}:".startswith(f"{name}:")}
        if stance is None:
            return copies
        return {
            key: copy for key, copy in copies.items() if (copy.stance != stance) == changed and key not in self.fresh
        }

    async def record(self, name: str, posted: Posted | None, *, drawn: bool = False, at_once: bool = True) -> None:
        """`drawn` says that the message has just been made to show the run as it is.

        Without `at_once`, the record is lost in a crash. That suits an edit, since whoever takes over edits again.
        """
        if posted is None or name not in self.posted:
            self.fresh.clear()
        if drawn:
            self.fresh.add(name)
        await self._set(self.posted, "posted", name, posted, at_once=at_once)

    async def note(self, name: str, note: Note | None) -> None:
        await self._set(self.notes, "note", name, note)

    async def memo(self, name: str, value: object) -> None:
        if (text := None if value is None else str(value)) != self.memos.get(name):
            await self._set(self.memos, "memo", name, text)

    async def _set(self, held: dict[str, T], kind: str, name: str, value: T | None, *, at_once: bool = True) -> None:
        """Change a field here and in the store. A value of None erases it."""
        if value is None:
            held.pop(name, None)
        else:
            held[name] = value
        self.unwritten.append(self.outbox.setting(self.run_id, f"{kind}:{name}", value))
        if at_once:
            await self.outbox.write(self)


class Outbox:
    def __init__(self, store: Writer) -> None:
        self._store, self.connection = store, store.connection

    async def read(self, run_id: str, lease: Lease | None = None, *, with_run: bool = True) -> Mail:
        stored = await self.connection.command("HGETALL", self.connection.key("run", run_id))
        fields: dict[str, bytes] = {name.decode(): value for name, value in stored.items()}
        version = fields.get("version", b"0")
        mail = Mail(self, run_id, lease, int(version) if version.isdigit() else 0)
        journal = StoredJournal(self._store, run_id)
        try:
            if with_run:
                await journal.adopt([fields.get(name) for name in FIELDS])
                mail.run = journal.run
        except Unreadable as error:
            mail.unreadable = error
        # Notes are named by the version that wrote them, so this is the order in which they were written.
        names = (name for name in fields if name.startswith(("posted:", "note:", "memo:")))
        for name in sorted(names, key=lambda name: [part.zfill(12) for part in name.split(":")]):
            kind, _, rest = name.partition(":")
            try:
                if kind == "posted":
                    mail.posted[rest] = Posted.model_validate_json(fields[name])
                elif kind == "note":
                    mail.notes[rest] = Note.model_validate_json(fields[name])
                elif kind == "memo":
                    mail.memos[rest] = fields[name].decode()
            except ValueError:
                # A newer release's run is expected to have such fields, and is left to that release.
                if not (mail.unreadable and mail.unreadable.newer):
                    log.warning("The field %s cannot be read, and is left in the store", name, extra={"run": run_id})
        return mail

    async def events(self, run_id: str) -> list[Event]:
        journal = StoredJournal(self._store, run_id)
        return await journal.events() if await journal.read() else []

    async def posted(self, run_id: str, name: str) -> Posted | None:
        stored = await self.connection.command("HGET", self.connection.key("run", run_id), f"posted:{name}")
        return Posted.model_validate_json(stored) if stored else None

    def setting(self, run_id: str, name: str, value: Posted | Note | str | None) -> Command:
        """Sets one of the run's `posted:`, `note:` or `memo:` fields, or with None erases it."""
        key = self.connection.key("run", run_id)
        stored = value.model_dump_json(exclude_defaults=True) if isinstance(value, BaseModel) else value
        return ["HDEL", key, name] if stored is None else ["HSET", key, name, stored]

    async def write(self, mail: Mail) -> None:
        commands, mail.unwritten = mail.unwritten, []
        if commands:
            await self._store.write(mail.run_id, ANY_VERSION, commands, lease=mail.lease, patient=True)

    async def keep_thread(self, run: Run, channel: str, thread: str) -> None:
        """Let the requester's replies in this thread find the run."""
        kept = ["HSET", self.connection.key("run", run.id), "thread", f"{channel}:{thread}"]
        commands = [kept, thread_command(self.connection, run, channel, thread)]
        await self._store.write(run.id, ANY_VERSION, commands, patient=True)

    async def adopt(self, run_id: str, prefix: str, message: Posted) -> None:
        """Record a clicked message that we posted but never recorded, as after a crash, and have it updated."""
        key, cursor = self.connection.key("run", run_id), None
        while cursor != 0:
            cursor, found = await self.connection.command("HSCAN", key, cursor or 0, "MATCH", "posted:*", "COUNT", 1000)
            known = map(Posted.model_validate_json, found.values())
            if any((other.channel, other.ts) == (message.channel, message.ts) for other in known):
                return
        await self._tell_holder(run_id, f"posted:{prefix}:{message.channel}/{message.ts}", message.model_dump_json())

    async def recheck(self, run_id: str) -> None:
        """Have every message of the run written again, since an edit of ours may have undone a newer one."""
        await self._store.patiently(lambda: self._tell_holder(run_id, "memo:recheck", "0"))

    async def look_again(self, run_id: str) -> None:
        """Have the run visited, though it has not changed: who should hear of it may have."""
        await self._store.patiently(lambda: self._tell_holder(run_id, "memo:woken", "1"))

    async def _tell_holder(self, run_id: str, name: str, value: str) -> None:
        """Set a field without the lease. The version goes up, so a visit that is under way has to look again."""
        key = self.connection.key("run", run_id)
        command = ["HSET", key, name, value]
        while version := int(await self.connection.command("HGET", key, "version") or 0):
            if await self._store.write(run_id, (version, version + 1), [command], mail=True):
                return

    async def let_go(self, mail: Mail, again: float | None, *, cleared: bool = True) -> bool:
        """End a visit, unless the run has changed since it was read.

        `again` is when to come back. `cleared` erases the strikes, since the visit has shown the run to be harmless.
        """
        lease = mail.lease
        assert lease is not None
        due, member = self.connection.key("due"), f"mail:{lease.run_id}"
        commands: list[Command] = [["ZREM", due, member] if again is None else ["ZADD", due, again, member]]
        if cleared and lease.strikes:
            commands.append(["HDEL", self.connection.key("run", lease.run_id), lease.queue.strikes_field])
        versions, commands = (mail.version, mail.version), [*commands, *mail.unwritten]
        if await self._store.write(lease.run_id, versions, commands, lease=lease, letting_go=True, patient=True):
            return True
        await self.write(mail)
        return False

    async def keep_home(self, person: str, view: dict[str, Any]) -> None:
        await self.connection.command("SET", self.connection.key("home", person), json.dumps(view), "EX", HOME_SECONDS)

    async def home(self, person: str) -> dict[str, Any] | None:
        """The Home tab that this person was last shown, if that was recently."""
        stored = await self.connection.command("GET", self.connection.key("home", person))
        return json.loads(stored) if stored else None

    async def forget_homes(self) -> None:
        """Delete every kept Home tab, since any may quote a run that is being deleted. Each is drawn afresh."""
        keys, cursor = [self.connection.key("home", "")], b"0"
        while (cursor := await self.connection.script("slack/forget_homes", keys, cursor)) != b"0":
            pass


class Card(NamedTuple):
    """What all the copies of one card show."""

    waits: tuple[int, ...]
    # For a batch: what its waits had in common when it was posted.
    like: str = ""

    def __str__(self) -> str:
        return f"batch:{self.like}.{'.'.join(map(str, self.waits))}" if self.like else f"card:{self.waits[0]}"

    @classmethod
    def named(cls, name: str) -> Self | None:
        match name.split(":"):
            case ["card", wait, *_]:
                return cls((int(wait),))
            case ["batch", listed, *_]:
                like, *waits = listed.split(".")
                return cls(tuple(map(int, waits)), like)
            case _:
                return None


def posted_cards(mail: Mail) -> list[Card]:
    """In the order in which they were first posted."""
    names = sorted(mail.posted, key=lambda name: float(mail.posted[name].ts))
    return list(dict.fromkeys(filter(None, map(Card.named, names))))


def latest_cards(mail: Mail) -> dict[int, Card]:
    """For each wait, the card that it is on now. One that has left a batch is on a later card."""
    return {wait: card for card in posted_cards(mail) for wait in card.waits}


def copies_by_wait(mail: Mail) -> dict[int, dict[str, Posted]]:
    """For each wait, the copies of the card that it is on now, by the names that they are recorded under."""
    latest = latest_cards(mail)
    copies = {card: mail.copies(str(card)) for card in set(latest.values())}
    return {wait: copies[card] for wait, card in latest.items()}
