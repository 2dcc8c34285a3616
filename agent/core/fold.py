"""Applies events to a run's state. No decisions are made here: decisions.py and consequences.py make them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import assert_never

from pydantic import JsonValue

from . import events as ev
from .events import CallFinished
from .limits import SUMMARY_CHARS
from .people import is_admin, is_owner, person_behind
from .state import Call, Deferral, Query, Run, Standing, Tally, Vote, Wait
from .values import as_text, digest

SEEN_KEYS = 50
# How many waits the head keeps once nothing depends on them, so that a late click is told who decided.
SETTLED_WAITS = 16
# A call in the tally is named by at most this many arguments, each of at most `SHORT_CHARS` characters.
NAMING_ARGUMENTS = 3
SHORT_CHARS = 40


def fold(run_id: str, events: Iterable[ev.Event]) -> Run:
    run = Run(id=run_id)
    for event in events:
        apply(run, event)
    return run


def last_holding(run_id: str, events: Sequence[ev.Event], waits: Collection[int]) -> dict[int, Run]:
    """For each of these settled waits, the run as it was just before it forgot that wait."""
    run, last = Run(id=run_id), dict[int, int]()
    for number, event in enumerate(events):
        apply(run, event)
        last.update((wait, number) for wait in waits if wait in run.waits and not run.waits[wait].open)
    run, found, moments = Run(id=run_id), dict[int, Run](), set(last.values())
    for number, event in enumerate(events):
        apply(run, event)
        if number in moments:
            then = Run.model_validate_json(run.model_dump_json())
            found.update((wait, then) for wait, at in last.items() if at == number)
    return found


def apply(run: Run, event: ev.Event) -> None:
    """Change the run, in place, to what it is after the event."""
    match event:
        case ev.Asked():
            run.agent, run.requester, run.origin = event.agent, event.requester, event.origin
            run.key, run.started, run.secrets = event.key, event.at, list(event.secrets)
            run.request, run.token, run.reason = _summary(event.request), event.token, _summary(event.reason)
            run.token_id, run.body_digest = event.token_id, event.body_digest
            _take_in(run, event)
            run.calls[ev.ROOT] = Call(
                id=ev.ROOT, tool=event.agent, role="top", raw=as_text(event.arguments), values=ev.Values()
            )
            run.calls[ev.ROOT].permit, run.started_by = event.permit, event.started_by
            run.involved, run.trigger = [event.started_by.id] if event.started_by else [], event.trigger
            if event.trigger and event.trigger.outside is not None:
                run.trigger = event.trigger.model_copy(update={"outside": _summary(event.trigger.outside)})
                _note_source(run, "trigger")
        case ev.Forked():
            _fork(run, event)
        case ev.Briefed() | ev.Reshaped():
            pass
        case ev.ModelReplied():
            frame = _next_turn(run, event.call)
            frame.heard, frame.needs_review = event.heard, event.review
            frame.answer = None if event.requests else event.text
            run.turns += 1
            run.tokens += event.tokens
            for asked in event.requests:
                call = _add_call(run, frame.id, asked.call, asked.tool, asked.arguments)
                call.why, call.refusal = _summary(event.text), asked.refusal
                frame.children.append(call.id)
        case ev.TurnLost():
            run.tokens += event.use.input_tokens + event.use.output_tokens
        case ev.Steered():
            _steer(run, event)
        case ev.StepRequested():
            frame = _next_turn(run, event.parent)
            frame.children.append(event.call)
            frame.told = []
            _add_call(run, event.parent, event.call, event.tool, as_text(event.arguments)).role = "step"
            _learn(run, event.secrets)
        case ev.Deferred():
            _defer(run, event)
        case ev.CleanedUp():
            for agent in event.agents:
                run.calls[agent].steers += 1
        case ev.WoundUp():
            run.calls[event.call].wound_up = True
        case ev.CallChecked():
            _check(run, run.calls[event.call], event)
        case ev.CallStarted():
            _start(run, run.calls[event.call], event)
        case ev.CallNotEntered():
            _undo_start(run, run.calls[event.call])
        case ev.GivenBack():
            run.calls[event.call].charges = []
        case ev.CallLost():
            call = run.calls[event.call]
            call.phase, call.summary = "unsettled", _summary(event.error)
        case ev.ApprovalDemanded():
            _demand(run, run.calls[event.call], event)
        case ev.ResultReceived():
            call = run.calls[event.call]
            call.early = event
            if call.finished:
                # A person had confirmed that the call ran, and now its result has come. Its clean-ups were dealt with
                # at that confirmation.
                call.phase, call.outcome, call.deferrals = "unsettled", None, []
                uncount(run, call)
            _learn(run, event.secrets)
        case ev.Progressed():
            run.calls[event.call].progress = event.status
        case ev.OutsideRead():
            for source in event.sources:
                _note_source(run, source)
        case ev.CallFinished():
            _finish(run, run.calls[event.call], event)
        case ev.AskedAgain():
            call = run.calls[event.call]
            call.phase, call.outcome, call.summary = "ready", None, _summary(event.problem)
        case ev.Told():
            if event.call in run.calls:
                run.calls[event.call].told.append(event.identity)
        case ev.WaitOpened():
            _open(run, event)
        case ev.WaitRevised():
            _revise(run, event)
        case ev.FilePosted():
            run.waits[event.wait].file_posted = event.file
        case ev.Voted():
            _vote(run, run.waits[event.wait], event)
        case ev.StandingGranted():
            _grant(run, run.waits[event.wait], event)
        case ev.StandingEnded():
            _end_standing(run, event)
        case ev.Queried():
            run.waits[event.wait].queries.append(Query(by=event.by, text=event.text, at=event.at, waits=event.waits))
        case ev.Replied():
            run.waits[event.wait].queries[event.number].reply = event.text
            _see(run, event.key)
        case ev.StagePassed():
            wait = run.waits[event.wait]
            _begin_stage(wait, wait.passed + 1, event.at)
        case ev.Staffed():
            wait = run.waits[event.wait]
            wait.staffed, wait.note = True, wait.note if event.note is None else event.note
            if event.by is not None:
                wait.assigned, wait.reminded = event.reviewers, event.at
                wait.assigners += [person_behind(event.by)] if is_admin(event.by) else []
            elif event.reviewers is not None:
                wait.stage.reviewers = list(event.reviewers)
        case ev.Chased():
            wait = run.waits[event.wait]
            wait.reminded, wait.staffed = event.at, event.how != "reminded" or wait.kind == "pause"
            wait.escalated |= event.how == "escalated"
            wait.overdue |= event.how == "overdue"
        case ev.WaitClosed():
            _close(run, event)
        case ev.Ended():
            run.ending, run.ended, run.ended_by = event.status, event.at, event.by
            run.output, run.error = event.output, event.error
            run.stopped_by, run.retryable = event.stopped_by, event.retryable
        case ev.Retried():
            _reopen(run)
            for call in run.calls.values():
                call.retries = 0
                call.turns = 0 if call.kind == "agent" else call.turns
        case _:
            assert_never(event)


def _summary(text: str) -> str:
    # Twice what is shown is kept, so that a secret which straddles the end of the shown part can still be masked.
    return text[: 2 * SUMMARY_CHARS]


def _take_in(run: Run, event: ev.Asked | ev.Steered) -> None:
    if event.thread:
        run.thread_read += len(event.thread.messages)
        run.thread_until = event.thread.until
        if event.thread.messages:
            _note_source(run, "thread")
    if files := ev.attachments(event):
        run.files += map(_without_content, files)
        _note_source(run, "file")


def _without_content(file: ev.Attachment) -> ev.Attachment:
    return file.model_copy(update={"content": b""})


def _note_source(run: Run, source: str) -> None:
    if source not in run.untrusted:
        run.untrusted.append(source)


def _involve(run: Run, person: str) -> None:
    if person not in run.involved:
        run.involved.append(person)


def _learn(run: Run, secrets: list[str]) -> None:
    run.secrets.extend(secret for secret in secrets if secret not in run.secrets)


def _see(run: Run, key: str | None) -> None:
    if key is not None:
        run.seen = [*run.seen, key][-SEEN_KEYS:]


def _add_call(run: Run, parent: int, call: int, tool: str, raw: str) -> Call:
    run.calls[call] = Call(id=call, parent=parent, tool=tool, raw=raw, values=ev.Values())
    run.next_call = call + 1
    return run.calls[call]


def _defer(run: Run, event: ev.Deferred) -> None:
    call = _add_call(run, event.parent, event.call, event.tool, as_text(event.values.arguments))
    call.role, call.values, call.due, call.reference = "cleanup", event.values, event.due, event.reference
    identity = digest([event.tool, event.values.arguments])
    run.calls[event.parent].deferrals.append(Deferral(call=call.id, identity=identity, reference=event.reference))
    _learn(run, event.values.secrets)


def _check(run: Run, call: Call, event: ev.CallChecked) -> None:
    call.kind, call.values, call.has_policy = event.kind, event.values, event.has_policy
    call.gated, call.excused = event.gated or bool(call.floor), list(event.excused)
    call.may_ask, call.audited, call.untrusted = event.may_ask, event.audited, event.untrusted
    call.title, call.independent = event.title, event.independent
    call.phase, call.raw, call.retries = "ready", "", 0
    if event.remember:
        run.first_asked.setdefault(call.identity(), call.id)
    _learn(run, event.values.secrets)


def _start(run: Run, call: Call, event: ev.CallStarted) -> None:
    call.phase, call.idempotent, call.retries = "running", event.idempotent, 0
    call.attempts += 1
    if event.claimant:
        call.claimant, call.claimed = event.claimant, event.at
    call.excused = [*(stage for stage in call.excused if stage.budget in call.charges), *event.excused]
    call.charges = [*call.charges, *event.charges]
    if call.kind == "approve" and (workflow := run.parent_of(call)):
        # Copy the excused stages to the workflow. The head will forget this `ctx.approve`, but a doubt about a later
        # step must still go to their reviewers.
        workflow.excused = list({stage.place: stage for stage in (*workflow.excused, *event.excused)}.values())
    if call.kind == "tool":
        _count_effect(run, call, 1)
        for frame in () if call.role == "cleanup" else run.lineage(call):
            frame.kept = None
        # Forget the clean-ups that have started. This attempt may redo what they undid, so it must defer them again.
        call.deferrals = [deferral for deferral in call.deferrals if not deferral.started]
    if call.role == "cleanup" and (parent := run.parent_of(call)):
        for deferral in parent.deferrals:
            deferral.started |= deferral.call == call.id


def _demand(run: Run, call: Call, event: ev.ApprovalDemanded) -> None:
    """A started tool asks for approval, so any earlier question of its was approved.

    An attempt that did nothing is not counted.
    """
    if call.question:
        call.answered = [*call.answered, call.question]
    call.demanded, call.demand, call.question = True, event.reason, event.question
    if not event.acted:
        call.attempts -= 1
        _count_effect(run, call, -1)
    _recheck(call)


def _undo_start(run: Run, tool: Call) -> None:
    tool.phase, tool.attempts, tool.not_entered = "ready", tool.attempts - 1, tool.not_entered + 1
    tool.claimant, tool.claimed = "", 0
    _count_effect(run, tool, -1)
    if tool.role == "cleanup" and not tool.attempts and (parent := run.parent_of(tool)):
        for deferral in parent.deferrals:
            deferral.started &= deferral.call != tool.id


def _count_effect(run: Run, tool: Call, change: int) -> None:
    for frame in () if tool.role == "cleanup" else list(run.lineage(tool))[1:]:
        frame.ran[tool.tool] = frame.ran.get(tool.tool, 0) + change
        if frame.ran[tool.tool] <= 0:
            del frame.ran[tool.tool]


def _finish(run: Run, call: Call, event: ev.CallFinished) -> None:
    run.steps += call.role != "top" and event.outcome == "ok" and not call.result_lost
    call.phase, call.outcome, call.result_lost = "finished", event.outcome, event.result_lost
    call.summary_is_note = event.value is None
    call.summary = _summary(event.note if event.value is None else as_text(event.value))
    call.raw, call.early, call.answer = "", None, None
    if call.kind == "tool" and call.attempts and event.outcome == "error":
        _count_effect(run, call, -1)
    if call.role == "step" and (workflow := run.parent_of(call)):
        workflow.wound_up = False
        _renew_cleanups(workflow, call)
    if call.untrusted and call.attempts:
        _note_source(run, call.tool)
    if call.kind == "ask" and event.files:
        _note_source(run, "file")
    count(run, call, event)
    _learn(run, event.secrets)


def _renew_cleanups(workflow: Call, step: Call) -> None:
    """Forget a workflow's clean-up if it ran before the step that it was to undo.

    A workflow defers a clean-up just before that step, and the step may then wait so long that the clean-up runs first.
    Once the clean-up is forgotten, the next replay defers it again.
    """
    if step.may_have_acted:
        workflow.deferrals = [deferral for deferral in workflow.deferrals if not (deferral.ahead and deferral.started)]
    if step.outcome == "ok" and (step.may_have_acted or step.kind == "sleep"):
        for deferral in workflow.deferrals:
            deferral.ahead = False


def _next_turn(run: Run, frame_id: int) -> Call:
    """Begin a frame's next turn or step, and forget the finished calls that no card shows."""
    frame = run.calls[frame_id]
    frame.children, frame.retries = [], 0
    frame.turns += 1
    _forget_waits(run)
    needed = {wait.call for wait in run.waits.values()}
    for call in run.calls.values():
        if not call.finished:
            needed.add(call.id)
            needed.update(call.children)
            if call.deferrals and call.kind == "tool":
                needed.update(deferral.call for deferral in call.deferrals if deferral.call in run.calls)
    for parent in {run.calls[call].parent for call in needed}:
        if parent is not None and parent in run.calls:
            needed.update(above.id for above in run.lineage(run.calls[parent]))
    run.calls = {key: call for key, call in run.calls.items() if key in needed}
    return frame


