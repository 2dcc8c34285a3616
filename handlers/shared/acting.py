"""What clicks and form submissions share: who may act, and the record of those who may not."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence

from ...agent.core import clock, decisions, voting
from ...agent.core.errors import NotListed, Refused, Transient
from ...agent.core.events import Event
from ...agent.core.fold import last_holding
from ...agent.core.people import Person
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedRun, MaskedWait
from ...agent.runtime import acts, reviewers
from ...agent.runtime.bound_run import BoundRun
from ...cards import modals
from ...cards.kit.blocks import Block
from ...cards.kit.refs import Ref
from ...cards.kit.schema_form import Form
from ...slack_api.backend import Backend
from ...store.audit import records
from ...store.redis.connection import Unavailable


@contextlib.asynccontextmanager
async def acting(backend: Backend, ref: Ref, user: str, action: str) -> AsyncGenerator[BoundRun]:
    """The run that someone is acting on. If they are refused, the audit trail says so."""
    bound = await backend.open(ref.run)
    try:
        yield bound
    except (Refused, Transient) as refusal:
        run = MaskedRun(bound.run)
        wait = run.wait(ref.wait)
        # The error of a developer's callback may quote a secret.
        refusal.args = (run.mask(str(refusal)),)
        details = {"action": action, "wait": wait and wait.name, "reason": str(refusal)}
        with contextlib.suppress(Unavailable):
            await backend.store.audit.add(
                records.record(run, clock.now(), "refused", user, wait and wait.call, **details)
            )
        raise


async def decidable(bound: BoundRun, ref: Ref, user: str) -> Wait:
    """The wait, provided that this person may decide it as they saw it."""
    wait = decisions.current(bound.run, ref.wait, ref.revision)
    await acts.require_decider(bound, wait, user)
    return wait


async def edit_form(bound: BoundRun, wait: Wait) -> Form:
    callee = await bound.resolve(bound.run.calls[wait.call])
    return modals.edit_form(MaskedWait(bound.run, wait), callee.parameters.schema)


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


def form(run: Run, ref: Ref, user: str) -> Block:
    """A Reply button has the number of its question where others have a revision."""
    wait = decisions.current(run, ref.wait)
    # Whatever would refuse the reply refuses the form.
    decisions.reply(run, wait, user, ref.revision, "…")
    return modals.reply(MaskedWait(run, wait), ref.revision)


async def reply(bound: BoundRun, wait: int, number: int, user: str, text: str, key: str | None = None) -> bool:
    """False if the message with this key has been taken before."""

    def replied(run: Run, now: float) -> list[Event]:
        return [] if key in run.seen else decisions.reply(run, decisions.current(run, wait), user, number, text, key)

    return bool(await bound.journal.commit(replied))
