"""Runs to its end a function that has only handed back a promise of its work, such as a generator or a future.

A decorator hides what kind of function it wraps, so this goes by the result. Otherwise a call would be recorded as
done when its body had never been entered.
"""

import asyncio
import contextlib
import inspect
import itertools
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from concurrent.futures import Future
from multiprocessing.process import BaseProcess
from typing import Any, cast

from ..core.limits import YIELDED_BYTES, YIELDED_ITEMS

# These call code as they are read, so `map(pay, orders)` has paid nobody yet. Other iterators only hold data.
_LAZY = (Generator, map, filter, zip, enumerate, itertools.starmap, itertools.chain)
# Every function that these decorators make shares its code with these two.
_CONTEXT_MANAGERS = [
    cast(Any, decorate)(lambda: None).__code__
    for decorate in (contextlib.contextmanager, contextlib.asynccontextmanager)
]


def makes_context_manager(function: Callable[..., Any]) -> bool:
    """Whether `function` is, or wraps, a `@contextmanager`, whose body runs only in a `with` block."""

    def is_one(layer: object) -> bool:
        return getattr(layer, "__code__", None) in _CONTEXT_MANAGERS

    return is_one(inspect.unwrap(function, stop=is_one))


class _Yielded:
    """What a generator has given so far. It raises past the limits, since the generator may be endless."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._bytes = 0

    def add(self, item: object) -> None:
        self.items.append(item)
        self._bytes += sys.getsizeof(item)
        if len(self.items) > YIELDED_ITEMS or self._bytes > YIELDED_BYTES:
            raise RuntimeError(
                f"it was stopped before its end, having yielded over {YIELDED_ITEMS:,} items or {YIELDED_BYTES:,} bytes"
            )


def _read(lazy: Iterator[Any]) -> Generator[None, None, Any]:
    """Reads `lazy`, with a pause after each item. Returns the items, and with them any value that `lazy` returns."""
    yielded = _Yielded()
    try:
        while True:
            yielded.add(next(lazy))
            yield
    except StopIteration as end:
        if end.value is None:
            return yielded.items
        return {"yielded": yielded.items, "returned": end.value} if yielded.items else end.value
    finally:
        if isinstance(lazy, Generator):
            lazy.close()


def finished_here(result: Any) -> Any:
    """A sync function's `result`, read to its end in the same thread, which a database cursor may insist on."""
    if inspect.isawaitable(result) or not isinstance(result, _LAZY):
        return result
    reader = _read(cast(Iterator[Any], result))
    while True:
        try:
            next(reader)
        except StopIteration as end:
            return end.value


async def finished(result: Any) -> Any:
    """What `result` comes to once all the work that it stands for is done. A generator gives a list."""
    while True:
        if inspect.isawaitable(result):
            result = await result
        elif isinstance(result, Future):
            result = await asyncio.wrap_future(cast(Future[Any], result))
        elif isinstance(result, AsyncGenerator):
            return await _read_async(cast(AsyncGenerator[Any], result))
        elif isinstance(result, _LAZY):
            result = await _read_on_loop(cast(Iterator[Any], result))
        elif isinstance(result, threading.Thread | BaseProcess):
            raise RuntimeError(
                f"it returned a {type(result).__name__}, which cannot say how its work ends. "
                "Return the result, or a Future of it"
            )
        else:
            return result


async def _read_async(lazy: AsyncGenerator[Any]) -> list[Any]:
    yielded = _Yielded()
    async with contextlib.aclosing(lazy):
        async for item in lazy:
            yielded.add(item)
    return yielded.items


async def _read_on_loop(lazy: Iterator[Any]) -> Any:
    with contextlib.closing(_read(lazy)) as reader:
        while True:
            try:
                next(reader)
            except StopIteration as end:
                return end.value
            await asyncio.sleep(0)
