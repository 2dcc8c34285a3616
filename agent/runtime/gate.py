"""Putting a call through its policy: which stages apply, what is shown, and whether past votes still do."""

import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..core import events as ev
from ..core import outcomes, safety
from ..core.errors import Refused
from ..core.safety import covering
from ..core.state import Call, Decision, Run, Wait
from ..define.callbacks import Callback
from ..define.context import Context
from ..define.parameters import Checked
from ..define.policy import Approval, fingerprint, readings
from ..define.tools import Callee
from . import budgets, card_text, reviewers
from .bound_run import BoundRun

log = logging.getLogger("signoff")
AskWhen = Callable[[Callback, Mapping[str, Any]], Awaitable[object]]


class Required(NamedTuple):
    """The stages that match a call: those that it must pass, and those whose budgets have room for it."""

    stages: list[ev.Stage]
    excused: list[ev.Stage]


async def matching(
    bound: BoundRun,
    call: Call,
    callee: Callee,
    arguments: Mapping[str, Any],
    floor: Sequence[ev.Stage] = (),
    policy: Sequence[Approval] | None = None,
    not_sent: Collection[str] = (),
) -> Required:
    """The stages of the callee's policy, or of another, for these arguments. Those in `floor` always apply.

    `not_sent` names the arguments that are only defaults, which the callee is not sent.
    """
    policy, ctx = callee.policy if policy is None else policy, bound.context(call)
    forced, found = {stage.place: stage for stage in floor}, Required([], [])
    for position, approval in enumerate(policy):
        stage = approval.stage(position, callee.parameters.names)
        stored, terms = forced.get(stage.place), stage.standing
        if not (stored or await applies(approval, readings(arguments, not_sent), partial(_ask_when, ctx))):
            continue
        if stage.reviewers is None and (same := next((s for s in found.stages if s.reviewers is None), None)):
            # The requester confirms once, on the terms of both stages.
            same.window = same.window or stage.window
            continue
        stage = stored.model_copy(update={"window": stage.window or stored.window}) if stored else stage
        if bound.run.token and call.role == "top":
            # A caller's run has no later call for a standing vote to cover.
            terms = None
        if terms:
            terms.tool, terms.policy = callee.fingerprint, fingerprint(policy)
        stage.standing = stage.standing and terms
        if approval.finder:
            stage.reviewers = await reviewers.find(approval.finder, arguments, ctx)
        stage.budget = approval.budget and await budgets.measure(bound, call, approval.budget, arguments, ctx)
        if stage.budget and stage.budget.fits:
            if not stored and _is_excusable(bound.run, call, stage):
                found.excused.append(stage)
                continue
            # The budget has room, so the card must not give it as the reason for asking.
            stage.budget = None
        found.stages.append(stage)
    return Required(covering(found.stages, floor), found.excused)


def _is_excusable(run: Run, call: Call, stage: ev.Stage) -> bool:
    """Whether a budget may excuse the call from this stage.

    It may, with two exceptions. A call that a fork repeats is always asked about. And a stage that people have already
    passed needs no excuse, so charging the budget for it would be a waste.
    """
    approval = run.approval_of(call)
    return call.tool not in run.confirm and not (approval and any(s.place == stage.place for s in approval.stages))


def bar_so_far(run: Run, wait: Wait) -> list[ev.Stage]:
    """The wait's stages, and those of any approval that its call was given before a deploy."""
    stages = wait.stages
    for earlier in passed(run, wait.call):
        stages = covering(stages, earlier.stages)
    return stages


def passed(run: Run, call: int) -> list[Wait]:
    """Each approval and Run again that a call has been given, the latest last."""
    waits = [wait for wait in run.waits.values() if wait.call == call and wait.outcome == "approved"]
    return sorted(waits, key=lambda wait: wait.closed or 0)


async def applies(approval: Approval, possible: Sequence[Mapping[str, Any]], ask: AskWhen) -> bool:
    """Whether a stage applies to a call, given the `possible` readings of its arguments. `ask` calls a `when`."""
    for other in approval.unless:
        if await applies(other, possible, ask):
            return False
    for arguments in possible:
        if approval.when is None or await ask(approval.when, arguments) is not False:
            return True
    return False


async def _ask_when(ctx: Context, when: Callback, arguments: Mapping[str, Any]) -> object:
    try:
        return await when(arguments, ctx)
    except Exception as error:
        # Only the type is logged: the message could quote an argument.
        log.warning("A `when` raised %s, so the call is gated", type(error).__name__, extra={"run": ctx.run_id})
        return True


