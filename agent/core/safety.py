"""The safety rules, and `admit`, which checks every new event against them.

A run changes only by having events appended to its journal. `transaction.transact` is the only code that appends,
and it calls `admit` on each event first, against the newest state. So these rules hold whichever handler, worker or
command sent the event. Stored events are never judged again: a run from an older release stays readable.

1. A gated call starts only once it is approved. A call is gated if a policy matched it, if its approval was
   withdrawn, if a reviewer has rejected that tool in this run, or if a fork would repeat it. A budget excuses a call
   from a stage only if the call's start takes its amount from what is left, and only a call that did nothing gets
   that back.
2. What was approved is what runs. Arguments change only through a new revision, which voids every vote. Where a file
   is part of what is approved, no vote counts before it is posted.
3. Only reviewers decide, each once, and a stage passes only with its quorum (voting.py says who counts).
   Nothing makes a stage easier to pass: not an edit, not a deploy, and not asking again.
4. A call's start is stored before it runs, and it starts once. After an unknown outcome it starts again only if it
   is idempotent, or if Run again gets the votes that the call needed. A start does not count if the driver that
   stored it records that it never entered the tool.
5. Nothing starts in a run that is paused or has ended, except a clean-up. Nor does a call start ahead of a gated one
   that it is listed after, unless its tool is independent.
6. Every call gets exactly one result, and a result says that nothing happened only where that is known.
7. No finished turn, step or run is done again.
8. A run that cannot go on tries again or says why. This file checks only that a hold has a reason and can
   end. For the rest, `runtime/steps.py` turns every failure of a step into a decision.
9. Only the requester, a trigger's owner or an operator steers or retries a run. voting.py says who else may pause,
   resume or cancel it.

Some things are taken on trust, because they need code or a directory that this file cannot reach: whether a policy's
`when` matched (`CallChecked.gated`), what a call's amount is, who is in a group or is named by a function, who is an
admin or an owner, and who is away. Budgets and freezes span runs, so the store checks them in the same write
(`store/journal/commit.lua`).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import assert_never

from . import events as ev
from . import limits, next_steps, voting
from .errors import Refused, Unsafe
from .state import Call, Run, Wait


def admit(run: Run, event: ev.Event) -> None:
    """Raise `Refused` if the event, coming next, would break a rule."""
    match event:
        case ev.Asked():
            _require(not run.calls, 7, "a run is asked for once")
        case ev.Forked():
            _require(event.source != run.id, 4, "a fork is a new run")
        case ev.ModelReplied():
            _admit_turn(run, run.calls[event.call], [request.call for request in event.requests])
        case ev.StepRequested():
            _admit_turn(run, run.calls[event.parent], [event.call])
        case ev.Deferred():
            _require(event.call >= run.next_call, 7, "a clean-up is a new call")
        case ev.CallChecked():
            call = run.calls[event.call]
            _require(call.phase == "new" or (call.phase == "ready" and not call.gated), 2, "the call is settled")
        case ev.CallStarted():
            _admit_start(run, run.calls[event.call])
            _require(
                run.calls[event.call].permit == bool(event.claimant), 4, "a permit starts by a claim, and no other"
            )
            _admit_charges(run, run.calls[event.call], event.excused)
        case ev.GivenBack():
            call = run.calls[event.call]
            _require(is_owed_back(call) and event.charges == call.charges, 1, "the budget is not owed this")
        case ev.CallLost():
            _require(run.calls[event.call].phase == "running", 4, "only a running call can be lost")
        case ev.CallNotEntered():
            call = run.calls[event.call]
            is_running = call.under_way if call.permit else call.phase == "running"
            _require(call.kind == "tool" and is_running, 4, "only a running tool's start can be undone")
        case ev.ApprovalDemanded():
            _require(run.calls[event.call].under_way, 4, "only a call that is under way can ask for approval")
        case ev.ResultReceived():
            call = run.calls[event.call]
            _require(not call.finished or run.awaits_lost_result(call), 6, "the call has its result")
        case ev.CallFinished():
            _admit_result(run, run.calls[event.call], event.outcome)
        case ev.AskedAgain():
            _require(run.calls[event.call].kind == "ask", 7, "only a question can be asked again")
        case ev.WaitOpened():
            _admit_wait(run, run.calls[event.call], event)
        case ev.WaitRevised():
            _admit_revision(run, run.waits[event.wait], event)
        case ev.FilePosted():
            file = _open(run, event.wait).file
            _require(file is not None and file.id == event.file, 2, "that is not the file to be approved")
        case ev.Voted():
            _admit_vote(run, _open(run, event.wait), event)
        case ev.StandingGranted():
            voting.require_granter(run, _open(run, event.wait), event.by)
        case ev.StandingEnded():
            _require(run.standing[event.standing].ended is None, 7, "the standing vote has ended")
        case ev.Queried():
            _admit_decider(run, _open(run, event.wait), event.by, event.on_behalf_of)
        case ev.Replied():
            query = (wait := run.waits[event.wait]).queries[event.number]
            _require(run.is_asking(wait, query) and query.reply is None, 7, "the question needs no reply")
        case ev.StagePassed():
            wait = _open(run, event.wait)
            _require(voting.has_quorum(wait) and not wait.at_last_stage, 3, "the stage lacks votes, or is the last")
        case ev.Staffed():
            wait = _open(run, event.wait)
            _require(event.reviewers is None or bool(event.by or wait.stage.callback), 3, "these reviewers are fixed")
            _admit_actor(run, event.by, partial(voting.require_assigner, wait=wait))
        case ev.WaitClosed():
            _admit_closing(run, _open(run, event.wait), event)
        case ev.Ended():
            _require(not run.over, 7, "the run has ended")
            _admit_actor(run, event.by, voting.require_canceller)
        case ev.Retried():
            _require(run.retryable, 7, "the run has not failed")
            _admit_actor(run, event.by, voting.require_requester)
        case ev.Steered(feedback=True):
            sent_back = (
                wait for wait in run.waits.values() if wait.outcome == "sent_back" and wait.call in event.calls
            )
            _require(any((wait.closed_by or "") == event.by for wait in sent_back), 9, "they sent no answer back")
        case ev.Steered():
            _admit_actor(run, event.by, voting.require_requester)
        case ev.Briefed() | ev.Reshaped():
            # They change only what a model reads.
            pass
        case ev.TurnLost() | ev.OutsideRead():
            # They only note what was spent or read.
            pass
        case ev.Progressed() | ev.Told() | ev.CleanedUp() | ev.WoundUp() | ev.Chased():
            # These carry messages or reminders, or escalate to people whom the policy names. None starts or allows a
            # call.
            pass
        case _:
            assert_never(event)


def _require(condition: bool, rule: int, problem: str) -> None:
    if not condition:
        raise Unsafe(f"Signoff refused a change that would break its rule {rule}: {problem}.")


def _admit_actor(run: Run, person: str | None, check: Callable[[Run, str], None]) -> None:
    """Rule 9. An event that names nobody is the engine's own, or comes from whoever holds a continuation."""
    try:
        if person:
            check(run, person)
    except Refused as refusal:
        raise Unsafe(f"Signoff refused a change that would break its rule 9. {refusal}") from refusal