def _forget_waits(run: Run) -> None:
    """Drop old settled waits from the head. A running workflow keeps its waits, since they allow its steps."""

    def is_spent(wait: Wait) -> bool:
        call = run.calls[wait.call]
        if any(given.wait == wait.id for given in run.standing) or any(run.is_asking(wait, q) for q in wait.queries):
            return False
        if wait.open or wait.kind in ("review", "pause", "hold", "claim", "report"):
            return not wait.open
        return call.finished and all(above.finished for above in run.lineage(call) if above.kind == "workflow")

    if len(run.waits) > SETTLED_WAITS:
        spent = [wait.id for wait in run.waits.values() if is_spent(wait)]
        for number in spent[: max(len(spent) - SETTLED_WAITS, 0)]:
            del run.waits[number]


def _reopen(run: Run) -> None:
    run.ending = run.ended = run.ended_by = run.output = run.error = run.stopped_by = None
    run.retryable = False


def _steer(run: Run, event: ev.Steered) -> None:
    _see(run, event.key)
    _take_in(run, event)
    run.added = run.added if event.feedback else _summary(event.text)
    for wait in () if event.feedback else run.open_waits:
        if wait.kind in ev.DECIDED:
            wait.written_since = (person_behind(event.by), run.added)
    if is_owner(event.by):
        _involve(run, person_behind(event.by))
    if run.ending == "done":
        _reopen(run)
        root = run.calls[ev.ROOT]
        root.phase, root.outcome, root.summary = "running", None, ""
        run.baseline = (run.turns, run.tokens, event.at)
    for frame in (run.calls[call] for call in event.calls):
        frame.steers += 1
        frame.turns = 0