async def required(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> Required:
    """The policy in force for a call, with what this run's rejections and forks add to it."""
    run = bound.run
    barred = () if call.role == "cleanup" else run.barred.get(run.bar_name(call, callee.kind), ())
    if callee.kind == "approve":
        # A workflow may have several approvals, and a rejection at one says nothing of the others.
        own = {approval.stage(position, {}).place for position, approval in enumerate(callee.policy)}
        barred = [stage for stage in barred if stage.place in own]
    floor, found = covering(call.floor, barred), Required([], [])
    if callee.policy or floor:
        found = await matching(bound, call, callee, checked.native, floor, not_sent=checked.values.not_sent)
    if call.phase == "ready":
        found = await _with_stored_budgets(bound, call, found)
    repeats = callee.kind == "tool" and call.tool in run.confirm and call.role != "cleanup"
    if repeats and not found.stages and not run.approval_of(call):
        return Required([run.own_stage], found.excused)
    return found


async def _with_stored_budgets(bound: BoundRun, call: Call, found: Required) -> Required:
    """A stage that matched when the call was checked still takes its budget or its votes, whatever a deploy did."""
    approval = bound.run.approval_of(call)
    met = {stage.place for stage in (*found.stages, *found.excused, *(approval.stages if approval else ()))}
    measured = {stage.budget.name: stage.budget for stage in found.excused if stage.budget}
    stages, excused = list(found.stages), list(found.excused)
    for stage in budgets.uncharged(call, call.excused):
        if stage.budget and stage.place not in met:
            budget = measured.get(stage.budget.name) or await budgets.afresh(bound, call, stage.budget)
            (excused if budget.fits else stages).append(stage.model_copy(update={"budget": budget}))
    return Required(sorted(stages, key=lambda stage: stage.position), excused)


async def validated(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> ev.CallChecked:
    """The event that stores a call's arguments, still without what its policy makes of them."""
    return ev.CallChecked(
        call=call.id,
        kind=callee.kind,
        values=checked.values,
        has_policy=bool(callee.policy),
        title=await card_text.title(bound, call, callee, checked),
        independent=callee.independent,
        may_ask=callee.may_ask,
        audited=bound.host.audits_all,
        untrusted=callee.untrusted,
        remember=any(approval.standing for approval in callee.policy),
    )


def require_stable(callee: Callee, checked: Checked) -> None:
    if not checked.stable:
        raise Refused(
            f"{callee.name} cannot be put up for approval: its arguments change when they are stored and loaded "
            "again, so a reviewer could not be shown what would run. Look at its validators and excluded fields."
        )


async def opening(bound: BoundRun, call: Call, stages: list[ev.Stage], **fields: Any) -> Decision:
    """Open a wait for these stages, escalated at once if need be, or fail the call if nobody could pass them."""
    draft = Wait(id=0, call=call.id, kind=fields["kind"], opened=0, since=0, stages=stages)
    try:
        escalated = await reviewers.needs_escalation(bound, draft)
    except Refused as nobody:
        why = str(nobody)
        return lambda run, now: outcomes.not_asked(run, call, why, "unstaffed")
    return lambda run, now: [
        ev.WaitOpened(wait=run.next_wait, call=call.id, stages=stages, escalated=escalated, **fields)
    ]


async def asking(
    bound: BoundRun, call: Call, callee: Callee, checked: Checked, stages: list[ev.Stage], because: str = ""
) -> Decision:
    require_stable(callee, checked)
    prompt = callee.description if callee.kind == "approve" else ""
    text, file = await card_text.preview(bound, call, callee, checked)
    note = await card_text.note(bound, call, callee, checked)
    return await opening(
        bound, call, stages, kind="approval", prompt=prompt, preview=text, file=file, note=note, asked_because=because
    )


async def is_enough(bound: BoundRun, call: Call, found: Required) -> bool:
    """For a call that has been approved: whether its latest votes also pass these stages."""
    is_paid = safety.is_paid_for(bound.run, call, found.excused)
    return is_paid and await reviewers.satisfied(bound, passed(bound.run, call.id)[-1], found.stages)


def editable(wait_stage: ev.Stage, callee: Callee) -> list[str]:
    """The parameters that both the stored stage and the policy in force let a reviewer edit."""
    stages = [approval.stage(position, callee.parameters.names) for position, approval in enumerate(callee.policy)]
    same = [stage for stage in stages if stage.bar == wait_stage.bar]
    alike = [stage for stage in same or stages if stage.position == wait_stage.position] or same or stages
    return [name for name in wait_stage.editable if all(name in stage.editable for stage in alike)]
