"""Times a contestant's cycles, and checks that each did the work. It needs only what every environment has.

Jobs come as lines of JSON on standard input, and each is answered with a line on standard output.
"""

import asyncio
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, cast

from redis import Redis

from .. import prose

MODEL = "scripted"
# Work that a contestant leaves in the background gets this long to show on its bill.
SETTLE_SECONDS = 0.01
_refunded: list[str] = []


async def refund(order: str) -> str:
    """Refund an order."""
    _refunded.append(order)
    return f"Refunded {order}"


class Contestant(Protocol):
    """Has one conversation at a time. Between `say` and `approve`, the paused run exists only in its store."""

    def begin(self, history: list[dict[str, str]]) -> None:
        """Take up a new conversation. Turning the history into the framework's own types is not timed."""

    async def say(self, text: str) -> str | None:
        """The answer, or None once the run has paused for approval and been saved."""

    async def approve(self) -> str | None:
        """Load the run, approve its call, and give the answer."""


class Referee:
    def __init__(self, contestant: Contestant) -> None:
        self._contestant, self._messages = contestant, 0
        self._redis = cast(Any, Redis).from_url(os.environ["REDIS_URL"])

    async def grow(self, messages: int) -> None:
        self._begin([])
        while self._messages < messages:
            assert await self._contestant.say(prose.paragraph(("asked", self._messages)))
            self._messages += 2

    async def cycles(self, count: int, earlier: int | None) -> dict[str, float]:
        """Mean CPU milliseconds a cycle: in new conversations or, with no `earlier`, in the present one."""
        history, own, server = prose.history(earlier or 0), 0.0, -self._server_seconds()
        for _ in range(count):
            if earlier is not None:
                self._begin(history)
            own -= time.process_time()
            await self._cycle()
            own += time.process_time()
        own -= time.process_time()
        await asyncio.sleep(SETTLE_SECONDS)
        own += time.process_time()
        server += self._server_seconds()
        return {"process": own * 1000 / count, "redis": server * 1000 / count}

    def _begin(self, history: list[dict[str, str]]) -> None:
        self._contestant.begin(history)
        self._messages = len(history)

    async def _cycle(self) -> None:
        _refunded.clear()
        assert await self._contestant.say("Refund order A-1001") is None and not _refunded, "it did not pause"
        answer = await self._contestant.approve()
        self._messages += 4
        assert _refunded == ["A-1001"], _refunded
        assert answer == f"Refunded A-1001 ({self._messages - 1} messages)", answer

    def _server_seconds(self) -> float:
        used = self._redis.info("cpu")
        return used["used_cpu_user"] + used["used_cpu_sys"]


def compete(entry: Callable[[], AbstractAsyncContextManager[Contestant]]) -> None:
    async def take_jobs() -> None:
        async with entry() as contestant:
            referee = Referee(contestant)
            # As a server does, `signoff serve` included: later collections need not search what was imported.
            gc.freeze()
            while line := await asyncio.to_thread(sys.stdin.readline):
                job = json.loads(line)
                result = await (referee.grow(job["grow"]) if "grow" in job else referee.cycles(**job))
                print(json.dumps(result), flush=True)

    asyncio.run(take_jobs())
