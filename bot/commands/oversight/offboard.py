"""`signoff offboard`: ending all that someone who leaves still has here. Each step is safe to repeat."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

import click

from ....agent.core import clock
from ....agent.core.errors import Transient
from ....agent.core.people import is_service, service
from ....agent.runtime import acts
from ....store.absences import Absences
from ....store.callers.tokens import Tokens
from ....store.journal.errors import Unreadable
from ....store.redis.connection import Unavailable
from ....store.runs import Store
from ...setup.errors import SetupError
from ...setup.find_person import directory
from ...setup.find_store import open_store, store_named
from ...setup.settings import Settings
from ...setup.terminal import counted, printable, remark, say
from ..common import operator, store_meant
from .cancel import for_each
from .frozen_cleanups import frozen_cleanups
from .people import person_meant
from .stranded import Stranded


@dataclass
class _Offboarding:
    store: Store
    person: str
    by: str
    tokens: list[str] = field(default_factory=list[str])
    delegations: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    cancelled: int = 0
    cleaned_up: int = 0
    standing: int = 0
    # Whether the store has anything of theirs, even from an earlier offboarding.
    known: bool = False
    # A sentence for each of their clean-ups that a freeze holds.
    frozen: list[str] = field(default_factory=list[str])
    unreadable: list[Unreadable] = field(default_factory=list[Unreadable])

    async def carry_out(self) -> None:
        """Tokens go first, so that they start no new run meanwhile. Nothing here waits for Slack."""
        tokens = Tokens(self.store)
        for token in await tokens.all():
            if (token.person or service(token.name)) == self.person:
                self.known = True
                if token.state == "active" and await tokens.revoke(token.name, self.by):
                    self.tokens.append(token.name)
        self.delegations = await Absences(self.store).end_delegations(self.person, self.by)
        await for_each(run_ids := await self.store.ids_of(self.person), self._end, self.unreadable.append)
        self.frozen = await frozen_cleanups(self.store, run_ids)
        async for run in self.store.each_open(self.unreadable.append):
            if any(given.by == self.person and given.holds(clock.now()) for given in run.standing):
                await for_each([run.id], self._end_standing_votes, self.unreadable.append)
        self.known |= bool(run_ids or self.delegations or self.standing)

    async def _end(self, run_id: str) -> None:
        journal = await self.store.open(run_id)
        if not journal.run.over or journal.run.cleanups:
            is_cancelled = await acts.cancel(journal, self.by)
            self.cancelled += is_cancelled
            self.cleaned_up += not is_cancelled

    async def _end_standing_votes(self, run_id: str) -> None:
        self.standing += await acts.end_standing_votes(await self.store.open(run_id), self.by, self.person)

    async def record(self) -> None:
        counts = {"cancelled": self.cancelled, "cleaned_up": self.cleaned_up, "standing_votes": self.standing}
        counts |= {"tokens": len(self.tokens), "delegations": len(self.delegations)}
        await self.store.audit.add(
            {"at": clock.now(), "event": "offboarded", "by": self.by, "person": self.person, **counts}
        )

    def report(self) -> None:
        say(f"Cancelled {counted(self.cancelled, 'run')}.")
        if self.cleaned_up:
            say(f"Brought forward the clean-ups of {counted(self.cleaned_up, 'run')} that had ended.")
        if self.cancelled or self.cleaned_up:
            say(f"A running bot starts the clean-ups that are due{' and not frozen' if self.frozen else ''}.")
        say(f"Revoked {counted(len(self.tokens), 'token')}{': ' if self.tokens else ''}{', '.join(self.tokens)}.")
        say(f"Ended {counted(self.standing, 'standing vote')} and {counted(len(self.delegations), 'delegation')}.")
        for absent, delegate in self.delegations:
            say(f"  {delegate} no longer stands in for {absent}.")


def offboard(person: str, yes: bool, by: str | None, demo: bool) -> Coroutine[Any, Any, None]:
    """Asks for confirmation, then gives the coroutine that acts.

    Inside an event loop, Ctrl-C would not end the question.
    """
    settings, folder = asyncio.run(store_meant(demo))
    place = store_named(settings, folder)

    async def find() -> str:
        async with open_store(settings, folder) as store:
            return await person_meant(settings, store, person)

    leaver = asyncio.run(find())
    if not yes:
        question = f"Cancel the runs of {leaver} in {place}, and end their tokens, standing votes and delegations?"
        click.confirm(printable(question), abort=True, err=True)

    async def carry_out() -> None:
        async with open_store(settings, folder) as store:
            work = _Offboarding(store, leaver, operator(by))
            say(f"Offboarding {leaver}, in {place}.")
            try:
                await work.carry_out()
                await work.record()
            except Unavailable as error:
                raise SetupError(f"It is not finished, so run this again. Redis cannot be used: {error}") from None
            finally:
                work.report()
            problems = [*work.frozen, *await _look_at_what_is_left(settings, work)]
            problems += [f"Left as it is: {text}" for text in dict.fromkeys(map(str, work.unreadable))]
        for problem in problems:
            remark(problem)
        if problems:
            raise SystemExit(1)

    return carry_out()


async def _look_at_what_is_left(settings: Settings, work: _Offboarding) -> list[str]:
    """Name the waits that lack reviewers, and say how the account stands. Gives what went wrong."""
    workspace, profile, failure = None, None, None
    async with contextlib.AsyncExitStack() as stack:
        try:
            if settings.slack_bot_token:
                workspace = await stack.enter_async_context(directory(settings))
                profile = await workspace.profile(work.person)
        except (SetupError, Transient) as error:
            workspace, failure = None, error
        stranded = Stranded(work.person, workspace)
        async for run in work.store.each_open(work.unreadable.append):
            await stranded.check(run)
    stranded.report()
    if profile and profile.active:
        say("Their Slack account is still open. Until it is closed, their votes count and they can ask again.")
    if failure := failure or stranded.failure:
        return [f"Slack could not be asked about reviewers, so run this again later. {failure}"]
    if not (profile or work.known or stranded.names_them):
        elsewhere = ", nor does Slack know them" if workspace and not is_service(work.person) else ""
        return [f"Nothing changed: the store has nothing of {work.person}{elsewhere}. Check the spelling."]
    return []
