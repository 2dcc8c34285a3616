"""How far each schedule has got. Each of its times starts a run, or is counted for its owners, and never both."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ...agent.core import clock
from ...agent.core.errors import Invalid, Moved
from ...agent.core.redaction import redact
from ...agent.define.triggers import Schedule
from ..journal.writer import ANY_VERSION, Writer
from ..redis.connection import Command
from .news import Drop, News
from .occasions import Full, Occasion

# A time that is older than this starts nothing.
LATE_SECONDS = 3_600
MOST_COUNTED = 1_000


def cursor_key(name: str) -> str:
    return f"trigger:{name}:schedule"


@dataclass(frozen=True)
class Cursor:
    """A schedule's place in the store, as it was read. Each write moves its `version`, and needs it unmoved."""

    store: Writer
    schedule: Schedule
    version: int
    # The cron text and zone that it is for.
    times: str
    # Every time up to this one has been dealt with.
    done: float

    @classmethod
    async def read(cls, store: Writer, schedule: Schedule) -> Self:
        key = store.connection.key(cursor_key(schedule.name))
        version, times, done = await store.connection.command("HMGET", key, "version", "times", "done")
        return cls(store, schedule, int(version or 0), (times or b"").decode(), float(done or 0))

    @property
    def is_ours(self) -> bool:
        return self.times == " ".join(self.schedule.cron)

    async def begin(self, after: float) -> bool:
        """Put this schedule's times in force, from the first one after then. False if another replica wrote first."""
        with contextlib.suppress(Moved):
            await self._write(self._moving_to(after))
            return True
        return False

    async def step(self) -> bool:
        """Deal with the oldest times that have come. False if there are none."""
        now = clock.now()
        if self.done > now + LATE_SECONDS:
            # The store's clock was once far ahead. Waiting for it to get there again would silence the schedule.
            await self.begin(now)
        if (first := next(self._between(self.done, now), None)) is None:
            return False
        latest = max(self._between(max(self.done, now - LATE_SECONDS), now), default=None)
        with contextlib.suppress(Moved, Full):
            if await (occasion := self._occasion(first)).run():
                await self._write(self._moving_to(first))
            elif first == latest:
                await self._start(occasion)
            else:
                await self._miss(occasion, now if latest is None else latest - 1)
        return True

    async def _start(self, occasion: Occasion) -> None:
        try:
            asked = self.schedule.asked(self.schedule.request)
        except Invalid as error:
            # It was valid at start-up, but a validator may go by the date.
            await occasion.give_up("refused", f"`request` is no longer valid: {redact(str(error))}")
            return
        asked.timezone = self.schedule.cron.timezone
        await occasion.start(asked)

    async def _miss(self, first: Occasion, until: float) -> None:
        missed = list(islice(self._between(self.done, until), MOST_COUNTED))
        drop = Drop.of(self.schedule, "missed", missed[-1])
        drop.at_least = len(missed) == MOST_COUNTED
        commands = [*News(self.store).commands(drop, len(missed)), *self._moving_to(until)]
        # A slow replica may be starting the first of them.
        await self.store.write(first.run_id, (0, ""), commands, pins=self._pins)

    def _occasion(self, at: float) -> Occasion:
        return Occasion(self.store, self.schedule, f"at:{at:.0f}", at, pins=self._pins, if_dropped=self._moving_to(at))

    def _between(self, after: float, until: float) -> Iterator[float]:
        while (after := self.schedule.cron.after(after)) <= until:
            yield after

    @property
    def _pins(self) -> dict[str, int]:
        return {cursor_key(self.schedule.name): self.version}

    def _moving_to(self, done: float) -> list[Command]:
        key = self.store.connection.key(cursor_key(self.schedule.name))
        return [["HSET", key, "version", self.version + 1, "times", " ".join(self.schedule.cron), "done", done]]

    async def _write(self, commands: list[Command]) -> None:
        await self.store.write("", ANY_VERSION, commands, pins=self._pins)
