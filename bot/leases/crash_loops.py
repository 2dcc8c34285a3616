"""Finding the one run that kills its process, among the many that a process holds when it dies.

Each run whose holder has died gets a strike, and progress clears it. A run with a few strikes in a row is a suspect. A
replica tries its suspects one at a time, and strikes each only when its turn comes. So the other runs make progress,
and only the run to blame goes on collecting strikes. A replica's worker and sender share these turns, since a crash in
either takes both down.
"""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any

from ...store.journal import set_aside
from ...store.journal.queues import Lease
from ...store.runs import Store

SUSPECT = 3
# At this many strikes a worker fails the run, and a sender sets its messages aside.
GUILTY = 5
FIRST_REST_SECONDS, LONGEST_REST_SECONDS = 60, 86_400


def rest(times_before: int) -> float:
    """How long a run is set aside for. Each new try may cost a replica, so this grows quickly."""
    return min(FIRST_REST_SECONDS * 10**times_before, LONGEST_REST_SECONDS)


class Suspects:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = asyncio.Lock()

    async def handle(self, lease: Lease, work: Callable[[Lease], Coroutine[Any, Any, None]]) -> None:
        """Do the work, after counting the strike if the run's last holder has died."""
        if lease.abandoned and lease.strikes + 1 >= SUSPECT:
            await self._try_alone(lease, work)
            return
        if lease.abandoned:
            await set_aside.strike(self._store, lease)
        await work(lease)

    async def _try_alone(self, lease: Lease, work: Callable[[Lease], Coroutine[Any, Any, None]]) -> None:
        async with self._turn:
            await set_aside.strike(self._store, lease)
            working = asyncio.create_task(work(lease))
            # A slow suspect holds up the others for one lease, or for as long as it takes if this is its last chance.
            until = math.inf if lease.strikes == GUILTY - 1 else time.monotonic() + lease.seconds
            try:
                while lease.strikes and not working.done() and time.monotonic() < until:
                    await asyncio.wait([working], timeout=0.05)
            except asyncio.CancelledError:
                working.cancel()
                raise
        await working
