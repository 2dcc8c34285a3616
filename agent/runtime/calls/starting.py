"""Starts a call that is ready, or does what its conditions say instead. It also looks again at the holds of a run."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any, assert_never, cast

from ...core import events as ev
from ...core import holds, outcomes, transaction
from ...core.errors import Moved
from ...core.holds import Hold
from ...core.next_steps import Step, if_wanted
from ...core.safety import covering
from ...core.state import Call, Decision, Run
from ...core.values import as_text
from ...define.parameters import Checked
from ...define.questions import Question
from .. import card_text, conditions, gate
from ..bound_run import BoundRun
from ..conditions import lapse
from ..conditions.answers import Ask, Go, Refuse, Start
from .attempts import attempt

log = logging.getLogger("signoff")


_NO_ARGUMENTS = Checked({}, ev.Values())


async def about(bound: BoundRun, call: Call, *, afresh: bool = False) -> Start:
    """What the conditions are asked about: the start of `call` or, for an agent that is at work, its next turn."""
    callee, is_turn = await bound.resolve(call), call.phase == "running"
    checked = _NO_ARGUMENTS if is_turn else callee.parameters.check(as_text(call.values.arguments))
    return Start(bound, call, callee, checked, afresh)


async def hold_on_turn(bound: BoundRun, frame: Call) -> Decision | None:
    """The decision that holds an agent, if its next turn has to wait."""
    if isinstance(answer := await conditions.ask(await about(bound, frame)), Hold):
        return if_wanted(Step("turn", frame.id), lambda run, now: holds.changed_to(run, frame, answer))
    return None


async def start_call(bound: BoundRun, call: Call, draining: asyncio.Event) -> Decision:
    """The step that starts `call`. For a tool, it ends when the tool has."""
    step, written, afresh = Step("start", call.id), list[ev.Event](), False
    only_waits = call.kind in ("ask", "sleep") or call.permit
    while True:
        barred, start = list(_barred(bound.run, call)), await about(bound, call, afresh=afresh)
        try:
            async with start.until_stored:
                answer = await conditions.ask(start)
                if isinstance(answer, Go) and not only_waits:
                    begin = if_wanted(step, _beginning(start, answer.charged, barred, draining))
                    written = await bound.journal.commit(begin, pins=answer.pins)
            break
        except Moved:
            afresh = True
    if not isinstance(answer, Go):
        return if_wanted(step, await instead(start, answer))
    if only_waits:
        return if_wanted(step, await _waiting(start))
    is_started = any(isinstance(event, ev.CallStarted) and event.call == call.id for event in written)
    return await _enter(start) if is_started and call.kind == "tool" else transaction.nothing


async def instead(start: Start, answer: Hold | Refuse | Ask) -> Decision:
    """What becomes of a call that is not to start now."""
    match answer:
        case Hold():
            return lambda run, now: holds.changed_to(run, start.call, answer)
        case Refuse():
            return lambda run, now: _refused(run, start.call, answer)
        case Ask():
            return await _asking(start, answer)
        case _:
            assert_never(answer)


def _barred(run: Run, call: Call) -> list[ev.Stage]:
    return run.barred.get(run.bar_name(call, call.kind), [])


def _beginning(start: Start, charged: Sequence[ev.Stage], barred: list[ev.Stage], draining: asyncio.Event) -> Decision:
    call = start.call

    def decide(run: Run, now: float) -> list[ev.Event]:
        # A rejection that came in meanwhile may have added stages, so the policy is asked again.
        if draining.is_set() or _barred(run, call) != barred:
            return []
        started = ev.CallStarted(call=call.id, idempotent=start.callee.idempotent, excused=list(charged))
        return [*([started] if charged else []), _passed(run, call)] if call.kind == "approve" else [started]

    return decide


def _passed(run: Run, checkpoint: Call) -> ev.CallFinished:
    """The result of a `ctx.approve` is those who approved it."""
    approval = run.approval_of(checkpoint)
    voters = [{"id": p.id, "name": p.name, "email": p.email} for p in (approval.voters if approval else ())]
    return ev.CallFinished(call=checkpoint.id, outcome="ok", value=cast(Any, voters))


async def _enter(start: Start) -> Decision:
    bound, call = start.bound, start.call
    if hold := await bound.journal.confirm_start(call.id):
        return lambda run, now: holds.never_entered(run, call, hold)
    return await attempt(bound, bound.run.calls[call.id], start.callee, start.checked)


async def _waiting(start: Start) -> Decision:
    """A question or a sleep starts by opening its wait. A permit opens the wait for its claim."""
    call = start.call
    if call.permit:
        until = await lapse.expiry(start)
        return lambda run, now: [ev.WaitOpened(wait=run.next_wait, call=call.id, kind="claim", until=until)]
    if call.kind == "sleep":
        seconds = cast(float, call.values.arguments["seconds"])
        return lambda run, now: [ev.WaitOpened(wait=run.next_wait, call=call.id, kind="timer", until=now + seconds)]
    question = cast(Question, start.callee)
    prompt, schema = question.pose(start.checked.native)
    prompt = f"{prompt}\n\nThe last answer was not accepted: {call.summary}" if call.summary else prompt
    stages = [question.stage or start.run.own_stage]
    return await gate.opening(start.bound, call, stages, kind="question", prompt=prompt, answer_schema=schema)


def _refused(run: Run, call: Call, answer: Refuse) -> list[ev.Event]:
    if answer.ends_run:
        return [outcomes.refused(call, answer.reason), ev.Ended(status="failed", error=answer.reason)]
    return outcomes.not_asked(run, call, answer.reason)


async def _asking(start: Start, answer: Ask) -> Decision:
    """A first card, a new one, or a new revision of the old one where what it showed has changed."""
    bound, call, callee, checked = start.bound, start.call, start.callee, start.checked
    (stages, excused), approval = answer.required, start.approval
    if approval is None:
        # A deploy that has gated the call may also have given it new defaults.
        again = await gate.validated(bound, call, callee, checked)
        again.gated, again.excused = True, excused
        ask = await gate.asking(bound, call, callee, checked, stages, answer.reason)
        return lambda run, now: [again, *ask(run, now)]
    (text, file), note = await start.preview(), await card_text.note(bound, call, callee, checked)
    if await start.is_as_shown(approval):
        words = {"prompt": approval.prompt, "preview": text, "file": file, "note": note, "asked_because": answer.reason}
        return await gate.opening(bound, call, stages, kind="approval", **words)
    more = () if await gate.is_enough(bound, call, answer.required) else stages
    revised = ev.WaitRevised(wait=approval.id, stages=covering(gate.bar_so_far(bound.run, approval), more))
    revised.preview, revised.file, revised.note = text, file, note
    if start.has_other_arguments:
        revised.values, revised.excused = checked.values, excused
        revised.title = await card_text.title(bound, call, callee, checked)
    return lambda run, now: [revised]


async def look(bound: BoundRun, call: Call) -> Decision:
    """The decision that keeps, replaces or ends the hold on `call`. Once it has ended, the call's start is next."""
    seen, hold = call.wait, None
    try:
        start = await about(bound, call)
        async with start.until_stored:
            hold = answer if isinstance(answer := await conditions.ask(start), Hold) else None
    except bound.journal.failures:
        raise
    except Exception as error:
        # The call's own step asks the same conditions, and has the retries and the messages for a failure.
        log.warning("A look at a hold raised %s", type(error).__name__, extra={"run": bound.run.id})

    def decide(run: Run, now: float) -> list[ev.Event]:
        return holds.changed_to(run, call, hold) if any(wait.id == seen for wait in holds.watched(run)) else []

    return decide


class Looks:
    """When one driver is to look at each hold. It looks at once at those that were open when it took `run`."""

    def __init__(self, run: Run) -> None:
        self._next: dict[int, float] = {wait.id: 0 for wait in holds.watched(run)}

    def take_due(self, run: Run, now: float) -> list[int]:
        """The calls of `run` whose look is due at `now`. Each then counts as looked at."""
        watched = holds.watched(run)
        self._next = {wait.id: self._next.get(wait.id, holds.next_look(wait, wait.opened)) for wait in watched}
        due = [wait for wait in watched if self._next[wait.id] <= now]
        self._next.update((wait.id, holds.next_look(wait, now)) for wait in due)
        return [wait.call for wait in due]

    @property
    def soonest(self) -> float | None:
        """When the next look is due, as of the last `take_due`."""
        return min(self._next.values(), default=None)