def _open(run: Run, wait: int) -> Wait:
    _require(run.waits[wait].open, 3, "the wait is closed")
    return run.waits[wait]


def _admit_turn(run: Run, frame: Call, new_calls: Sequence[int]) -> None:
    _require(frame.phase == "running" and not run.wait_on(frame), 7, "this agent or workflow is not at work")
    _require(all(run.calls[child].finished for child in frame.children), 7, "its last turn is still open")
    _require(all(call >= run.next_call for call in new_calls), 7, "each call of a turn is a new one")


def _admit_start(run: Run, call: Call) -> None:
    _require(call.phase == "ready", 4, "the call is not validated, or has been started")
    _require(not run.wait_on(call), 1, "a wait holds the call")
    _require(call.approved or not needs_approval(run, call), 1, "the call is not approved")
    _require(next_steps.live(run, call), 5, "the run is paused or has ended")
    _require(not next_steps.stands_behind(run, call), 5, "the call stands after one that is not over")


def _admit_charges(run: Run, call: Call, excused: Sequence[ev.Stage]) -> None:
    _require(all(stage.budget and stage.budget.fits for stage in excused), 1, "the call does not fit its budget")
    _require(is_paid_for(run, call, excused), 1, "a budget is not charged")


def is_paid_for(run: Run, call: Call, excused: Sequence[ev.Stage]) -> bool:
    """Rule 1: each stage that the call was excused from is charged now, was charged before, or has been passed."""
    owing = [stage for stage in call.excused if stage.budget not in call.charges]
    approval = run.approval_of(call)
    return covers([*excused, *(approval.stages if approval else ())], owing)


