"""Finds the waits that someone wants to read in full, however long ago they were settled."""

import asyncio
from collections.abc import Sequence

from ...agent.core import voting
from ...agent.core.errors import NotListed, Refused
from ...agent.core.fold import last_holding
from ...agent.core.state import Run, Wait
from ...agent.runtime import reviewers
from ...agent.runtime.bound_run import BoundRun


async def held(bound: BoundRun, numbers: Sequence[int]) -> list[tuple[Run, Wait]]:
    """Each wait with its run. For one that the head has forgotten, that is the run as it last held the wait."""
    runs = dict.fromkeys(bound.run.waits, bound.run)
    if forgotten := set(numbers) - runs.keys():
        secrets = bound.run.secrets
        past = await asyncio.to_thread(last_holding, bound.run.id, await bound.journal.events(), forgotten)
        runs |= {number: run.model_copy(update={"secrets": secrets}) for number, run in past.items()}
    if not runs.keys() >= set(numbers):
        raise Refused("This is no longer waiting.")
    return [(runs[number], runs[number].waits[number]) for number in numbers]


async def require_reader(bound: BoundRun, run: Run, wait: Wait, user: str, listed: bool) -> None:
    """A reviewer of a later stage is told that their turn comes."""
    try:
        voting.require_reader(run, wait, user, listed)
    except Refused:
        if wait.open and (later := await reviewers.later_stage(bound, wait, user)):
            raise NotListed(later) from None
        raise


async def is_reviewer(bound: BoundRun, run: Run, wait: Wait, user: str) -> bool:
    """A settled wait goes by the reviewers that it had."""
    if wait.open:
        return await reviewers.listed(bound, wait, user)
    return user == wait.closed_by or await bound.host.directory.includes(run.reviewers(wait), user)
