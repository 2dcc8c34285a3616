"""What people and outside systems can do to a run. Pure.

Each function gives the events for a decision, or raises `Refused` with the reason. Whether someone is in
a group is not known here: callers find that out and pass it as `listed`.
"""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from typing import cast

from pydantic import JsonValue

from . import events as ev
from . import limits, outcomes
from .errors import Refused
from .people import Person, is_id
from .state import Call, Run, Wait
from .values import as_text, plain, too_deep


class Settled(Refused):
    """The wait was closed before this decision arrived."""

    def __init__(self, wait: Wait) -> None:
        who = f" by {wait.closed_by}" if wait.closed_by else ""
        super().__init__(f"This was already {str(wait.outcome).replace('_', ' ')}{who}.")
        self.wait = wait


def new_id(key: str | None = None) -> str:
    """A run's id. The same key gives the same id, which is what starts a repeated request once."""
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
) -> ev.Asked:
    request = _checked_text(request)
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
    )


def _checked_text(text: str) -> str:
    if not text.strip():
        raise Refused("The request is empty. Say what you need.")
    if len(text) > limits.REQUEST_CHARS:
        raise Refused(f"The request has {len(text):,} characters. The limit is {limits.REQUEST_CHARS:,}.")
    # Half of an emoji, from text that was cut, could not be stored.
    return as_text(plain(text))


def _check_size(value: JsonValue, what: str) -> None:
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


def may_decide(run: Run, wait: Wait, person: str, listed: bool) -> None:
    """Rule 3, for a person who is or is not `listed` among the reviewers."""
    stage = wait.stage
    if stage.reviewers is not None and not stage.allow_self and person and person == run.requester:
        raise Refused("You asked for this, so someone else has to decide it.")
    if not listed:
        raise Refused("You are not among the people who may decide this.")


def approve(run: Run, wait: Wait, by: Person, listed: bool) -> list[ev.Event]:
    """A vote for an approval, or for Run again."""
    _expect(wait, "approval", "doubt")
    if by in wait.voters:
        raise Refused("You have already approved this. It needs someone else.")
    may_decide(run, wait, by, listed)
    return [ev.Voted(wait=wait.id, by=by)]


def reject(run: Run, wait: Wait, by: str, listed: bool, reason: str | None = None) -> list[ev.Event]:
    """Reject an approval, or give up on a doubt."""
    _expect(wait, "approval", "doubt")
    may_decide(run, wait, by, listed)
    reason = (reason or "").strip() or None
    if wait.kind == "approval":
        return outcomes.denied(run, wait, "rejected", by or None, reason)
    note = "Nobody knows whether this took effect, and a person chose to give up on it. Do not call it again."
    return [
        ev.WaitClosed(wait=wait.id, outcome="rejected", by=by or None, reason=reason),
        ev.CallFinished(call=wait.call, outcome="unknown", note=note, by=by or None),
    ]


def send_back(run: Run, wait: Wait, by: str, listed: bool, feedback: str) -> list[ev.Event]:
    if not wait.review:
        raise Refused("Only an answer under review can be sent back.")
    may_decide(run, wait, by, listed)
    text = f"A reviewer sent your answer back. Write it again with this feedback: {feedback}"
    return [
        ev.WaitClosed(wait=wait.id, outcome="sent_back", by=by or None, reason=feedback),
        ev.Steered(calls=[wait.call], text=text, by=by, feedback=True),
    ]


def it_ran(run: Run, wait: Wait, by: str, listed: bool, value: JsonValue = None) -> list[ev.Event]:
    _expect(wait, "doubt")
    may_decide(run, wait, by, listed)
    _check_size(value, "result")
    note = "The call ran, as a person confirmed, but its result was lost." if value is None else ""
    return [
        ev.WaitClosed(wait=wait.id, outcome="answered", by=by or None),
        ev.CallFinished(call=wait.call, outcome="ok", value=value, note=note, by=by or None),
    ]


def answer(run: Run, wait: Wait, by: str, listed: bool, value: JsonValue, key: str | None = None) -> list[ev.Event]:
    _expect(wait, "question")
    may_decide(run, wait, by, listed)
    _check_size(value, "answer")
    # A form's answer may hold secrets, which only the workflow's own schema can tell.
    shown = None if isinstance(value, dict) else as_text(value)[: limits.SUMMARY_CHARS]
    if '"password"' in as_text(wait.answer_schema):
        shown = None
    closed = ev.WaitClosed(wait=wait.id, outcome="answered", by=by or None, reason=shown, key=key)
    return [closed, *outcomes.finished(run, run.calls[wait.call], value, secrets=_passwords(wait, value))]


