"""Who is to be reminded of which waits, and when. Each person's waits go out together, from one replica."""

import contextlib
from collections.abc import AsyncGenerator

from ...agent.core import clock
from ..redis.connection import Connection

# A reminder that was not sent, because Slack failed or its replica died, comes due again after this long.
CLAIM_SECONDS = 60
PEOPLE_PER_CLAIM = 20
# Shares of a wait's period: how long its reminder waits for others to join it, and how long a person who has
# just been reminded is left in peace.
GATHER_SHARE, LONGEST_GATHER = 0.05, 60
QUIET_SHARE = 0.5
LONGEST_QUIET = 7 * 86_400


class Reminders:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._key, self._command = connection, connection.key, connection.command

    async def add(self, person: str, wait_id: str, period: float) -> None:
        """Put a wait in the person's next reminder."""
        last = float(await self._command("GET", self._key("nudged", person)) or 0)
        at = max(clock.now() + min(period * GATHER_SHARE, LONGEST_GATHER), last + period * QUIET_SHARE)
        await self._command("ZADD", self._key("nudge", person), "NX", at, wait_id)
        await self._command("ZADD", self._key("nudges"), "LT", at, person)

    async def due(self) -> list[str]:
        now = clock.now()
        claimed = await self._connection.script(
            "take_due", [self._key("nudges")], now=now, until=now + CLAIM_SECONDS, most=PEOPLE_PER_CLAIM
        )
        return [person.decode() for person in claimed]

    @contextlib.asynccontextmanager
    async def sending(self, person: str) -> AsyncGenerator[list[str]]:
        """The waits to remind someone of, which are struck off unless the block raises."""
        waits, lock = self._key("nudge", person), self._key("nudging", person)
        # The claim alone is no lock: a wait that is added while we send makes the person due for another replica.
        if not await self._command("SET", lock, 1, "NX", "EX", CLAIM_SECONDS):
            yield []
            return
        try:
            wait_ids = [wait.decode() for wait in await self._command("ZRANGE", waits, 0, -1)]
            yield wait_ids
            if wait_ids:
                await self._command("ZREM", waits, *wait_ids)
            # Take the person off first and look for more waits after. One that is added in between then either
            # shows up in our look, or makes the person due again by itself.
            await self._command("ZREM", self._key("nudges"), person)
            if left := await self._command("ZRANGE", waits, 0, 0, "WITHSCORES"):
                await self._command("ZADD", self._key("nudges"), "LT", left[1], person)
        finally:
            await self._command("DEL", lock)

    async def sent(self, person: str) -> None:
        await self._command("SET", self._key("nudged", person), clock.now(), "EX", LONGEST_QUIET)
