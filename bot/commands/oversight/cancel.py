"""`signoff cancel`, of one run or of all that match."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, Self

import click

from ....agent.core.errors import Refused
from ....agent.core.oversight.freezes import fits, name_typed
from ....agent.core.state import Run
from ....agent.runtime import acts
from ....store.journal.errors import Unreadable
from ....store.oversight import emergency
from ....store.redis.connection import Unavailable
from ....store.runs import Store
from ...setup.errors import SetupError
from ...setup.find_store import open_store, store_named
from ...setup.settings import Settings
from ...setup.terminal import counted, printable, remark, say
from ..common import operator, run_of, session, store_meant
from .frozen_cleanups import frozen_cleanups
from .people import person_meant

AT_ONCE = 25


@dataclass(frozen=True)
class Choice:
    """Which runs: those that meet all that is given."""

    agent: str | None
    tool: str | None
    requester: str | None

    @classmethod
    def typed(cls, agent: str | None, tool: str | None, requester: str | None) -> Self:
        # An empty value is usually a variable that was not set. Ignoring it would cancel more than was meant.
        for option, value in {"--agent": agent, "--tool": tool, "--requester": requester}.items():
            if value is not None and not value.strip(" \t\n\"'`“”‘’"):
                raise Refused(f"{option} is empty, so nothing was cancelled.")
        return cls(agent and name_typed(agent), tool and name_typed(tool), requester)

    def has_calls_in(self, run: Run) -> bool:
        calls = [call for call in run.calls.values() if not call.finished and call.role != "cleanup"]
        agents = [run.agent, *(call.tool for call in calls if call.kind in ("agent", "workflow"))]
        tools = [call.tool for call in calls if call.kind in ("tool", "workflow")]
        wanted = ((self.agent, agents), (self.tool, tools))
        return all(pattern is None or any(fits(pattern, name) for name in names) for pattern, names in wanted)


def cancel(
    run_id: str | None, everything: bool, yes: bool, by: str | None, demo: bool, **filters: str | None
) -> Coroutine[Any, Any, None]:
    """Asks for confirmation, then gives the coroutine that cancels.

    Inside an event loop, Ctrl-C would not end the question.
    """
    if [run_id is not None, everything, any(value is not None for value in filters.values())].count(True) != 1:
        raise Refused("Nothing was cancelled. Give RUN, or --all, or any of --agent, --tool and --requester.")
    if run_id is not None:
        return _cancel_one(run_of(run_id), operator(by), demo)
    choice, unreadable = Choice.typed(**filters), list[Unreadable]()
    settings, folder = asyncio.run(store_meant(demo))

    async def find() -> list[str]:
        async with open_store(settings, folder) as store:
            return await _matching(settings, store, choice, unreadable.append)

    run_ids, place = asyncio.run(find()), store_named(settings, folder)
    if run_ids and not yes:
        question = printable(f"Cancel {counted(len(run_ids), 'run')} in {place}? That cannot be undone.")
        click.confirm(question, abort=True, err=True)

    async def cancel_them() -> None:
        before = len(unreadable)
        async with open_store(settings, folder) as store:
            cancelled = await _cancel_each(store, run_ids, operator(by), unreadable.append)
            held = await frozen_cleanups(store, run_ids)
        say(f"Cancelled {counted(cancelled, 'run')}, in {place}." if run_ids else f"No open run matches, in {place}.")
        if ended := len(run_ids) - cancelled - (len(unreadable) - before):
            say(f"{counted(ended, 'more run')} had ended meanwhile.")
        if cancelled:
            cleanups = "each clean-up that is not frozen" if held else "their clean-ups"
            say(f"A running bot closes their cards and runs {cleanups}. A tool that is running is not stopped.")
        for sentence in held:
            remark(f"Warning: {sentence}")
        for problem in unreadable:
            remark(f"Left as it is: {problem}")
        if unreadable:
            raise SystemExit(1)

    return cancel_them()


async def _cancel_one(run_id: str, by: str, demo: bool) -> None:
    async with session(demo) as (_, store):
        journal = await store.open(run_id)
        is_cancelled = await acts.cancel(journal, by)
        held = await frozen_cleanups(store, [run_id])
    if is_cancelled:
        say(f"Cancelled {run_id}.")
    else:
        which = "those that are not frozen" if held else "them"
        say(
            f"Run {run_id} stays {journal.run.ending}. Its clean-ups are due now, and a running bot will start {which}."
        )
    for sentence in held:
        remark(f"Warning: {sentence}")


async def _matching(
    settings: Settings, store: Store, choice: Choice, report: Callable[[Unreadable], None]
) -> list[str]:
    person = choice.requester and await person_meant(settings, store, choice.requester)
    runs = store.each_open(report, person)
    run_ids = [run.id async for run in runs if run.ending is None and choice.has_calls_in(run)]
    for name in () if run_ids else filter(None, (choice.agent, choice.tool)):
        if (fit := await emergency.fit(store, name)).checked and not fit.known:
            hint = f" Did you mean {' or '.join(fit.close)}?" if fit.close else ""
            raise Refused(f"Nothing was cancelled: {name} fits no tool, workflow or agent that is known.{hint}")
    return run_ids


async def _cancel_each(store: Store, run_ids: Sequence[str], by: str, report: Callable[[Unreadable], None]) -> int:
    cancelled: list[bool] = []

    async def cancel_one(run_id: str) -> None:
        cancelled.append(await acts.cancel(await store.open(run_id), by, unless_ended=True))

    try:
        await for_each(run_ids, cancel_one, report)
    except Unavailable as error:
        done = f"At least {sum(cancelled):,} of {counted(len(run_ids), 'run')} were cancelled"
        raise SetupError(f"{done}, so run this again. Redis cannot be used: {error}") from None
    return sum(cancelled)


async def for_each(
    run_ids: Sequence[str], act: Callable[[str], Awaitable[None]], report: Callable[[Unreadable], None]
) -> None:
    """Act on each run, `AT_ONCE` at a time. A refusal means that the run has ended or is gone, and is ignored."""
    for first in range(0, len(run_ids), AT_ONCE):
        for result in await asyncio.gather(*map(act, run_ids[first : first + AT_ONCE]), return_exceptions=True):
            if isinstance(result, Unreadable):
                report(result)
            elif isinstance(result, BaseException) and not isinstance(result, Refused):
                raise result
