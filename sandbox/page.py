"""Serves the web page, and the socket over which it gets the workspace and acts in it."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from aiohttp import WSMsgType, web

from .gateway import Delivery
from .loopback import Json
from .markup import BROADCASTS
from .people import People
from .records import Message, SlackError, View

# The page is sent the whole workspace on every change, so it gets only each channel's newest messages.
HISTORY = 500

_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# The only files that the browser may show. Any other is a download, since it could hold a script.
_PICTURES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Page:
    def __init__(self, workspace: People, extras: Callable[[], Json]) -> None:
        self._workspace, self._extras = workspace, extras
        # As in Slack, a modal opens only in the tab that asked for it: the one in which its person acted last.
        self._latest_tab: dict[str, web.WebSocketResponse] = {}
        self._modal_tab: dict[str, web.WebSocketResponse | None] = {}

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self._static),
            web.get("/archives/{place:.+}", self._static),
            web.get("/static/{name}", self._static),
            web.get("/page/files/{id}", self._file),
            web.get("/page/live", self._live),
            web.get("/page/messages", self._listing),
            web.post("/page/act", self._scripted),
        ]

    async def _static(self, request: web.Request) -> web.Response:
        path = _STATIC.get(request.match_info.get("name", "index.html"))
        if not path or path.suffix not in _TYPES:
            raise web.HTTPNotFound
        return web.Response(text=path.read_text("utf-8"), content_type=_TYPES[path.suffix], headers=_HEADERS)

    async def _file(self, request: web.Request) -> web.Response:
        file = self._workspace.files.get(request.match_info["id"])
        if not file:
            raise web.HTTPNotFound
        if (media_type := file.wire()["mimetype"]) in _PICTURES:
            return web.Response(body=file.content, content_type=media_type, headers=_HEADERS)
        saved = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"}
        return web.Response(body=file.content, headers=_HEADERS | saved)

    async def _listing(self, _: web.Request) -> web.Response:
        """For tests of a whole process: the messages as a person reads them."""
        listed = [
            {"channel": m.channel, "ts": m.ts, "thread": m.thread_ts, "user": m.user, "text": m.shown}
            | {"buttons": m.buttons}
            for m in self._workspace.messages()
        ]
        return web.json_response(listed)

    async def _scripted(self, request: web.Request) -> web.Response:
        """For tests of a whole process: one action, as the page would send it."""
        try:
            return web.json_response(await self._act(await request.json()))
        except KeyError as error:
            problem = f"Missing or unknown: {error}"
        except (AttributeError, LookupError, PermissionError, SlackError, TypeError, ValueError) as error:
            problem = str(error)
        return web.json_response({"error": problem}, status=400)

    async def _live(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=16 * 2**20, compress=False)
        await socket.prepare(request)
        changed = asyncio.Event()

        async def push() -> None:
            sent = None
            while True:
                changed.clear()
                if (state := self._state(socket)) != sent:
                    await socket.send_json({"state": (sent := state)})
                await asyncio.sleep(0.03)
                # Groups, the notice and connections change unannounced, so look once a second anyway.
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await changed.wait()

        async def answer(action: Json) -> None:
            self._latest_tab[action["user"]] = socket
            try:
                result = await self._act(action)
            except (LookupError, PermissionError, SlackError) as error:
                result = {"error": str(error)}
            await socket.send_json({"state": self._state(socket), "id": action["id"], "result": result})

        self._workspace.watchers.add(changed)
        try:
            async with asyncio.TaskGroup() as tasks:
                pushing = tasks.create_task(push())
                async for frame in socket:
                    if frame.type is WSMsgType.TEXT:
                        tasks.create_task(answer(frame.json()))
                pushing.cancel()
        except* ConnectionError:
            pass  # The tab was closed.
        finally:
            self._workspace.watchers.discard(changed)
        return socket

    async def _act(self, action: Json) -> Json:
        workspace, user = self._workspace, action["user"]
        match action["do"]:
            case "dm":
                return {"channel": workspace.dm_between(user, action["with"])}
            case "send":
                delivery = await self._send(user, action)
            case "click":
                delivery = await self._click(user, action)
            case "submit":
                delivery = await workspace.submit(user, action["values"])
            case "close":
                delivery = await workspace.close_modal(user)
            case "home":
                delivery = await workspace.open_home(user)
            case other:
                raise LookupError(f"No action {other}.")
        if delivery.failure == "connection_failed":
            return {"warning": "The app is not connected, so it did not hear that."}
        return {"warning": "The app did not respond in time."} if delivery.failure else {}

    async def _send(self, user: str, action: Json) -> Delivery:
        workspace, text, thread = self._workspace, action["text"], action.get("thread")
        files = [(file["name"], base64.b64decode(file["content"])) for file in action.get("files", ())]
        if not text.startswith("/"):
            return await workspace.say(user, action["channel"], workspace.markup.from_typing(text), thread, files)
        if thread or files:
            raise PermissionError("Slash commands do not work in threads or with files. Mention the app instead.")
        link = workspace.commands.get(text.split()[0], {}).get("should_escape", False)
        return await workspace.command(user, action["channel"], workspace.markup.from_typing(text, link=link))

    async def _click(self, user: str, action: Json) -> Delivery:
        workspace, where = self._workspace, action["on"]
        if "view" in where:
            on = workspace.views.get((user, where["view"]))
        else:
            on = workspace.find(where["channel"], where["ts"], where.get("only_for"))
        if on and "label" in action:
            return await workspace.click(user, on, action["label"])
        labels: list[str] = []
        for label, block_id, button in on.controls if on else ():
            # The whole button must match: its value may have changed since the page drew it.
            if on and (block_id, button) == (action["block_id"], action["button"]):
                return await workspace.click(user, on, label, index=labels.count(label), values=action.get("values"))
            labels.append(label)
        raise LookupError("That button has just changed. Please look again.")

    def _modal(self, user: str, tab: web.WebSocketResponse) -> View | None:
        view = self._workspace.modal(user)
        opener = self._modal_tab.setdefault(view.id, self._latest_tab.get(user)) if view else None
        return view if opener is None or opener is tab or opener.closed else None

    def _state(self, tab: web.WebSocketResponse) -> Json:
        workspace = self._workspace
        people = [person for person in workspace.people.values() if not (person.bot or person.deleted)]
        homes = {person.id: workspace.dm(person.id) for person in people}
        messages = [m for channel in workspace.channels for m in workspace.messages(channel)[-HISTORY:]]
        messages += [m for person in people for m in workspace.ephemerals(person.id)[-HISTORY:]]
        return {
            **self._extras(),
            "url": workspace.url,
            "bot": workspace.bot_user_id,
            "labels": dict(workspace.markup.labels),
            "commands": list(workspace.commands.values()),
            "handles": [p.handle for p in workspace.people.values()] + [g.handle for g in workspace.groups.values()],
            "people": [
                {
                    "id": person.id,
                    "name": person.name,
                    "dm": homes[person.id],
                    "roles": [f"@{g.handle}" for g in workspace.groups.values() if person.id in g.members]
                    + ["guest"] * person.guest
                    + ["external"] * person.external,
                    "modal": _view(self._modal(person.id, tab)),
                    "home": _view(workspace.home(person.id)),
                }
                for person in people
            ],
            "channels": [
                {
                    "id": channel.id,
                    "name": channel.name,
                    "direct": channel.direct,
                    "private": channel.private,
                    "members": sorted(channel.members),
                    "readers": [person.id for person in people if workspace.can_see(person.id, channel)],
                }
                for channel in workspace.channels.values()
            ],
            "messages": [self._message(message) for message in sorted(messages, key=lambda m: m.ts)],
        }

    def _people(self, pings: frozenset[str], channel: str) -> list[str]:
        workspace, found = self._workspace, set(pings)
        for id in pings:
            if id in workspace.groups:
                found |= workspace.groups[id].members
            elif id in BROADCASTS:
                found |= workspace.channels[channel].members
        return [id for id in workspace.people if id in found]

    def _waiting(self, message: Message) -> Json | None:
        """Whom a message waits for, if anyone. One that has buttons is taken to wait for those whom it notifies."""
        called = self._people(message.addressed, message.channel)
        if not (called and message.controls):
            return None
        # Leave out a group's member who is also named in the card's blocks: they are the requester, or have voted.
        others = [id for id in called if id in message.addressed or id not in message.pings]
        title, button = message.shown.partition("\n")[0], message.controls[0][2]
        return {"for": others or called, "title": title, "key": button.get("value", message.ts)}

    def _message(self, message: Message) -> Json:
        workspace = self._workspace
        return {
            "channel": message.channel,
            "ts": message.ts,
            "thread": message.thread_ts,
            "user": message.user,
            "app": workspace.people[message.user].bot,
            "only_for": message.only_for,
            "edits": message.edits,
            "blocks": message.expanded,
            "pinged": self._people(message.notified, message.channel),
            "waiting": self._waiting(message),
            "quotes": [self._quote(attachment) for attachment in message.extra.get("attachments") or ()],
            "files": [file.wire() | {"picture": file.wire()["mimetype"] in _PICTURES} for file in message.files],
        }

    def _quote(self, attachment: Json) -> Json:
        """One of a message's `attachments`, which is how Slack carries a forwarded message."""
        fields = [f"*{field.get('title', '')}*\n{field.get('value', '')}" for field in attachment.get("fields", ())]
        texts = [*filter(None, map(attachment.get, ("pretext", "title", "text"))), *fields]
        blocks = [{"type": "mrkdwn", "text": text} for text in texts] + attachment.get("blocks", [])
        blocks = blocks or [{"type": "mrkdwn", "text": attachment.get("fallback", "")}]
        expanded = self._workspace.markup.expand(blocks)
        return {"author": attachment.get("author_name"), "blocks": expanded, "footer": attachment.get("footer")}


def _view(view: View | None) -> Json | None:
    if not view:
        return None
    return {
        **view.source,
        "id": view.id,
        "hash": view.hash,
        "blocks": view.expanded,
        "errors": view.block_errors,
    }
