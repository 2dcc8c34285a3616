"""State and event to state. No decisions are made here: rules.py makes them."""

from collections.abc import Collection, Iterable, Sequence
from typing import assert_never

from . import events as ev
from .limits import SUMMARY_CHARS
from .state import Call, Run, Vote, Wait
from .values import as_text

SEEN_KEYS = 50
# How many waits the head keeps once nothing depends on them, so that a late click is told who decided.
SETTLED_WAITS = 16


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
            run.request = _summary(event.request)
            run.calls[ev.ROOT] = Call(id=ev.ROOT, tool=event.agent, raw=as_text(event.arguments), values=ev.Values())
        case ev.Forked():
            _fork(run, event)
        case ev.ModelReplied():
            frame = _next_turn(run, event.call)
            frame.heard, frame.review = event.heard, event.review
            frame.answer = None if event.requests else event.text
            run.turns += 1
            run.tokens += event.tokens
            for asked in event.requests:
                call = _add_call(run, frame.id, asked.call, asked.tool, asked.arguments)
                call.why, call.refusal = _summary(event.text), asked.refusal
                frame.children.append(call.id)
        case ev.Steered():
            _steer(run, event)
        case ev.CallRequested():
            if event.due is None:
                _next_turn(run, event.parent).children.append(event.call)
            else:
                run.calls[event.parent].effects.append(event.ordinal)
                run.calls[event.parent].guards.append(event.ordinal)
            call = _add_call(run, event.parent, event.call, event.tool, as_text(event.arguments))
            call.due, call.address, call.ordinal = event.due, event.address, event.ordinal
            _learn(run, event.secrets)
        case ev.CallChecked():
            call = run.calls[event.call]
            call.kind, call.values, call.has_policy = event.kind, event.values, event.has_policy
            call.gated |= event.gated
            call.phase, call.raw, call.retries = "ready", "", 0
            _learn(run, event.values.secrets)
        case ev.CallStarted():
            call = run.calls[event.call]
            call.phase, call.idempotent, call.retries = "running", event.idempotent, 0
            call.attempts += 1
            if call.due is not None:
                # Should the tool that deferred this be run again, it will need cleaning up after again.
                _undefer(run, call, "tool")
        case ev.CallLost():
            call = run.calls[event.call]
            call.phase, call.summary = "unsettled", _summary(event.error)
        case ev.ApprovalDemanded():
            call = run.calls[event.call]
            call.demanded, call.attempts = True, call.attempts - 1
            _recheck(call)
        case ev.ResultReceived():
            run.calls[event.call].early = event
        case ev.Progressed():
            run.calls[event.call].progress = event.status
        case ev.CallFinished():
            call = run.calls[event.call]
            call.phase, call.outcome = "finished", event.outcome
            call.summary = _summary(event.note if event.value is None else as_text(event.value))
            call.raw, call.early, call.answer = "", None, None
            _renew_guards(run, call)
            run.steps += call.id != ev.ROOT and event.outcome == "ok"
            _learn(run, event.secrets)
        case ev.AskedAgain():
            call = run.calls[event.call]
            call.phase, call.outcome, call.summary = "ready", None, _summary(event.problem)
        case ev.Told():
            if event.call in run.calls:
                run.calls[event.call].effects.append(event.ordinal)
        case ev.WaitOpened():
            _open(run, event)
        case ev.WaitRevised():
            _revise(run, event)
        case ev.Voted():
            wait = run.waits[event.wait]
            wait.votes.append(Vote(by=event.by, stage=wait.passed, at=event.at))
        case ev.StagePassed():
            wait = run.waits[event.wait]
            _begin_stage(wait, wait.passed + 1, event.at)
        case ev.Staffed():
            wait = run.waits[event.wait]
            wait.staffed = True
            if event.by is not None:
                wait.assigned, wait.reminded = event.reviewers, event.at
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
    # The slack lets a secret that straddles the cut be found and masked before the text is shown.
    return text[: 2 * SUMMARY_CHARS]


def _learn(run: Run, secrets: list[str]) -> None:
    run.secrets.extend(secret for secret in secrets if secret not in run.secrets)


def _see(run: Run, key: str | None) -> None:
    if key is not None:
        run.seen = [*run.seen, key][-SEEN_KEYS:]


def _add_call(run: Run, parent: int, call: int, tool: str, raw: str) -> Call:
    run.calls[call] = Call(id=call, parent=parent, tool=tool, raw=raw, values=ev.Values())
    run.next_call = call + 1
    return run.calls[call]


def _undefer(run: Run, cleanup: Call, *kinds: ev.CallKind) -> None:
    parent = run.calls[cleanup.parent or ev.ROOT]
    if parent.kind in kinds:
        parent.effects = [ordinal for ordinal in parent.effects if ordinal != cleanup.ordinal]


def _renew_guards(run: Run, step: Call) -> None:
    """A clean-up that stands right before a step, and ran before that took effect, is to be deferred again."""
    frame = None if step.parent is None or step.due is not None else run.calls.get(step.parent)
    if frame is None or not frame.guards:
        return
    if step.kind == "tool" and step.outcome == "ok":
        waiting = {c.ordinal for c in run.calls.values() if c.parent == frame.id and c.due and not c.attempts}
        frame.effects = [ordinal for ordinal in frame.effects if ordinal in waiting or ordinal not in frame.guards]
    frame.guards = []