def _open(run: Run, event: ev.WaitOpened) -> None:
    fields = event.model_dump(exclude={"type", "at", "wait", "throttled"}, exclude_defaults=True)
    run.waits[event.wait] = Wait(id=event.wait, opened=event.at, since=event.at, added=run.added, **fields)
    run.waits[event.wait].untrusted = list(run.untrusted) if event.stages else []
    run.next_wait = event.wait + 1
    call = run.calls[event.call]
    _hold(run, run.waits[event.wait], event.wait)
    # A driver must look at the new wait (`staffed` is False) in two cases. A doubt that goes to the reviewers of the
    # call's approval may have to be escalated, and an approval may be covered by a standing vote.
    inherited = event.kind == "doubt" and bool(run.authority(call) or run.excusals(call))
    may_be_covered = event.kind == "approval" and bool(run.standing_for(call.tool, event.at))
    run.waits[event.wait].staffed = not (inherited or may_be_covered)
    call.throttles = (call.throttles if call.retries else 0) + event.throttled
    call.retries += event.kind == "retry"
    if event.kind == "approval":
        call.gated, call.approved = True, False
        barred = {stage.place for stage in run.barred.get(run.bar_name(call, call.kind), ())}
        run.waits[event.wait].after_refusal = bool(barred) and any(stage.place in barred for stage in event.stages)
    if event.kind in ("result", "report"):
        call.phase, call.progress = "unsettled", call.progress or event.prompt


