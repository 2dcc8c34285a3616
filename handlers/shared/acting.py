"""What clicks and form submissions share: who may act, and the record of those who may not."""

import contextlib
from collections.abc import AsyncGenerator

from ...agent.core import clock, decisions
from ...agent.core.errors import Refused, Transient
from ...agent.core.people import Person
from ...agent.core.state import Wait
from ...agent.core.views import MaskedRun, MaskedWait
from ...agent.runtime import acts
from ...agent.runtime.bound_run import BoundRun
from ...cards import modals
from ...cards.kit.blocks import Ref
from ...cards.kit.schema_form import Form
from ...slack_api.backend import Backend
from ...store.audit import trail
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
                trail.record(run, clock.now(), "refused", user, wait and wait.call, **details)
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
