"""When a replica last attended to each trigger. That tells downtime from a trigger that was changed or taken away."""

from collections.abc import Collection

from ...agent.core import clock
from ...agent.define.triggers import Trigger
from ..journal.writer import Writer
from .news import Drop, News
from .schedules import cursor_key

MARK_SECONDS = 15
# After this long with no mark, no replica is attending to it. Slack sends an event again after a shorter gap.
GONE_SECONDS = 120


class Presence:
    def __init__(self, store: Writer) -> None:
        self._store, self._connection, self._key = store, store.connection, store.connection.key("triggers")

    async def read(self) -> dict[str, float]:
        stored = await self._connection.command("HGETALL", self._key)
        return {name.decode(): float(at) for name, at in stored.items()}

    async def mark(self, trigger: Trigger, last: float | None, *, tell_of_gap: bool = False) -> None:
        """`last` is the mark that was read. With `tell_of_gap`, the owners hear if that is long ago."""
        now = clock.now()
        if last is not None and abs(now - last) < MARK_SECONDS:
            return
        if tell_of_gap and last is not None and now - last > GONE_SECONDS:
            # Before the mark, so that a crash between the two loses nothing. A count of these is never shown.
            await News(self._store).add(Drop.of(trigger, "deaf", now).model_copy(update={"since": last}))
        await self._connection.command("HSET", self._key, trigger.name, now)

    async def forget(self, names: Collection[str]) -> None:
        """Forget these triggers. One that is added again later counts as new, and so has missed nothing."""
        for name in names:
            await self._connection.command("DEL", self._connection.key(cursor_key(name)))
            await self._connection.command("HDEL", self._key, name)
