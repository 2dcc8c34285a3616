"""The two queues, of runs to drive and of runs to show in Slack, and leases on their entries."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import JsonValue

from ...agent.core.errors import LeaseLost
from ...agent.core.events import Event
from ..redis.connection import Connection, Unavailable

log = logging.getLogger("signoff")
QueueName = Literal["work", "mail"]
BLOCK_MS = 1000


@dataclass
class Lease:
    queue: "Queue"
    run_id: str
    entry: str
    token: str
    # Its last holder stopped renewing, and so has probably died.
    abandoned: bool
    # How many holders in a row have done that, with no progress between.
    strikes: int
    # The run's `layout.FIELDS` when the lease was taken.
    fields: Sequence[bytes | None]
    # The token that this one has fenced out.
    replaces: str = ""
    # The run's events, if this process queued it and had them in memory. That saves reading them.
    events: list[Event] | None = None
    # The newest version of the run that we have word of.
    version: int = 0
    lost: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    # Set once this process has stopped working under it.
    over: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def seconds(self) -> float:
        return self.queue.lease_seconds

    def hear(self, version: int) -> None:
        """Take word of the run's present version. A negative one means that the lease is lost."""
        if version < 0 or version > self.version:
            self.lost, self.version = self.lost or version < 0, max(version, self.version)
            self.changed.set()

    async def confirm(self) -> None:
        await self.queue.renew([self])
        if self.lost:
            raise LeaseLost


class Taker(Protocol):
    """This process's consumer of a queue."""

    @property
    def has_room(self) -> bool: ...

    def begin(self, lease: Lease) -> None: ...


class Queue:
    """A Redis stream with one consumer group. A lease runs out when its entry has been idle for the lease time."""

    def __init__(self, connection: Connection, name: QueueName, lease_seconds: float) -> None:
        self._connection, self.name, self.lease_seconds = connection, name, lease_seconds
        self.key = connection.key(name)
        self.strikes_field = "strikes" if name == "work" else f"{name}:strikes"
        self._run_prefix = connection.key("run", "")
        self._cursor = "0-0"
        self.held: dict[str, Lease] = {}
        self.taker: Taker | None = None

    async def prepare(self) -> None:
        try:
            await self._connection.command("XGROUP CREATE", self.key, "signoff", "0", "MKSTREAM")
        except Unavailable as error:
            if "BUSYGROUP" not in str(error):
                raise

    async def take_new(self, most: int) -> list[Lease]:
        """Wait up to a second for entries that nobody has had."""
        # All replicas read under one consumer name, so a dead one leaves no name behind in Redis.
        # It is the lease's token that tells holders apart.
        reading = ["GROUP", "signoff", "any", "COUNT", most, "BLOCK", BLOCK_MS, "STREAMS", self.key, ">"]
        try:
            found = await self._connection.command("XREADGROUP", *reading)
        except Unavailable as error:
            if "NOGROUP" not in str(error):
                raise
            await self.prepare()
            return []
        new: list[JsonValue] = []
        for entry, fields in found[0][1] if found else ():
            run_id = fields.pop(b"run", b"").decode()
            if fields:
                unknown = b", ".join(fields).decode(errors="replace")
                log.warning("A %s queue entry has unknown fields: %s", self.name, unknown, extra={"run": run_id})
            new.append({"entry": entry.decode(), "run_id": run_id})
        return (await self._take(new=new))[1] if new else []

    async def take_abandoned(self, most: int) -> list[Lease]:
        search: JsonValue = {"lease_ms": int(self.lease_seconds * 1000), "cursor": self._cursor, "most": most}
        self._cursor, leases = await self._take(abandoned=search)
        return leases

    async def _take(self, **which: JsonValue) -> tuple[str, list[Lease]]:
        token = secrets.token_hex(8)
        cursor, *taken = await self._script("journal/take", token=token, strikes_field=self.strikes_field, **which)
        leases = [
            Lease(self, run.decode(), entry.decode(), token, bool(abandoned), strikes, fields, old.decode())
            for run, entry, abandoned, strikes, fields, old in taken
        ]
        return cursor.decode(), leases

    async def renew(self, leases: list[Lease]) -> None:
        """Extend these leases, and tell their holders of any news."""
        held: JsonValue = [{"run_id": lease.run_id, "token": lease.token, "entry": lease.entry} for lease in leases]
        versions = await self._script("journal/renew", leases=held)
        for lease, version in zip(leases, versions, strict=True):
            lease.hear(version)

    async def _script(self, name: str, **named: JsonValue) -> Any:
        return await self._connection.script(name, [self.key], run_prefix=self._run_prefix, queue=self.name, **named)

    async def oldest(self) -> tuple[int, float | None]:
        """How many runs are queued or held, and when the oldest that nobody has taken was queued."""
        groups = await self._connection.command("XINFO GROUPS", self.key)
        after = b"(" + groups[0]["last-delivered-id"]
        first = await self._connection.command("XRANGE", self.key, after, "+", "COUNT", 1)
        length = await self._connection.command("XLEN", self.key)
        return length, int(first[0][0].split(b"-")[0]) / 1000 if first else None
