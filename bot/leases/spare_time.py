"""Lets queued work begin only as fast as the process has time for it, so that acknowledgements go first.

The event loop has no priorities: a click needs a dozen turns of it, and each turn runs every task that is ready.
So the way to keep a click quick is to keep few tasks ready, by holding work back before it has begun. The pace is
counted in turns of the loop, which suits a fast machine and a slow one alike, and never comes to a stop.
"""

import asyncio
import math
import time
from collections import deque

# A turn that takes less CPU than this had next to nothing else to run.
IDLE_SECONDS = 0.0003
# The most CPU for which one run holds up the next, since a very large run makes every turn long.
LONGEST_SECONDS = 0.02
# How many begin together. Runs that keep in step cost less CPU each, but make each turn longer.
GROUP, GROUP_BESIDE_REQUESTS = 16, 1
# For this much CPU after a request from Slack, more are taken to be on their way.
EXPECTING_SECONDS = 0.03

_expecting_until = -math.inf


def expect_requests() -> None:
    """Note that Slack has sent this process something to acknowledge."""
    global _expecting_until
    _expecting_until = time.process_time() + EXPECTING_SECONDS


class Line:
    """Work that waits to begin, in the order of its arrival. On a busy loop, one begins for every `turns` turns."""

    def __init__(self, turns: int) -> None:
        self._turns = turns
        self._waiting = deque[asyncio.Future[None]]()
        self._letting_in: asyncio.Task[None] | None = None

    @property
    def length(self) -> int:
        return len(self._waiting)

    async def wait(self) -> None:
        if self._letting_in is None or self._letting_in.done():
            self._letting_in = asyncio.create_task(self._let_others_in())
        else:
            self._waiting.append(let_in := asyncio.get_running_loop().create_future())
            await let_in

    async def _let_others_in(self) -> None:
        """Runs from when one has found the line empty and begun at once, until it is empty again."""
        size = 1
        while size:
            overdue = int(await self._make_time_for(size) / size / LONGEST_SECONDS)
            group = GROUP_BESIDE_REQUESTS if time.process_time() < _expecting_until else GROUP
            size = min(max(group, overdue), self.length)
            for _ in range(size):
                if not (first := self._waiting.popleft()).cancelled():
                    first.set_result(None)

    async def _make_time_for(self, runs: int) -> float:
        """Wait out the turns of runs that have just begun, or until a turn is idle. Gives the CPU that this took."""
        began = now = time.thread_time()
        for _ in range(runs * self._turns):
            await asyncio.sleep(0)
            before, now = now, time.thread_time()
            if now - before < IDLE_SECONDS or now - began > runs * LONGEST_SECONDS:
                break
        return now - began
