"""What people and outside systems can do to a run. Pure.

Each function gives the events for a decision, or raises `Refused` with the reason. voting.py says who
may decide, and what `listed` and `pools` are.
"""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from typing import cast

from pydantic import JsonValue

from . import events as ev
from . import limits, outcomes, voting
from .errors import Refused
from .fold import fold
from .people import Person, is_service
from .redaction import passwords_in, redact
from .state import Call, Run, Wait
from .values import as_lines, as_text, plain, too_deep


class Settled(Refused):
    """The wait was closed before this decision arrived."""

    def __init__(self, wait: Wait) -> None:
        who = f" by {wait.closed_by}" if wait.closed_by else ""
        super().__init__(f"This was already {str(wait.outcome).replace('_', ' ')}{who}.")
        self.wait = wait


def new_id(key: str | None = None) -> str:
    """A run's id. The same key gives the same id, so a request that is delivered twice starts one run."""
    return secrets.token_hex(8) if key is None else hashlib.sha256(key.encode()).hexdigest()[:16]


def result_token(run: Run, call: int) -> str:
    return hmac.new(run.key.encode(), str(call).encode(), "sha256").hexdigest()[:32]


def ask(
    agent: str,
    request: str,
    requester: Person,
    *,
    values: ev.Values | None = None,
    history: Sequence[ev.Message] = (),
    origin: ev.Origin | None = None,
    files: Sequence[ev.Attachment] = (),
    thread: ev.Thread | None = None,
    timezone: str | None = None,
) -> ev.Asked:
    request = _checked_text(request, files)
    if not all(isinstance(m, dict) and ("role" in m or "type" in m) for m in cast(Sequence[object], history)):
        raise Refused('Each message in the history needs a "role" and a "content".')
    values = values or ev.Values()
    return ev.Asked(
        agent=agent,
        request=request,
        requester=requester,
        arguments=values.arguments,
        secrets=values.secrets,
        history=list(history),
        origin=origin,
        key=secrets.token_urlsafe(16),
        files=list(files),
        thread=thread,
        timezone=timezone,
    )


def _checked_text(text: str, files: Sequence[ev.Attachment]) -> str:
    if files and not text.strip():
        text = f"Attached: {', '.join(file.name for file in files)}"
    if not text.strip():
        raise Refused("The request is empty. Say what you need.")
    if len(text) > limits.REQUEST_CHARS:
        raise Refused(f"The request has {len(text):,} characters. The limit is {limits.REQUEST_CHARS:,}.")
    # `plain` replaces half an emoji (a lone surrogate) at the end of a cut text, which could not be stored.
    return as_text(plain(text))


def check_size(value: JsonValue, what: str) -> None:
    if too_deep(value):
        raise Refused(f"The {what} is nested more than {limits.NESTING} deep.")
    if len(as_text(value)) > limits.RESULT_CHARS:
        raise Refused(f"The {what} is over the limit of {limits.RESULT_CHARS:,} characters.")


def current(run: Run, wait_id: int, revision: int | None = None) -> Wait:
    """The wait, provided that it is still open and still what the person saw."""
    wait = run.waits.get(wait_id)
    if wait is None:
        raise Refused("This is no longer waiting.")
    if not wait.open:
        raise Settled(wait)
    if revision is not None and revision != wait.revision:
        raise Refused("The details have changed since you saw them. Look at the card again, then decide.")
    return wait


def approve(
    run: Run, wait: Wait, by: Person, listed: bool, pools: Sequence[voting.Pool] = (), *, standing: bool = False
) -> list[ev.Event]:
    """A vote for an approval, or for Run again. With `standing`, also for more calls like this one."""
    _expect(wait, *ev.VOTED_ON)
    voting.require_voter(run, wait, by, listed, pools)
    if standing and not voting.offers_standing(run, wait):
        raise Refused("This can be approved only by itself, with no more like it.")
    vote = ev.Voted(wait=wait.id, by=by)
    return [vote, ev.StandingGranted(wait=wait.id, by=by)] if standing else [vote]


