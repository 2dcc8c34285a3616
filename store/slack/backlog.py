"""Slack events that were acknowledged before they were dealt with, kept so that a crash cannot lose them."""

import json
from typing import Any

from ...agent.core import clock
from ..redis.connection import Connection

# The replica that received an event has this long with it, and so has each that takes it over.
TURN_SECONDS = 60
BATCH = 20


class Backlog:
    """A sorted set of events, each by the time from which another replica may take it."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._key = connection, connection.key("backlog")

    async def keep(self, event: dict[str, Any]) -> None:
        await self._connection.command("ZADD", self._key, clock.now() + TURN_SECONDS, json.dumps(event))

    async def drop(self, event: dict[str, Any]) -> None:
        await self._connection.command("ZREM", self._key, json.dumps(event))

    async def take_over(self) -> list[dict[str, Any]]:
        """Events whose turn has run out. Each goes to one caller."""
        now = clock.now()
        taken = await self._connection.script("take_due", [self._key], now=now, until=now + TURN_SECONDS, most=BATCH)
        return [json.loads(event) for event in taken]
