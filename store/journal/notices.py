"""Messages that an event calls for once. They wait beside the run until delivered, and are then erased.

A note holds facts, and cards/run/notices.py puts them into words. It holds its own copy of any fact about a call, since
the head may forget the call first.
"""

from typing import Literal, assert_never

from pydantic import ConfigDict

from ...agent.core import events as ev
from ...agent.core.state import Call, Run
from ...agent.core.values import as_text

# trouble: for the operators' channel. aside: the run cannot be read. abandoned: it ended with a call's outcome unknown.
# paused: by a reviewer.
Kind = Literal[
    "answer", "failure", "told", "denied", "overdue", "remind", "trouble", "aside", "abandoned", "cleaned_up", "paused"
]
Cause = Literal["run", "doubt", "abandoned", "call", "cleanup"]


class Note(ev.Stored):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Kind
    # What trouble is about. A note of format 1 has none, and a whole sentence in `text`.
    cause: Cause | None = None
    # Someone else's words, unmasked: an answer, a message or an error.
    text: str = ""
    wait: int | None = None
    call: int | None = None
    tool: str = ""
    outcome: ev.CallOutcome = "unknown"
    started: bool = False
    # For a clean-up: what it was called with, whether that was before it was due, and who asked for that.
    arguments: ev.Arguments = ev.NEW_DICT
    early: bool = False
    by: str | None = None
    private: bool = False
    file: tuple[str, bytes] | None = None
    # How many of its messages have been posted.
    posted: int = 0


def notes_for(run: Run, event: ev.Event) -> list[Note]:
    """Given the run as it is just after the event."""
    match event:
        case ev.Ended(status="done", stopped_by=None | "bail"):
            return [Note(kind="answer", text="" if event.output is None else as_text(event.output))]
        case ev.Ended(status="failed"):
            error, stuck = event.error or "", [call.id for call in run.calls.values() if not call.finished]
            trouble = Note(kind="trouble", cause="run", text=error, call=max(stuck, default=ev.ROOT))
            return [Note(kind="failure", text=error), trouble]
        case ev.Told():
            return [Note(kind="told", text=event.text or event.private_text, private=event.private, file=event.file)]
        case ev.WaitOpened(kind="doubt"):
            tool = run.calls[event.call].tool
            return [Note(kind="trouble", cause="doubt", text=event.prompt, call=event.call, tool=tool)]
        case ev.WaitOpened(kind="pause") if event.opened_by:
            return [Note(kind="paused", wait=event.wait)]
        case ev.WaitClosed(outcome="rejected" | "expired") if run.waits[event.wait].kind in ev.APPROVALS:
            return [Note(kind="denied", wait=event.wait)]
        case ev.Chased(how="reminded" | "overdue"):
            return [Note(kind="remind" if event.how == "reminded" else "overdue", wait=event.wait)]
        case ev.CleanedUp():
            return _of_cleanup(run, run.calls[event.call], event.at)
        case ev.CallFinished() if (call := run.calls[event.call]).role != "cleanup":
            if event.outcome == "unknown" and run.over:
                return [_of_call("abandoned", call), _of_call("trouble", call, "abandoned")]
            failed = event.outcome in ("error", "partial") and call.gated and call.role != "top"
            # With no model above it, a step that could not start fails the run, and that has a notice of its own.
            is_news = call.attempts or any(frame.kind == "agent" for frame in run.lineage(call))
            return [_of_call("trouble", call, "call")] if failed and is_news else []
        case ev.Asked() | ev.Forked() | ev.Briefed() | ev.Reshaped() | ev.ModelReplied() | ev.Steered():
            return []
        case ev.StepRequested() | ev.Deferred() | ev.WoundUp() | ev.CallChecked() | ev.CallStarted():
            return []
        case ev.CallNotEntered() | ev.GivenBack() | ev.CallLost() | ev.ApprovalDemanded() | ev.ResultReceived():
            return []
        case ev.Progressed() | ev.CallFinished() | ev.AskedAgain() | ev.WaitOpened() | ev.WaitRevised() | ev.Voted():
            return []
        case ev.StandingGranted() | ev.StandingEnded() | ev.Queried() | ev.Replied() | ev.StagePassed() | ev.Staffed():
            return []
        case ev.Chased() | ev.WaitClosed() | ev.Ended() | ev.Retried() | ev.TurnLost():
            return []
        case ev.FilePosted() | ev.OutsideRead():
            return []
        case _:
            assert_never(event)


def _of_call(kind: Kind, call: Call, cause: Cause | None = None) -> Note:
    error = "" if call.outcome == "ok" or call.summary_is_note else call.summary
    outcome, started = call.outcome or "unknown", call.attempts > 0
    return Note(kind=kind, cause=cause, text=error, call=call.id, tool=call.tool, outcome=outcome, started=started)


def _of_cleanup(run: Run, call: Call, now: float) -> list[Note]:
    note = _of_call("cleaned_up", call)
    note.arguments, note.early = call.values.shown, call.due is not None and now < call.due
    timers = (wait for wait in run.waits.values() if wait.call == call.id and wait.kind == "timer")
    note.by = next((timer.closed_by for timer in timers), None)
    return [note] if call.outcome == "ok" else [note, _of_call("trouble", call, "cleanup")]
