"""The events that end a wait or a call, and what the model is told of each. Pure."""

from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import JsonValue

from . import events as ev
from .limits import NESTING, RESULT_CHARS
from .redaction import MASK, describe
from .state import Call, Run, Wait
from .values import as_text, plain, secrets_in, too_deep


def finished(
    run: Run, call: Call, value: JsonValue, *, failed: bool = False, secrets: Sequence[str] = ()
) -> list[ev.Event]:
    """A call gave a result, or an error that is known to have left nothing behind."""
    note = ""
    if call.edited:
        shown = as_text(call.values.shown)
        note = f"A reviewer changed the arguments on purpose. The call ran with {shown} and not as you asked."
    for step in run.calls.values() if call.kind == "workflow" else ():
        if step.edited and step.attempts and any(above is call for above in run.lineage(step) if above is not step):
            note = (
                f"{note} A reviewer changed the step {step.tool}, which ran with {as_text(step.values.shown)}.".strip()
            )
    if call.id != ev.ROOT and len(text := as_text(value)) > RESULT_CHARS:
        problem = f"{call.tool} ran, but its result has {len(text):,} characters, over {RESULT_CHARS:,}"
        if _is_step(run, call):
            value, failed = f"{problem}.", True
        else:
            value = f"{text[:RESULT_CHARS]}\n[Cut here: {problem}.]"
    outcome = "error" if failed else "ok"
    events: list[ev.Event] = [
        ev.CallFinished(call=call.id, outcome=outcome, value=value, note=note, secrets=list(secrets))
    ]
    if call.id == ev.ROOT and not failed:
        events.append(ev.Ended(status="done", output=value))
    return events


def returned(run: Run, call: Call, result: object) -> Callable[[Run, Call], list[ev.Event]]:
    """A function returned. A workflow gets secrets in a result back whole; a model or a person, masked.

    The result is read here and once, since a decision may be asked for many times.
    """
    whole = _is_step(run, call)
    try:
        value = plain(result) if whole else plain(result, lambda _: MASK)
        secrets, problem = secrets_in(result) if whole else [], None
        if too_deep(value):
            problem = f"it is nested more than {NESTING} deep"
        else:
            as_text(value)
    except Exception as error:
        value, secrets, problem = None, [], describe(error)
    if problem:
        value = f"{call.tool} ran, but its result cannot be stored as JSON: {problem}"
    # A model can make sense of that sentence. Code would take it for the result.
    failed = problem is not None and (whole or call.id == ev.ROOT)
    return lambda run, call: finished(run, call, value, failed=failed, secrets=secrets)


def _is_step(run: Run, call: Call) -> bool:
    parent = None if call.parent is None else run.calls.get(call.parent)
    return call.due is None and parent is not None and parent.kind == "workflow"


def refused(call: Call, why: str) -> ev.CallFinished:
    """A call that was never started."""
    return ev.CallFinished(call=call.id, outcome="error", value=why)


def abandoned(call: Call) -> ev.CallFinished:
    if call.kind == "tool" and call.attempts:
        note = "The run ended before the outcome of this call was known. It may have taken effect."
        return ev.CallFinished(call=call.id, outcome="unknown", note=note)
    return ev.CallFinished(call=call.id, outcome="cancelled", note="Cancelled: the run ended first.")


def stopped(run: Run, how: ev.Stop, output: JsonValue) -> list[ev.Event]:
    return [] if run.over else [ev.Ended(status="done", output=output, stopped_by=how)]


def retry_timer(run: Run, call: Call, why: str, until: float) -> ev.WaitOpened:
    return ev.WaitOpened(wait=run.next_wait, call=call.id, kind="timer", prompt=why, until=until, retry=True)


def rung(run: Run, wait: Wait) -> list[ev.Event]:
    events: list[ev.Event] = [ev.WaitClosed(wait=wait.id, outcome="answered")]
    if run.calls[wait.call].kind == "sleep" and not wait.retry:
        events.append(ev.CallFinished(call=wait.call, outcome="ok"))
    return events


def approved(run: Run, wait: Wait) -> list[ev.Event]:
    """Every stage has passed. A tool is left ready to start."""
    call = run.calls[wait.call]
    events: list[ev.Event] = [ev.WaitClosed(wait=wait.id, outcome="approved", by=wait.voters[-1].id)]
    if wait.review and call.heard == call.steers:
        events += finished(run, call, call.answer)
    return events


def denied(
    run: Run,
    wait: Wait,
    how: Literal["rejected", "expired"],
    by: str | None = None,
    reason: str | None = None,
) -> list[ev.Event]:
    call = run.calls[wait.call]
    subject = "The answer" if wait.review else wait.prompt if call.kind == "approve" else call.tool
    if how == "expired":
        note = "The approval expired before anyone decided."
        output = f"{subject}: the approval expired."
    else:
        because = f" Reason: {reason}" if reason else ""
        note = f"A reviewer rejected this.{because}"
        output = f"{subject}: rejected.{because}"
    if call.kind == "tool" and call.attempts:
        note = f"Not run again, though an earlier attempt may have taken effect. {note}"
    elif not wait.review:
        note = f"Not run. {note}"
    events: list[ev.Event] = [
        ev.WaitClosed(wait=wait.id, outcome=how, by=by, reason=reason),
        ev.CallFinished(call=call.id, outcome=how, note=note, by=by, reason=reason),
    ]
    if call.due is None and (wait.stage.stop or call.id == ev.ROOT):
        events += stopped(run, "expiry" if how == "expired" else "rejection", output)
    return events


def unstaffed(call: Call, why: str) -> list[ev.Event]:
    """Nobody could approve the call. The requester hears that from us, whatever the model makes of it."""
    events: list[ev.Event] = [refused(call, why)]
    return events if call.id == ev.ROOT else [*events, ev.Told(text=why)]


def for_model(result: ev.CallFinished) -> str:
    if result.outcome not in ("ok", "error") or (result.note and result.value is None):
        return result.note
    text = as_text(result.value) if result.outcome == "ok" else f"Error: {as_text(result.value)}"
    return f"{result.note}\nResult: {text}" if result.note else text