def is_owed_back(call: Call) -> bool:
    """Rule 1: whether a charged call is refunded, since it did nothing. A workflow that has had a step is not."""
    did_nothing = call.outcome == "error" or (call.phase in ("new", "ready") and not call.attempts)
    return bool(call.charges) and did_nothing and not (call.kind == "workflow" and call.turns)


def needs_approval(run: Run, call: Call) -> bool:
    """Rule 1. A clean-up has no policy, and nothing that happens in its run gives it one."""
    if call.role == "cleanup" or call.kind not in ("tool", "workflow"):
        return call.gated
    return call.gated or call.tool in run.barred or (call.kind == "tool" and call.tool in run.confirm)


def _admit_result(run: Run, call: Call, outcome: ev.CallOutcome) -> None:
    _require(not call.finished, 6, "the call has its result")
    if outcome == "ok":
        # A tool's approval was checked when it started. Its result counts even while another attempt awaits approval.
        _require(call.approved or not call.gated or call.kind == "tool", 1, "the call is not approved")
        _require(call.attempts > 0 or not (call.kind == "tool" or call.excused), 6, "the call was never started")
        wait = run.wait_on(call)
        _require(wait is None or wait.kind != "review", 1, "the answer is under review")
    _require(is_true(call, outcome), 6, "the call may have taken effect")


def is_true(call: Call, outcome: ev.CallOutcome) -> bool:
    """Rule 6: False if the outcome says that nothing happened, and something may have."""
    if outcome not in ev.NOTHING_HAPPENED:
        return True
    if call.kind != "tool":
        # The other outcomes of an agent or workflow are about its approval, its answer or its run.
        return outcome != "error" or not call.ran
    # A tool's error shows only that the present attempt did nothing. If there was an earlier attempt, its outcome is
    # unknown.
    return call.attempts == 0 or (outcome == "error" and call.attempts == 1 and call.under_way)


def _admit_wait(run: Run, call: Call, event: ev.WaitOpened) -> None:
    _require(event.wait >= run.next_wait, 7, "a wait is opened once")
    if event.kind == "pause":
        _require(not run.paused, 7, "the run is paused already")
        waits, by = [wait for wait in run.open_waits if wait.kind in ev.DECIDED], event.opened_by or ""
        decides = any(wait.stage.delegable or voting.may_be_listed(run, wait, by) for wait in waits)
        _admit_actor(run, by, partial(voting.require_pauser, decides=decides))
        return
    _require(not call.finished and not run.wait_on(call), 6, "the call is over, or waits already")
    _require(bool(event.stages) or event.kind not in ev.VOTED_ON, 3, "there is no stage to pass")
    if event.kind == "approval":
        _require(call.phase == "ready", 1, "an approval comes after validation and before the start")
        _require(covers(event.stages, call.floor), 3, "it asks less than the approval that was withdrawn")
    elif event.kind == "doubt":
        _require(covers(event.stages, answerable(run, call)), 4, "Run again asks less than the call")
    elif event.kind == "hold":
        _require(not (call.kind == "tool" and call.under_way), 4, "a tool that has started cannot be held")
        _require(bool(event.prompt and (event.until or event.every)), 8, "a hold needs a reason and a way to end")
    elif event.kind == "claim":
        is_allowed = call.phase == "ready" and (call.approved or not needs_approval(run, call))
        _require(call.permit and is_allowed and event.until is not None, 1, "this is no permit that may start")
    elif event.kind == "retry" and call.phase == "unsettled":
        _require(may_repeat_unasked(call), 4, "only a person can have this call run again")


