"""What the audit trail says of each event. Pure."""

from collections.abc import Sequence
from functools import partial
from typing import Any, assert_never

from ...agent.core import events as ev
from ...agent.core.limits import SUMMARY_CHARS
from ...agent.core.people import acting, is_owner
from ...agent.core.views import MaskedCall, MaskedRun, MaskedWait, open_kind

Record = dict[str, Any]
_OfWait = (
    ev.WaitOpened
    | ev.WaitRevised
    | ev.Voted
    | ev.Staffed
    | ev.Chased
    | ev.WaitClosed
    | ev.StandingGranted
    | ev.StagePassed
    | ev.Queried
    | ev.Replied
)


def record(
    run: MaskedRun, at: float, what: str, by: str | None, call: MaskedCall | None = None, **details: Any
) -> Record:
    about = {"call": call.name, "tool": call.tool} if call else {}
    if call and call.kind == "approve":
        about["workflow"] = call.path[-1]
    whose = {"run": run.id, "requester": run.requester.id, "token": run.token}
    found = {"at": at, "event": what, **whose, **acting(by), **about, **details}
    return {name: value for name, value in found.items() if value is not None}


def _policy(stages: Sequence[ev.Stage]) -> list[Record]:
    return [stage.model_dump(mode="json", exclude_defaults=True) | {"quorum": stage.quorum} for stage in stages]


def _about(wait: MaskedWait) -> Record:
    shown = {"arguments": wait.call.arguments, "preview": wait.preview}
    shown |= {"file": wait.file_name or None, "file_id": wait.file_id}
    return {"wait": wait.name, **shown, "policy": _policy(wait.stages)}


def records_for(run: MaskedRun, event: ev.Event) -> list[Record]:
    """What an auditor needs of an event, given the run as it is just after it.

    An event is not masked, so it gives only who did what and when. All words come from the run.
    """
    found = [_record_for(run, event)]
    if isinstance(event, ev.StandingEnded):
        given = run.standing[event.standing]
        for wait in filter(None, map(run.wait, given.withdrawn_from)):
            about = {"wait": wait.name, "voter": given.by.id, "why": event.why}
            found.append(record(run, event.at, "vote_withdrawn", event.by, wait.call, **about))
    return [entry for entry in found if entry]


def _record_for(run: MaskedRun, event: ev.Event) -> Record | None:
    match event:
        # The request's words come with each approval instead: by then any secret among them is known.
        case ev.Asked():
            who = {"name": run.requester.name, "started_by": run.started_by and run.started_by.id}
            return record(run, event.at, "asked", run.requester.id, None, agent=run.agent, trigger=run.trigger, **who)
        case ev.Forked():
            return record(run, event.at, "forked", event.by, agent=run.agent, source=event.source)
        case ev.Ended():
            return record(run, event.at, event.status, event.by, error=run.error or None, stopped_by=event.stopped_by)
        # This is what bars an owner from voting. A requester is barred anyway.
        case ev.Steered() if is_owner(event.by):
            return record(run, event.at, "steered", event.by)
        case ev.Retried():
            return record(run, event.at, "retried", event.by)
        case ev.CallStarted() | ev.CallNotEntered() | ev.CallLost() | ev.CallFinished() | ev.GivenBack():
            return (call := run.call(event.call)) and _of_call(run, call, event)
        case ev.StandingEnded():
            wait = run.wait(run.standing[event.standing].wait)
            return wait and record(run, event.at, "standing_ended", event.by, wait.call, wait=wait.name, why=event.why)
        case ev.StandingGranted() | ev.StagePassed() | ev.Queried() | ev.Replied():
            return (wait := run.wait(event.wait)) and _of_wait(wait, event)
        case ev.WaitOpened() | ev.WaitRevised() | ev.Voted() | ev.Staffed() | ev.Chased() | ev.WaitClosed():
            return (wait := run.wait(event.wait)) and _of_wait(wait, event)
        case ev.Briefed() | ev.Reshaped() | ev.ModelReplied() | ev.Steered() | ev.StepRequested() | ev.Deferred():
            return None
        case ev.CleanedUp() | ev.WoundUp() | ev.CallChecked() | ev.ApprovalDemanded() | ev.ResultReceived():
            return None
        case ev.Progressed() | ev.AskedAgain() | ev.Told() | ev.TurnLost() | ev.FilePosted() | ev.OutsideRead():
            return None
        case _:
            assert_never(event)


