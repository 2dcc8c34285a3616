"""Drives the runs that the work queue gives it, and sets aside those that would do harm."""

import asyncio
import logging

from ..agent import clock, decisions
from ..agent.driver import Driver
from ..agent.scope import Host
from ..store.connection import Command
from ..store.journal import StoredJournal, Unreadable
from ..store.notes import Note
from ..store.queues import Lease
from ..store.runs import Store
from .consumer import Consumer

log = logging.getLogger("signoff")
CAPACITY = 1_000
# After this many of its workers have died with no progress made, a run is tried apart from other such runs,
# so that the one to blame is told from those that merely shared its process.
SUSPECT = 2
GUILTY = 5
NEWER_FORMAT_SECONDS = 60


class Worker:
    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._consumer = Consumer(store.work, self._handle, CAPACITY)
        self._drivers: set[Driver] = set()
        self._dock = asyncio.Lock()

    def start(self) -> None:
        self._consumer.start()

    async def stop(self, grace: float) -> None:
        """Let running tools finish, and hand everything else over."""
        for driver in self._drivers:
            driver.drain()
        await self._consumer.stop(grace)

    async def _handle(self, lease: Lease) -> None:
        journal = StoredJournal(self._store, lease.run_id, lease)
        try:
            await journal.adopt(lease.fields)
            if not lease.abandoned:
                await self._drive(journal)
            elif lease.strikes < SUSPECT:
                await self._strike(lease)
                await self._drive(journal)
            else:
                await self._try_suspect(lease, journal)
        except Unreadable as error:
            await self._set_aside(lease, error)

    async def _drive(self, journal: StoredJournal) -> None:
        driver = Driver(self._host, journal)
        self._drivers.add(driver)
        if not self._consumer.taking:
            driver.drain()
        try:
            await driver.drive()
        finally:
            self._drivers.discard(driver)

    async def _strike(self, lease: Lease) -> None:
        lease.strikes += 1
        words = ("HSET", self._store.connection.key("run", lease.run_id), "strikes", lease.strikes)
        await self._store.patiently(lambda: self._store.connection.command(*words))

    async def _try_suspect(self, lease: Lease, journal: StoredJournal) -> None:
        async with self._dock:
            await self._strike(lease)
            if lease.strikes >= GUILTY:
                why = f"This run was set aside, because {lease.strikes} workers in a row died while they held it."
                await journal.commit(lambda run, now: decisions.fail(run, why))
            driving = asyncio.create_task(self._drive(journal))
            try:
                await asyncio.wait([driving], timeout=lease.seconds)
            except asyncio.CancelledError:
                driving.cancel()
                raise
        await driving

    async def _set_aside(self, lease: Lease, error: Unreadable) -> None:
        """Say so once and let go, changing nothing of the run. One of a newer format is offered again later."""
        log.error("%s", error, extra={"run": lease.run_id})
        connection = self._store.connection
        key, note = connection.key("run", lease.run_id), Note(kind="aside", text=str(error)).model_dump_json()
        commands: list[Command] = []
        if await connection.command("HSETNX", key, "aside", 1):
            commands.append(["HSET", key, "note:aside", note])
        if error.newer:
            commands.append(["ZADD", connection.key("due"), clock.now() + NEWER_FORMAT_SECONDS, f"work:{lease.run_id}"])
        version = await connection.command("HGET", key, "version") or b"0"
        await self._store.write(lease.run_id, (version, version), commands, lease=lease, letting_go=True, mail=True)
