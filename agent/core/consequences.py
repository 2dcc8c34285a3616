"""The events that the engine adds by itself, because of another event, the run's state or the passing of time."""

from collections.abc import Iterator
from typing import Literal, assert_never

from . import events as ev
from . import next_steps, outcomes, safety, voting
from .state import Call, Run, Wait

_Alarm = Literal["ring", "overdue", "expire", "escalate", "remind"]


def of_event(run: Run, event: ev.Event) -> list[ev.Event]:
    match event:
        case ev.CallFinished() if run.calls[event.call].role == "cleanup":
            return [outcomes.cleaned_up(run, run.calls[event.call], event.at)]
        case ev.CallFinished(outcome="ok" | "partial"):
            return _deferred_again(run, run.calls[event.call], event.at)
        case ev.CallFinished() | ev.ApprovalDemanded() | ev.CallNotEntered():
            call = run.calls[event.call]
            return [ev.GivenBack(call=call.id, charges=call.charges)] if safety.is_owed_back(call) else []
        case ev.WaitOpened(kind="doubt"):
            return _standing_ended(run, event.call, "doubt", event.at)
        case ev.WaitClosed(outcome="rejected") if run.waits[event.wait].kind == "approval":
            return _standing_ended(run, run.waits[event.wait].call, "rejection", event.at)
        case ev.Asked() | ev.Forked() | ev.Briefed() | ev.Reshaped() | ev.ModelReplied() | ev.Steered():
            return []
        case ev.StepRequested() | ev.Deferred() | ev.CleanedUp() | ev.WoundUp() | ev.CallChecked() | ev.CallStarted():
            return []
        case ev.TurnLost() | ev.FilePosted() | ev.OutsideRead():
            return []
        case ev.GivenBack() | ev.CallLost() | ev.ResultReceived() | ev.Progressed() | ev.AskedAgain() | ev.Told():
            return []
        case ev.WaitOpened() | ev.WaitRevised() | ev.Voted() | ev.StandingGranted() | ev.StandingEnded() | ev.Queried():
            return []
        case ev.Replied() | ev.StagePassed() | ev.Staffed() | ev.Chased() | ev.WaitClosed() | ev.Ended() | ev.Retried():
            return []
        case _:
            assert_never(event)


def _standing_ended(run: Run, call: int, why: ev.StandingEnd, now: float) -> list[ev.Event]:
    return [ev.StandingEnded(standing=number, why=why) for number in run.standing_for(run.calls[call].tool, now)]


def _deferred_again(run: Run, call: Call, now: float) -> list[ev.Event]:
    """Schedule again the clean-ups that ran while the tool's result was awaited.

    They may have run before the effect that they were to undo.
    """
    early = [d for d in call.deferrals if call.kind == "tool" and d.started and d.call in run.calls]
    events: list[ev.Event] = []
    for n, deferral in enumerate(early):
        old, new = run.calls[deferral.call], run.next_call + n
        events += [
            ev.Deferred(
                call=new, parent=call.id, tool=old.tool, values=old.values, due=now, reference=deferral.reference
            ),
            ev.WaitOpened(wait=run.next_wait + n, call=new, kind="timer", until=now),
        ]
    return events


def of_state(run: Run, now: float, unseen: set[int]) -> list[ev.Event]:
    """The next events that follow. The caller asks again until there are none.

    Only the calls in `unseen` are checked. A call that gives no events is removed from that set.
    """
    for wait in run.open_waits:
        if events := _of_wait(run, wait, now):
            return events
    for number in sorted(unseen):
        if (call := run.calls.get(number)) and not call.finished and (events := _of_call(run, call, now)):
            return events
        unseen.remove(number)
    root = run.calls.get(ev.ROOT)
    if root and root.finished and run.ending is None:
        if root.outcome == "ok":
            # The top call is a tool whose outcome was unknown, and a person has confirmed that it ran.
            return [ev.Ended(status="done", output=None if root.result_lost else root.summary)]
        return [ev.Ended(status="failed", error=root.summary)]
    return []


def due(run: Run) -> float | None:
    """The next moment at which time alone changes the run."""
    return min((at for wait in run.open_waits for at, _ in _alarms(wait)), default=None)


