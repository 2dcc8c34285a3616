"""Serves the Web API: tokens, scopes, rate limits, injected faults and the log of calls."""

import asyncio
import json
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from .blockkit import checked_blocks, checked_view
from .chat import Chat
from .directory import Directory
from .gateway import Gateway
from .loopback import Json, hang_up
from .records import SlackError
from .views import Views
from .workspace import Workspace

# Errors that mean a bug in the app, whatever the workspace's state. They go in `violations`, unless injected.
_MISTAKES = {
    "exchanged_trigger_id",
    "invalid_arguments",
    "invalid_blocks",
    "invalid_blocks_format",
    "invalid_message",
    "invalid_trigger_id",
    "invalid_types",
    "invalid_view",
    "missing_scope",
    "msg_blocks_too_long",
    "msg_too_long",
    "no_text",
    "unknown_method",
    "used_url",
    "view_too_large",
}
# Slack allows about one post a second in a channel, and short bursts above that.
_CHANNEL_BURST = 3


@dataclass
class ApiCall:
    method: str
    arguments: Json
    time: float
    error: str | None = None


class Fault(NamedTuple):
    how: str | int
    retry_after: int = 1


class _Method(NamedTuple):
    run: Callable[[Json], Json]
    scope: str | None = None
    required: str = ""
    per_minute: int | None = None


