"""The approval that allows the call is no older than its `valid_for`.

For a call that has a window, that time counts from the first moment after the vote at which the window is open.
"""

import math
from collections.abc import Sequence

from ...core import clock, limits, safety
from ...core.events import Stage
from ...core.oversight import windows
from ...core.state import Wait
from ...core.values import as_duration
from .. import gate
from .answers import Answer, Ask, Go, Start


async def is_fresh(start: Start) -> Answer:
    required, approval = await start.required(), start.approval
    if approval is None:
        authority, is_step = start.run.authority(start.call), start.call.kind in ("tool", "workflow", "agent")
        return await _of_step(start, authority) if authority and is_step else Go()
    # An old permit is not put to its reviewers again. It ends at its `expiry`.
    if start.call.permit or (span := _shortest([*required.stages, *approval.stages])) is None:
        return Go()
    deadline, stages = await _counted_from(start) + span, safety.covering(required.stages, approval.stages)
    if (now := clock.now()) > deadline:
        return _again(required, stages, span)
    if deadline <= windows.first_open(await start.windows(), now) < math.inf:
        missed = f"It has missed its window, and its approval, good for {as_duration(span)}, will not last to the next."
        return Ask(required._replace(stages=stages), missed)
    return Go()


async def expiry(start: Start) -> float:
    """Until when a permit can be claimed."""
    required = await start.required()
    span = _shortest([*required.stages, *required.excused, *(start.approval.stages if start.approval else ())])
    return await _counted_from(start) + (span or limits.CLAIM_SECONDS)


async def _counted_from(start: Start) -> float:
    passed = gate.passed(start.run, start.call.id)
    return windows.first_open(await start.windows(), _last_vote(passed[-1]) if passed else start.run.started)


async def _of_step(start: Start, authority: Wait) -> Answer:
    """For a step that runs under its workflow's approval.

    That approval does not lapse while the workflow sleeps or waits by its own code, but only during a pause or a hold.
    """
    kept = [frame.kept for frame in start.run.lineage(start.call) if frame.kept]
    if not kept:
        return Go()
    in_force = (await start.bound.resolve(start.run.calls[authority.call])).policy
    span = _shortest([*authority.stages, *(approval.stage(0, {}) for approval in in_force)])
    if span is None:
        return Go()
    deadline = windows.first_open(windows.of(authority.stages), _last_vote(authority)) + span
    if not any(until > deadline and (since <= deadline or until - since > span) for since, until in kept):
        return Go()
    # These terms are dropped, since they refer to the workflow's parameters, which the step does not have.
    stages = [stage.model_copy(update={"editable": [], "budget": None, "standing": None}) for stage in authority.stages]
    return _again(await start.required(), stages, span)


def _shortest(stages: Sequence[Stage]) -> float | None:
    return min((stage.valid_for for stage in stages if stage.valid_for is not None), default=None)


def _last_vote(approval: Wait) -> float:
    return max((vote.at for vote in approval.votes), default=approval.opened)


def _again(required: gate.Required, stages: list[Stage], span: float) -> Ask:
    return Ask(required._replace(stages=stages), f"Its approval was good for {as_duration(span)}, and has lapsed.")
