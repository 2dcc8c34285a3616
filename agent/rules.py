"""What follows from a run's state, and what can be done next. Pure: no I/O and no clock.

A call goes new -> ready -> running -> finished, and an open wait holds it wherever it is.

- It leaves `new` when its arguments are validated. If a policy matches, an approval opens in that write.
- It leaves `ready` only by a stored CallStarted, so only while no wait holds it and the run goes on.
- A tool whose outcome is unknown is `unsettled`. It is `ready` again only through Run again, or through
  a retry timer if it is idempotent.
- Every call is finished in the end, so every request to a model is valid.

`transact` is the one way to change a run: a decision's events, then all that follow from them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from . import events as ev
from . import limits, outcomes
from .fold import apply
from .state import Call, Decision, Run, Wait

Status = Literal["running", "waiting", "done", "failed", "cancelled"]
Action = Literal["check", "start", "recover", "turn", "review", "replay", "wind_up", "staff"]


class Step(NamedTuple):
    """Work that needs a driver. A call has at most one step at a time."""

    action: Action
    call: int


def nothing(run: Run, now: float) -> list[ev.Event]:
    return []


def transact(
    run: Run, decide: Decision, now: float, record: Callable[[ev.Event], None], *, catch_up: bool = True
) -> None:
    """Apply a decision in place, passing each event to `record` once it has been applied."""

    def emit(events: Sequence[ev.Event]) -> bool:
        for event in events:
            event.at = now
            apply(run, event)
            record(event)
        return bool(events)

    # Time passes first, so that a vote cannot beat an expiry that no scheduler has got round to.
    while catch_up and emit(_following(run, now)):
        pass
    if emit(decide(run, now)):
        while emit(_following(run, now)):
            pass


def steps(run: Run) -> list[Step]:
    return [Step(action, call.id) for call in run.calls.values() if (action := _action(run, call))]


def status(run: Run) -> Status:
    return run.ending or ("running" if any(step.action != "staff" for step in steps(run)) else "waiting")


def due(run: Run) -> float | None:
    """The next moment at which time alone changes the run."""
    return min((at for wait in run.open_waits for at, _ in _alarms(wait)), default=None)


def live(run: Run, call: Call) -> bool:
    """Whether new work may begin on a call. Nothing stops a clean-up."""
    return call.due is not None or (run.ending is None and run.paused is None)


def _action(run: Run, call: Call) -> Action | None:
    if call.finished:
        return None
    if call.phase == "running" and call.kind == "tool":
        return "recover"
    if wait := run.wait_on(call):
        return None if wait.staffed else "staff"
    acted = _last_step(run, call)
    # The lines after a step may defer its clean-up, so neither Cancel nor Pause keeps a workflow from them.
    if acted and acted.finished and _dropped(run, call):
        return "wind_up"
    if not (live(run, call) or (acted and run.ending is None)) or _held(run, call):
        return None
    if call.phase != "running":
        return "check" if call.phase == "new" else "start"
    if not all(run.calls[child].finished for child in call.children):
        return None
    if call.kind == "workflow":
        return "replay"
    return "turn" if call.answer is None or call.heard < call.steers else "review"


def _dropped(run: Run, call: Call) -> bool:
    """Whether nothing is left that could use the call's result."""
    return call.due is None and (run.over or any(frame.finished for frame in run.lineage(call)))


def _last_step(run: Run, call: Call) -> Call | None:
    """A workflow's latest step, if that is a tool that has taken effect or is running."""
    if call.kind != "workflow" or call.phase != "running" or not call.children:
        return None
    step = run.calls[call.children[-1]]
    return step if step.kind == "tool" and (step.phase == "running" or step.outcome == "ok") else None


def _earlier(run: Run, call: Call) -> list[Call]:
    """The calls listed before this one in its turn."""
    if call.parent is None or call.due is not None:
        return []
    return [run.calls[sibling] for sibling in run.calls[call.parent].children if sibling < call.id]


def _held(run: Run, call: Call) -> bool:
    """Whether a call must wait for one that is listed before it, or above it."""
    if call.due is not None:
        return False
    for level in run.lineage(call):
        # In a fork, a workflow's approvals are asked again, and nothing after or below them may move.
        if level is not call and level.phase != "running":
            return True
        if level.parent is not None and run.calls[level.parent].kind == "workflow":
            if not all(sibling.finished for sibling in _earlier(run, level)):
                return True
        elif level is call and call.phase != "running":
            follows = call.phase == "ready" and not call.gated
            if any(s.phase == "new" or (follows and s.gated and not s.finished) for s in _earlier(run, call)):
                return True
    return False


