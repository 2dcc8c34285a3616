"""Tells whether a workflow is racing the step that it has just reached against something else.

Steps run one after another, and on a replay each gives its result at once. `gather` and `TaskGroup` wait for all, so
they end as they would have. Whichever "came first" in a race would be an accident of the replay.

asyncio has no public way to ask who awaits a task, so this reads the task's callbacks. A test covers each kind.
"""

import asyncio
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class _Link(NamedTuple):
    """A callback that runs when a future is done, with its closure and the futures that it wakes."""

    name: str
    held: Mapping[str, Any]
    waiters: list[Any]


def _links_above(future: Any, top: object) -> Iterator[_Link]:
    """Each link by which something waits for this task or future, up to the workflow's own task `top`."""
    for callback, _ in () if future is top else getattr(future, "_callbacks", None) or ():
        held: Mapping[str, Any] = inspect.getclosurevars(callback).nonlocals if inspect.isfunction(callback) else {}
        # A task that awaits, a task group's own task, or the future of a `gather` or `wait`.
        owner = getattr(callback, "__self__", None)
        candidates = [owner, getattr(owner, "_parent_task", None), held.get("outer"), held.get("waiter")]
        waiters: list[Any] = [each for each in (*candidates, *getattr(callback, "args", ())) if asyncio.isfuture(each)]
        yield _Link(getattr(callback, "__qualname__", ""), held, waiters)
        for waiter in waiters:
            yield from _links_above(waiter, top)


def race_around(task: object, top: object) -> str | None:
    """The asyncio function that races this task, or one that waits for it below the workflow's task `top`."""
    for name, held, _ in _links_above(task, top):
        if name.startswith(("as_completed.", "_AsCompletedIterator.")):
            return "asyncio.as_completed"
        if name.startswith("_wait.") and (held["return_when"] == asyncio.FIRST_COMPLETED or held["timeout_handle"]):
            return "asyncio.wait"
    return None


def is_given_up(task: object, top: object) -> bool:
    """Whether a `gather` around this task has raised already. asyncio leaves its other tasks to run on."""
    return any(waiter.done() for link in _links_above(task, top) for waiter in link.waiters)