def _of_call(
    run: MaskedRun,
    call: MaskedCall,
    event: ev.CallStarted | ev.CallNotEntered | ev.CallLost | ev.CallFinished | ev.GivenBack,
) -> Record | None:
    authority, is_cleanup = call.authority, call.role == "cleanup"
    is_guarded = call.has_policy or call.gated or call.permit or is_cleanup or authority or call.excusals
    if not (call.excused or (call.kind in ("tool", "workflow") and (is_guarded or call.audited))):
        return None
    entry = partial(record, run, event.at, call=call, cleanup=is_cleanup or None, permit=call.permit or None)
    if isinstance(event, ev.CallStarted):
        approvers, excused = [person.id for person in authority.voters] if authority else [], _policy(event.excused)
        return entry("started", None, arguments=call.arguments, approvers=approvers, excused=excused or None)
    if isinstance(event, ev.CallNotEntered):
        return entry("not_entered", None)
    if isinstance(event, ev.GivenBack):
        return entry("given_back", None, budgets=[charge.name for charge in event.charges])
    if isinstance(event, ev.CallLost):
        return entry("lost", None, error=call.summary)
    return entry("finished", event.by, outcome=event.outcome, result=call.summary[:SUMMARY_CHARS])


def _of_wait(wait: MaskedWait, event: _OfWait) -> Record | None:
    absent = getattr(event, "on_behalf_of", None)
    entry = partial(record, wait.run, event.at, call=wait.call, wait=wait.name, on_behalf_of=absent)
    match event:
        case ev.Staffed(by=str()):
            return entry("reassigned", event.by, reviewers=event.reviewers)
        case ev.WaitClosed(by=str()) if wait.kind == "timer" and wait.call.role == "cleanup":
            return entry("brought_forward", event.by, cleanup=True)
        case ev.WaitOpened(kind="hold"):
            return entry("held", None, reason=wait.prompt, until=wait.until)
        case ev.WaitClosed() if wait.kind == "hold":
            return entry("hold_ended", event.by)
        case ev.WaitOpened(kind="claim"):
            return entry("allowed", None, until=wait.until)
        case ev.WaitOpened(kind="pause") if wait.opened_by:
            return entry("paused", wait.opened_by)
        case ev.WaitClosed(by=str(), outcome="answered") if wait.kind == "pause":
            return entry("resumed", event.by)
        case _ if wait.kind not in ev.VOTED_ON:
            return None
        case ev.WaitOpened():
            words = {"request": wait.run.request[:SUMMARY_CHARS], "prompt": wait.prompt or None}
            words |= {"added": wait.added[:SUMMARY_CHARS] or None, "caller_reason": wait.run.reason or None}
            words |= {
                "asked_because": wait.asked_because or None,
                "agent_reason": wait.call.why[:SUMMARY_CHARS] or None,
                "untrusted": wait.untrusted or None,
            }
            return entry(f"{open_kind(wait.kind)}_opened", None, **words, **_about(wait))
        case ev.WaitRevised(by=None):
            return entry("revised", None, revision=wait.revision, **_about(wait))
        case ev.WaitRevised():
            changes = {"before": wait.before, "changed_secrets": wait.changed_secrets or None}
            return entry("edited", event.by, revision=wait.revision, **changes, **_about(wait))
        case ev.Voted():
            given_on = None if event.standing is None else wait.run.wait_id(wait.run.standing[event.standing].wait)
            place: Record = {"stage": wait.passed + 1, "revision": wait.revision, "votes": len(wait.stage_voters)}
            return entry("voted", event.by.id, **place, name=event.by.name, standing=given_on)
        case ev.StagePassed():
            voters = [vote.by.id for vote in wait.votes if vote.stage == wait.passed - 1]
            return entry("stage_passed", None, stage=wait.passed, revision=wait.revision, voters=voters)
        case ev.StandingGranted():
            given = wait.run.standing[-1]
            terms: Record = {"same": given.terms.same, "times": given.terms.times, "until": given.until}
            return entry("standing_granted", event.by.id, **terms)
        case ev.Queried():
            return entry("queried", event.by, text=wait.queries[-1].text)
        case ev.Replied():
            return entry("replied", wait.run.requester.id, text=wait.queries[event.number].reply)
        case ev.Chased(how="escalated"):
            return entry("escalated", None, reviewers=wait.reviewers)
        case ev.WaitClosed():
            doubts = {"approved": "run_again", "rejected": "gave_up", "answered": "it_ran", "cancelled": "withdrawn"}
            names = doubts if wait.kind == "doubt" else {"cancelled": "withdrawn"}
            return entry(names.get(event.outcome, event.outcome), event.by, reason=wait.reason or None)
        case ev.Staffed() | ev.Chased():
            return None
        case _:
            assert_never(event)
