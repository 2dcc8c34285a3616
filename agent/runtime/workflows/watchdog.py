"""Runs a workflow's own code, and gets rid of it if it will not stop.

A workflow is stopped by an exception, which a bare `except:` in a loop swallows for ever. Such a loop never yields, so
it would hold the whole process. The next time that it uses `ctx`, it is given something to await that never completes.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, Generic, NoReturn, TypeVar, cast

from ...core import limits

T = TypeVar("T")
# How long a cancelled workflow has for its `finally` blocks.
UNWIND_SECONDS = 0.2


class Runaway(Exception):
    """The workflow was given up on. The message completes "The workflow …"."""


class Watchdog(Generic[T]):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.Future[None] = self._loop.create_future()
        self._calls = 0
        self.task: asyncio.Task[T] | None = None
        # The first is done while the workflow is parked, and the second lets it go on.
        self._parked: asyncio.Future[None] = self._loop.create_future()
        self._go_on: asyncio.Future[None] = self._loop.create_future()

    def progressed(self) -> None:
        self._calls = 0

    def is_spinning(self) -> bool:
        """Counts one use of `ctx`. If this is true, the caller must await `forever`."""
        self._calls += 1
        if self._calls > limits.CALLS_BETWEEN_STEPS and not self._alarm.done():
            self._alarm.set_result(None)
        return self._alarm.done()

    async def forever(self) -> NoReturn:
        while True:
            await self._loop.create_future()

    def start(self, body: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self.task = asyncio.create_task(body())

    @property
    def is_parked(self) -> bool:
        return self._parked.done()

    async def park(self) -> None:
        """For the workflow: stand still until `until_it_stops` is called again."""
        self._parked.set_result(None)
        await self._go_on

    def abandon(self) -> None:
        self._go_on.cancel()
        if (task := self.task) and not task.done():
            task.cancel()
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
            self._loop.call_later(UNWIND_SECONDS, _drop, task)

    async def until_it_stops(self) -> T | None:
        """What the workflow ends with, or None if it parks. The caller must `abandon` it in the end."""
        task = self.task
        assert task is not None
        if self.is_parked and not self._go_on.done():
            self._go_on.set_result(None)
            self._parked, self._go_on = self._loop.create_future(), self._loop.create_future()
        stops: list[asyncio.Future[Any]] = [task, self._alarm, self._parked]
        await asyncio.wait(stops, timeout=limits.CALLBACK_SECONDS, return_when="FIRST_COMPLETED")
        if self._alarm.done():
            raise Runaway(
                f"used ctx {limits.CALLS_BETWEEN_STEPS:,} times without getting to its next step. Look for a loop "
                "that tries a step again, and give it `except ToolError:`. A bare `except:` keeps it from waiting."
            )
        if not (task.done() or self.is_parked):
            raise Runaway(
                f"took over {limits.CALLBACK_SECONDS} seconds outside its steps. "
                "Put slow work in ctx.step, and wait with ctx.sleep."
            )
        return task.result() if task.done() else None


def _drop(task: asyncio.Task[Any]) -> None:
    """Ends a task that has swallowed its cancellation. Closing our outer coroutine lets go of the workflow's."""
    if not task.done():
        with contextlib.suppress(RuntimeError):
            cast(Coroutine[Any, Any, Any], task.get_coro()).close()
        task.cancel()