def stop_allowing(run: Run, wait: Wait, by: str, listed: bool, now: float) -> list[ev.Event]:
    """End the standing votes that were given on this wait's card."""
    voting.require_stopper(run, wait, by, listed)
    held = [number for number, given in enumerate(run.standing) if given.wait == wait.id and given.holds(now)]
    if not held:
        raise Refused("This allows no more calls already.")
    return [ev.StandingEnded(standing=number, why="stopped", by=by or None) for number in held]


def query(run: Run, wait: Wait, by: str, listed: bool, text: str, batch: Sequence[int] = ()) -> list[ev.Event]:
    """A reviewer's question to the requester, about this wait or about all those of its `batch`."""
    _expect(wait, *ev.VOTED_ON)
    voting.require_decider(run, wait, by, listed)
    if by == run.requester:
        raise Refused("You are the requester, so there is nobody else to ask.")
    if is_service(run.requester):
        raise Refused("A program asked for this, and it cannot reply.")
    if len(wait.queries) >= limits.QUERIES:
        raise Refused(f"A card takes {limits.QUERIES} questions, and this one has had them.")
    return [ev.Queried(wait=wait.id, by=by, text=_short_text(text, "question"), waits=list(batch))]


def queried(run: Run, wait_id: int, number: int) -> Wait:
    """The wait that stores question `number`, provided that a wait which the question is about is still open."""
    wait = run.waits.get(wait_id)
    if wait and 0 <= number < len(wait.queries) and run.is_asking(wait, wait.queries[number]):
        return wait
    return current(run, wait_id)


def reply(run: Run, wait: Wait, by: str, number: int, text: str, key: str | None = None) -> list[ev.Event]:
    """The requester's reply to one of `wait.queries`."""
    if by != run.requester:
        raise Refused("This question is for the person who made the request.")
    if not 0 <= number < len(wait.queries) or wait.queries[number].reply is not None:
        raise Refused("This question has its reply already.")
    return [ev.Replied(wait=wait.id, number=number, text=_short_text(text, "reply"), key=key)]


def _short_text(text: str, what: str) -> str:
    if not (text := text.strip()):
        raise Refused(f"The {what} is empty.")
    if len(text) > limits.QUERY_CHARS:
        raise Refused(f"The {what} has {len(text):,} characters. The limit is {limits.QUERY_CHARS:,}.")
    return as_text(plain(text))


def reject(run: Run, wait: Wait, by: str, listed: bool, reason: str | None = None) -> list[ev.Event]:
    """Reject an approval, or give up on a doubt."""
    _expect(wait, *ev.VOTED_ON)
    voting.require_decider(run, wait, by, listed)
    reason = (reason or "").strip() or None
    if wait.kind in ev.APPROVALS:
        return outcomes.denied(run, wait, "rejected", by or None, reason)
    note = "Nobody knows whether this took effect, and a person chose to give up on it. Do not call it again."
    return [
        ev.WaitClosed(wait=wait.id, outcome="rejected", by=by or None, reason=reason),
        ev.CallFinished(call=wait.call, outcome="unknown", note=note, by=by or None),
    ]


def send_back(run: Run, wait: Wait, by: str, listed: bool, feedback: str) -> list[ev.Event]:
    if wait.kind != "review":
        raise Refused("Only an answer under review can be sent back.")
    voting.require_decider(run, wait, by, listed)
    asked = outcomes.discussion(run, run.calls[wait.call])
    text = " ".join([*asked, f"A reviewer sent your answer back. Write it again with this feedback: {feedback}"])
    return [
        ev.WaitClosed(wait=wait.id, outcome="sent_back", by=by or None, reason=feedback),
        ev.Steered(calls=[wait.call], text=text, by=by, feedback=True),
    ]


def it_ran(run: Run, wait: Wait, by: str, listed: bool, value: JsonValue = None) -> list[ev.Event]:
    _expect(wait, "doubt")
    voting.require_decider(run, wait, by, listed)
    check_size(value, "result")
    note = "The call ran, as a person confirmed, but its result was lost." if value is None else ""
    return [
        ev.WaitClosed(wait=wait.id, outcome="answered", by=by or None),
        ev.CallFinished(call=wait.call, outcome="ok", value=value, note=note, by=by or None, result_lost=value is None),
    ]


