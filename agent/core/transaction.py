"""The one way to change a run: a decision's events, then all that follow from them, each admitted first."""

from collections.abc import Callable, Sequence

from . import consequences, next_steps
from .events import Event
from .fold import apply
from .safety import admit
from .state import Decision, Run


def nothing(run: Run, now: float) -> list[Event]:
    """A decision with no events, for applying only what has come due, such as an expiry."""
    return []


def transact(
    run: Run,
    decide: Decision,
    now: float,
    record: Callable[[Event], None],
    *,
    catch_up: bool = True,
    settled: bool = False,
) -> set[int]:
    """Apply a decision in place, passing each event to `record` once it has been applied.

    Gives the calls whose next step may have changed. `settled` says that the run is as an earlier transaction left
    it, so that only time can have moved it.

    If this raises, the run may be half changed, and the caller must throw it away with what was recorded.
    """
    touched, unseen = set[int](), set[int]() if settled else set(run.calls)

    def emit(events: Sequence[Event]) -> bool:
        for event in events:
            event.at = now
            admit(run, event)
            subject = next_steps.subject(run, event)
            apply(run, event)
            record(event)
            touched.update(reached := next_steps.around(run, subject))
            unseen.update(reached)
            emit(consequences.of_event(run, event))
        return bool(events)

    # Time passes first, so that a vote cannot beat an expiry that no scheduler has got round to.
    while catch_up and emit(consequences.of_state(run, now, unseen)):
        pass
    if emit(decide(run, now)):
        while emit(consequences.of_state(run, now, unseen)):
            pass
    return touched