def answerable(run: Run, call: Call) -> list[ev.Stage]:
    """Rule 4: the stages that Run again must pass. They are those that the call passed, or was excused from."""
    authority = run.authority(call)
    excused = [stage.model_copy(update={"budget": None}) for stage in run.excusals(call)]
    return covering(authority.stages if authority else (), excused)


def may_repeat_unasked(call: Call) -> bool:
    return call.idempotent and call.attempts < limits.IDEMPOTENT_ATTEMPTS


def _admit_revision(run: Run, wait: Wait, event: ev.WaitRevised) -> None:
    call = run.calls[wait.call]
    standing = wait.open or (wait.outcome == "approved" and not run.wait_on(call))
    _require(wait.kind == "approval" and standing and call.phase == "ready", 2, "it is too late to revise this")
    _require(covers(event.stages, wait.stages), 3, "the revision drops a stage")
    if event.by is not None:
        _admit_decider(run, wait, event.by, event.on_behalf_of)


def _admit_vote(run: Run, wait: Wait, event: ev.Voted) -> None:
    _require(wait.kind in ev.VOTED_ON and not voting.has_quorum(wait), 3, "there is nothing to vote on")
    voting.require_voter(run, wait, event.by, voting.may_be_listed(run, wait, event.on_behalf_of or event.by))
    _admit_decider(run, wait, event.by, event.on_behalf_of)
    if event.standing is not None:
        given = run.standing[event.standing]
        own = given.by == event.by and event.on_behalf_of is None
        _require(own and voting.is_covered(run, wait, given, event.at), 3, "the standing vote does not cover this")


def _admit_decider(run: Run, wait: Wait, person: str, absent: str | None) -> None:
    _require(absent is None or voting.may_stand_in(run, wait, person, absent), 3, "this is not theirs to delegate")
    voting.require_decider(run, wait, person, voting.may_be_listed(run, wait, absent or person))


def _admit_closing(run: Run, wait: Wait, event: ev.WaitClosed) -> None:
    if event.outcome == "approved":
        _require(wait.at_last_stage and voting.has_quorum(wait), 3, "not every stage has passed")
    elif wait.kind == "approval" and event.outcome == "answered":
        _require(run.calls[wait.call].finished, 1, "an approval is ended by votes, not by an answer")
    elif event.by is not None and wait.kind in ev.DECIDED and event.outcome != "cancelled":
        _admit_decider(run, wait, event.by, event.on_behalf_of)
    elif event.outcome == "answered" and wait.kind in ("pause", "timer"):
        may = voting.require_resumer if wait.kind == "pause" else voting.require_requester_or_approver
        _admit_actor(run, event.by, may)


def covering(stages: Sequence[ev.Stage], floor: Sequence[ev.Stage]) -> list[ev.Stage]:
    """The stages, and every stage of `floor` that has no equal among them, in the policy's order."""
    spare = [stage.bar for stage in stages]
    merged = list(stages)
    for stage in floor:
        if stage.bar in spare:
            spare.remove(stage.bar)
        else:
            merged.append(stage)
    return sorted(merged, key=lambda stage: stage.position)


def covers(stages: Sequence[ev.Stage], floor: Sequence[ev.Stage]) -> bool:
    return len(covering(stages, floor)) == len(stages)
