"""Drives the runs that the work queue gives it, and sets aside those that would do harm."""

import logging

from ...agent.core import decisions
from ...agent.runtime.driver import Driver
from ...agent.runtime.host import Host
from ...store.journal import set_aside
from ...store.journal.errors import Unreadable
from ...store.journal.journal import StoredJournal
from ...store.journal.queues import Lease
from ...store.runs import Store
from ..leases.consumer import Consumer
from ..leases.crash_loops import GUILTY, Suspects, rest

log = logging.getLogger("signoff")
CAPACITY = 1_000
# An unreadable run is looked at this often, so that it goes on by itself after an upgrade or a repair.
UNREADABLE_SECONDS = 60


class Worker:
    def __init__(self, store: Store, host: Host, suspects: Suspects) -> None:
        self._store, self._host = store, host
        self._consumer = Consumer(store.work, self._handle, CAPACITY)
        self._drivers: set[Driver] = set()
        self._suspects = suspects

    def start(self) -> None:
        self._consumer.start()

    async def stop(self, grace: float) -> None:
        """Let running tools finish, and hand everything else over."""
        for driver in self._drivers:
            driver.drain()
        await self._consumer.stop(grace)

    async def _handle(self, lease: Lease) -> None:
        try:
            await self._suspects.handle(lease, self._work_on)
        except Unreadable as error:
            await self._set_aside(lease, str(error), UNREADABLE_SECONDS)

    async def _work_on(self, lease: Lease) -> None:
        why = f"This run was set aside, because {lease.strikes} workers in a row died while they held it."
        if not lease.abandoned or lease.strikes < GUILTY:
            await self._drive(lease)
        elif lease.strikes == GUILTY:
            await self._drive(lease, failure=why)
        else:
            # Even failing it killed a worker, so it is let go unread.
            await self._set_aside(lease, why, rest(lease.strikes - GUILTY - 1))

    async def _drive(self, lease: Lease, failure: str | None = None) -> None:
        journal = StoredJournal(self._store, lease.run_id, lease)
        await journal.adopt(lease.fields)
        if failure:
            await journal.commit(lambda run, now: decisions.fail(run, failure))
        driver = Driver(self._host, journal)
        self._drivers.add(driver)
        if not self._consumer.taking:
            driver.drain()
        try:
            await driver.drive()
        finally:
            self._drivers.discard(driver)

    async def _set_aside(self, lease: Lease, why: str, again: float) -> None:
        if await set_aside.set_aside(self._store, lease, why, again=again):
            log.error("%s", why, extra={"run": lease.run_id})