def _hold(run: Run, wait: Wait, number: int | None) -> None:
    if wait.kind == "pause":
        run.pause = number
    else:
        run.calls[wait.call].wait = number


def _vote(run: Run, wait: Wait, event: ev.Voted) -> None:
    vote = Vote(by=event.by, stage=wait.passed, at=event.at, on_behalf_of=event.on_behalf_of, standing=event.standing)
    wait.votes.append(vote)
    if event.standing is not None:
        run.standing[event.standing].used += 1


def _grant(run: Run, wait: Wait, event: ev.StandingGranted) -> None:
    call, stage = run.calls[wait.call], wait.stage.model_copy(update={"standing": None})
    if terms := wait.stage.standing:
        alike, until = call.identity(terms.same), event.at + terms.within
        given = {"wait": wait.id, "by": event.by, "tool": call.tool, "stage": stage, "first_wait": run.next_wait}
        run.standing.append(Standing.model_validate(given | {"terms": terms, "alike": alike, "until": until}))


def _end_standing(run: Run, event: ev.StandingEnded) -> None:
    """End a standing vote, and withdraw the votes that it cast at stages which have not passed yet."""
    given = run.standing[event.standing]
    given.ended, given.ended_by = event.why, event.by
    for wait in run.open_waits:
        kept = [vote for vote in wait.votes if (vote.standing, vote.stage) != (event.standing, wait.passed)]
        given.withdrawn_from += [wait.id] if kept != wait.votes else []
        given.used -= len(wait.votes) - len(kept)
        wait.votes = kept


