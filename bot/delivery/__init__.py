"""Makes a run's Slack messages match its stored state.

A visit compares what should be shown with what was posted, does what Slack allows just now, and says when
to come back for the rest. No edit is ever queued, so those that had to wait merge into one.
"""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable
from functools import partial

from ...agent.core import clock
from ...agent.core.errors import LeaseLost
from ...agent.core.state import Run
from ...slack_api.backend import Backend
from ...store.journal.notices import Note
from ...store.journal.queues import Lease
from ...store.slack.outbox import Mail
from ..leases.consumer import Consumer
from ..leases.crash_loops import GUILTY, Suspects, rest
from ..setup.settings import Settings
from . import ask, card_files, cards, forgotten, notices, reminders, thread, undelivered
from .visit import Visit

log = logging.getLogger("signoff")
CAPACITY = 200
# A worker's writes come in quick bursts, such as a vote, a start and a result, which need only one edit between them.
# So a visit waits this long for the worker to let go of the run.
BURST_SECONDS = 0.3
# A look at a run costs CPU for each of its calls. Without this pause, a busy run with thousands of calls would fill a
# replica.
PAUSE_PER_CALL, FEW_CALLS = 0.0005, 10


class Delivery:
    def __init__(
        self, backend: Backend, settings: Settings, suspects: Suspects, on_failure: Callable[[str], None]
    ) -> None:
        self._backend, self._settings, self._on_failure = backend, settings, on_failure
        self.consumer = Consumer(backend.store.mail, self._handle, CAPACITY)
        self._suspects = suspects

    async def _handle(self, lease: Lease) -> None:
        if driven := self._backend.store.work.held.get(lease.run_id):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BURST_SECONDS):
                    await driven.over.wait()
            await self.consumer.line.wait()
        try:
            await self._suspects.handle(lease, self._deliver)
        except LeaseLost:
            await self._backend.outbox.recheck(lease.run_id)
            raise

    async def _deliver(self, lease: Lease) -> None:
        """While Redis is away we keep the lease. If it lapsed, its next holder would count that as a crash."""
        store, tries = self._backend.store, itertools.count()
        if lease.strikes < GUILTY or not await self._rest(lease):
            # A visit that was cut short may have edited a message without recording it.
            await store.patiently(lambda: self._visit(lease, taken_over=next(tries) > 0 or lease.abandoned))

    async def _rest(self, lease: Lease) -> bool:
        """Leave a run's messages alone after crashes, and say so. False if it is time to try them again."""
        outbox, crashed = self._backend.outbox, lease.abandoned
        while True:
            mail = await self._backend.store.patiently(lambda: outbox.read(lease.run_id, lease, with_run=False))
            if crashed:
                await _begin_rest(mail, lease.strikes)
            crashed = False
            if (until := float(mail.memos.get("resting", 0))) <= clock.now():
                await mail.memo("resting", None)
                # The visit that crashed may have edited a message without recording it.
                await mail.memo("recheck", 0)
                return False
            visit = Visit(self._backend, self._settings, mail, self._on_failure)
            visit.come_back(until - clock.now())
            await self._backend.store.patiently(partial(_say_set_aside, visit))
            if await outbox.let_go(mail, await visit.end(), cleared=False):
                return True

    async def _visit(self, lease: Lease, *, taken_over: bool) -> None:
        outbox = self._backend.outbox
        while True:
            mail = await self._backend.store.patiently(lambda: outbox.read(lease.run_id, lease))
            visit = Visit(self._backend, self._settings, mail, self._on_failure)
            await visit.begin(taken_over)
            taken_over = False
            if mail.run and mail.run.origin:
                await _show(visit, mail.run)
                await visit.attempt(undelivered.report(visit, mail.run))
            await visit.attempt(notices.say_set_aside(visit))
            if mail.run and len(mail.run.calls) > FEW_CALLS:
                await asyncio.sleep(PAUSE_PER_CALL * len(mail.run.calls))
            if await outbox.let_go(mail, await visit.end()):
                return


async def _say_set_aside(visit: Visit) -> None:
    await visit.attempt(notices.say_set_aside(visit))


async def _begin_rest(mail: Mail, strikes: int) -> None:
    why = (
        f"The messages of run {mail.run_id} were set aside, because {strikes} tries in a row to send them ended in a "
        f"crash. They will be tried again later. `signoff show {mail.run_id}` says where the run stands."
    )
    log.error("%s", why, extra={"run": mail.run_id})
    await mail.note("aside", Note(kind="aside", text=why))
    await mail.memo("resting", clock.now() + rest(strikes - GUILTY))


async def _show(visit: Visit, run: Run) -> None:
    """The most urgent first: what answers a click, then what is new, then what is merely out of date."""
    await visit.attempt(thread.post_status(visit, run))
    await cards.refresh(visit, run, cosmetic=False)
    await visit.attempt(thread.refresh_status(visit, run, cosmetic=False))
    await reminders.pass_on(visit, run)
    # Before the cards, since a note often leads up to one.
    past = await forgotten.recall(visit, run)
    await notices.send_all(visit, run, past)
    await cards.post(visit, run, past)
    await card_files.post(visit, run)
    await ask.show(visit, run, past)
    await cards.refresh(visit, run, cosmetic=True)
    await visit.attempt(thread.refresh_status(visit, run, cosmetic=True))
    await cards.retire(visit, run, past)
