"""Starting a new run from the middle of another. fold.py says what a fork forgets."""

import secrets
from collections.abc import Sequence

from . import events as ev
from .errors import Refused
from .fold import fold


def fork(source: str, events: Sequence[ev.Event], at: int, by: str | None = None) -> tuple[list[ev.Event], ev.Forked]:
    """The events to copy, which are the first `at`, and the one that makes them a new run."""
    if not 1 <= at <= len(events):
        raise Refused(f"Run {source} has steps 1 to {len(events)}, and no step {at}.")
    then, now = fold(source, events[:at]), fold(source, events)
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
