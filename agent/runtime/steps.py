"""The steps that do I/O, such as validating calls and finding reviewers. calls/starting.py starts the calls.

Each does its slow work first and gives back a decision. By the time that is stored the run may have
moved on, so a decision begins by asking whether its step is still wanted.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import cast

from ..core import clock, decisions, limits, next_steps, outcomes, transaction
from ..core import events as ev
from ..core.errors import DefinitionError, Invalid, Missing, Refused, Stuck, Transient, Unsafe
from ..core.next_steps import Step, if_wanted
from ..core.redaction import describe, passwords_in
from ..core.state import Call, Decision, Run, Wait
from ..core.values import as_text
from ..define import direct_calls
from ..define.agents import BaseAgent
from ..define.parameters import Checked, parse
from ..define.tools import Callee
from . import card_text, gate, reviewers, standing_votes, tracing, turns
from .bound_run import BoundRun
from .calls import starting

log = logging.getLogger("signoff")
HANDOVER_TRIES = 20


async def perform(bound: BoundRun, step: Step, draining: asyncio.Event) -> Decision:
    """Do a step. Its failures become decisions too, so that no run stalls in silence."""
    with direct_calls.judged_by(direct_calls.never), tracing.stepping(step):
        return await _perform(bound, step, draining)


async def _perform(bound: BoundRun, step: Step, draining: asyncio.Event) -> Decision:
    # Between the step's scheduling and now, the run may have ended the call and forgotten it.
    if (call := bound.run.calls.get(step.call)) is None:
        return transaction.nothing
    try:
        if step.action == "start":
            return await starting.start_call(bound, call, draining)
        decide = await _ACTIONS[step.action](bound, call)
        return decide if step.action in ("turn", "look") else if_wanted(step, decide)
    except Invalid as error:
        events = [outcomes.refused(call, _not_valid(call, error), "invalid")]
        return if_wanted(step, lambda run, now: events)
    except Unsafe as error:
        return if_wanted(step, _retry(call, str(error), 0, 0))
    except Refused as error:
        events = outcomes.not_asked(bound.run, call, str(error))
        return if_wanted(step, lambda run, now: events)
    except Transient as error:
        return if_wanted(step, _patiently(call, error))
    except Missing as error:
        why, handover = f"This run needs {error}, which is no longer served.", bound.host.handover
        return if_wanted(step, _retry(call, why, HANDOVER_TRIES if handover else 0, handover / HANDOVER_TRIES))
    except (Stuck, DefinitionError) as error:
        return if_wanted(step, _retry(call, str(error), 0, 0))
    except bound.journal.failures:
        raise
    except Exception as error:
        log.exception("A step failed", extra={"run": bound.run.id})
        return if_wanted(
            step, _retry(call, f"Signoff met an error of its own: {describe(error, bound.run.secrets)}", 0, 0)
        )


def _patiently(call: Call, error: Transient) -> Decision:
    """Throttling and failures are counted apart, so that neither uses up the other's retries."""
    throttles = call.throttles if call.retries else 0
    failures = call.retries - throttles
    if error.after is None:
        return _retry(call, str(error), throttles + limits.RETRIES, 2**failures)
    # A provider that keeps naming a few milliseconds would use up every retry in a moment.
    least = min(2 ** (throttles - limits.RETRIES), 60) if throttles >= limits.RETRIES else 0
    return _retry(call, str(error), failures + limits.THROTTLED_RETRIES, max(error.after, least), throttled=True)


def _retry(call: Call, why: str, most: int, delay: float, *, throttled: bool = False) -> Decision:
    def decide(run: Run, now: float) -> list[ev.Event]:
        if run.calls[call.id].retries < most:
            timer = outcomes.retry_timer(run, call, why, now + delay)
            timer.throttled = throttled
            return [timer]
        # A clean-up, or a call in a run that is over, cannot fail its run. It ends, or it would be tried for ever.
        return [outcomes.refused(call, why)] if call.role == "cleanup" or run.over else decisions.fail(run, why)

    return decide


async def _check(bound: BoundRun, call: Call) -> Decision:
    run, callee = bound.run, await bound.resolve(call)
    if callee.kind in ("agent", "workflow"):
        if len(list(run.lineage(call))) > limits.DEPTH:
            raise Refused(f"Agents and workflows may be nested {limits.DEPTH} deep, and {call.tool} is deeper.")
        if not (run.is_triggered(call) or await bound.host.directory.includes(callee.users, run.requester)):
            return lambda run, now: [outcomes.refused(call, f"The requester may not use {call.tool}.")]
    top_agent = call.role == "top" and callee.kind == "agent"
    # A hidden tool is refused before its arguments are looked at, since their errors would describe it.
    if not await bound.enabled(callee, call, None):
        return _turned_down(call, callee, f"{call.tool} is not available to this requester.")
    try:
        checked = Checked({}, ev.Values()) if top_agent else callee.parameters.check(call.raw)
    except Invalid as error:
        return _turned_down(call, callee, _not_valid(call, error), "invalid")
    if not await bound.enabled(callee, call, checked.native):
        return _turned_down(call, callee, f"{call.tool} is not available to this requester with those arguments.")
    if not top_agent and (problem := await card_text.problem(bound, call, callee, checked)):
        return _turned_down(call, callee, problem, "invalid")
    valid = await gate.validated(bound, call, callee, checked)
    try:
        stages, valid.excused = await gate.required(bound, call, callee, checked)
        valid.gated = bool(stages)
        ask = await gate.asking(bound, call, callee, checked, stages) if stages else transaction.nothing
    except Refused as error:
        valid.gated, events = True, outcomes.not_asked(run, call, str(error))
        return lambda run, now: [valid, *events]
    return lambda run, now: [valid, *ask(run, now)]


