"""What every replica does each second for its triggers. The store's clock says which times have come."""

import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from ...agent.core import clock
from ...agent.core.errors import Transient
from ...agent.define.triggers import OnMessage, Schedule
from ...slack_api.backend import Backend
from ...store.redis.pacing import Pace, turn
from ...store.triggers.news import Drop, News
from ...store.triggers.presence import GONE_SECONDS, Presence
from ...store.triggers.schedules import Cursor

log = logging.getLogger("signoff")
CHANNEL_CHECKS = Pace(600, 1)


class Attendant:
    def __init__(self, backend: Backend, deaf: Callable[[], Awaitable[str | None]]) -> None:
        """`deaf` says why this replica gets no events from Slack, if it gets none."""
        self._backend, self._deaf, self._presence = backend, deaf, Presence(backend.store)
        self._up_since = time.monotonic()
        # The schedules that this replica has had in force.
        self._seen: set[str] = set()
        self._owners_unchecked = list(backend.triggers.values())

    async def look(self) -> None:
        triggers, marks = self._backend.triggers, await self._presence.read()
        for name, trigger in triggers.items():
            if isinstance(trigger, Schedule):
                await self._keep_time(trigger, marks.get(name))
            elif isinstance(trigger, OnMessage) and not await self._deaf():
                await self._presence.mark(trigger, marks.get(name), tell_of_gap=True)
        # By now, any replica that has other triggers has had time to start.
        if time.monotonic() - self._up_since > GONE_SECONDS:
            since = clock.now() - GONE_SECONDS
            await self._presence.forget([name for name, at in marks.items() if name not in triggers and at < since])

    async def _keep_time(self, schedule: Schedule, marked: float | None) -> None:
        """Deal with a schedule's times that have come.

        During a deploy, replicas may disagree on the times. Those of the newest replica are then in force. An older
        replica takes over again if nobody attends to the new times, as after a failed deploy.
        """
        store = self._backend.store
        if not (cursor := await Cursor.read(store, schedule)).is_ours:
            if schedule.name not in self._seen or not cursor.times or marked is None:
                after = clock.now()
            elif marked < clock.now() - GONE_SECONDS:
                after = max(marked, cursor.done)
            else:
                return
            if not await cursor.begin(after):
                return
        self._seen.add(schedule.name)
        await self._presence.mark(schedule, marked)
        while cursor.is_ours and await cursor.step():
            cursor = await Cursor.read(store, schedule)

    async def check_owners(self) -> None:
        """Once for each trigger, as soon as Slack answers."""
        with contextlib.suppress(Transient):
            while self._owners_unchecked:
                trigger = self._owners_unchecked[-1]
                for entry in trigger.owners:
                    if not await self._backend.directory.expand([entry]):
                        log.warning("The %s has the owner %s, for whom Slack knows no active member", trigger, entry)
                self._owners_unchecked.pop()

    async def check_channels(self) -> None:
        """Slack sends no messages from a channel that we are not in, and does not say so."""
        backend = self._backend
        for trigger in backend.triggers.values():
            bucket = f"trigger:{trigger.name}:channel"
            if isinstance(trigger, OnMessage) and not await turn(backend.store.connection, bucket, CHANNEL_CHECKS):
                with contextlib.suppress(Transient):
                    if not await backend.directory.has_us(trigger.channel):
                        await News(backend.store).add(Drop.of(trigger, "outside", clock.now()))
