"""Staying connected to an MCP server: starting it, noticing that it is gone, and stopping it."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Generator, Hashable
from typing import Any, cast

from ..core.errors import DefinitionError, Throttled, Transient
from ..core.events import Arguments
from ..core.redaction import describe, redact
from .extras import extra
from .mcp_mending import Mended
from .mcp_refusals import refusal
from .mcp_transports import Dial

with extra("mcp"):
    import anyio
    from mcp import Client
    from mcp.types import CallToolResult, Tool

log = logging.getLogger("signoff")
# Long enough for `uvx` or `npx` to download a server.
ANSWER_SECONDS = 60
# How long one person's session is kept after its last use.
IDLE_SECONDS = 300
# How long a server is given to hear that its session has ended.
GOODBYE_SECONDS = 1


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = cast(BaseExceptionGroup[BaseException], error).exceptions[0]
    return error


class Session:
    """One process or HTTP session.

    It has a task of its own, since one task must both open and close the SDK's client.
    """

    def __init__(self, name: str, dial: Dial, secrets: Collection[str]) -> None:
        self.tools: list[Tool] | None = None
        # The names of the tools that the server lists and that cannot be offered.
        self.unusable: set[str] = set()
        self.remark, self.listed_at = "", 0.0
        self._name, self._secrets, self._calls, self._retired = name, secrets, 0, False
        self._client: Client | None = None
        self._error: BaseException = ConnectionError("the connection was closed")
        self._settled, self._stopping, self._scope = asyncio.Event(), asyncio.Event(), anyio.CancelScope()
        self.task = asyncio.create_task(self._hold(dial))

    async def _hold(self, dial: Dial) -> None:
        try:
            with self._scope:
                async with Client(self._transport(dial), cache=None) as self._client:
                    self._settled.set()
                    await self._stopping.wait()
        except Exception as error:
            self._error = _cause(error)
        finally:
            self._client = None
            self._settled.set()

    @contextlib.asynccontextmanager
    async def _transport(self, dial: Dial) -> AsyncGenerator[Any]:
        async with dial(self._note) as (reading, writing):
            yield Mended(reading, self._leave_out), writing

    def _note(self, remark: str) -> None:
        self.remark = redact(remark, self._secrets)[:300]
        log.debug("The MCP server %s: %s", self._name, self.remark)

    def _leave_out(self, tool: str, why: str) -> None:
        if tool not in self.unusable:
            self.unusable.add(tool)
            log.warning("The tool %r of the MCP server %s is left out: %s.", tool, self._name, why)

    async def _connected(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._error
        return self._client

    async def refresh(self) -> None:
        """List the tools, which also shows that the server is alive."""
        # Some servers answer nothing else during a call. If this one died, the call itself would show it.
        if self._calls:
            return
        async with asyncio.timeout(ANSWER_SECONDS):
            client = await self._connected()
            page = await client.list_tools()
            tools, cursors = list(page.tools), set[str]()
            # Some servers give the last page's cursor again and again.
            while (cursor := page.next_cursor) and cursor not in cursors:
                cursors.add(cursor)
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
        self.tools, self.listed_at = tools, time.monotonic()

    async def call(self, tool: str, arguments: Arguments) -> CallToolResult:
        self._calls += 1
        try:
            return await (await self._connected()).call_tool(tool, arguments)
        finally:
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """Stop once the calls under way have ended."""
        self._retired = True
        if not self._calls:
            self.stop()

    def stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._scope.deadline = anyio.current_time() + (GOODBYE_SECONDS if self._client else 0)


class Link:
    """One way in to a server: a session that answers, and a new one when that one does not.

    `secrets` are this link's own credentials, which are masked in all that comes back through it.
    """

    def __init__(self, name: str, dial: Dial, secrets: Collection[str] = ()) -> None:
        self.secrets = secrets
        self._name, self._dial = name, dial
        self._current: Session | None = None
        self._open: set[Session] = set()

    async def session(self, within: float = 0) -> Session:
        """A session that has just listed its tools, or did so at most `within` seconds ago. Else `Transient`."""
        if (old := self._current) and old.tools is not None:
            if time.monotonic() - old.listed_at < within and not old.task.done():
                return old
            try:
                return await self._refreshed(old)
            except Exception as error:
                self._raise_if_throttled(error)
                cause = describe(error, self.secrets)
                log.warning("The MCP server %s is gone (%s). Connecting again.", self._name, cause)
        session = self._current = self._current or self._start()
        try:
            return await self._refreshed(session)
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            raise DefinitionError(f"The MCP server {self._name} cannot be started: {describe(error)}") from None
        except Exception as error:
            self._raise_if_throttled(error)
            cause = describe(error.__cause__ or error, self.secrets)
            cause += "" if session.remark in cause else f"; {session.remark}"
            raise Transient(f"The MCP server {self._name} does not answer ({cause}).") from None

    def _raise_if_throttled(self, error: Exception) -> None:
        if isinstance(refused := refusal(error, self._name, self.secrets), Throttled):
            raise Transient(str(refused), refused.after or 1) from None

    def _start(self) -> Session:
        session = Session(self._name, self._dial, self.secrets)
        self._open.add(session)
        session.task.add_done_callback(lambda _: self._open.discard(session))
        return session

    async def _refreshed(self, session: Session) -> Session:
        try:
            await session.refresh()
        except Exception as error:
            if session.tools is not None and isinstance(refusal(error, self._name, ()), Throttled):
                raise
            self._current = None if self._current is session else self._current
            session.retire()
            raise
        return session

    async def close(self) -> None:
        for session in self._open:
            session.stop()
        if self._open:
            await asyncio.wait([session.task for session in self._open])


class Links:
    """A server as one event loop sees it: one link for everyone, or one for each person's credentials."""

    def __init__(self) -> None:
        self.holders = 0
        self._links: dict[Hashable, Link] = {}
        self._users = Counter[Hashable]()
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @contextlib.contextmanager
    def use(self, owner: Hashable | None, new: Link) -> Generator[Link]:
        """The owner's link, which is `new` if they have none. The link with no owner is never closed as idle."""
        if timer := self._timers.pop(owner, None):
            timer.cancel()
        self._users[owner] += 1
        try:
            yield self._links.setdefault(owner, new)
        finally:
            self._users[owner] -= 1
            if owner is not None and not self._users[owner] and owner in self._links:
                self._timers[owner] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, owner)

    def _drop(self, owner: Hashable) -> None:
        if timer := self._timers.pop(owner, None):
            timer.cancel()
        del self._users[owner]
        closing = asyncio.create_task(self._links.pop(owner).close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for owner in list(self._links):
            self._drop(owner)
        await asyncio.gather(*self._closing)