def _passwords(wait: Wait, value: JsonValue) -> list[str]:
    """The parts of an answer that its schema marks as secret."""
    schema = wait.answer_schema or {}
    fields = [(schema, value)]
    if isinstance(value, dict):
        fields = [(field, value.get(name)) for name, field in schema.get("properties", {}).items()]
    return [given for field, given in fields if isinstance(given, str) and '"password"' in as_text(field)]


def _expect(wait: Wait, *kinds: ev.WaitKind) -> None:
    if wait.kind not in kinds:
        raise Refused(f"This wait is of the kind {wait.kind!r}, and that ends only {' or '.join(kinds)} waits.")


def reassign(run: Run, wait: Wait, people: list[str], by: str) -> list[ev.Event]:
    _expect(wait, "approval", "question", "doubt")
    barred = {*wait.voters, *([] if wait.stage.allow_self else [run.requester])}
    needed = wait.stage.quorum - len(wait.stage_voters)
    if all(map(is_id, people)) and len(set(people) - barred) < needed:
        raise Refused(f"This needs {needed} more who are not the requester and have not voted already.")
    return [ev.Staffed(wait=wait.id, reviewers=people, by=by)]


def _awaiting_result(run: Run, call_id: int) -> Call | None:
    """The call, or None if it has its result already."""
    if not 0 < call_id < run.next_call:
        raise Refused(f"Run {run.id} has no call {run.call_id(call_id)}.")
    call = run.calls.get(call_id)
    if call is None or call.early is not None or (call.finished and call.outcome in ("ok", "error")):
        return None
    if call.finished:
        raise Refused(f"Call {run.call_id(call_id)} has ended ({call.outcome}) and takes no result.")
    if call.kind != "tool" or not call.attempts:
        raise Refused(f"Call {run.call_id(call_id)} has not been started, so it takes no result.")
    return call


def complete(run: Run, call_id: int, value: JsonValue, failed: bool = False) -> list[ev.Event]:
    """An outside result. The first one counts, even before the tool has returned `Pending`."""
    _check_size(value, "result")
    call = _awaiting_result(run, call_id)
    return [ev.ResultReceived(call=call.id, value=value, failed=failed)] if call else []


def progress(run: Run, call_id: int, status: str) -> list[ev.Event]:
    call, status = _awaiting_result(run, call_id), status[: limits.SUMMARY_CHARS]
    return [ev.Progressed(call=call.id, status=status)] if call and call.progress != status else []


def pause(run: Run, prompt: str = "", ask: bool = False) -> list[ev.Event]:
    _going(run)
    stages = [ev.Stage()] if ask else []
    opened = ev.WaitOpened(wait=run.next_wait, call=ev.ROOT, kind="pause", prompt=prompt, stages=stages)
    return [] if run.paused else [opened]


def resume(run: Run, by: str, instructions: str | None = None) -> list[ev.Event]:
    if run.paused is None:
        raise Refused("This run is not paused.")
    steered = steer(run, by, instructions) if instructions and instructions.strip() else []
    return [ev.WaitClosed(wait=run.paused.id, outcome="answered", by=by or None), *steered]


def listeners(run: Run) -> list[int]:
    """The agents that would hear the requester now."""
    if run.ending == "done":
        root = run.calls[ev.ROOT]
        return [root.id] if root.kind == "agent" and root.attempts else []
    if run.over:
        return []
    return [
        call.id
        for call in run.calls.values()
        if not call.finished
        # A root with no arguments that is not yet checked is taken for the agent that it nearly always is.
        and (call.kind == "agent" or (call.id == ev.ROOT and call.raw == "{}"))
    ]


def steer(run: Run, by: str, text: str, key: str | None = None) -> list[ev.Event]:
    """New words from the requester, which also continue a finished conversation or retry a failed one."""
    text = _checked_text(text)
    if not (calls := listeners(run)):
        raise Refused("No agent is at work in this run, so there is nobody to take instructions.")
    retried = [ev.Retried(by=by or None)] if run.retryable else []
    return [*retried, ev.Steered(calls=calls, text=text, by=by, key=key)]


def cancel(run: Run, by: str) -> list[ev.Event]:
    if not run.retryable:
        _going(run)
    return [ev.Ended(status="cancelled", by=by or None)]


def retry(run: Run, by: str) -> list[ev.Event]:
    if not run.retryable:
        raise Refused("This run has not failed in a way that Retry can mend.")
    return [ev.Retried(by=by or None)]


def fail(run: Run, error: str) -> list[ev.Event]:
    return [] if run.ending else [ev.Ended(status="failed", error=error, retryable=True)]


def _going(run: Run) -> None:
    if run.ending:
        raise Refused(f"This run has already ended ({run.ending}).")