def _begin_stage(wait: Wait, passed: int, at: float) -> None:
    wait.passed, wait.since, wait.reminded = passed, at, None
    wait.escalated, wait.staffed, wait.assigned = False, False, None


def _revise(run: Run, event: ev.WaitRevised) -> None:
    wait = run.waits[event.wait]
    same_stage = wait.passed == 0 and event.stages[0].bar == wait.stage.bar
    wait.revision += 1
    wait.stages = [stage.model_copy(deep=True) for stage in event.stages]
    wait.preview_before = None if event.preview == wait.preview else wait.preview
    wait.preview, wait.note, wait.editor, wait.votes = event.preview, event.note, event.by, []
    wait.file = event.file and _without_content(event.file)
    wait.outcome = wait.closed = wait.closed_by = wait.closed_for = None
    _hold(run, wait, wait.id)
    added = (wait.escalated, wait.assigned) if same_stage else (False, None)
    _begin_stage(wait, 0, event.at)
    wait.escalated, wait.assigned = added
    call = run.calls[wait.call]
    call.approved = False
    if event.values is not None:
        changed = [name for name, value in event.values.arguments.items() if value != call.values.arguments.get(name)]
        wait.changed = list(dict.fromkeys([*wait.changed, *changed]))
        wait.before = call.values.shown if wait.before is None else wait.before
        remembered = call.identity() in run.first_asked
        call.values, call.edited = event.values, call.edited or event.by is not None
        call.title, call.excused, call.answered = event.title, list(event.excused), []
        if remembered:
            run.first_asked[call.identity()] = call.id
        _learn(run, event.values.secrets)


