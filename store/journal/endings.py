"""Word that a token's run has ended, or that its permit is allowed, for callers who wait on any replica.

The write that does so adds its id to a short stream. Each replica has one blocking read on that stream, however
many callers wait. After a lost connection, every waiting caller looks at its run again.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Generator, Iterable

from ..redis.connection import Command, Connection, Unavailable

KEPT = 1_000
# Under the time-out of a command.
BLOCK_MS = 3_000


def command(connection: Connection, run_id: str) -> Command:
    return ["XADD", connection.key("endings"), "MAXLEN", "~", KEPT, "*", "run", run_id]


class Endings:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._key = connection, connection.key("endings")
        self._watchers = defaultdict[str, set[asyncio.Event]](set)

    @contextlib.contextmanager
    def watching(self, run_id: str) -> Generator[asyncio.Event]:
        """An event that is set whenever the run may have ended. Begin to watch before reading the run."""
        self._watchers[run_id].add(event := asyncio.Event())
        try:
            yield event
        finally:
            self._watchers[run_id].discard(event)
            if not self._watchers[run_id]:
                del self._watchers[run_id]

    def wake_all(self) -> None:
        self._wake(self._watchers)

    def _wake(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            for event in self._watchers.get(run_id, ()):
                event.set()

    async def listen(self) -> None:
        """Until cancelled."""
        while True:
            try:
                await self._follow()
            except Unavailable:
                await asyncio.sleep(1)

    async def _follow(self) -> None:
        """Return if entries may have been trimmed before they were read."""
        newest = await self._connection.command("XREVRANGE", self._key, "+", "-", "COUNT", 1)
        cursor = newest[0][0] if newest else "0"
        # Any run may have ended while we were not following.
        self.wake_all()
        while True:
            found = await self._connection.command("XREAD", "BLOCK", BLOCK_MS, "STREAMS", self._key, cursor)
            if entries := found[0][1] if found else ():
                if len(entries) >= KEPT:
                    return
                cursor = entries[-1][0]
                self._wake(fields[b"run"].decode() for _, fields in entries)
