"""What clicks and form submissions share: who may act, and the record of those who may not."""

import contextlib
from collections.abc import AsyncGenerator

from ..agent import clock, decisions, staffing
from ..agent.errors import Refused, Transient
from ..agent.people import Person
from ..agent.scope import Scope
from ..agent.state import Wait
from ..cards import modals
from ..cards.blocks import Ref
from ..cards.forms import Form
from ..store import audit
from ..store.connection import Unavailable
from .desk import Desk


@contextlib.asynccontextmanager
async def acting(desk: Desk, ref: Ref, user: str, action: str) -> AsyncGenerator[Scope]:
    """The run that someone is acting on. If they are refused, the audit trail says so."""
    scope = await desk.open(ref.run)
    try:
        yield scope
    except (Refused, Transient) as refusal:
        run, wait = scope.run, scope.run.waits.get(ref.wait)
        # The error of a developer's callback may quote a secret.
        refusal.args = (run.hide(str(refusal)),)
        details = {"action": action, "wait": wait and run.wait_id(wait.id), "reason": str(refusal)}
        with contextlib.suppress(Unavailable):
            await desk.store.audit.add(
                audit.record(run, clock.now(), "refused", user, wait and run.calls[wait.call], **details)
            )
        raise


async def decidable(scope: Scope, ref: Ref, user: str) -> Wait:
    """The wait, provided that this person may decide it as they saw it."""
    wait = decisions.current(scope.run, ref.wait, ref.revision)
    decisions.may_decide(scope.run, wait, user, await staffing.listed(scope, wait, user))
    return wait


async def edit_form(scope: Scope, wait: Wait) -> Form:
    callee = await scope.resolve(scope.run.calls[wait.call])
    return modals.edit_form(scope.run, wait, callee.parameters.schema)


def require_requester(scope: Scope, user: str) -> None:
    if user != scope.run.requester:
        raise Refused("Only the person who started this run can do that.")


async def voter(desk: Desk, user: str) -> Person:
    """With their name and address if Slack will say. Their id is enough for a vote."""
    try:
        return await desk.directory.person(user)
    except Transient:
        return Person(user)
