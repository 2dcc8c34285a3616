"""The sandbox as a whole: a workspace on a loopback port, with faults and a way to wait."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Self, TypeVar, cast

from aiohttp import web

from .api import Api, Fault
from .loopback import Json, listen
from .page import Page
from .people import People
from .records import Suggestion

T = TypeVar("T")


class Sandbox(People):
    """A stand-in for Slack, with the app that `manifest` describes installed. Use with `async with`."""

    def __init__(self, manifest: Json, *, port: int = 0) -> None:
        super().__init__(manifest)
        self._port = port
        self._api = Api(self, self._gateway, self._chat, self._views)
        self.calls = self._api.calls
        self.notice = ""
        self.suggestions: list[Suggestion] = []
        # The channels in which the app acts on messages that do not mention it.
        self.watched: list[str] = []

    async def __aenter__(self) -> Self:
        routes = [
            *self._api.routes(),
            *Page(self, self._page_extras).routes(),
            web.get("/link", self._gateway.accept),
        ]
        self._runner, self.url = await listen(routes, self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._api.closing.set()
        await self._gateway.close()
        await self._runner.cleanup()
        await self._gateway.close()  # A request that was under way may have raised one more event.

    def _page_extras(self) -> Json:
        return {
            "notice": self.notice,
            "suggestions": [suggestion._asdict() for suggestion in self.suggestions],
            "watched": self.watched,
            "online": bool(self.request_urls or self.connections),
        }

    @property
    def api_url(self) -> str:
        return f"{self.url}api/"

    @property
    def connections(self) -> int:
        """How many Socket Mode connections are open and not silenced."""
        return sum(not connection.silent for connection in self._gateway.connections)

    @property
    def rate_limits(self) -> bool:
        return self._api.rate_limits

    @rate_limits.setter
    def rate_limits(self, on: bool) -> None:
        self._api.rate_limits = on

    def fail(self, method: str, how: str | int, times: int = 1, *, retry_after: int = 1) -> None:
        """Fail the next calls of a Web API method, or of "response_url", "upload" or "download".

        `how` is a Slack error, an HTTP status, "hang", "drop" (before any effect) or "drop_after".
        `times=0` withdraws the method's remaining faults.
        """
        if method not in self._api.names:
            raise LookupError(f"The sandbox has no method {method}.")
        if not times:
            self._api.faults[method].clear()
        self._api.faults[method].extend([Fault(how, retry_after)] * times)

    def drop_sockets(self) -> None:
        self._gateway.drop()

    def silence_sockets(self) -> None:
        """The open connections stay open, but carry nothing and answer no ping. New ones work."""
        for connection in self._gateway.connections:
            connection.silent = True

    async def until(self, predicate: Callable[[], Awaitable[T | None] | T | None], timeout: float = 10) -> T:
        """The first truthy result of `predicate`. It is polled, so it may look outside the sandbox."""
        deadline, pause = time.monotonic() + timeout, 0.002
        while True:
            result = predicate()
            if value := await result if inspect.isawaitable(result) else result:
                return cast(T, value)
            if time.monotonic() >= deadline:
                raise AssertionError(f"Still not true after {timeout:g} s.\n{self.dump()}")
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.05)

    def dump(self) -> str:
        """The recent state of the workspace, for a failure message."""
        private = [message for user in self.people for message in self.ephemerals(user)[-10:]]
        lines: list[str] = []
        for message in sorted(self.messages()[-40:] + private, key=lambda message: message.ts)[-60:]:
            place = self.markup.labels.get(message.channel, message.channel)
            place += f" in thread {message.thread_ts}" if message.thread_ts else ""
            place += f" only for {message.only_for}" if message.only_for else ""
            lines.append(f"{message.ts} {message.user} {place}: {message.shown[:600]!r} {message.buttons}")
        for view in list(self.views.values())[-10:]:
            lines.append(f"{view.title} of {view.user}: {view.shown[:600]!r} {view.buttons} {view.errors}")
        lines += [f"failed: {call.method}: {call.error}" for call in self.calls if call.error][-10:]
        lines += [f"violation: {violation}" for violation in self.violations[-10:]]
        return "\n".join([*lines, f"{self.connections} socket connections"])
