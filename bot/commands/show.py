"""`signoff show`: a run's journal in words. A step's number is what `signoff fork --at` takes."""

from collections.abc import Iterator, Sequence
from typing import Any, assert_never

from ...agent.core import events as ev
from ...agent.core.fold import apply
from ...agent.core.state import Run
from ...agent.core.values import as_text
from ...agent.core.views import Masked, MaskedRun, MaskedWait
from ..setup.terminal import say, say_json, say_table, shortened, timestamp
from .common import run_of, session
from .list_runs import summary

STEP_CHARS = 200
_UNCERTAIN = {
    "partial": "partial (it failed, and may have taken effect)",
    "unknown": "unknown (it may have taken effect)",
}


async def show(run_id: str, full: bool, as_json: bool, demo: bool) -> None:
    run_id = run_of(run_id)
    async with session(demo) as (_, store):
        journal = await store.open(run_id)
        about, steps = summary(MaskedRun(journal.run)), list(_steps(journal.run, await journal.events()))
    if as_json:
        say_json(about | {"steps": steps}, indent=2)
        return

    def fitted(text: str) -> str:
        return text if full else shortened(text, STEP_CHARS)

    say(f"Run {run_id} of {about['agent']} for {about['requester']['name']}: {about['status']}")
    say()
    say_table([(str(s["step"]).rjust(len(str(len(steps)))), s["time"], fitted(s["text"])) for s in steps])
    if about["waits"]:
        say()
        say_table([("WAIT", "KIND", "CALL", "WHO", "FOR"), *(list(map(fitted, _wait(w))) for w in about["waits"])])
    if about["retryable"]:
        say()
        say(f"Once the cause is mended, carry on with: signoff retry {run_id}")


def _wait(wait: dict[str, Any]) -> list[str]:
    what = f"{wait['tool']} {as_text(wait['arguments'])}" if wait["kind"] == "approval" and wait["tool"] else ""
    return [wait["id"], wait["kind"], wait["call_id"], ", ".join(wait["reviewers"]) or "-", what or wait["prompt"]]


def _steps(final: Run, events: Sequence[ev.Event]) -> Iterator[dict[str, Any]]:
    run = Run(id=final.id)
    for number, event in enumerate(events, 1):
        # Closing a timer or a pause removes it from the run, so the wait is looked up first.
        closing = run.waits.get(event.wait) if isinstance(event, ev.WaitClosed) else None
        apply(run, event)
        # Masked with all that the run has learnt by now: a secret is often typed before it is known to be one.
        run.secrets = list(final.secrets)
        shown = MaskedRun(run)
        wait = MaskedWait(run, closing) if closing else shown.wait(getattr(event, "wait", -1))
        yield _step(number, event, shown.mask(_words(shown, event, wait)))


def _step(number: int, event: ev.Event, text: Masked) -> dict[str, Any]:
    return {"step": number, "time": timestamp(event.at), "type": event.type, "text": text}


def _words(run: MaskedRun, event: ev.Event, wait: MaskedWait | None) -> str:
    """One event in words. `run` is the state just after it. Arguments are left out until validation has masked them.

    The event's own texts go in whole, for the caller to mask.
    """
    call = wait.call if wait else run.call(getattr(event, "call", -1))
    name = "" if call is None else call.tool if call.id == ev.ROOT else f"{call.tool} (c{call.id})"
    held = f"{wait.kind} w{wait.id} of {name}" if wait else ""
    by = f" by {who}" if (who := getattr(event, "by", None)) else ""
    match event:
        case ev.Asked():
            token = f", with the token {event.token}" if event.token else ""
            return f"{event.requester.name} asked {event.agent}{token}: {event.request}"
        case ev.Forked():
            return f"Forked from {event.source}{by}"
        case ev.Briefed():
            return f"{name} was given its instructions"
        case ev.Reshaped():
            return _with(f"The conversation of {name} was put in a shape that its model takes", event.cause)
        case ev.ModelReplied():
            wanted = ", ".join(f"{asked.tool} (c{asked.call})" for asked in event.requests)
            return _with(f"{name} called {wanted}" if wanted else f"{name} answered", event.text)
        case ev.Steered():
            return f"New instructions{by}: {event.text}"
        case ev.StepRequested():
            return f"{name} was requested"
        case ev.Deferred():
            return f"{name} was deferred to {timestamp(event.due)}"
        case ev.CleanedUp():
            return f"Told how the clean-up {name} ended"
        case ev.WoundUp():
            return f"{name} went as far as its next step, to schedule its clean-ups"
        case ev.CallChecked():
            return _with(f"{name} was checked", as_text(event.values.shown) if event.values.shown else "")
        case ev.CallStarted():
            return f"{name} was claimed by its caller" if event.claimant else f"{name} started"
        case ev.TurnLost():
            return f"{name} used {event.use.input_tokens + event.use.output_tokens:,} tokens and got no usable reply"
        case ev.CallNotEntered():
            return f"{name} was never entered, so that start does not count"
        case ev.ApprovalDemanded():
            return f"{name} asked for approval before it would go on"
        case ev.CallLost():
            return f"{name} has an unknown outcome: {event.error}"
        case ev.ResultReceived():
            return f"{name} got {'an error' if event.failed else 'its result'} from outside"
        case ev.Progressed():
            return f"{name} made progress: {event.status}"
        case ev.CallFinished():
            result = event.note if event.value is None else as_text(event.value)
            # A form's answer may hold a secret that is too short to be found again in text.
            return _with(
                f"{name} ended, {_UNCERTAIN.get(event.outcome, event.outcome)}", "" if event.secrets else result
            )
        case ev.AskedAgain():
            return f"{name} was asked again: {event.problem}"
        case ev.Told():
            return "The requester was sent a private message" if event.private else _with("Told", event.text)
        case ev.WaitOpened():
            people = ", ".join(wait.reviewers if wait else ())
            until = f" until {timestamp(event.until)}" if event.until else ""
            return _with(f"Opened {held}{f' for {people}' if people else ''}{until}", wait and wait.prompt)
        case ev.WaitRevised():
            return _with(f"Revised {held}{by}, so no vote stands", as_text(event.values.shown) if event.values else "")
        case ev.FilePosted():
            return f"The file of {held} was posted"
        case ev.OutsideRead():
            return f"{name} read outside text from {', '.join(event.sources)}"
        case ev.Voted():
            return f"{event.by.name} voted for {held}"
        case ev.GivenBack():
            return f"{name} did nothing, so its budget was given back"
        case ev.StandingGranted():
            return f"{event.by.name} allowed more calls like {name}"
        case ev.StandingEnded():
            return f"A standing vote ended ({event.why}){by}"
        case ev.Queried():
            return f"A question on {held}{by}: {event.text}"
        case ev.Replied():
            return f"A reply on {held}: {event.text}"
        case ev.StagePassed():
            return f"A stage passed in {held}"
        case ev.Staffed():
            verb = "Reassigned" if event.by else "Checked the reviewers of"
            return _with(f"{verb} {held}{by}", ", ".join(event.reviewers or ()))
        case ev.Chased():
            return f"Chased {held}: {event.how}"
        case ev.WaitClosed():
            return _with(f"Closed {held}, {event.outcome.replace('_', ' ')}{by}", wait and wait.reason)
        case ev.Ended():
            return _with(f"The run ended, {event.status}{by}", run.error or event.stopped_by)
        case ev.Retried():
            return f"Retried{by}"
        case _:
            assert_never(event)


def _with(words: str, detail: str | None) -> str:
    return f"{words}: {detail}" if detail else words
