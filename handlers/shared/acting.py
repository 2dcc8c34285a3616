"""What clicks and form submissions share: finding the wait that someone may decide or read."""

import asyncio
from collections.abc import Collection, Sequence

from ...agent.core import decisions, voting
from ...agent.core.errors import NotListed, Refused, Transient
from ...agent.core.fold import last_holding
from ...agent.core.people import Person
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...agent.define.parameters import for_forms
from ...agent.runtime import acts, reviewers
from ...agent.runtime.bound_run import BoundRun
from ...cards import modals
from ...cards.kit.blocks import Block
from ...cards.kit.refs import Ref
from ...cards.kit.schema_form import Form
from ...slack_api.backend import Backend


async def decidable(bound: BoundRun, ref: Ref, user: str) -> Wait:
    """The wait, provided that this person may decide it as they saw it."""
    wait = decisions.current(bound.run, ref.wait, ref.revision)
    await acts.require_decider(bound, wait, user)
    return wait


async def edit_form(bound: BoundRun, wait: Wait, editable: Collection[str]) -> Form:
    callee = await bound.resolve(bound.run.calls[wait.call])
    return modals.edit_form(MaskedWait(bound.run, wait), for_forms(callee.parameters), editable)


async def voter(backend: Backend, user: str) -> Person:
    """With their name and address if Slack will say. Their id is enough for a vote."""
    try:
        return await backend.directory.person(user)
    except Transient:
        return Person(user)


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
    """Refuse anyone who may not read the wait in full.

    A trigger's owners may read what a requester could. A reviewer of a later stage is told when their turn comes.
    """
    if not listed and run.owners and wait.kind != "review":
        listed = await bound.host.directory.includes(run.owners, user)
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


async def in_full(bound: BoundRun, ref: Ref, user: str, page: int) -> Block:
    [(run, wait)] = await held(bound, [ref.wait])
    if wait.open:
        decisions.current(run, wait.id, ref.revision)
    # The requester and the voters may read it whatever a slow or failing look-up would say.
    known = user in wait.voters or (user == run.requester and wait.kind != "review")
    await require_reader(bound, run, wait, user, not known and await is_reviewer(bound, run, wait, user))
    return modals.everything(MaskedWait(run, wait), page)
