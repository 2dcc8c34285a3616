"""The `/v1` routes, and their place beside `/mcp` on the bot's server."""

import asyncio
import importlib.util
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from ...agent.define.parameters import invalid
from ...agent.define.triggers import Webhook
from ...slack_api.backend import Backend
from . import openapi, webhooks
from .auditor import read_trail
from .bodies import CallRequest, Claim, Refusal, Report, Tool, Tools
from .callers import authenticate, identify
from .calls import Calls
from .http import answer, as_refusals, authorization, body_of, flag_of, is_connected, key_of, refused, wait_of

Handler = Callable[[web.Request], Awaitable[web.Response]]
_Body = TypeVar("_Body", bound=BaseModel)
# What each kind of body is called, and what it looks like.
_FORMS: dict[type[BaseModel], tuple[str, str]] = {
    CallRequest: ("call", '{"tool": ..., "arguments": {...}, "reason": ...}'),
    Claim: ("claim", '{"claimant": ...}'),
    Report: ("report", '{"claimant": ..., "result": ...} or {"claimant": ..., "error": ..., "acted": ...}'),
}


def add_routes(app: web.Application, backend: Backend) -> None:
    def route(path: str, **handlers: Handler) -> None:
        async def handle(request: web.Request) -> web.Response:
            try:
                if request.method not in handlers:
                    response = refused(Refusal("wrong_method", f"This route takes {' and '.join(handlers)}."))
                    response.headers["Allow"] = ", ".join(handlers)
                    return response
                with as_refusals():
                    return await handlers[request.method](request)
            except Refusal as refusal:
                return refused(refusal)

        app.router.add_route("*", path, handle)

    def absent(path: str, why: str) -> None:
        async def handle(request: web.Request) -> web.Response:
            return refused(Refusal("not_found", why))

        app.router.add_route("*", path, handle)

    route("/v1/audit", GET=partial(read_trail, backend))
    has_webhooks = any(isinstance(trigger, Webhook) for trigger in backend.triggers.values())
    route("/v1/triggers/{name}", POST=partial(webhooks.fire, backend))
    if backend.host.exposed or has_webhooks:
        route("/v1/openapi.json", GET=_description)
    if not backend.host.exposed:
        for path in ("/v1/{rest:.*}", "/mcp"):
            absent(path, "This bot offers no tools to outside callers: its agents file has no `exposed`.")
        return
    v1 = _V1(backend)
    app.cleanup_ctx.append(v1.listening)
    app.on_shutdown.append(v1.close)
    route("/v1/tools", GET=v1.tools)
    route("/v1/calls", POST=v1.start)
    route("/v1/calls/{id}", GET=v1.read, DELETE=v1.cancel)
    route("/v1/calls/{id}/claim", POST=v1.claim)
    route("/v1/calls/{id}/result", POST=v1.report)
    route("/v1/checks", POST=v1.check)
    absent("/v1/{rest:.*}", "There is no such route. /v1/openapi.json describes them.")
    if importlib.util.find_spec("mcp"):
        from .mcp_endpoint import Endpoint

        endpoint = Endpoint(backend, v1.calls)
        app.cleanup_ctx.append(endpoint.running)
        route("/mcp", POST=endpoint.handle)
        route("/mcp/", POST=endpoint.handle)
    else:
        absent("/mcp", "The MCP endpoint needs Signoff's `mcp` extra on the bot: pip install 'signoff[mcp]'")


async def _description(request: web.Request) -> web.Response:
    return web.json_response(openapi.description())


class _V1:
    def __init__(self, backend: Backend) -> None:
        self._backend, self.calls = backend, Calls(backend)

    async def listening(self, app: web.Application) -> AsyncIterator[None]:
        listener = asyncio.create_task(self.calls.endings.listen())
        yield
        listener.cancel()
        await asyncio.wait([listener])

    async def close(self, app: web.Application) -> None:
        self.calls.close()

    async def tools(self, request: web.Request) -> web.Response:
        caller = await identify(self._backend, authorization(request))
        tools = [
            Tool(name=t.name, description=t.description, parameters=t.schema, permit=t.is_permit)
            for t in await caller.tools()
        ]
        return answer(Tools(tools=tools))

    async def start(self, request: web.Request) -> web.Response:
        caller = await identify(self._backend, authorization(request))
        call = await self.calls.start(caller, await _parsed(request, CallRequest), key_of(request))
        return answer(call, 202, {"Location": f"/v1/calls/{call.id}"})

    async def read(self, request: web.Request) -> web.Response:
        caller, seconds = await identify(self._backend, authorization(request)), wait_of(request)
        call = await self.calls.wait(caller, request.match_info["id"], seconds, lambda: is_connected(request))
        if seconds:
            # The token may have been revoked during the wait.
            await authenticate(self._backend, authorization(request))
        return answer(call)

    async def cancel(self, request: web.Request) -> web.Response:
        caller = await identify(self._backend, authorization(request))
        unless_started = flag_of(request, "unless_started")
        return answer(await self.calls.cancel(caller, request.match_info["id"], unless_started=unless_started))

    async def claim(self, request: web.Request) -> web.Response:
        caller, claim = await identify(self._backend, authorization(request)), await _parsed(request, Claim)
        return answer(await self.calls.claim(caller, request.match_info["id"], claim.claimant))

    async def report(self, request: web.Request) -> web.Response:
        caller, report = await identify(self._backend, authorization(request)), await _parsed(request, Report)
        return answer(await self.calls.report(caller, request.match_info["id"], report))

    async def check(self, request: web.Request) -> web.Response:
        caller = await identify(self._backend, authorization(request))
        return answer(await caller.check(await _parsed(request, CallRequest)))


async def _parsed(request: web.Request, model: type[_Body]) -> _Body:
    body, (name, form) = await body_of(request), _FORMS[model]
    try:
        return model.model_validate(from_json(body))
    except ValidationError as error:
        raise Refusal(
            "bad_arguments", f"The body is not a {name} ({str(invalid(error))[:500]}). Send {form}."
        ) from None
    except ValueError as error:
        raise Refusal("bad_request", f"The body is not JSON ({error}). Send {form}.") from None
