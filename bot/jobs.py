"""The APScheduler jobs. Every replica runs them all; Redis sees to it that each piece of work is done once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ..agent import clock
from ..cards import notices
from ..handlers.desk import Desk
from ..handlers.overview import card_links, is_theirs
from ..handlers.slack import BAD_PLACE, SlackFailure
from ..store.connection import Unavailable
from .settings import Settings

log = logging.getLogger("signoff")
# A reminder that could not be sent comes due again after this long.
CLAIM_SECONDS = 60


async def send_reminders(desk: Desk) -> None:
    claimed = await desk.outbox.claim_nudges(CLAIM_SECONDS)
    await asyncio.gather(*(_remind(desk, person, wait_ids) for person, wait_ids in claimed.items()))


async def _remind(desk: Desk, person: str, wait_ids: list[str]) -> None:
    # Read again at the last moment, so that no reminder follows a decision.
    waits = [(run, wait) for run, wait in await desk.store.waits(wait_ids) if is_theirs(run, wait, person)]
    waits.sort(key=lambda found: found[1].opened)
    shown = waits[: notices.MOST_REMINDED]
    links = [card_links(desk.slack, await desk.outbox.read(run.id), person).get(wait.id) for run, wait in shown]
    try:
        if waits:
            lines = [(run, wait, url) for (run, wait), url in zip(shown, links, strict=True)]
            await desk.slack.post(person, notices.reminder(person, lines, len(waits)))
    except SlackFailure as failure:
        log.warning("A reminder was not sent: %s", failure)
        if not failure.among(*BAD_PLACE):
            return
    await desk.outbox.nudged(person, wait_ids)


def schedule(desk: Desk, settings: Settings) -> Any:
    """A scheduler that has been started."""
    scheduler: Any = AsyncIOScheduler(timezone=UTC)

    def every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        async def job() -> None:
            try:
                await work()
            except Unavailable as error:
                log.debug("A job waits for Redis: %s", error)
            except asyncio.CancelledError:
                log.debug("A job was stopped by the shutdown")

        options = {"coalesce": True, "misfire_grace_time": None, "next_run_time": datetime.now(UTC)}
        scheduler.add_job(job, "interval", seconds=seconds, **options)

    every(1, desk.store.wake_due)
    every(1, lambda: send_reminders(desk))
    every(10, lambda: desk.store.purge(clock.now() - settings.signoff_retention_days * 86_400))
    scheduler.start()
    return scheduler
