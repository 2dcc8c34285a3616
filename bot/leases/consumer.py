"""Takes runs from a queue, keeps their leases alive, and hands each to a task."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from ...agent.core.errors import LeaseLost
from ...store.journal.queues import Lease, Queue
from ...store.redis.connection import Unavailable
from ...store.redis.url import TIMEOUT
from .spare_time import Line

log = logging.getLogger("signoff")
BATCH = 32
# Renewal is also how a holder hears of a click on another replica, so it is frequent.
RENEW_SECONDS = 0.2
RECLAIM_SECONDS = 1
# How soon a consumer that has no room looks again.
FULL_SECONDS = 0.02
# The turns of a busy event loop that each run waits for. Driving a run is more urgent than showing it.
TURNS = {"work": 16, "mail": 24}


class Consumer:
    def __init__(self, queue: Queue, handle: Callable[[Lease], Coroutine[Any, Any, None]], capacity: int) -> None:
        self._queue, self._handle, self._capacity = queue, handle, capacity
        self._tasks: set[asyncio.Task[None]] = set()
        self._loops: list[asyncio.Task[None]] = []
        self.line = Line(TURNS[queue.name])
        self.taking = True

    def start(self) -> None:
        self._queue.taker = self
        self._loops = [asyncio.create_task(self._take_new()), asyncio.create_task(self._keep())]

    async def stop(self, grace: float) -> None:
        """Take no more, and give what is under way this long to finish."""
        self.taking = False
        deadline = time.monotonic() + grace
        try:
            # The queue is still being read. Cancelling that could drop an entry, which would then wait a whole lease.
            while (pending := self._unfinished(self._loops[:1])) and (left := deadline - time.monotonic()) > 0:
                await asyncio.wait(pending, timeout=left)
        finally:
            while pending := self._unfinished(self._loops):
                for task in pending:
                    task.cancel()
                await asyncio.wait(pending, timeout=1)

    def _unfinished(self, loops: list[asyncio.Task[None]]) -> list[asyncio.Task[None]]:
        return [task for task in (*loops, *self._tasks) if not task.done()]

    @property
    def _free(self) -> int:
        return min(BATCH, self._capacity - len(self._tasks))

    @property
    def _room(self) -> int:
        """For new runs. A backlog stays in the queue, where it needs no renewing and another replica can take it."""
        return min(BATCH - self.line.length, self._free)

    @property
    def has_room(self) -> bool:
        return self.taking and self._room > 0

    async def _take_new(self) -> None:
        failing = False
        while self.taking:
            if self._room <= 0:
                await asyncio.sleep(FULL_SECONDS)
                continue
            try:
                for lease in await self._queue.take_new(self._room):
                    self.begin(lease)
                if failing:
                    log.info("The %s queue can be read again", self._queue.name)
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("The %s queue cannot be read: %s", self._queue.name, error)
                failing = True
                await asyncio.sleep(1)

    async def _keep(self) -> None:
        queue, next_reclaim, away = self._queue, 0.0, False
        while True:
            try:
                if (held := [lease for lease in queue.held.values() if not lease.lost]) or away:
                    await queue.renew(held)
                if away:
                    # Nobody could renew while Redis was away. Give the others time to, before we take their leases.
                    away, next_reclaim = False, time.monotonic() + min(queue.lease_seconds, TIMEOUT + 1)
                if self.taking and self._free > 0 and time.monotonic() >= next_reclaim:
                    leases = await queue.take_abandoned(self._free)
                    next_reclaim = 0 if leases else time.monotonic() + min(RECLAIM_SECONDS, queue.lease_seconds / 2)
                    for lease in leases:
                        self._adopt(lease)
            except Exception as error:
                if not isinstance(error, Unavailable):
                    log.exception("Leases could not be kept")
                away = True
            await asyncio.sleep(min(RENEW_SECONDS, queue.lease_seconds / 5))

    def _adopt(self, lease: Lease) -> None:
        """After a stall of our own, the run that looked abandoned may be one that we are still driving.

        We go on with it only if nobody has held it in between, or our steps could repeat theirs.
        """
        ours = self._queue.held.get(lease.run_id)
        if ours and ours.token == lease.replaces and not ours.lost:
            ours.token = lease.token
        else:
            self.begin(lease)

    def begin(self, lease: Lease) -> None:
        if earlier := self._queue.held.get(lease.run_id):
            earlier.hear(-1)
        self._queue.held[lease.run_id] = lease
        task = asyncio.create_task(self._hold(lease))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _hold(self, lease: Lease) -> None:
        try:
            await self.line.wait()
            await self._handle(lease)
        except LeaseLost:
            log.warning("Another replica took over this run's %s", self._queue.name, extra={"run": lease.run_id})
        except Exception:
            log.exception("A run was left for another try when its lease ends", extra={"run": lease.run_id})
        finally:
            lease.over.set()
            if self._queue.held.get(lease.run_id) is lease:
                del self._queue.held[lease.run_id]