def answer(
    run: Run,
    wait: Wait,
    by: str,
    listed: bool,
    value: JsonValue,
    key: str | None = None,
    hidden: Sequence[str] = (),
    files: Sequence[ev.Attachment] = (),
) -> list[ev.Event]:
    """Answer a question. `hidden` lists secrets in the answer that its schema does not mark as passwords."""
    _expect(wait, "question")
    voting.require_decider(run, wait, by, listed)
    check_size(value, "answer")
    hidden = [*hidden, *passwords_in(value, wait.answer_schema or {})]
    recited = redact(as_lines(value), [*run.secrets, *hidden], guess=False)[: limits.ANSWER_CHARS]
    shown = recited if isinstance(value, dict) or not hidden else None
    closed = ev.WaitClosed(wait=wait.id, outcome="answered", by=by or None, reason=shown, key=key)
    given = ev.ResultReceived(call=wait.call, secrets=list(hidden), files=list(files))
    return [closed, *outcomes.finished(run, run.calls[wait.call], value, given)]


def _expect(wait: Wait, *kinds: ev.WaitKind) -> None:
    if wait.kind not in kinds:
        ends = " or ".join(kind for kind in kinds if kind != "review")
        raise Refused(f"This wait is of the kind {wait.kind!r}, and that ends only {ends} waits.")


def reassign(run: Run, wait: Wait, people: list[str], by: str) -> list[ev.Event]:
    _expect(wait, *ev.DECIDED)
    voting.require_assignees(run, wait, people, by)
    return [ev.Staffed(wait=wait.id, reviewers=people, by=by)]


def _awaiting_result(run: Run, call_id: int) -> Call | None:
    """The call, or None if it has its result already."""
    if not 0 < call_id < run.next_call:
        raise Refused(f"Run {run.id} has no call {run.call_id(call_id)}.")
    call = run.calls.get(call_id)
    if call and call.result_lost and call.finished:
        if run.awaits_lost_result(call):
            return call
        raise Refused(f"Call {run.call_id(call_id)} was settled without its result, and the run has gone on.")
    if call is None or call.early is not None or call.outcome in ("ok", "error", "partial"):
        return None
    if call.finished:
        raise Refused(f"Call {run.call_id(call_id)} has ended ({call.outcome}) and takes no result.")
    if call.kind != "tool" or not call.attempts:
        raise Refused(f"Call {run.call_id(call_id)} has not been started, so it takes no result.")
    return call


def complete(run: Run, call_id: int, value: JsonValue, failed: bool = False) -> list[ev.Event]:
    """An outside result. The first one counts, even before the tool has returned `Pending`."""
    check_size(value, "result")
    call = _awaiting_result(run, call_id)
    return [ev.ResultReceived(call=call.id, value=value, failed=failed)] if call else []


def progress(run: Run, call_id: int, status: str) -> list[ev.Event]:
    call, status = _awaiting_result(run, call_id), redact(status, run.secrets, guess=False)[: limits.SUMMARY_CHARS]
    return [ev.Progressed(call=call.id, status=status)] if call and call.progress != status else []


def pause(run: Run, prompt: str = "", ask: bool = False, by: str | None = None) -> list[ev.Event]:
    _going(run)
    stages = [run.own_stage] if ask else []
    opened = ev.WaitOpened(wait=run.next_wait, call=ev.ROOT, kind="pause", prompt=prompt, stages=stages)
    opened.opened_by = None if by == run.requester else by
    return [] if run.paused else [opened]


def resume(run: Run, by: str, instructions: str | None = None) -> list[ev.Event]:
    """Instructions are taken even if someone has resumed the run meanwhile."""
    steered = steer(run, by, instructions) if instructions and instructions.strip() else []
    if run.paused:
        return [ev.WaitClosed(wait=run.paused.id, outcome="answered", by=by or None), *steered]
    if not steered:
        raise Refused("This run is not paused.")
    return steered


def listeners(run: Run) -> list[int]:
    """The call numbers of the agents that would read a message from the requester now."""
    if run.ending == "done":
        root = run.calls[ev.ROOT]
        return [root.id] if root.kind == "agent" and root.attempts else []
    if run.over:
        return []
    return [
        call.id
        for call in run.calls.values()
        if not call.finished
        # Until the top call is checked its kind is not known. With no arguments, it is nearly always an agent.
        and (call.kind == "agent" or (call.id == ev.ROOT and call.raw == "{}"))
    ]