def _not_valid(call: Call, error: Invalid) -> str:
    return f"The arguments for {call.tool} are not valid: {error}"


def _turned_down(call: Call, callee: Callee, why: str, how: ev.TurnedDown | None = None) -> Decision:
    """Refuses a call before its policy is asked. If it has one, it counts as gated, so later calls are skipped."""
    gated = [ev.CallChecked(call=call.id, kind=callee.kind, has_policy=True, gated=True)] if callee.policy else []
    result = outcomes.refused(call, why, how)
    # The requester's own words may hold these secrets, and no validation has taught the run to mask them.
    with contextlib.suppress(Invalid):
        result.secrets = list(passwords_in(parse(call.raw), callee.schema))
    return lambda run, now: [*gated, result]


async def _recover(bound: BoundRun, call: Call) -> Decision:
    return lambda run, now: [ev.CallLost(call=call.id, error="The worker stopped while this was running.")]


async def _review(bound: BoundRun, frame: Call) -> Decision:
    agent = cast(BaseAgent, await bound.resolve(frame))
    stages = (await gate.matching(bound, frame, agent, {"output": frame.answer}, policy=agent.review)).stages
    if not stages:
        return lambda run, now: outcomes.finished(run, run.calls[frame.id], frame.answer)
    return await gate.opening(bound, frame, stages, kind="review", preview=frame.answer)


async def _replay(bound: BoundRun, frame: Call) -> Decision:
    return await (await bound.replay(frame)).advance()


async def _wind_up(bound: BoundRun, frame: Call) -> Decision:
    """Replay the workflow of an ended run as far as its next step, so that any `ctx.defer` before that is stored."""
    with contextlib.suppress(Missing, Stuck, Transient):
        await (await bound.replay(frame)).advance()
    return lambda run, now: [outcomes.abandoned(frame) if next_steps.dropped(run, frame) else ev.WoundUp(call=frame.id)]


async def _staff(bound: BoundRun, call: Call) -> Decision:
    """At each new stage and reminder: find the reviewers afresh, cast standing votes, and act if too few are left."""
    seen = bound.run.wait_on(call)
    assert seen is not None
    seen = seen.model_copy(deep=True)
    try:
        fresh = await reviewers.found_afresh(bound, seen)
    except Exception as error:
        log.warning("Reviewers were not refreshed: %s", type(error).__name__, extra={"run": bound.run.id})
        fresh = None
    events: list[ev.Event] = [ev.Staffed(wait=seen.id, reviewers=fresh, note=await _fresh_note(bound, call, seen))]
    votes: Decision = transaction.nothing
    try:
        if await reviewers.needs_escalation(bound, seen, fresh):
            events.append(ev.Chased(wait=seen.id, how="escalated"))
        else:
            votes = await standing_votes.votes(bound, seen, bound.run.reviewers(seen, fresh), clock.now())
    except Refused as nobody:
        # A stage fails only if nobody could pass it when it opened. If its reviewers leave later, it stays open for
        # `signoff reassign`. A doubt always stays open, since its call may have taken effect.
        if seen.reminded is None and seen.kind != "doubt":
            closed = ev.WaitClosed(wait=seen.id, outcome="unstaffed", reason=str(nobody))
            events = [closed, *outcomes.not_asked(bound.run, call, str(nobody), "unstaffed")]

    def decide(run: Run, now: float) -> list[ev.Event]:
        wait = run.waits[seen.id]
        same = (wait.revision, wait.votes, wait.open) == (seen.revision, seen.votes, True)
        return [*events, *votes(run, now)] if same else []

    return decide


async def _fresh_note(bound: BoundRun, call: Call, wait: Wait) -> str | None:
    """None where the wait has no note, or has only just been given it."""
    if wait.note is not None and (wait.passed or wait.reminded):
        with contextlib.suppress(Missing, Stuck, Invalid, Transient):
            callee = await bound.resolve(call)
            return await card_text.note(bound, call, callee, callee.parameters.check(as_text(call.values.arguments)))
    return None


_ACTIONS: dict[next_steps.Action, Callable[[BoundRun, Call], Awaitable[Decision]]] = {
    "check": _check,
    "recover": _recover,
    "turn": turns.take,
    "review": _review,
    "replay": _replay,
    "wind_up": _wind_up,
    "staff": _staff,
    "look": starting.look,
}
