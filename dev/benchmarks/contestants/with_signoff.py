"""Signoff, through the queue, journal and worker of a replica. Runs have no origin, so nothing goes to Slack."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator

from signoff.agent import Agent, Approval, tool
from signoff.agent.core import decisions
from signoff.agent.core.events import Event
from signoff.agent.core.people import Person
from signoff.agent.core.state import Run
from signoff.agent.runtime import acts
from signoff.agent.runtime.bound_run import BoundRun
from signoff.agent.runtime.host import Host
from signoff.store.runs import Store

from ..engine import working
from .referee import MODEL, compete, refund

REQUESTER, REVIEWER = Person("UREQUESTER", "Requester"), Person("UREVIEWER", "Reviewer")


class Signoff:
    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._stopped = asyncio.Queue[Run]()
        self._history: list[dict[str, str]] = []
        self._run_id = ""
        store.observers.append(self._observe)

    def _observe(self, run: Run, events: list[Event]) -> None:
        if events and events[-1].type in ("wait_opened", "ended"):
            self._stopped.put_nowait(run)

    def begin(self, history: list[dict[str, str]]) -> None:
        self._history, self._run_id = history, ""

    async def say(self, text: str) -> str | None:
        if self._run_id:
            journal = await self._store.open(self._run_id)
            await journal.commit(lambda run, now: decisions.steer(run, REQUESTER, text))
        else:
            # As for a request from Slack, whose handler checks who may use the agent.
            admitted = await self._host.directory.includes(self._host.served["support"].users, REQUESTER)
            asked = decisions.ask("support", text, REQUESTER, history=self._history)
            self._run_id = await self._store.start(asked, admitted=admitted)
        return await self._answer()

    async def approve(self) -> str | None:
        bound = BoundRun(self._host, await self._store.open(self._run_id))
        [wait] = bound.run.open_waits
        await acts.approve(bound, wait.id, wait.revision, REVIEWER)
        return await self._answer()

    async def _answer(self) -> str | None:
        run = await self._stopped.get()
        return str(run.error or run.output) if run.ending else None


@contextlib.asynccontextmanager
async def entry() -> AsyncGenerator[Signoff]:
    gated = tool(approval=Approval(reviewers=[REVIEWER.id]))(refund)
    support = Agent("support", instructions="", tools=[gated], model=MODEL)
    async with working([support], os.environ) as (store, host):
        yield Signoff(store, host)


if __name__ == "__main__":
    compete(entry)
