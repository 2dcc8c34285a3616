"""`/mcp`: the exposed tools over MCP's streamable HTTP. It keeps no session, so any replica can answer any request."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, MutableMapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, cast

from aiohttp import web
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from ...agent.core.values import as_text
from ...slack_api.backend import Backend
from ...store.callers.repeats import JOIN_SECONDS
from ..setup.agents_file import RESULT_TOOL
from .bodies import Call, Refusal, Status
from .callers import Caller, authenticate, identify
from .calls import Calls
from .http import as_refusals, authorization, body_of, is_connected, wait_of

# Clients commonly give a tool 30 or 60 seconds.
WAIT_SECONDS = 25
# The OpenAI Agents SDK gives it 5, and then tells its model only that an error occurred. So the news that a call waits
# for a person comes sooner.
NOTICE_SECONDS = 4
_INSTRUCTIONS = (
    "Some of these tools run only once a person has approved the call in Slack, which can take a while. If a result "
    f"says that its call is not finished, collect it with {RESULT_TOOL}. Do not work round a rejection."
)
_RESULT = types.Tool(
    name=RESULT_TOOL,
    description="Wait for the result of an earlier call that was not finished. This runs nothing again.",
    input_schema={
        "type": "object",
        "properties": {"id": {"type": "string", "description": "The id that the unfinished call gave."}},
        "required": ["id"],
    },
    annotations=types.ToolAnnotations(read_only_hint=True),
)
_JOINED = (
    "This repeats an earlier call, and has joined it. Nothing new was started. To have it run again on purpose, "
    f"change an argument, or ask again {JOIN_SECONDS // 60} minutes after the earlier call has ended."
)
_SAID: dict[Status, str] = {
    "waiting": "This call is not finished: it is waiting, usually for a person's approval.",
    "allowed": "This call is a permit, which its caller has yet to claim at /v1/calls.",
    "running": "This call is not finished: it is running.",
    "rejected": "This call was rejected, and nothing ran.",
    "expired": "This call expired, and nothing ran.",
    "failed": "This call failed, and nothing took effect.",
    "cancelled": "This call was cancelled, and nothing took effect.",
    "unknown": "This call did not end well, and may have taken effect. Do not repeat it before a person has checked.",
}


@dataclass(frozen=True)
class _Visit:
    """One HTTP request, as the MCP server's handlers see it."""

    request: web.Request
    caller: Caller
    wait: float
    notice: float

    @classmethod
    def of(cls, context: ServerRequestContext[Any]) -> "_Visit":
        return cast(Any, context.request).scope["signoff"]


class Endpoint:
    def __init__(self, backend: Backend, calls: Calls) -> None:
        self._backend, self._calls = backend, calls
        server = Server(
            "signoff",
            version=version("signoff"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def running(self, app: web.Application) -> AsyncIterator[None]:
        started = asyncio.Event()

        # The manager must be entered and left in one task.
        async def run() -> None:
            async with self._manager.run():
                started.set()
                await asyncio.Event().wait()

        task = asyncio.create_task(run())
        await started.wait()
        yield
        task.cancel()
        await asyncio.wait([task])

    async def handle(self, request: web.Request) -> web.Response:
        """Pass the request on to the package, which speaks ASGI. It is never told of a disconnect."""
        if (origin := request.headers.get("Origin")) and origin.partition("://")[2].lower() != request.host.lower():
            raise Refusal("not_allowed", "A web page on another site may not call /mcp.")
        caller = await identify(self._backend, authorization(request))
        visit = _Visit(request, caller, wait_of(request, WAIT_SECONDS), wait_of(request, NOTICE_SECONDS))
        received = asyncio.Queue[dict[str, Any]]()
        received.put_nowait({"type": "http.request", "body": await body_of(request)})
        response, parts = web.Response(), list[bytes]()

        async def send(message: MutableMapping[str, Any]) -> None:
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                response.headers.update([(name.decode(), value.decode()) for name, value in message["headers"]])
            parts.append(message.get("body", b""))

        headers = [(name.lower(), value) for name, value in request.raw_headers if name.lower() != b"authorization"]
        scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": headers}
        await self._manager.handle_request({**scope, "signoff": visit}, received.get, send)
        response.body = b"".join(parts)
        return response

    async def _list_tools(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        try:
            with as_refusals():
                callees = [callee for callee in await _Visit.of(context).caller.tools() if not callee.is_permit]
        except Refusal as refusal:
            raise MCPError(types.INTERNAL_ERROR, str(refusal)) from None
        tools = [
            types.Tool(name=c.name, description=c.description, input_schema=c.schema, **c.listing) for c in callees
        ]
        return types.ListToolsResult(tools=[*(tool for tool in tools if tool.name != RESULT_TOOL), _RESULT])

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        visit, arguments, joined = _Visit.of(context), params.arguments or {}, False
        try:
            with as_refusals():
                if params.name == RESULT_TOOL:
                    call = await self._wait(visit, _id_in(arguments), visit.wait)
                else:
                    call, joined = await self._calls.start_or_join(visit.caller, params.name, arguments)
                    call = await self._wait_if_possible(visit, call)
        except Refusal as refusal:
            return _result([str(refusal)], refusal.problem.model_dump(), ok=False)
        return _told(call, joined, None if params.name == RESULT_TOOL else arguments)

    async def _wait(self, visit: _Visit, call_id: str, seconds: float) -> Call:
        call = await self._calls.wait(visit.caller, call_id, seconds, lambda: is_connected(visit.request))
        # The token may have been revoked during the wait.
        await authenticate(self._backend, authorization(visit.request))
        return call

    async def _wait_if_possible(self, visit: _Visit, call: Call) -> Call:
        """The call has been started, so the caller must get its id even if the wait fails."""
        with contextlib.suppress(Refusal), as_refusals():
            call = await self._wait(visit, call.id, visit.notice)
            if call.status == "running":
                call = await self._wait(visit, call.id, visit.wait - visit.notice)
        return call


def _id_in(arguments: dict[str, Any]) -> str:
    if not isinstance(call_id := arguments.get("id"), str):
        raise Refusal("bad_arguments", f'{RESULT_TOOL} takes the id of a call, as in {{"id": "3f9a1c0b7d2e4a68"}}.')
    return call_id


def _told(call: Call, joined: bool, asked: dict[str, Any] | None) -> types.CallToolResult:
    """The call in words for a model, and as data for a program. Whatever is not `ok` is marked as an error."""
    lines = [_JOINED] if joined else []
    if call.status != "ok":
        lines.append(_SAID[call.status])
    if not call.final:
        lines.append(f'To collect its result, call {RESULT_TOOL} with {{"id": "{call.id}"}}.')
    if call.reason:
        lines.append(f"Reason: {call.reason}")
    if call.status == "ok" and call.approvers and call.arguments != asked:
        # A reviewer may have edited them.
        lines.append(f"It was approved, and ran with {as_text(call.arguments)}.")
    # Some clients show their model only the data.
    data = call.model_dump() | {"joined": joined, "message": "\n".join(lines)}
    if call.result is not None or call.status == "ok":
        lines.append("Done." if call.result is None else as_text(call.result))
    return _result(lines, data, ok=call.status == "ok")


def _result(lines: list[str], data: dict[str, Any], *, ok: bool) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text="\n".join(lines))]
    return types.CallToolResult(content=content, structured_content=data, is_error=not ok)