def _following(run: Run, now: float) -> list[ev.Event]:
    for wait in run.open_waits:
        if events := _wait_rule(run, wait, now):
            return events
    for call in run.calls.values():
        if not call.finished and (events := _call_rule(run, call, now)):
            return events
    root = run.calls.get(ev.ROOT)
    if root and root.finished and run.ending is None:
        return [ev.Ended(status="failed", error=root.summary)]
    return []


def _alarms(wait: Wait) -> Iterator[tuple[float, str]]:
    if wait.until is not None and not wait.overdue:
        yield wait.until, "ring" if wait.kind == "timer" else "overdue"
    if wait.stages:
        stage = wait.stage
        if stage.expire_after is not None and wait.kind == "approval":
            yield wait.since + stage.expire_after, "expire"
        if stage.escalate_after is not None and stage.escalate_to and not (wait.escalated or wait.assigned):
            yield wait.since + stage.escalate_after, "escalate"
        if stage.remind_every is not None:
            # Counted from the last reminder, so that downtime ends in one and not in a burst.
            yield (wait.reminded or wait.since) + stage.remind_every, "remind"


def _wait_rule(run: Run, wait: Wait, now: float) -> list[ev.Event]:
    call = run.calls[wait.call]
    if call.due is not None:
        early = wait.kind == "timer" and not wait.retry and run.ending in ("failed", "cancelled")
        # A tool that is still running may be doing the very thing that this is to undo.
        if early and not any(c.kind == "tool" and c.phase == "running" and c.due is None for c in run.calls.values()):
            return [ev.WaitClosed(wait=wait.id, outcome="answered")]
    elif run.over or (run.ending and wait.kind in ("approval", "question", "pause")):
        return [ev.WaitClosed(wait=wait.id, outcome="cancelled", by=run.ended_by)]
    if call.finished and wait.kind != "pause":
        return [ev.WaitClosed(wait=wait.id, outcome="answered")]
    if wait.votes and len(wait.stage_voters) >= wait.stage.quorum:
        if wait.passed + 1 < len(wait.stages):
            return [ev.StagePassed(wait=wait.id)]
        return outcomes.approved(run, wait)
    match next((alarm for at, alarm in _alarms(wait) if at <= now), None):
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
        case _:
            return []


def _call_rule(run: Run, call: Call, now: float) -> list[ev.Event]:
    if call.phase == "running" and call.kind == "tool":
        return []
    if call.refusal is not None:
        return [outcomes.refused(call, call.refusal)]
    if call.early is not None:
        return outcomes.finished(run, call, call.early.value, failed=call.early.failed)
    if run.wait_on(call):
        return []
    if _dropped(run, call):
        return [] if _last_step(run, call) else [outcomes.abandoned(call)]
    if call.phase == "unsettled":
        return [_settle(run, call, now)]
    follows = call.phase == "ready" and not call.gated
    for sibling in _earlier(run, call):
        # Only in a fork does a workflow's step stand after an approval, and it falls with that, gated or not.
        if (sibling.kind == "approve" or (follows and sibling.gated)) and sibling.outcome not in (None, "ok"):
            note = f"Not run: it was listed after {sibling.tool}, which did not run or did not succeed."
            return [ev.CallFinished(call=call.id, outcome="skipped", note=note)]
    if follows and call.kind == "agent" and _action(run, call) == "start":
        return [ev.CallStarted(call=call.id)]
    if call.answer is not None and not call.review and _action(run, call) == "review":
        return outcomes.finished(run, call, call.answer)
    return []


def _settle(run: Run, call: Call, now: float) -> ev.Event:
    """Rule 4: try an idempotent tool again, and ask a person about any other."""
    if call.idempotent and call.attempts < limits.IDEMPOTENT_ATTEMPTS:
        return outcomes.retry_timer(run, call, call.summary, now + 2 ** (call.attempts - 1))
    authority = run.authority(call)
    stages = authority.stages if authority else [ev.Stage()]
    return ev.WaitOpened(wait=run.next_wait, call=call.id, kind="doubt", prompt=call.summary, stages=stages)