class Api:
    def __init__(self, workspace: Workspace, gateway: Gateway, chat: Chat, views: Views) -> None:
        self._workspace, self._chat = workspace, chat
        self.calls: list[ApiCall] = []
        self.faults: defaultdict[str, deque[Fault]] = defaultdict(deque)
        self.rate_limits = False
        self.closing = asyncio.Event()
        self._spent_until: dict[str, float] = {}
        directory = Directory(workspace, chat)
        self._public = {
            "auth.test": _Method(directory.identity),
            "auth.teams.list": _Method(directory.teams),
            "apps.connections.open": _Method(gateway.open_connection, None, "", 50),
            "chat.postMessage": _Method(chat.post_message, "chat:write", "channel", 300),
            "chat.update": _Method(chat.update, "chat:write", "channel ts", 50),
            "chat.postEphemeral": _Method(chat.post_ephemeral, "chat:write", "channel user", 100),
            "conversations.info": _Method(directory.channel, None, "channel", 50),
            "conversations.list": _Method(directory.channels, None, "", 20),
            "conversations.members": _Method(directory.members, None, "channel", 100),
            "conversations.replies": _Method(directory.replies, None, "channel ts", 50),
            "files.info": _Method(directory.file, "files:read", "file", 100),
            "blocks.validate": _Method(_validate),
            "users.info": _Method(directory.user, "users:read", "user", 100),
            "users.lookupByEmail": _Method(directory.user_by_email, "users:read.email", "email", 50),
            "usergroups.list": _Method(directory.groups, "usergroups:read", "", 20),
            "usergroups.users.list": _Method(directory.group_members, "usergroups:read", "usergroup", 20),
            "views.open": _Method(views.open, None, "trigger_id view", 100),
            "views.update": _Method(views.update, None, "view", 100),
            "views.publish": _Method(views.publish, None, "user_id view", 100),
            "files.getUploadURLExternal": _Method(chat.start_upload, "files:write", "filename length", 100),
            "files.completeUploadExternal": _Method(chat.complete_upload, "files:write", "files", 100),
        }
        self.names = {*self._public, "response_url", "upload", "download"}

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.route("*", "/api/{method}", self._method),
            web.post("/respond/{id}", self._respond),
            web.post("/files/{id}", self._upload),
            web.get("/files/{id}", self._download),
        ]

    async def _serve(
        self,
        request: web.Request,
        name: str,
        arguments: Json,
        run: Callable[[], web.Response],
        refuse: Callable[[SlackError], web.Response],
    ) -> web.Response:
        call = ApiCall(name, arguments, time.time())
        self.calls.append(call)
        how, wait = self.faults[name].popleft() if self.faults.get(name) else (None, 0)
        if how is None and self.rate_limits and (wait := self._throttle(name, arguments)):
            how = 429
        call.error = None if how is None else "ratelimited" if how == 429 else str(how)
        match how:
            case 429:
                body = {"ok": False, "error": "ratelimited"}
                return web.json_response(body, status=429, headers={"Retry-After": str(wait)})
            case int():
                return web.Response(status=how, text="Server error")
            case "hang":
                await self.closing.wait()
                return hang_up(request)
            case "drop":
                return hang_up(request)
            case None | "drop_after":
                try:
                    response = run()
                except SlackError as error:
                    call.error = error.code
                    if error.code in _MISTAKES:
                        self._workspace.violations.append(f"{name}: {error}")
                    response = refuse(error)
                return hang_up(request) if how else response
            case _:
                return refuse(SlackError(how))

    def _throttle(self, name: str, arguments: Json) -> int:
        """Take a token from each bucket that applies, or return the seconds to wait."""
        method, now = self._public.get(name), time.monotonic()
        if not method or not method.per_minute:
            return 0
        buckets = [(name, 60 / method.per_minute, method.per_minute)]
        if name == "chat.postMessage":
            try:
                buckets.append((self._chat.destination(str(arguments.get("channel"))).id, 1, _CHANNEL_BURST))
            except SlackError:
                return 0
        spent = {key: max(self._spent_until.get(key, now), now) + cost for key, cost, _ in buckets}
        wait = max(spent[key] - now - cost * size for key, cost, size in buckets)
        if wait > 0:
            return math.ceil(wait)
        self._spent_until |= spent
        return 0

    async def _method(self, request: web.Request) -> web.Response:
        workspace, name = self._workspace, request.match_info["method"]
        arguments = await _arguments(request)
        token = _bearer(request) or arguments.get("token")
        arguments.pop("token", None)

        def run() -> web.Response:
            if name not in self._public:
                raise SlackError("unknown_method")
            if token not in (workspace.bot_token, workspace.app_token):
                raise SlackError("invalid_auth" if token else "not_authed")
            if (token == workspace.app_token) != (name == "apps.connections.open"):
                raise SlackError("not_allowed_token_type")
            method = self._public[name]
            if method.scope:
                workspace.need(method.scope)
            if missing := [key for key in method.required.split() if key not in arguments]:
                raise SlackError("invalid_arguments", f"missing required field: {missing[0]}")
            for key in ("channel", "user", "ts", "thread_ts"):
                if not isinstance(arguments.get(key, ""), str):
                    raise SlackError("invalid_arguments", f"{key} must be a string")
            return web.json_response({"ok": True, **method.run(arguments)})

        response = await self._serve(request, name, arguments, run, _refusal)
        if token == workspace.bot_token:
            response.headers["x-oauth-scopes"] = ",".join(sorted(workspace.scopes))
        return response

    async def _respond(self, request: web.Request) -> web.Response:
        arguments = await _arguments(request) | {"id": request.match_info["id"]}

        def run() -> web.Response:
            return web.json_response({"ok": True, **self._chat.use_response_url(arguments)})

        def refuse(error: SlackError) -> web.Response:
            return _refusal(error, 404 if error.code.endswith("_url") else 400)

        return await self._serve(request, "response_url", arguments, run, refuse)

    async def _upload(self, request: web.Request) -> web.Response:
        id, content = request.match_info["id"], await request.read()

        def run() -> web.Response:
            file = self._workspace.files.get(id)
            if not file or file.complete:
                raise SlackError("file_not_found")
            file.content = content
            return web.Response(text=f"OK - {len(content)}")

        return await self._serve(request, "upload", {"file": id}, run, lambda error: _refusal(error, 404))

    async def _download(self, request: web.Request) -> web.Response:
        workspace, id = self._workspace, request.match_info["id"]

        def run() -> web.Response:
            if _bearer(request) != workspace.bot_token:
                raise SlackError("invalid_auth")
            workspace.need("files:read")
            if id not in workspace.files:
                raise SlackError("file_not_found")
            file = workspace.files[id]
            return web.Response(body=file.content, content_type=file.wire()["mimetype"])

        def refuse(error: SlackError) -> web.Response:
            # Slack sends a caller without access to its sign-in page, which ends in a 200.
            status = 404 if error.code == "file_not_found" else 200
            return web.Response(status=status, text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")

        return await self._serve(request, "download", {"file": id}, run, refuse)


def _validate(arguments: Json) -> Json:
    given = [kind for kind in ("blocks", "message", "view") if kind in arguments]
    if len(given) != 1:
        raise SlackError("invalid_arguments", "must provide exactly one of `blocks`, `view`, or `message`")
    try:
        if "view" in arguments:
            checked_view(arguments["view"], "home" if arguments["view"].get("type") == "home" else "modal")
        else:
            checked_blocks(arguments.get("message", arguments).get("blocks", []))
    except SlackError as error:
        message, _, pointer = (error.detail or error.code).removesuffix("]").partition(" [json-pointer:")
        errors = [{"code": "failed_constraint", "message": message, "pointer": pointer}]
        raise SlackError(f"invalid_{given[0]}", errors=errors) from None
    return {}


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _refusal(error: SlackError, status: int = 200) -> web.Response:
    detail = {"response_metadata": {"messages": [f"[ERROR] {error.detail}"]}} if error.detail else {}
    return web.json_response({"ok": False, "error": error.code, **error.extra, **detail}, status=status)


async def _arguments(request: web.Request) -> Json:
    arguments: Json = dict(request.query)
    try:
        if request.content_type == "application/json":
            arguments |= json.loads(await request.read() or "{}")
        else:
            arguments |= await request.post()
        for key in ("blocks", "message", "view", "files"):
            if isinstance(arguments.get(key), str):
                arguments[key] = json.loads(arguments[key])
    except (ValueError, TypeError):
        body = json.dumps({"ok": False, "error": "invalid_json"})
        raise web.HTTPOk(text=body, content_type="application/json") from None
    return {key: value for key, value in arguments.items() if value is not None}
