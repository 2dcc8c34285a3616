"""Finds out what holds a call, and looks again at the holds of a run. `core/holds.py` says what a hold is."""

import logging
from collections.abc import Awaitable, Callable

from ..core import holds
from ..core.events import Event
from ..core.holds import Hold
from ..core.state import Call, Decision, Run
from .bound_run import BoundRun

log = logging.getLogger("signoff")


async def _store_cannot_confirm(bound: BoundRun, call: Call) -> Hold | None:
    """Asked only of a tool that is held already. For any other, storing its start is what finds this out."""
    return await bound.journal.try_confirming() if call.kind == "tool" and bound.run.wait_on(call) else None


# Each is asked before a call starts, and at each look while it is held. The first hold that is found counts.
CONDITIONS: list[Callable[[BoundRun, Call], Awaitable[Hold | None]]] = [_store_cannot_confirm]


async def found(bound: BoundRun, call: Call) -> Hold | None:
    """What holds `call` of the run `bound` now, if anything does."""
    for condition in CONDITIONS:
        if hold := await condition(bound, call):
            return hold
    return None


async def look(bound: BoundRun, call: Call) -> Decision:
    """The decision that keeps, replaces or ends the hold on `call` of the run `bound`."""
    seen = call.wait
    try:
        hold = await found(bound, call)
    except bound.journal.failures:
        raise
    except Exception as error:
        # The call's own step asks the same conditions, and has the retries and the messages for a failure.
        log.warning("A look at a hold raised %s", type(error).__name__, extra={"run": bound.run.id})
        hold = None

    def decide(run: Run, now: float) -> list[Event]:
        return holds.changed_to(run, call, hold) if any(wait.id == seen for wait in holds.watched(run)) else []

    return decide


class Looks:
    """When one driver is to look at each hold. It looks at once at those that were open when it took `run`."""

    def __init__(self, run: Run) -> None:
        self._next: dict[int, float] = {wait.id: 0 for wait in holds.watched(run)}

    def take_due(self, run: Run, now: float) -> list[int]:
        """The calls of `run` whose look is due at `now`. Each then counts as looked at."""
        watched = holds.watched(run)
        self._next = {wait.id: self._next.get(wait.id, holds.next_look(wait, wait.opened)) for wait in watched}
        due = [wait for wait in watched if self._next[wait.id] <= now]
        self._next.update((wait.id, holds.next_look(wait, now)) for wait in due)
        return [wait.call for wait in due]

    @property
    def soonest(self) -> float | None:
        """When the next look is due, as of the last `take_due`."""
        return min(self._next.values(), default=None)
