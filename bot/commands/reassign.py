"""`signoff reassign`."""

import re
from collections.abc import Sequence

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import DECIDED, Event
from ...agent.core.people import is_group
from ...agent.core.state import Run, Wait
from ..setup.find_person import directory, person_named
from ..setup.settings import Settings
from ..setup.terminal import say
from .common import operator, run_of, session


async def reassign(target: str, people: Sequence[str], by: str | None, demo: bool) -> None:
    run_id, who = run_of(target), operator(by)
    named = list(dict.fromkeys(person_named(entry) for given in people for entry in given.split(",") if entry.strip()))
    async with session(demo) as (settings, store):
        journal = await store.open(run_id)
        wait = _meant(journal.run, target)
        # Tried first with the people whom the names stand for, so that a slip cannot strand the wait.
        decisions.reassign(journal.run, wait, await _everyone(settings, named), who)

        def decide(run: Run, now: float) -> list[Event]:
            current = decisions.current(run, wait.id)
            if current.passed != wait.passed:
                raise Refused("That stage has just been passed. Look at the run again.")
            return decisions.reassign(run, current, named, who)

        await journal.commit(decide)
    say(f"Handed {journal.run.wait_id(wait.id)} to {', '.join(named)}.")


def _meant(run: Run, target: str) -> Wait:
    part = re.search(r"-([cw])(\d+)", target.lower())
    if part and part[1] == "w":
        return decisions.current(run, run.wait_named(run.wait_id(int(part[2]))).id)
    waits = [wait for wait in run.open_waits if wait.kind in DECIDED]
    waits = [wait for wait in waits if not part or wait.call == int(part[2])]
    if not waits:
        raise Refused(f"{target} has no open approval or question.")
    if len(waits) > 1:
        choices = ", ".join(f"{run.wait_id(wait.id)} ({run.calls[wait.call].tool})" for wait in waits)
        raise Refused(f"{target} has several. Choose one of {choices}.")
    return waits[0]


async def _everyone(settings: Settings, named: list[str]) -> list[str]:
    """As user ids if Slack can be asked, and otherwise as they were given."""
    if not settings.slack_bot_token:
        return named
    async with directory(settings) as workspace:
        for entry in named:
            known = entry in await workspace.groups() if is_group(entry) else await workspace.profile(entry)
            if not known:
                raise Refused(f"Slack knows no {'user group' if is_group(entry) else 'person'} {entry}.")
        return sorted(await workspace.expand(named))
