"""Passing on each freeze and thaw: to the operators' channel, and to the cards that are already posted."""

import asyncio
import logging
import time

from ...agent.core.oversight.freezes import Freeze, Frozen
from ...cards.admin.freezes import news
from ...slack_api.backend import Backend
from ...slack_api.web_client import SlackFailure
from ...store.oversight import emergency
from ...store.oversight.news import News
from ...store.slack import approvals

log = logging.getLogger("signoff")
RETRY_SECONDS = 2
# After a refusal that an operator has to mend, such as a channel that we are not in.
REFUSED_SECONDS = 60
# Every replica reads the freezes each second. After this long, whichever one draws a card knows of the change.
KNOWN_TO_ALL_SECONDS = 1.5
# Slack takes about one edit a second. Older cards follow when their runs are next visited.
MOST_REDRAWN, MOST_READ = 100, 500


async def tell_operators(backend: Backend, channel: str | None) -> None:
    """Post the oldest change that is still to be told. With no operators' channel, it is only logged."""
    store = backend.store
    waiting = News(store.connection, store.freezes)
    if (record := await waiting.take()) is None:
        return
    try:
        if channel:
            fit, frozen = await emergency.fit(store, record["frozen"]), await store.freezes.read()
            message = news(record, fits_nothing=fit.checked and not fit.known, in_force=frozen.freezes)
            await backend.slack.post(channel, message)
    except SlackFailure as failure:
        log.warning("A freeze or a thaw could not be posted in %s: %s", channel, failure)
        await waiting.put_off(REFUSED_SECONDS if failure.lasting else failure.retry_after or RETRY_SECONDS)
        return
    log.info("%r was %s by %r", record["frozen"], record["event"], record.get("by"))
    await waiting.told()


class Redrawing:
    """No event of a run marks a freeze or a thaw, so its open cards have to be drawn again from outside."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._seen, self._due = backend, Frozen(), 0.0
        # The freezes that have come or gone since the cards were last drawn.
        self._changed: list[Freeze] = []

    async def look(self) -> None:
        store = self._backend.store
        if (known := store.freezes.known).version != self._seen.version:
            both = [*known.freezes, *self._seen.freezes]
            self._changed += [freeze for freeze in both if both.count(freeze) == 1]
            self._seen, self._due = known, time.monotonic() + KNOWN_TO_ALL_SECONDS
        if not self._changed or time.monotonic() < self._due:
            return
        is_ours = await News(store.connection, store.freezes).is_first_to_see(known.version)
        changed, self._changed = Frozen(0, self._changed), []
        if is_ours:
            # Not awaited, so that the next second's look is on time.
            self._backend.spawn(self._redraw(changed))

    async def _redraw(self, changed: Frozen) -> None:
        covered = [
            run.id
            for run, _ in await approvals.of_runs(self._backend.store, MOST_READ, newest=True)
            if any(changed.over(run, run.calls[wait.call]) for wait in run.open_waits if wait.stages)
        ]
        await asyncio.gather(*map(self._backend.outbox.look_again, covered[:MOST_REDRAWN]))
