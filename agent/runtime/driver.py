"""Moves one run as far as it can go. The same for `agent.run` and for a worker."""

import asyncio
import contextlib
import logging
from collections import deque
from functools import partial

from ..core import clock, consequences, decisions, next_steps, transaction
from ..core.errors import LeaseLost, Unsafe
from ..core.next_steps import Step
from ..core.state import Decision
from ..define import direct_calls
from . import tracing
from .bound_run import BoundRun
from .calls.attempts import Report
from .calls.starting import Looks
from .host import Host
from .journal import LeasedJournal
from .steps import perform

log = logging.getLogger("signoff")


class Driver:
    def __init__(self, host: Host, journal: LeasedJournal) -> None:
        self._journal = journal
        self._bound = BoundRun(tracing.traced(host), journal, parked={})
        # By call, since each has at most one step under way.
        self._tasks: dict[int, tuple[Step, asyncio.Task[Decision]]] = {}
        self._ended = deque[int]()
        # Calls to look at, besides those that the journal names.
        self._unseen: set[int] = set()
        self._looks = Looks(journal.run)
        self._draining = asyncio.Event()

    def drain(self) -> None:
        """Let running tools finish, begin nothing more, and let go of the run."""
        self._draining.set()
        self._unseen.update(self._tasks)
        self._journal.changed.set()

    async def drive(self) -> None:
        """Return when the run has been let go. Raises `LeaseLost` if another worker took it."""
        try:
            with direct_calls.enforced(), tracing.driving(self._journal):
                while not self._journal.released:
                    await self._advance()
        except LeaseLost:
            await self._report_tools()
            raise
        finally:
            for _, task in self._tasks.values():
                task.cancel()
            self._bound.unwind()

    async def _advance(self) -> None:
        journal = self._journal
        journal.changed.clear()
        await journal.refresh()
        due = consequences.due(journal.run)
        if self._ended:
            finished, task = self._tasks[self._ended.popleft()]
            if not task.cancelled():
                await self._store(task.result())
            elif finished.action != "turn":
                await journal.commit(lambda run, now: decisions.fail(run, "A workflow or callback cancelled itself."))
            del self._tasks[finished.call]
            self._unseen.add(finished.call)
        elif due is not None and due <= clock.now():
            await journal.commit(transaction.nothing, last=not self._tasks)
        elif self._schedule():
            soonest = min((at for at in (due, self._looks.soonest) if at is not None), default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if soonest is None else soonest - clock.now()):
                    await journal.changed.wait()
        else:
            await journal.release()

    async def _store(self, decide: Decision) -> None:
        try:
            await self._journal.commit(decide, last=len(self._tasks) == 1)
        except Unsafe as refusal:
            # The same step would only be refused again.
            log.error("%s", why := str(refusal), extra={"run": self._journal.run.id})
            if not await self._journal.commit(lambda run, now: decisions.fail(run, why)):
                raise

    def _schedule(self) -> bool:
        """Begin the steps that are wanted and drop model turns that are not. False if nothing is under way."""
        run, draining = self._journal.run, self._draining.is_set()
        numbers, self._unseen = sorted({*self._unseen, *self._journal.touched()}), set()
        for number in numbers:
            call = run.calls.get(number)
            if number in self._tasks:
                step, task = self._tasks[number]
                if step.action == "turn" and (draining or run.over or call is None or call.finished):
                    task.cancel()
            elif call and not draining and (action := next_steps.action_for(run, call)):
                self._begin(Step(action, number))
        for number in self._looks.take_due(run, clock.now()):
            if not draining and number not in self._tasks:
                self._begin(Step("look", number))
        return bool(self._tasks)

    def _begin(self, step: Step) -> None:
        task = asyncio.create_task(perform(self._bound, step, self._draining))
        task.add_done_callback(partial(self._note_end, step.call))
        self._tasks[step.call] = step, task

    def _note_end(self, call: int, task: object) -> None:
        self._ended.append(call)
        self._journal.changed.set()

    async def _report_tools(self) -> None:
        """The run is another worker's now, but what our tools did still settles the doubt about them."""
        self._draining.set()
        running = [task for step, task in self._tasks.values() if step.action == "start"]
        for outcome in asyncio.as_completed(running):
            with contextlib.suppress(LeaseLost):
                decide = await outcome
                if isinstance(decide, Report):
                    await self._journal.commit_fact(decide)
