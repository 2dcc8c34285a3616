"""The events that end a wait or a call, and what the model is told of each. Pure."""

from typing import Literal

from pydantic import JsonValue

from . import events as ev
from . import safety
from .limits import RESULT_CHARS
from .redaction import redact
from .state import Call, Query, Run, Wait
from .values import as_text


def finished(run: Run, call: Call, value: JsonValue, given: ev.ResultReceived | None = None) -> list[ev.Event]:
    """A call gave a result. `given` has what came with the value, if a function returned it."""
    is_exposed = call.role == "top" and run.token is not None
    if (call.role != "top" or is_exposed) and len(text := as_text(value)) > RESULT_CHARS:
        problem = f"{call.tool} ran, but its result has {len(text):,} characters, over {RESULT_CHARS:,}"
        if call.role == "step" or is_exposed:
            return failed(run, call, f"{problem}.", acted=True)
        value = f"{text[:RESULT_CHARS]}\n[Cut here: {problem}.]"
    result = ev.CallFinished(call=call.id, outcome="ok", value=value, note=_reviewing(run, call))
    if given:
        result.exact, result.secrets, result.files = given.exact, list(given.secrets), list(given.files)
    return [result, ev.Ended(status="done", output=value)] if call.role == "top" and not run.over else [result]


def failed(run: Run, call: Call, error: JsonValue, *, acted: bool = False) -> list[ev.Event]:
    """A call that was started ended in an error. `acted` says that the error does not rule an effect out."""
    if len(text := as_text(error)) > RESULT_CHARS:
        error = f"{text[:RESULT_CHARS]}\n[Cut here.]"
    harmless = not acted and safety.is_true(call, "error")
    note = " ".join(filter(None, [_reviewing(run, call), _earlier_effects(call, call.attempts - 1)]))
    return [ev.CallFinished(call=call.id, outcome="error" if harmless else "partial", value=error, note=note)]


def discussion(run: Run, call: Call) -> list[str]:
    """What reviewers asked the requester about a call, or about the steps of a workflow, for the model to read."""

    def is_about(wait: Wait) -> bool:
        below = call.kind == "workflow" and any(above.id == call.id for above in run.lineage(run.calls[wait.call]))
        return wait.call == call.id or below

    def told(query: Query) -> str:
        # The other calls of a batch may still wait, and the reply then comes with their outcomes.
        is_open = any(run.waits[n].open and run.waits[n].call != call.id for n in query.waits if n in run.waits)
        silent = "who had not replied yet." if is_open else "who did not reply."
        replied = silent if query.reply is None else f"who replied {as_text([query.reply])[1:-1]}."
        return f"A reviewer asked the requester {as_text([query.text])[1:-1]}, {replied}"

    return [
        told(query)
        for wait in run.waits.values()
        for query in wait.queries
        if any(is_about(run.waits[number]) for number in query.waits or [wait.id] if number in run.waits)
    ]


def _reviewing(run: Run, call: Call) -> str:
    """Tells the model what reviewers asked, and what ran where that is not what it asked for."""
    notes = discussion(run, call)
    if call.edited:
        shown = as_text(call.values.shown)
        notes += [f"A reviewer changed the arguments on purpose. The call ran with {shown} and not as you asked."]
    for step in run.calls.values() if call.kind == "workflow" else ():
        if step.edited and step.attempts and any(above is call for above in run.lineage(step) if above is not step):
            notes += [f"A reviewer changed the step {step.tool}, which ran with {as_text(step.values.shown)}."]
    return " ".join(notes)


def _earlier_effects(call: Call, attempts: int) -> str:
    """For a call that did not succeed: a sentence on what it may have done anyway, or "" if nothing."""
    if call.kind == "tool":
        return "An earlier attempt may have taken effect." if attempts > 0 else ""
    return f"By then it had called {', '.join(call.ran)}, and that is not undone." if call.ran else ""


def taken(run: Run, call: Call, result: ev.ResultReceived) -> list[ev.Event]:
    """End a call with the result that `returned`, in runtime/results.py, has made."""
    if result.failed:
        return failed(run, call, result.value, acted=True)
    return finished(run, call, result.value, result)


def refused(call: Call, why: str, turned_down: ev.TurnedDown | None = None) -> ev.CallFinished:
    """A call is not to be started, or not again."""
    earlier = _earlier_effects(call, call.attempts)
    outcome = "partial" if earlier else "error"
    return ev.CallFinished(call=call.id, outcome=outcome, value=why, note=earlier, turned_down=turned_down)


def _not_run(call: Call, outcome: ev.CallOutcome, why: str) -> ev.CallFinished:
    if earlier := _earlier_effects(call, call.attempts):
        outcome = outcome if safety.is_true(call, outcome) else "unknown"
        return ev.CallFinished(call=call.id, outcome=outcome, note=f"Not taken further. {why} {earlier}")
    return ev.CallFinished(call=call.id, outcome=outcome, note=f"Not run. {why}")


def skipped(call: Call, after: Call) -> ev.CallFinished:
    return _not_run(call, "skipped", f"It was listed after {after.tool}, which did not run or did not succeed.")


