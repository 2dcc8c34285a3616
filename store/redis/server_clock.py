"""Redis's clock, as read in this process. Every replica goes by it, so a wrong system clock decides nothing.

Reading it costs no round trip: it is the local monotonic clock plus an offset that is checked in the background.
"""

import asyncio
import contextlib
import logging
import time

from .connection import Connection, Unavailable

log = logging.getLogger("signoff")
CHECK_SECONDS = 5
# A smaller difference from the system clock is not worth a warning.
NOTABLE_SECONDS = 30


class ServerClock:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    async def check(self) -> None:
        """Ask Redis, and change the offset as little as its answer allows. So a slow answer does not move the clock."""
        asked = time.monotonic()
        seconds, microseconds = await self._connection.script("redis/time", [self._connection.prefix])
        answered, server, before = time.monotonic(), int(seconds) + int(microseconds) / 1e6, self._offset
        self._offset = min(max(before, server - answered), server - asked)
        if abs(self._offset - before) > NOTABLE_SECONDS and abs(ahead := time.time() - self.now()) > NOTABLE_SECONDS:
            side = "ahead of" if ahead > 0 else "behind"
            log.warning("This machine's clock is %.0f seconds %s Redis's. Signoff goes by Redis's.", abs(ahead), side)

    async def keep_checking(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            with contextlib.suppress(Unavailable):
                await self.check()