def _close(run: Run, event: ev.WaitClosed) -> None:
    wait = run.waits[event.wait]
    call = run.calls[wait.call]
    wait.outcome, wait.closed, wait.closed_by, wait.reason = event.outcome, event.at, event.by, event.reason
    wait.closed_for = event.on_behalf_of
    _hold(run, wait, None)
    _see(run, event.key)
    if run.trigger and event.by and (wait.kind, event.outcome) == ("question", "answered"):
        _involve(run, event.by)
    if wait.kind in ("pause", "hold") and call.role != "cleanup":
        _note_kept(run, wait, event.at)
    match wait.kind:
        case "review":
            wait.overtaken = event.outcome == "approved" and call.heard < call.steers
            call.answer = None if event.outcome == "sent_back" else call.answer
            call.needs_review &= event.outcome != "approved"
        case "approval" if event.outcome == "approved":
            call.approved = True
            run.approvers += [person.id for person in wait.voters if person not in run.approvers]
        case "approval" if event.outcome in ("rejected", "expired"):
            barred = run.barred.setdefault(run.bar_name(call, call.kind), [])
            if all(stage.place != wait.stage.place for stage in barred):
                barred.append(wait.stage.model_copy(update={"budget": None}))
        case "approval" if event.outcome == "cancelled":
            call.floor = wait.stages
            _recheck(call)
        case "approval" | "result" | "question" | "hold" | "claim" | "report":
            pass
        case "doubt":
            call.phase = "ready" if event.outcome == "approved" else call.phase
        case "retry":
            call.phase = "ready" if call.phase == "unsettled" and event.outcome == "answered" else call.phase
            del run.waits[wait.id]
        case "timer":
            # A clean-up's timer stays if someone cut it short, since people are told who did.
            if event.by is None or call.role != "cleanup":
                del run.waits[wait.id]
        case "pause":
            run.baseline = (run.turns, run.tokens, event.at)
            # A pause that someone else made or ended stays, since the audit trail says who did.
            if not (wait.stages or wait.opened_by or event.by not in (None, run.requester)):
                del run.waits[wait.id]
        case _:
            assert_never(wait.kind)


def _note_kept(run: Run, wait: Wait, until: float) -> None:
    """A pause or a hold has ended: record in `Call.kept` when it held each workflow up.

    A workflow whose step is waiting for something else was not held up by it.
    """
    for frame in run.calls.values() if wait.kind == "pause" else run.lineage(run.calls[wait.call]):
        if frame.kind == "workflow" and not frame.finished:
            own_waits = (run.wait_on(run.calls[step]) for step in frame.children)
            if all(other is None or other.kind == "hold" for other in own_waits):
                frame.kept = (min(frame.kept[0], wait.opened) if frame.kept else wait.opened, until)


def _recheck(call: Call) -> None:
    call.phase, call.outcome, call.early, call.summary = "new", None, None, ""
    call.approved = False
    call.raw = call.raw or as_text(call.values.arguments)


