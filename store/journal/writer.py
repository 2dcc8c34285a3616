"""The one conditional write, with the connection, queues and audit trail that it writes to."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from ...agent.core import events as ev
from ...agent.core.errors import LeaseLost, Moved
from ...agent.core.state import Run
from ..audit.trail import Audit
from ..oversight.freezes import StoredFreezes
from ..redis.connection import Command, Connection, Unavailable
from ..redis.replication import Receipt, Replication
from .errors import AlreadyTaken, Unreadable
from .queues import Lease, Queue

log = logging.getLogger("signoff")
T = TypeVar("T")
# For a write that leaves the journal as it is, and so holds at whatever version the run has.
ANY_VERSION = ("", "")
# How long we remember that a message has acted. Slack goes on redelivering an event for up to a day.
MESSAGE_SECONDS = 2 * 86_400


class Writer:
    def __init__(
        self, url: str, namespace: str = "signoff", lease_seconds: float = 30, replicas: int | None = None
    ) -> None:
        self.connection = Connection(url, namespace)
        self.replication = Replication(self.connection, replicas)
        self.audit = Audit(self.connection)
        self.freezes = StoredFreezes(self.connection, self.audit)
        self.work = Queue(self.connection, "work", lease_seconds)
        self.mail = Queue(self.connection, "mail", lease_seconds)
        # Told of each write that this process makes, for logs and metrics.
        self.observers: list[Callable[[Run, list[ev.Event]], None]] = []

    async def prepare(self) -> None:
        await self.work.prepare()
        await self.mail.prepare()

    async def close(self) -> None:
        await self.connection.close()

    async def write(
        self,
        run_id: str,
        versions: tuple[int | str, int | str],
        commands: Sequence[Command],
        *,
        lease: Lease | None = None,
        letting_go: bool = False,
        work: bool = False,
        mail: bool = False,
        patient: bool = False,
        offer: Lease | None = None,
        message: str | None = None,
        pins: Mapping[str, int] | None = None,
        receipt: Receipt | None = None,
    ) -> bool:
        """Run commands and go from one version to the next. False if the run is at another. See commit.lua.

        `message` names the Slack message that causes the write. Each causes one write, to whichever run.
        `receipt` is for a write that replicas are to confirm, and is given the server's list of them.
        """
        keys = [self.connection.key("run", run_id), self.work.key, self.mail.key]
        if message:
            keys.append(mark := self.connection.key("taken", message))
            commands = [*commands, ["SET", mark, run_id, "EX", MESSAGE_SECONDS]]
        words = [word for command in commands for word in (len(command), *command)]
        write_id, token = secrets.token_urlsafe(6), lease.token if lease else ""

        async def send() -> bytes | list[bytes]:
            try:
                return await self.connection.script(
                    "journal/commit",
                    keys,
                    *words,
                    run_id=run_id,
                    write_id=write_id,
                    read_version=str(versions[0]),
                    next_version=str(versions[1]),
                    held=lease.queue.name if lease else "",
                    lease=token,
                    letting_go=letting_go,
                    wake={"work": work, "mail": mail},
                    offer=offer.token if offer else "",
                    pins={self.connection.key(key): version for key, version in (pins or {}).items()},
                    replication=receipt is not None and self.replication.replicas is None,
                )
            except Unavailable as error:
                Unreadable.raise_if_cause(run_id, error)
                raise

        try:
            result = await (self.patiently(send) if patient else send())
        except Unavailable as first:
            # The write's id makes a repeat safe, and a repeat is how to learn whether the first one landed.
            try:
                result = await send()
            except Unavailable as second:
                second.certain &= first.certain
                raise
        if isinstance(result, list):
            assert receipt is not None
            result, receipt.info = result
        if result == b"lost":
            raise LeaseLost
        if result == b"moved":
            raise Moved
        if result == b"taken":
            raise AlreadyTaken
        if offer and result not in (b"done", b"stale"):
            offer.entry = result.decode()
        return result != b"stale"

    async def has_taken(self, message: str) -> bool:
        """Whether this Slack message has caused a write."""
        return bool(await self.connection.command("EXISTS", self.connection.key("taken", message)))

    async def patiently(self, operation: Callable[[], Awaitable[T]]) -> T:
        """Keep trying while Redis is away. A worker has results in hand that exist nowhere else."""
        delay = 0.05
        while True:
            try:
                return await operation()
            except Unavailable as error:
                if delay == 0.05:
                    log.warning("Waiting for Redis: %s", error)
                await asyncio.sleep(delay)
                delay = min(delay * 2, 1)

    def announce(self, run: Run, version: int, events: list[ev.Event]) -> None:
        """Tell the observers of a write. A holder in this process is told too, sooner than a renewal would."""
        if lease := self.work.held.get(run.id):
            lease.hear(version)
        for observer in self.observers:
            observer(run, events)
