"""What a driver can do next in a run.

A call goes new -> ready -> running -> finished, and an open wait holds it wherever it is.

- It leaves `new` when its arguments are validated. If a policy matches, an approval opens in that write.
- It leaves `ready` by a stored CallStarted. A tool goes back to `ready` if it was never entered after all.
- A tool whose outcome is unknown, or that awaits an outside result, is `unsettled`. It is `ready` again only through
  Run again, or through a retry if it is idempotent.

`subject` and `around` say which calls an event can give something new to do, so that a big run is not searched after
each one. They must cover all that this file and consequences.py read of other calls. The property tests check that.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from . import events as ev
from .state import Call, Decision, Run

Status = Literal["running", "waiting", "done", "failed", "cancelled"]
# "recover" deals with a tool that is stored as running. "wind_up" replays a stopped workflow to store its clean-ups.
# "staff" looks up a wait's reviewers. "look" checks whether a hold can end: only time calls for it, so `action_for`
# never gives it. See holds.py.
Action = Literal["check", "start", "recover", "turn", "review", "replay", "wind_up", "staff", "look"]


class Step(NamedTuple):
    """Work that needs a driver. A call has at most one step at a time."""

    action: Action
    call: int


def pending(run: Run) -> list[Step]:
    return [Step(action, call.id) for call in run.calls.values() if (action := action_for(run, call))]


def has_work(run: Run) -> bool:
    return any(action_for(run, call) for call in run.calls.values())


def if_wanted(step: Step, build: Decision) -> Decision:
    """Wrap a step's decision so that it gives no events if the run has moved on while the step was at work."""
    return lambda run, now: (
        build(run, now) if step.call in run.calls and action_for(run, run.calls[step.call]) == step.action else []
    )


def status(run: Run) -> Status:
    actions = (action_for(run, call) for call in run.calls.values())
    return run.ending or ("running" if any(action not in (None, "staff") for action in actions) else "waiting")


def live(run: Run, call: Call) -> bool:
    """Whether new work may begin on a call. Nothing stops a clean-up."""
    return call.role == "cleanup" or (run.ending is None and run.paused is None)


def action_for(run: Run, call: Call) -> Action | None:
    if call.finished:
        return None
    if call.phase == "running" and call.kind == "tool":
        return "recover"
    if wait := run.wait_on(call):
        return None if wait.staffed else "staff"
    acted = step_that_acted(run, call)
    # The code after a step may defer that step's clean-up, so it is run even after a Cancel, a Pause or a failure.
    if acted and acted.finished and (dropped(run, call) or (run.retryable and not call.wound_up)):
        return "wind_up"
    if not (live(run, call) or (acted and run.ending is None)) or stands_behind(run, call):
        return None
    if call.phase != "running":
        return "check" if call.phase == "new" else "start"
    if not all(run.calls[child].finished for child in call.children):
        return None
    if call.kind == "workflow":
        return "replay"
    return "turn" if call.answer is None or call.heard < call.steers else "review"


def dropped(run: Run, call: Call) -> bool:
    """Whether nothing is left that could use the call's result."""
    return call.role != "cleanup" and (run.over or any(frame.finished for frame in run.lineage(call)))


def step_that_acted(run: Run, call: Call) -> Call | None:
    """A workflow's latest step, if that has taken effect or may have."""
    if call.kind != "workflow" or call.phase != "running" or not call.children:
        return None
    step = run.calls[call.children[-1]]
    return step if step.may_have_acted else None


def listed_before(run: Run, call: Call) -> list[Call]:
    """The calls that come before this one in its turn."""
    if call.parent is None or call.role == "cleanup":
        return []
    return [run.calls[sibling] for sibling in run.calls[call.parent].children if sibling < call.id]


def stands_behind(run: Run, call: Call) -> bool:
    """Whether a call must wait for one that is listed before it, or above it."""
    if call.role == "cleanup":
        # While the tool that deferred it is running, the thing to undo may not have been done yet.
        parent = run.parent_of(call)
        return parent is not None and parent.kind == "tool" and parent.phase == "running"
    for level in run.lineage(call):
        # A fork asks a workflow's approvals again. Until they pass, nothing after or below them may move.
        if level is not call and level.phase != "running":
            return True
        if level.role == "step":
            if not all(sibling.finished for sibling in listed_before(run, level)):
                return True
        elif level is call and call.phase != "running":
            before = listed_before(run, call)
            if any(s.phase == "new" or (call.follows and (s.gated or s.may_ask) and not s.finished) for s in before):
                return True
    return False


def subject(run: Run, event: ev.Event) -> int | None:
    """The call that an event is about, or None for the whole run. Ask before the event, which may remove its wait."""
    match event:
        case ev.WaitOpened():
            return None if event.kind == "pause" else event.call
        case ev.FilePosted():
            return run.waits[event.wait].call
        case ev.WaitRevised() | ev.Voted() | ev.StagePassed() | ev.Staffed() | ev.Chased() | ev.WaitClosed():
            wait = run.waits[event.wait]
            return None if wait.kind == "pause" else wait.call
        case ev.Asked() | ev.Forked() | ev.Briefed() | ev.Reshaped() | ev.ModelReplied() | ev.Steered():
            return getattr(event, "call", None)
        case ev.StepRequested() | ev.Deferred() | ev.CleanedUp() | ev.WoundUp() | ev.CallChecked() | ev.CallStarted():
            return getattr(event, "call", None)
        case ev.CallNotEntered() | ev.GivenBack() | ev.CallLost() | ev.ApprovalDemanded() | ev.ResultReceived():
            return getattr(event, "call", None)
        case ev.Progressed() | ev.CallFinished() | ev.AskedAgain() | ev.Told() | ev.StandingGranted():
            return getattr(event, "call", None)
        case (
            ev.StandingEnded()
            | ev.Queried()
            | ev.Replied()
            | ev.Ended()
            | ev.Retried()
            | ev.TurnLost()
            | ev.OutsideRead()
        ):
            return getattr(event, "call", None)
        case _:
            assert_never(event)


def around(run: Run, number: int | None) -> set[int]:
    """The call, those above and below it, those that are listed after it, and its clean-ups."""
    call = None if number is None else run.calls.get(number)
    # A running tool holds back all of its clean-ups. After its first attempt, `deferrals` may not list them all, so
    # every call is checked.
    if call is None or (call.kind == "tool" and call.attempts > 1):
        return set(run.calls)
    found = {*(frame.id for frame in run.lineage(call)), *_below(run, call)}
    if call.kind == "tool":
        found.update(deferral.call for deferral in call.deferrals)
    for later in parent.children if (parent := run.parent_of(call)) else ():
        if later > call.id and later in run.calls:
            found.update((later, *_below(run, run.calls[later])) if call.role == "step" else (later,))
    return found


def _below(run: Run, frame: Call) -> Iterator[int]:
    for child in frame.children:
        if child in run.calls:
            yield child
            yield from _below(run, run.calls[child])