def _fork(run: Run, event: ev.Forked) -> None:
    """Keep what is finished, and forget every wait, vote and charge.

    Clean-ups stay with the source. A tool or workflow that goes on in the fork defers its own afresh.
    """
    if run.retryable:
        _reopen(run)
    run.origin, run.key, run.started = event.origin, event.key, event.at
    run.token_id = run.body_digest = ""
    run.confirm = list(dict.fromkeys([*run.confirm, *event.confirm]))
    for wait in run.waits.values():
        if wait.kind == "approval":
            run.calls[wait.call].floor = wait.stages
    run.waits, run.pause, run.seen, run.baseline = {}, None, [], (run.turns, run.tokens, event.at)
    left_behind = {call.id for call in run.calls.values() if call.role == "cleanup" and not call.finished}
    run.calls = {key: call for key, call in run.calls.items() if call.role != "cleanup"}
    run.approvers, run.standing, run.tally = [], [], []
    for call in run.calls.values():
        call.retries, call.charges, call.answered, call.wait = 0, [], [], None
        call.deferrals = [deferral for deferral in call.deferrals if deferral.call not in left_behind]
        parent = run.parent_of(call)
        if call.kind == "approve" and call.outcome == "ok" and parent and not parent.finished:
            parent.children = sorted({*parent.children, call.id})
            _recheck(call)
        elif not call.finished and (call.gated or call.kind not in ("agent", "workflow")):
            call.attempts, call.progress = 0, ""
            call.told = [] if call.kind == "tool" else call.told
            _recheck(call)


def count(run: Run, call: Call, result: CallFinished) -> None:
    if not _matters(run, call, result):
        return
    new = Tally(
        tool=call.tool,
        kind=call.kind,
        outcome=result.outcome,
        by=None if result.outcome == "ok" else result.by,
        started=call.attempts > 0,
        turned_down=result.turned_down,
        cleanup=call.role == "cleanup",
        permit=call.permit,
        unclaimed=result.outcome == "expired" and call.permit and (call.approved or not call.gated),
        title=call.title or _asked(run, call),
        arguments=dict(
            islice(
                ((k, v) for k, v in (call.values.shown | call.values.names).items() if _is_short(v)), NAMING_ARGUMENTS
            )
        ),
        at=result.at,
    )
    new.count += sum(old.count for old in run.tally if _row(old) == _row(new))
    run.tally = [*(old for old in run.tally if _row(old) != _row(new)), new]


def uncount(run: Run, call: Call) -> None:
    """Take a call out of the tally: a person had confirmed that it ran, and its real result has now come."""
    for row in run.tally:
        row.count -= (row.tool, row.kind, row.outcome) == (call.tool, call.kind, "ok")
    run.tally = [row for row in run.tally if row.count]


def _row(tally: Tally) -> tuple[object, ...]:
    return tally.tool, tally.kind, tally.outcome, tally.by, tally.started, tally.turned_down, tally.cleanup


def _asked(run: Run, call: Call) -> str:
    """The text of a `ctx.approve`."""
    prompts = (wait.prompt for wait in reversed(run.waits.values()) if wait.call == call.id)
    return next(prompts, "") if call.kind == "approve" else ""


def _is_short(value: JsonValue) -> bool:
    return isinstance(value, str | int | float) and len(str(value)) <= SHORT_CHARS


def _matters(run: Run, call: Call, result: CallFinished) -> bool:
    """Whether a finished call goes in the tally.

    Gated calls do. So do a rejected or expired answer, an unknown outcome, a clean-up that ran early or did not
    succeed, and a tool that has a policy or that a workflow's approval allowed.
    """
    if call.role == "cleanup":
        return result.outcome != "ok" or result.at < (call.due or 0)
    if call.gated or result.outcome in ("rejected", "expired", "unknown") or result.turned_down == "unstaffed":
        return True
    if call.kind == "tool":
        return call.has_policy or call.permit or bool(run.authority(call) or run.excusals(call))
    return bool(call.charges)
