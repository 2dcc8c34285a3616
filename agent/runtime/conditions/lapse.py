"""The approval that allows the call is no older than its `valid_for`."""

from collections.abc import Sequence

from ...core import clock, safety
from ...core.events import Stage
from ...core.state import Wait
from ...core.values import as_duration
from .. import gate
from .answers import Answer, Ask, Go, Start


async def is_fresh(start: Start) -> Answer:
    required, approval = await start.required(), start.approval
    if approval:
        span = _shortest([*required.stages, *approval.stages])
        if span is not None and clock.now() > _last_vote(gate.passed(start.run, start.call.id)[-1]) + span:
            return _again(required, safety.covering(required.stages, approval.stages), span)
    elif (authority := start.run.authority(start.call)) and start.call.kind in ("tool", "workflow", "agent"):
        return await _of_step(start, authority)
    return Go()


async def _of_step(start: Start, authority: Wait) -> Answer:
    """A workflow's approval outlasts its own sleeps and waits. It lapses only while a pause or a hold keeps it."""
    kept = [frame.kept for frame in start.run.lineage(start.call) if frame.kept]
    if not kept:
        return Go()
    in_force = (await start.bound.resolve(start.run.calls[authority.call])).policy
    span = _shortest([*authority.stages, *(approval.stage(0, {}) for approval in in_force)])
    if span is None:
        return Go()
    deadline = _last_vote(authority) + span
    if not any(until > deadline and (since <= deadline or until - since > span) for since, until in kept):
        return Go()
    # Their other terms are about the workflow's parameters, which the step does not have.
    stages = [stage.model_copy(update={"editable": [], "budget": None, "standing": None}) for stage in authority.stages]
    return _again(await start.required(), stages, span)


def _shortest(stages: Sequence[Stage]) -> float | None:
    return min((stage.valid_for for stage in stages if stage.valid_for is not None), default=None)


def _last_vote(approval: Wait) -> float:
    return max((vote.at for vote in approval.votes), default=approval.opened)


def _again(required: gate.Required, stages: list[Stage], span: float) -> Ask:
    return Ask(required._replace(stages=stages), f"Its approval was good for {as_duration(span)}, and has lapsed.")
