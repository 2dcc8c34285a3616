"""Finds the turns of a stored run that asked for a call which people then decided, and the run as it was at each."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from ....agent.core import events as ev
from ....agent.core.fold import apply
from ....agent.core.state import Decision, Run
from ....agent.runtime.journal import Journal


class Decided(NamedTuple):
    """A call as its model asked for it, and what people made of it. `edited_to` is set if they changed it."""

    request: ev.Request
    values: ev.Values
    decision: Literal["approved", "rejected", "edited"]
    by: str | None
    reason: str | None = None
    edited_to: ev.Values | None = None


def decided_turns(events: Sequence[ev.Event]) -> dict[int, list[Decided]]:
    """By the place of each `ModelReplied` among `events`: its decided calls."""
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


class Earlier:
    """The journal of a run as it was just before one of its events. It stores nothing."""

    def __init__(self, stored: Journal, run: Run, events: list[ev.Event]) -> None:
        self._stored, self.failures, self.run, self._events = stored, stored.failures, run, events

    async def events(self) -> list[ev.Event]:
        return self._events

    async def read_file(self, id: str) -> bytes:
        return await self._stored.read_file(id)

    async def spent(self, budget: ev.Allowance) -> tuple[Decimal, int]:
        return await self._stored.spent(budget)

    async def room_at(self, budget: ev.Allowance) -> float | None:
        return await self._stored.room_at(budget)

    async def commit(
        self, decide: Decision, *, last: bool = False, pins: Mapping[str, int] | None = None
    ) -> list[ev.Event]:
        return []

    async def commit_fact(self, decide: Decision) -> list[ev.Event]:
        return []

    async def note_refusal(self, by: str, action: str, wait: int | None, reason: str) -> None:
        """Nobody acts in the past."""

    async def confirm_start(self, call: int) -> None:
        """Nothing starts there."""

    async def try_confirming(self) -> None:
        """Nor is anything held."""


def moments(stored: Journal, events: list[ev.Event], places: Collection[int]) -> Iterator[tuple[int, Earlier]]:
    """The run before the event at each of `places`, in order. Each is good only until the next is asked for."""
    run = Run(id=stored.run.id)
    for place, event in enumerate(events[: max(places, default=-1) + 1]):
        if place in places:
            yield place, Earlier(stored, run, events[:place])
        apply(run, event)