def abandoned(call: Call) -> ev.CallFinished:
    if call.kind == "tool" and call.attempts:
        note = "The run ended before the outcome of this call was known. It may have taken effect."
        return ev.CallFinished(call=call.id, outcome="unknown", note=note)
    note = f"Cancelled: the run ended first. {_earlier_effects(call, 0)}".strip()
    return ev.CallFinished(call=call.id, outcome="cancelled", note=note)


def cleaned_up(run: Run, cleanup: Call, now: float) -> ev.CleanedUp:
    early = cleanup.due is not None and now < cleanup.due
    if cleanup.outcome == "ok":
        how = "has run, earlier than planned." if early else "has run."
    elif cleanup.outcome == "unknown":
        how = "may or may not have taken effect. Nobody knows, so check it by hand."
    else:
        how = f"did not succeed: {cleanup.summary}"
    arguments = f" with {as_text(cleanup.values.shown)}" if cleanup.values.shown else ""
    return ev.CleanedUp(
        call=cleanup.id,
        agents=[frame.id for frame in run.lineage(cleanup) if frame.kind == "agent"],
        text=redact(f"The clean-up {cleanup.tool}{arguments} {how}", run.secrets, guess=False),
        as_planned=cleanup.outcome == "ok" and not early,
    )


def stopped(run: Run, how: ev.Stop, output: JsonValue) -> list[ev.Event]:
    return [] if run.over else [ev.Ended(status="done", output=output, stopped_by=how)]


def retry_timer(run: Run, call: Call, why: str, until: float) -> ev.WaitOpened:
    return ev.WaitOpened(wait=run.next_wait, call=call.id, kind="retry", prompt=why, until=until)


def rung(run: Run, wait: Wait) -> list[ev.Event]:
    if wait.kind == "claim":
        note = "It was allowed, and expired before its caller claimed it."
        result = ev.CallFinished(call=wait.call, outcome="expired", note=note)
        return [ev.WaitClosed(wait=wait.id, outcome="expired", reason=note), result, *stopped(run, "expiry", note)]
    if wait.kind == "report":
        note = "Its caller claimed it, and did not report in time. It may have taken effect."
        return [ev.CallFinished(call=wait.call, outcome="unknown", note=note)]
    events: list[ev.Event] = [ev.WaitClosed(wait=wait.id, outcome="answered")]
    if run.calls[wait.call].kind == "sleep" and wait.kind == "timer":
        events.append(ev.CallFinished(call=wait.call, outcome="ok"))
    return events


def approved(run: Run, wait: Wait) -> list[ev.Event]:
    """Close a wait whose last stage has passed. The call then starts, or the answer is given, unless paused."""
    call, last = run.calls[wait.call], wait.votes[-1]
    closed = ev.WaitClosed(wait=wait.id, outcome="approved", by=last.by.id, on_behalf_of=last.on_behalf_of)
    events: list[ev.Event] = [closed]
    if wait.kind == "review" and call.heard < call.steers and call.role == "top" and call.answer:
        # A message came during the review. The agent's next turn assumes that the requester has read this answer.
        events.append(ev.Told(text=call.answer))
    return events


def denied(
    run: Run,
    wait: Wait,
    how: Literal["rejected", "expired"],
    by: str | None = None,
    reason: str | None = None,
) -> list[ev.Event]:
    call = run.calls[wait.call]
    subject = "The answer" if wait.kind == "review" else wait.prompt if call.kind == "approve" else call.tool
    if how == "expired":
        note = "The approval expired before anyone decided."
        output = f"{subject}: the approval expired."
    else:
        because = f" Reason: {reason}" if reason else ""
        note = f"A reviewer rejected this.{because}"
        output = f"{subject}: rejected.{because}"
    note = " ".join([note, *discussion(run, call)])
    answer_only = ev.CallFinished(call=call.id, outcome=how, note=note)
    result = answer_only if wait.kind == "review" else _not_run(call, how, note)
    result.by, result.reason = by, reason
    events: list[ev.Event] = [ev.WaitClosed(wait=wait.id, outcome=how, by=by, reason=reason), result]
    if call.role != "cleanup" and (wait.stage.stop or call.role == "top"):
        events += stopped(run, "expiry" if how == "expired" else "rejection", output)
    return events


def not_asked(run: Run, call: Call, why: str, turned_down: ev.TurnedDown | None = None) -> list[ev.Event]:
    """Refuse a call for which no approval can be opened. If a model gets that result, the requester is told too."""
    result = refused(call, why, turned_down)
    has_reader = any(frame.kind == "agent" and frame.id != call.id for frame in run.lineage(call))
    return [result, ev.Told(text=why)] if has_reader else [result]


def for_model(result: ev.CallFinished) -> str:
    if result.outcome not in ("ok", "error", "partial") or (result.note and result.value is None):
        return result.note
    text = as_text(result.value) if result.outcome == "ok" else f"Error: {as_text(result.value)}"
    return f"{result.note}\nResult: {text}" if result.note else text
