"""Permits: calls that their caller runs. A claim is the call's stored start, under the same conditions as any other.

A permit that may start waits for its `claim`, and one that has been claimed waits for its `report`. Neither wait
holds a worker, and each has a time at which the permit ends without it.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import JsonValue

from ...core import clock, holds, outcomes, transaction
from ...core import events as ev
from ...core.decisions import check_size
from ...core.errors import DefinitionError, Invalid, Missing, Moved, Refused, Stuck, Transient
from ...core.fold import apply
from ...core.holds import Hold
from ...core.limits import RECLAIM_SECONDS
from ...core.state import Call, Decision, Run, Wait
from ...core.values import digest
from ...define import direct_calls
from ...define.parameters import Checked
from ...define.tools import Callee
from .. import card_text, conditions
from ..bound_run import BoundRun
from ..conditions import freeze, lapse
from ..conditions.answers import Ask, Go, Refuse, Start
from . import starting

Verdict = Literal["free", "needs_permit", "held", "refused"]


class NotClaimable(Refused):
    """The caller must not run it."""


async def verdict(bound: BoundRun, callee: Callee, checked: Checked) -> tuple[Verdict, str]:
    """Whether a call may go ahead with no run at all, and if not, why. `bound` is a run that is never stored."""
    call = bound.run.calls[ev.ROOT]
    with direct_calls.judged_by(direct_calls.never):
        if problem := await card_text.problem(bound, call, callee, checked):
            return "refused", problem
        apply(bound.run, ev.CallChecked(call=call.id, kind=callee.kind, values=checked.values))
        start = Start(bound, call, callee, checked, afresh=True)
        if isinstance(frozen := await freeze.is_thawed(start), Hold):
            return "held", frozen.reason
        if any(await start.required()):
            return "needs_permit", ""
        match await conditions.ask(start):
            case Go():
                return "free", ""
            case Hold(reason=reason):
                return "held", reason
            case Refuse(reason=reason):
                return "refused", reason
            case Ask():
                return "needs_permit", ""


async def claim(bound: BoundRun, claimant: str) -> None:
    """Return only if this claimant may run the permit now. Otherwise raise `NotClaimable`, or `Transient`."""
    with direct_calls.judged_by(direct_calls.never):
        if bound.run.calls[ev.ROOT].claimant == digest(claimant):
            await _claim_again(bound, digest(claimant))
        else:
            await _claim_first(bound, digest(claimant))


async def _claim_first(bound: BoundRun, claimant: str) -> None:
    written, afresh = list[ev.Event](), False
    while True:
        if (allowed := bound.run.claimable) is None:
            raise NotClaimable(_why_not(bound.run))
        try:
            start = await starting.about(bound, bound.run.calls[ev.ROOT], afresh=afresh)
            async with start.until_stored:
                if isinstance(answer := await conditions.ask(start), Go):
                    decide, pins = _started(start, claimant, answer.charged, await lapse.expiry(start)), answer.pins
                else:
                    decide, pins = await starting.instead(start, answer), None
                written = await bound.journal.commit(_in_place_of(allowed, decide), pins=pins)
            break
        except Moved:
            afresh = True
        except (Missing, Invalid, Refused, Stuck, DefinitionError) as error:
            # A worker takes it from here: its start step has the retries and the messages for such a failure.
            await bound.journal.commit(_in_place_of(allowed, transaction.nothing))
            cause = f"This replica does not serve {error}." if isinstance(error, Missing) else str(error)
            raise NotClaimable(f"It cannot start as things stand, and is being checked again. {cause}") from None
    if not any(isinstance(event, ev.CallStarted) for event in written):
        if bound.run.calls[ev.ROOT].claimant != claimant:
            raise NotClaimable(_why_not(bound.run))
        # The same request came twice, and the other was stored first.
        await _claim_again(bound, claimant)
        return
    awaited = bound.run.wait_on(bound.run.calls[ev.ROOT])
    if hold := await bound.journal.confirm_start(ev.ROOT):
        assert awaited is not None
        await bound.journal.commit(_in_place_of(awaited, _taken_back(hold)))
        raise NotClaimable(f"It is on hold. {hold.reason}")


def _in_place_of(seen: Wait, decide: Decision) -> Decision:
    """Closes `seen` and decides, provided that it is still what the permit waits for."""

    def replaced(run: Run, now: float) -> list[ev.Event]:
        wait = run.claimable if seen.kind == "claim" else run.wait_on(run.calls[ev.ROOT])
        if wait is None or wait.id != seen.id:
            return []
        return [ev.WaitClosed(wait=seen.id, outcome="answered"), *decide(run, now)]

    return replaced


def _started(start: Start, claimant: str, charged: Sequence[ev.Stage], expires: float) -> Decision:
    def decide(run: Run, now: float) -> list[ev.Event]:
        if now >= expires:
            # A deploy has shortened `valid_for`. This wait is overdue as it opens, and so ends the permit at once.
            return [ev.WaitOpened(wait=run.next_wait, call=ev.ROOT, kind="claim", until=expires)]
        return [
            ev.CallStarted(call=ev.ROOT, excused=list(charged), claimant=claimant),
            ev.WaitOpened(wait=run.next_wait, call=ev.ROOT, kind="report", until=now + start.callee.timeout),
        ]

    return decide


def _taken_back(hold: Hold) -> Decision:
    return lambda run, now: [ev.CallNotEntered(call=ev.ROOT), *holds.changed_to(run, run.calls[ev.ROOT], hold)]


async def _claim_again(bound: BoundRun, claimant: str) -> None:
    """Grant the claim again, to a claimant who did not get the first answer.

    The wait for the report is replaced. The first request may still be running, and then cannot take the start back.
    """
    frozen = await bound.host.freezes.current()

    def renewed(run: Run, now: float) -> list[ev.Event]:
        call = run.calls[ev.ROOT]
        wait = run.wait_on(call)
        if over := frozen.over(run, call):
            raise NotClaimable(f"It has been claimed, and is now frozen. {over[0].words}")
        if not wait or call.claimant != claimant or run.ending or now > call.claimed + RECLAIM_SECONDS:
            raise NotClaimable(_why_not(run))
        again = ev.WaitOpened(wait=run.next_wait, call=call.id, kind="report", until=wait.until)
        return [ev.WaitClosed(wait=wait.id, outcome="answered"), again]

    await bound.journal.commit(renewed)
    if hold := await bound.journal.try_confirming():
        raise Transient(hold.reason)


def _why_not(run: Run) -> str:
    call = run.calls[ev.ROOT]
    wait = run.wait_on(call)
    if not call.permit:
        return f"{call.tool} is no permit. Signoff runs it itself."
    if call.attempts:
        return "It has been claimed before, so it must not be run again."
    if run.ending or (wait and wait.kind == "claim" and (wait.until or 0) <= clock.now()):
        return "It has ended without being claimed."
    if wait and wait.kind == "hold":
        return f"It is on hold. {wait.prompt}"
    return "It is paused." if run.paused else "It is not allowed yet."


def reported(run: Run, claimant: str, value: JsonValue, *, failed: bool, acted: bool) -> list[ev.Event]:
    """What the claimant says came of it. A repeat changes nothing."""
    call: Call = run.calls[ev.ROOT]
    if not call.claimant or call.claimant != digest(claimant):
        raise Refused("This claimant has not claimed the call, so the report was not taken.")
    if call.outcome == "unknown":
        raise Refused("The time for a report has passed, so the outcome stays unknown.")
    if call.finished:
        return []
    check_size(value, "result")
    return outcomes.failed(run, call, value, acted=acted) if failed else outcomes.finished(run, call, value)
