"""What a caller is told of its run. A pipeline acts on the status alone, so it is worked out from the journal."""

from collections.abc import Sequence
from typing import assert_never

from pydantic import JsonValue
from pydantic_core import from_json

from ...agent.core import events as ev
from ...agent.core import next_steps
from ...agent.core.state import Run
from ...agent.core.values import as_text
from ...agent.core.views import MaskedRun
from ...store.journal.journal import StoredJournal
from .bodies import Call, Status

_Verdict = tuple[Status, str | None]


def is_final(run: Run) -> bool:
    """A cancelled run may still have a tool at work, whose outcome is part of the answer."""
    return run.ending is not None and run.calls[ev.ROOT].finished


async def call_of(journal: StoredJournal) -> Call:
    run, result = journal.run, None
    shown, root = MaskedRun(run), run.calls[ev.ROOT]
    # Until the call has been checked, its arguments are only text.
    arguments: JsonValue = from_json(root.raw) if root.raw else root.values.shown
    if is_final(run):
        events = await journal.events()
        status, reason = _verdict(run, events)
        result = _result(run, events)
        arguments = arguments or next(event.arguments for event in events if isinstance(event, ev.Asked))
    else:
        status, reason = _so_far(run)
    return Call(
        id=run.id,
        status=status,
        result=shown.mask_data(result),
        arguments=shown.mask_data(arguments),
        approvers=run.approvers,
        reason=shown.mask(reason) or None,
        permit=root.permit,
        edited=root.edited,
    )


def _so_far(run: Run) -> _Verdict:
    root = run.calls[ev.ROOT]
    held = next((f"It is on hold. {wait.prompt}" for wait in run.open_waits if wait.kind == "hold"), None)
    if not root.permit:
        return "waiting" if next_steps.status(run) == "waiting" else "running", held
    if root.claimant:
        return "running", "It was cancelled after its claim. Its report is still wanted." if run.ending else None
    return "allowed" if run.claimable else "waiting", "It is paused." if run.paused else held


def _top_result(events: Sequence[ev.Event]) -> ev.CallFinished:
    return next(e for e in reversed(events) if isinstance(e, ev.CallFinished) and e.call == ev.ROOT)


def _result(run: Run, events: Sequence[ev.Event]) -> JsonValue:
    if run.stopped_by == "bail":
        return run.output
    top = _top_result(events)
    return top.value if top.outcome == "ok" else None


def _verdict(run: Run, events: Sequence[ev.Event]) -> _Verdict:
    top, denial = _top_result(events), _denial(events)
    if denial is None and (top.outcome == "ok" or run.stopped_by == "bail"):
        return "ok", top.note if top.result_lost else None
    # A Cancel does not stop the caller of a claimed permit, so such a permit's status comes from its report.
    if run.ending == "cancelled" and not run.calls[ev.ROOT].claimant:
        status, reason = "cancelled", "It was cancelled."
    elif denial:
        status, reason = denial
    else:
        status, reason = "failed", top.note or None
        if top.value is not None or top.outcome == "cancelled":
            reason = run.error if top.value is None else as_text(top.value)
    return "unknown" if run.calls[ev.ROOT].may_have_acted else status, reason


def _denial(events: Sequence[ev.Event]) -> _Verdict | None:
    """The latest approval that was not given, or doubt that was given up. A workflow may have caught it and gone on."""
    kinds: dict[int, ev.WaitKind] = {}
    steps, gated, unpassed = set[int](), set[int](), set[int]()
    denial: _Verdict | None = None
    for event in events:
        match event:
            case ev.WaitOpened():
                kinds[event.wait] = event.kind
            case ev.WaitClosed(outcome="rejected") if kinds[event.wait] == "doubt":
                denial = "unknown", event.reason or "Nobody knows whether it took effect, and a person gave up on it."
            case ev.WaitClosed(outcome="rejected"):
                denial = "rejected", event.reason or "A reviewer rejected it, and gave no reason."
            case ev.WaitClosed(outcome="expired"):
                denial = "expired", event.reason or "The approval expired before anyone decided."
            case ev.StepRequested():
                steps.add(event.call)
            case ev.CallChecked(gated=True) if event.call in steps:
                gated.add(event.call)
                unpassed.add(event.call)
            case ev.CallNotEntered() if event.call in gated:
                unpassed.add(event.call)
            case ev.CallStarted():
                unpassed.discard(event.call)
            case ev.CallFinished(outcome="error") if event.call in unpassed:
                # A step needed approval and could not get it, as when nobody may give it.
                denial = "failed", as_text(event.value)
            case ev.Asked() | ev.Forked() | ev.Briefed() | ev.Reshaped() | ev.ModelReplied() | ev.Steered():
                pass
            case ev.Deferred() | ev.CleanedUp() | ev.WoundUp() | ev.CallChecked() | ev.CallNotEntered():
                pass
            case ev.GivenBack() | ev.CallLost() | ev.ApprovalDemanded() | ev.ResultReceived() | ev.Progressed():
                pass
            case ev.CallFinished() | ev.AskedAgain() | ev.Told() | ev.WaitRevised() | ev.Voted() | ev.StandingGranted():
                pass
            case ev.StandingEnded() | ev.Queried() | ev.Replied() | ev.StagePassed() | ev.Staffed() | ev.Chased():
                pass
            case ev.WaitClosed() | ev.Ended() | ev.Retried() | ev.TurnLost() | ev.FilePosted() | ev.OutsideRead():
                pass
            case _:
                assert_never(event)
    return denial
