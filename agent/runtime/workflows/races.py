"""Tells whether a workflow is racing the step that it has just reached against something else.

Steps run one after another, and on a replay each gives its result at once. `gather` and `TaskGroup` wait for all, so
they end as they would have. Whichever "came first" in a race would be an accident of the replay.

asyncio has no public way to ask who awaits a task, so this reads the task's callbacks. Tests hold it to each form.
"""

import asyncio
import inspect
from collections.abc import Iterator
from typing import Any


def race_around(future: Any, top: object) -> str | None:
    """The asyncio function that races this task or future, or one that waits for it below the workflow's task `top`."""
    if future is top:
        return None
    for callback, _ in getattr(future, "_callbacks", None) or ():
        name: str = getattr(callback, "__qualname__", "")
        held: Any = inspect.getclosurevars(callback).nonlocals if inspect.isfunction(callback) else {}
        if name.startswith(("as_completed.", "_AsCompletedIterator.")):
            return "asyncio.as_completed"
        if name.startswith("_wait.") and (held["return_when"] == asyncio.FIRST_COMPLETED or held["timeout_handle"]):
            return "asyncio.wait"
        if race := next(filter(None, (race_around(each, top) for each in _waiters(callback, held))), None):
            return race
    return None


def is_given_up(future: Any, top: object) -> bool:
    """Whether a `gather` around this task has raised already. asyncio leaves its other tasks to run on."""
    for callback, _ in () if future is top else getattr(future, "_callbacks", None) or ():
        held: Any = inspect.getclosurevars(callback).nonlocals if inspect.isfunction(callback) else {}
        if any(each.done() or is_given_up(each, top) for each in _waiters(callback, held)):
            return True
    return False


def _waiters(callback: Any, held: Any) -> Iterator[Any]:
    """The futures that a callback wakes: a task that awaits, a task group's own task, or the future of a `gather`."""
    owner = getattr(callback, "__self__", None)
    candidates = [owner, getattr(owner, "_parent_task", None), held.get("outer"), held.get("waiter")]
    return filter(asyncio.isfuture, [*candidates, *getattr(callback, "args", ())])
