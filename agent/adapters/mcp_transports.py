"""The two ways to reach an MCP server: a process's standard streams, and HTTP."""

import asyncio
import contextlib
import logging
import os
import threading
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from ..models.error_text import delay
from .extras import extra

with extra("mcp"):
    import anyio
    import httpx2
    from mcp import StdioServerParameters, stdio_client, types
    from mcp.client.streamable_http import streamable_http_client

EVENT_BYTES = 32_000_000
# A key in the `data` of the error for a request that the server refused at the HTTP level, so no tool can have run. Its
# value is the HTTP status, and beside it is the response's Retry-After.
TURNED_AWAY = "signoff/turned-away"

# The SDK logs a traceback that quotes each stray line of a server's stdout. Such a line may hold a secret.
logging.getLogger("mcp.client.stdio").addFilter(lambda record: record.funcName != "_parse_line")

# Opens a transport, which tells the given function anything that could explain a failure.
Dial = Callable[[Callable[[str], None]], AbstractAsyncContextManager[Any]]


@contextlib.asynccontextmanager
async def over_stdio(server: StdioServerParameters, remark: Callable[[str], None]) -> AsyncGenerator[Any]:
    """The server's stderr is kept out of ours, where it would break the log's format and show arguments."""
    reading, writing = os.pipe()

    def listen() -> None:
        with open(reading, errors="replace") as lines:
            for line in filter(None, map(str.strip, lines)):
                remark(line)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        with open(writing, "w") as errlog:
            async with stdio_client(server, errlog) as streams:
                yield streams
    finally:
        with anyio.CancelScope(shield=True):
            await asyncio.to_thread(listener.join, 0.5)


@contextlib.asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str], remark: Callable[[str], None]) -> AsyncGenerator[Any]:
    async with (
        _Http(headers, remark) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=EVENT_BYTES) as streams,
    ):
        yield streams


class _Http(httpx2.AsyncClient):
    """Turns what goes wrong in HTTP into an error for that one request.

    Left to itself, the SDK ends every call of a session at one network error, and it reports a refused token and
    a crash in the same words.
    """

    def __init__(self, headers: Mapping[str, str], remark: Callable[[str], None]) -> None:
        # How long a call may take is the tool's own `timeout`.
        super().__init__(headers=headers, timeout=httpx2.Timeout(30, read=None))
        self._remark = remark

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            self._remark(f"{type(error).__name__}: {error}")
            return _error(request, 502, f"the request failed with {type(error).__name__}")
        status = f"HTTP {response.status_code} {response.reason_phrase}"
        if response.is_error:
            self._remark(status)
        if response.status_code in (401, 403, 429) or (
            response.status_code == 404 and "mcp-session-id" in request.headers
        ):
            said = [response.headers.get("www-authenticate", ""), await _start_of(response)]
            data = {TURNED_AWAY: response.status_code, "after": delay(response.headers, "")}
            return _error(request, response.status_code, ": ".join(filter(None, [status, *said])), data)
        if response.status_code >= 500 and "json" not in response.headers.get("content-type", ""):
            await response.aclose()
            return _error(request, response.status_code, status)
        return response


async def _start_of(response: httpx2.Response) -> str:
    """The first words of an error's body, unless it is a web page. The response is then closed."""
    with contextlib.suppress(httpx2.HTTPError, TimeoutError):
        async with contextlib.aclosing(response), asyncio.timeout(5):
            if "html" not in response.headers.get("content-type", ""):
                return " ".join((await anext(response.aiter_text(), "")).split())[:500]
    return ""


def _error(request: httpx2.Request, status: int, message: str, data: object = None) -> httpx2.Response:
    error = {"code": types.INTERNAL_ERROR, "message": message, "data": data}
    return httpx2.Response(status, json={"jsonrpc": "2.0", "id": None, "error": error}, request=request)
