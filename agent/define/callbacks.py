"""Calling developers' functions, sync or async, without ever blocking the event loop."""

import asyncio
import contextlib
import contextvars
import copy
import inspect
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, cast

from ..core.errors import DefinitionError
from ..core.limits import CALLBACK_SECONDS
from . import direct_calls
from .finishing import finished, finished_here


async def invoke(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Call `function` with `arguments` by name, run it to its end, and give its result."""
    try:
        if inspect.iscoroutinefunction(function):
            return await finished(function(**arguments))
        return await finished(_in_thread(lambda: finished_here(function(**arguments))))
    except SystemExit as error:
        raise RuntimeError(f"it called exit({error.code!r})") from None
    except BaseExceptionGroup as group:
        # A TaskGroup wraps what its tasks raise, which would hide `ctx.bail` and a workflow's suspension.
        raise next(_signals(group), group) from None


def _signals(group: BaseExceptionGroup[BaseException]) -> Iterator[BaseException]:
    for error in group.exceptions:
        if isinstance(error, BaseExceptionGroup):
            yield from _signals(cast(Any, error))
        elif not isinstance(error, Exception):
            yield error


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    # Each call gets a thread of its own. In a pool, a few hung tools would starve the rest and keep the process alive.
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:
            future.set_exception(RuntimeError("it raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(future)


class Callback:
    """A function that takes, by name, whichever of the offered values it wants."""

    def __init__(self, function: Callable[..., Any], what: str) -> None:
        if not callable(function):
            raise DefinitionError(f"{what} must be a function, not {function!r}")
        self.function, self.what = function, what
        self.name: str = getattr(function, "__qualname__", type(function).__name__)
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self.takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.takes = {p.name for p in named}
        self.needs = {p.name for p in named if p.default is p.empty}

    def verify(self, owner: str, offered: Collection[str]) -> None:
        if unknown := sorted(self.needs - {*offered, "ctx"}):
            choices = ", ".join([*offered, "ctx"])
            raise DefinitionError(f"{owner}: {self.what} takes {unknown[0]!r}, which is not one of: {choices}")

    async def __call__(self, values: Mapping[str, Any], ctx: object) -> Any:
        with direct_calls.judged_by(direct_calls.never):
            async with asyncio.timeout(CALLBACK_SECONDS):
                return await invoke(self.function, self._wanted(values, ctx))

    def on_the_spot(self, values: Mapping[str, Any], ctx: object) -> Any:
        """Its answer, for a caller that cannot await. None if it is async, or raises."""
        with direct_calls.judged_by(direct_calls.never), contextlib.suppress(Exception):
            answer = self.function(**self._wanted(values, ctx))
            if inspect.iscoroutine(answer):
                answer.close()
            return None if inspect.isawaitable(answer) else answer
        return None

    def _wanted(self, values: Mapping[str, Any], ctx: object) -> dict[str, Any]:
        # Copies, so that a callback cannot change what the next one, or the tool, is given.
        wanted = {k: copy.deepcopy(v) for k, v in values.items() if self.takes_all or k in self.takes}
        return wanted | ({"ctx": ctx} if "ctx" in self.takes else {})