def _alarms(wait: Wait) -> Iterator[tuple[float, _Alarm]]:
    if wait.until is not None and not wait.overdue:
        yield wait.until, "overdue" if wait.kind == "result" else "ring"
    if wait.stages:
        stage = wait.stage
        if stage.expire_after is not None and wait.kind in ev.APPROVALS:
            yield wait.since + stage.expire_after, "expire"
        if stage.escalate_after is not None and stage.escalate_to and not (wait.escalated or wait.assigned):
            yield wait.since + stage.escalate_after, "escalate"
        if stage.remind_every is not None:
            # Counted from the last reminder, so that one reminder goes out after downtime, and not all those missed.
            yield (wait.reminded or wait.since) + stage.remind_every, "remind"


def _of_wait(run: Run, wait: Wait, now: float) -> list[ev.Event]:
    call = run.calls[wait.call]
    if call.role == "cleanup":
        early = wait.kind == "timer" and run.ending in ("failed", "cancelled")
        # The clean-up waits for running tools, since one of them may still be doing what it is to undo.
        if early and not any(
            c.kind == "tool" and c.phase == "running" and c.role != "cleanup" for c in run.calls.values()
        ):
            return [ev.WaitClosed(wait=wait.id, outcome="answered")]
    elif wait.kind == "report":
        # A claimed permit's caller goes on even if the run has ended, so the wait for its report stays open.
        pass
    elif run.over or (run.ending and wait.kind in (*ev.APPROVALS, "question", "pause", "hold")):
        return [ev.WaitClosed(wait=wait.id, outcome="cancelled", by=run.ended_by)]
    if call.finished and wait.kind != "pause":
        return [ev.WaitClosed(wait=wait.id, outcome="answered")]
    if voting.has_quorum(wait):
        return outcomes.approved(run, wait) if wait.at_last_stage else [ev.StagePassed(wait=wait.id)]
    for at, alarm in _alarms(wait):
        if at <= now:
            return _sounded(run, wait, alarm)
    return []


def _sounded(run: Run, wait: Wait, alarm: _Alarm) -> list[ev.Event]:
    match alarm:
        case "ring":
            return outcomes.rung(run, wait)
        case "overdue":
            return [ev.Chased(wait=wait.id, how="overdue")]
        case "expire":
            return outcomes.denied(run, wait, "expired")
        case "escalate":
            return [ev.Chased(wait=wait.id, how="escalated")]
        case "remind":
            return [ev.Chased(wait=wait.id, how="reminded")]


def _of_call(run: Run, call: Call, now: float) -> list[ev.Event]:
    if call.phase == "running" and call.kind == "tool":
        return []
    if call.refusal is not None:
        return [outcomes.refused(call, call.refusal)]
    if early := call.early:
        if early.failed:
            return outcomes.failed(run, call, early.value)
        return outcomes.finished(run, call, early.value, early)
    if run.wait_on(call):
        return []
    if next_steps.dropped(run, call):
        return [] if next_steps.step_that_acted(run, call) else [outcomes.abandoned(call)]
    if call.phase == "unsettled":
        return [_settle(run, call, now)]
    for sibling in next_steps.listed_before(run, call):
        # A workflow has one step open at a time, except in a fork, which asks its earlier approvals again.
        # If one of those is refused, the open step is skipped even if it has an approval of its own.
        if (sibling.kind == "approve" or (call.follows and sibling.gated)) and sibling.outcome not in (None, "ok"):
            return [outcomes.skipped(call, sibling)]
    if call.kind == "agent" and not (call.gated or call.excused) and next_steps.action_for(run, call) == "start":
        return [ev.CallStarted(call=call.id)]
    if call.answer is not None and not call.needs_review and next_steps.action_for(run, call) == "review":
        return outcomes.finished(run, call, call.answer)
    return []


def _settle(run: Run, call: Call, now: float) -> ev.Event:
    """For a call whose outcome is unknown: try an idempotent tool again, and ask a person about any other."""
    if safety.may_repeat_unasked(call):
        return outcomes.retry_timer(run, call, call.summary, now + 2 ** (call.attempts - 1))
    stages = safety.answerable(run, call) or [run.own_stage]
    return ev.WaitOpened(wait=run.next_wait, call=call.id, kind="doubt", prompt=call.summary, stages=stages)
