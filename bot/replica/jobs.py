"""The APScheduler jobs. Every replica runs them all; Redis sees to it that each piece of work is done once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ...agent.core import clock
from ...cards.kit.blocks import context, notice, preformatted, rich
from ...handlers import messages
from ...slack_api.backend import Backend
from ...slack_api.web_client import SlackFailure
from ...store.audit.seals import Seals
from ...store.journal import budgets
from ...store.oversight import usage
from ...store.redis.connection import Unavailable
from ..delivery.reminders import send_reminders
from ..setup.settings import Settings
from ..triggers.attending import Attendant
from ..triggers.telling import tell_owners
from .freeze_news import Redrawing, tell_operators

log = logging.getLogger("signoff")
PURGE_SECONDS = CHECKPOINT_SECONDS = 10


class Jobs:
    """They run from when this is made until `stop`."""

    def __init__(self, backend: Backend, settings: Settings, attendant: Attendant) -> None:
        self._scheduler: Any = AsyncIOScheduler(timezone=UTC)
        store, every = backend.store, self._every
        every(1, store.wake_due)
        every(1, store.freezes.watch)
        every(1, lambda: tell_operators(backend, settings.signoff_ops_channel))
        every(1, Redrawing(backend).look)
        every(1, lambda: send_reminders(backend, settings.signoff_ops_channel))
        every(1, attendant.look)
        every(60, attendant.check_channels)
        every(60, attendant.check_owners)
        every(1, lambda: tell_owners(backend, settings.signoff_ops_channel))
        every(5, lambda: messages.catch_up(backend))
        every(PURGE_SECONDS, lambda: store.purge(clock.now() - settings.signoff_retention_days * 86_400))
        every(PURGE_SECONDS, lambda: budgets.sweep(store.connection))
        every(PURGE_SECONDS, lambda: usage.sweep(store.connection))
        every(1, Seals(store.connection).seal)
        every(CHECKPOINT_SECONDS, lambda: post_checkpoint(backend, settings.signoff_ops_channel))
        self._scheduler.start()
        self._watching = asyncio.create_task(self._survive_clock_changes())

    def stop(self) -> None:
        self._watching.cancel()
        # Shutting down is only queued. A job that began meanwhile would be cancelled too early to catch that.
        self._scheduler.pause()
        self._scheduler.shutdown(wait=False)

    def _every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        async def job() -> None:
            try:
                await work()
            except Unavailable as error:
                log.debug("A job waits for Redis: %s", error)
            except asyncio.CancelledError:
                log.debug("A job was stopped by the shutdown")

        options = {"coalesce": True, "misfire_grace_time": None, "next_run_time": datetime.now(UTC)}
        self._scheduler.add_job(job, "interval", seconds=seconds, **options)

    async def _survive_clock_changes(self) -> None:
        """APScheduler goes by the system clock. If that is set back, it would run no job until it had caught up."""
        while True:
            await asyncio.sleep(1)
            now = datetime.now(UTC)
            for job in self._scheduler.get_jobs():
                if job.next_run_time - now > 2 * job.trigger.interval:
                    job.modify(next_run_time=now)


async def post_checkpoint(backend: Backend, channel: str | None) -> None:
    """Does nothing unless one is due. It is logged as well, and only logged if there is no operators' channel."""
    seals, now = Seals(backend.store.connection), clock.now()
    if not (checkpoint := await seals.claim_checkpoint(now)):
        return
    log.info("The audit trail's checkpoint is %s", checkpoint)
    message = notice(
        "🔏 Today's checkpoint of the audit trail. There is nothing to do.",
        context("On any later day, this shows whether a record from before now has been changed:"),
        rich(preformatted(f"signoff audit --verify --checkpoint {checkpoint}")),
    )
    try:
        if channel:
            await backend.slack.post(channel, message)
    except SlackFailure as failure:
        log.warning("The checkpoint could not be posted in %s: %s", channel, failure)
        if not failure.lasting:
            return
    await seals.checkpoint_posted(now)
