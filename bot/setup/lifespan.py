"""The agents file's `lifespan`, which opens what tools share and gives it to them as `ctx.deps`."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, cast

from ...agent.core.redaction import describe
from .errors import SetupError

log = logging.getLogger("signoff")
Lifespan = Callable[[], AbstractAsyncContextManager[object]]
CLOSING_SECONDS = 5


def as_lifespan(value: object) -> Lifespan | None:
    """None unless it is an async context manager, or makes one from no arguments.

    It is judged without being called, since another function of that name could do anything.
    """
    if isinstance(value, AbstractAsyncContextManager):
        return lambda: cast(AbstractAsyncContextManager[object], value)
    maker: Any = value.func if isinstance(value, partial) else value
    if inspect.isclass(maker):
        fits = hasattr(maker, "__aenter__")
    else:
        decorated = callable(maker) and not inspect.isasyncgenfunction(maker)
        fits = decorated and inspect.isasyncgenfunction(inspect.unwrap(maker))
    if not fits:
        return None
    try:
        inspect.signature(cast(Lifespan, value)).bind()
    except TypeError:
        return None
    return cast(Lifespan, value)


@contextlib.asynccontextmanager
async def entered(lifespan: Lifespan | None) -> AsyncGenerator[object]:
    """What the lifespan yields. Raises `SetupError` if it cannot be entered. A failure to leave it is only logged."""
    stack = contextlib.AsyncExitStack()
    try:
        deps = await stack.enter_async_context(lifespan()) if lifespan else None
    except (Exception, SystemExit) as error:
        raise SetupError(f"`lifespan` could not start: {describe(error)}") from None
    try:
        yield deps
    finally:
        # It is not given our exception, so the lines after its `yield` run even without a `finally`.
        limit = asyncio.timeout(CLOSING_SECONDS)
        try:
            async with limit:
                await stack.aclose()
        except Exception as error:
            why = f"it took over {CLOSING_SECONDS} seconds" if limit.expired() else describe(error)
            log.error("`lifespan` did not end well: %s", why)
