"""Finds the turns of a stored run that asked for a call which people then decided, and the run as it was at each."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from ....agent.core import events as ev
from ....agent.core.fold import apply
from ....agent.core.state import Run
from ....agent.runtime.journal import Journal, ReadOnlyJournal


class Decided(NamedTuple):
    """A call as its model asked for it, and what people made of it. `edited_to` is set if they changed it."""

    request: ev.Request
    values: ev.Values
    decision: Literal["approved", "rejected", "edited"]
    by: str | None
    reason: str | None = None
    edited_to: ev.Values | None = None


def decided_turns(events: Sequence[ev.Event]) -> dict[int, list[Decided]]:
    """The calls that people decided, by the index in `events` of the `ModelReplied` that asked for them."""
    asked: dict[int, tuple[int, ev.Request]] = {}
    values: dict[int, ev.Values] = {}
    calls: dict[int, int] = {}
    decided: dict[int, Decided] = {}
    for place, event in enumerate(events):
        match event:
            case ev.ModelReplied():
                asked.update((request.call, (place, request)) for request in event.requests)
            case ev.CallChecked():
                values[event.call] = event.values
            case ev.WaitOpened(kind="approval") if event.call in asked:
                calls[event.wait] = event.call
            case ev.WaitRevised() if event.by and event.values and (call := calls.get(event.wait)):
                decided[call] = Decided(asked[call][1], values[call], "edited", event.by, edited_to=event.values)
                # A second edit may undo the first.
                if event.values.arguments == values[call].arguments:
                    del decided[call]
            case ev.WaitClosed(outcome="rejected") if call := calls.get(event.wait):
                decided[call] = Decided(asked[call][1], values[call], "rejected", event.by, event.reason)
            case ev.WaitClosed(outcome="approved") if call := calls.get(event.wait):
                decided.setdefault(call, Decided(asked[call][1], values[call], "approved", event.by))
            case ev.Forked():
                # What was decided before this belongs to the fork's source.
                decided.clear()
            case _:
                pass
    turns: dict[int, list[Decided]] = {}
    for call in sorted(decided):
        turns.setdefault(asked[call][0], []).append(decided[call])
    return turns


def moments(stored: Journal, events: list[ev.Event], places: Collection[int]) -> Iterator[tuple[int, ReadOnlyJournal]]:
    """The run before the event at each of `places`, in order. Each is valid only until the next is taken."""
    run = Run(id=stored.run.id)
    for place, event in enumerate(events[: max(places, default=-1) + 1]):
        if place in places:
            yield place, ReadOnlyJournal(stored, run, events[:place])
        apply(run, event)