def _next_turn(run: Run, frame_id: int) -> Call:
    """Begin a frame's next turn or step, and forget the finished calls that no card shows."""
    frame = run.calls[frame_id]
    frame.children, frame.retries = [], 0
    frame.turns += 1
    _forget_waits(run)
    needed = {wait.call for wait in run.waits.values()}
    for call in run.calls.values():
        if not call.finished:
            needed.update((call.id, *call.children))
    kept = {above.id for call in needed for above in run.lineage(run.calls[call])}
    run.calls = {key: call for key, call in run.calls.items() if key in kept}
    return frame


def _forget_waits(run: Run) -> None:
    """Keeps the head small in a long run. A workflow's waits stay while it goes on, as they allow its steps."""

    def is_spent(wait: Wait) -> bool:
        call = run.calls[wait.call]
        if wait.open or wait.review or wait.kind == "pause":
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
    run.added = run.added if event.feedback else _summary(event.text)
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
    run.next_wait = event.wait + 1
    call = run.calls[event.call]
    # The approval may have passed only by escalation, which the doubt then needs too.
    run.waits[event.wait].staffed = event.kind != "doubt" or run.authority(call) is None
    call.throttles = (call.throttles if call.retries else 0) + event.throttled
    call.retries += event.retry
    call.gated |= event.kind == "approval" and not event.review
    if event.kind == "result":
        call.phase, call.progress = "unsettled", call.progress or event.prompt


def _begin_stage(wait: Wait, passed: int, at: float) -> None:
    wait.passed, wait.since, wait.reminded = passed, at, None
    wait.escalated, wait.staffed, wait.assigned = False, False, None


def _revise(run: Run, event: ev.WaitRevised) -> None:
    wait = run.waits[event.wait]
    same_stage = wait.passed == 0 and event.stages[0].bar == wait.stage.bar
    wait.revision += 1
    wait.stages = [stage.model_copy(deep=True) for stage in event.stages]
    wait.preview, wait.editor, wait.votes = event.preview, event.by, []
    wait.outcome = wait.closed = wait.closed_by = None
    added = (wait.escalated, wait.assigned) if same_stage else (False, None)
    _begin_stage(wait, 0, event.at)
    wait.escalated, wait.assigned = added
    if event.values is not None:
        call = run.calls[wait.call]
        wait.before = call.values.shown if wait.before is None else wait.before
        call.values, call.edited = event.values, call.edited or event.by is not None
        _learn(run, event.values.secrets)


def _close(run: Run, event: ev.WaitClosed) -> None:
    wait = run.waits[event.wait]
    call = run.calls[wait.call]
    wait.outcome, wait.closed, wait.closed_by, wait.reason = event.outcome, event.at, event.by, event.reason
    _see(run, event.key)
    match wait.kind:
        case "approval" if wait.review:
            call.answer = None if event.outcome == "sent_back" else call.answer
        case "approval" if event.outcome in ("rejected", "expired"):
            barred = run.barred.setdefault(call.tool, [])
            if call.kind != "approve" and wait.stage not in barred:
                barred.append(wait.stage)
        case "approval" if event.outcome == "cancelled":
            call.floor = wait.stages
            _recheck(call)
        case "approval" | "result" | "question":
            pass
        case "doubt":
            call.phase = "ready" if event.outcome == "approved" else call.phase
        case "timer":
            call.phase = "ready" if call.phase == "unsettled" and event.outcome == "answered" else call.phase
            del run.waits[wait.id]
        case "pause":
            run.baseline = (run.turns, run.tokens, event.at)
            if not wait.stages:
                del run.waits[wait.id]
        case _:
            assert_never(wait.kind)


def _recheck(call: Call) -> None:
    call.phase, call.outcome, call.early, call.summary = "new", None, None, ""
    call.raw = call.raw or as_text(call.values.arguments)


def _fork(run: Run, event: ev.Forked) -> None:
    """Keep what is finished, and forget every wait and vote.

    Clean-ups stay with the source. A tool or workflow that goes on in the fork defers its own afresh.
    """
    if run.retryable:
        _reopen(run)
    run.origin, run.key, run.started = event.origin, event.key, event.at
    run.confirm = list(dict.fromkeys([*run.confirm, *event.confirm]))
    for wait in run.waits.values():
        if wait.kind == "approval" and not wait.review:
            run.calls[wait.call].floor = wait.stages
    run.waits, run.seen, run.baseline = {}, [], (run.turns, run.tokens, event.at)
    for call in run.calls.values():
        if call.due is not None and not call.finished:
            _undefer(run, call, "tool", "workflow")
    run.calls = {key: call for key, call in run.calls.items() if call.due is None}
    for call in run.calls.values():
        call.retries = 0
        parent = None if call.parent is None else run.calls.get(call.parent)
        if call.kind == "approve" and call.outcome == "ok" and parent and not parent.finished:
            parent.children = sorted({*parent.children, call.id})
            _recheck(call)
        elif not call.finished and (call.gated or call.kind not in ("agent", "workflow")):
            call.attempts, call.progress = 0, ""
            call.effects = [] if call.kind == "tool" else call.effects
            _recheck(call)