def steer(
    run: Run,
    by: str,
    text: str,
    key: str | None = None,
    *,
    files: Sequence[ev.Attachment] = (),
    thread: ev.Thread | None = None,
    timezone: str | None = None,
) -> list[ev.Event]:
    """New words from the requester, which also continue a finished conversation or retry a failed one."""
    text = _checked_text(text, files)
    if not (calls := listeners(run)):
        raise Refused("No agent is at work in this run, so there is nobody to take instructions.")
    retried = [ev.Retried(by=by or None)] if run.retryable else []
    steered = ev.Steered(calls=calls, text=text, by=by, key=key, files=list(files), thread=thread, timezone=timezone)
    root = run.calls[ev.ROOT]
    # Send any answer that a pause has held back, since the model's next turn assumes that the requester has read it.
    held_back = root.answer if not root.needs_review and root.heard == root.steers else None
    return [*retried, *([ev.Told(text=held_back)] if held_back else []), steered]


def remark(run: Run, by: str, text: str, key: str) -> list[ev.Event]:
    """Words from the requester that no agent would read. They go on the open cards, and change nothing else."""
    _going(run)
    return [ev.Steered(calls=[], text=_checked_text(text, ()), by=by, key=key)]


def cancel(run: Run, by: str) -> list[ev.Event]:
    """End the run, which brings its clean-ups forward. For a run that is done, it only runs them."""
    if run.over and run.cleanups:
        return clean_up(run, by)
    if not run.retryable:
        _going(run)
    return [ev.Ended(status="cancelled", by=by or None)]


def clean_up(run: Run, by: str) -> list[ev.Event]:
    """Run the clean-ups now, and leave the rest of the run as it is."""
    if not run.cleanups:
        raise Refused("This run has no clean-up that is still to come.")
    return [ev.WaitClosed(wait=wait.id, outcome="answered", by=by or None) for wait in run.cleanups]


def retry(run: Run, by: str) -> list[ev.Event]:
    if not run.retryable:
        raise Refused("This run has not failed in a way that Retry can mend.")
    return [ev.Retried(by=by or None)]


def fail(run: Run, error: str) -> list[ev.Event]:
    """Fail the run. A run that a token started offers no Retry: its caller takes the failure as final."""
    return [] if run.ending else [ev.Ended(status="failed", error=error, retryable=run.token is None)]


def _going(run: Run) -> None:
    if run.ending:
        raise Refused(f"This run has already ended ({run.ending}).")


def fork(source: str, events: Sequence[ev.Event], at: int, by: str | None = None) -> tuple[list[ev.Event], ev.Forked]:
    """The events to copy, which are the first `at`, and the one that makes them a new run."""
    if not 1 <= at <= len(events):
        raise Refused(f"Run {source} has steps 1 to {len(events)}, and no step {at}.")
    then, now = fold(source, events[:at]), fold(source, events)
    if now.calls[ev.ROOT].permit:
        raise Refused(f"Run {source} is a permit, and no caller could claim a fork of it. Its caller can ask again.")
    following = events[at] if at < len(events) else None
    if then.over or (isinstance(following, ev.Ended) and following.status == "done"):
        raise Refused(f"At step {at} the run had nothing left to do. Choose an earlier step.")
    tools = {call.id: call.tool for call in then.calls.values()}
    ran = [call.tool for call in then.calls.values() if call.kind == "tool" and call.attempts and not call.finished]
    for event in events[at:]:
        if isinstance(event, ev.ModelReplied):
            tools.update((asked.call, asked.tool) for asked in event.requests)
        elif isinstance(event, ev.StepRequested | ev.Deferred):
            tools[event.call] = event.tool
        elif isinstance(event, ev.CallStarted):
            ran.append(tools[event.call])
        elif isinstance(event, ev.CallNotEntered):
            ran.remove(tools[event.call])
        elif isinstance(event, ev.Forked):
            ran += event.confirm
    origin = now.origin and now.origin.model_copy(update={"thread": None})
    forked = ev.Forked(source=source, confirm=sorted(set(ran)), origin=origin, key=secrets.token_urlsafe(16), by=by)
    return list(events[:at]), forked
