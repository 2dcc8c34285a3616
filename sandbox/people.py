"""What a person can do in the workspace. An action that Slack's own client would not allow raises an error."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .chat import Chat
from .gateway import Delivery, Gateway
from .loopback import Json
from .records import Channel, Message, View
from .views import Views, fill
from .workspace import Workspace


class People(Workspace):
    """A workspace in which people act. `replica` picks a connection or request URL; by default, each in turn."""

    def __init__(self, manifest: Json) -> None:
        super().__init__(manifest)
        self._gateway = Gateway(self)
        self._chat = Chat(self, self._gateway)
        self._views = Views(self)

    def _look(self, user: str, channel: str) -> Channel:
        if not self.can_see(user, self.channels[channel]):
            raise PermissionError(f"{self.people[user].name} cannot see {channel}.")
        return self.channels[channel]

    async def command(self, user: str, channel: str, line: str, *, replica: int | None = None) -> Delivery:
        name, text = [*line.split(None, 1), ""][:2]
        if name not in self.commands:
            raise LookupError(f"{name} is not a command here. Try {' or '.join(self.commands)}.")
        if self.people[user].external:
            raise PermissionError("People from other organisations cannot use this app's commands.")
        place = self._look(user, channel)
        place.members.add(user)
        self.need("commands")
        body = {
            "team_id": self.team_id,
            "team_domain": "sandbox",
            "api_app_id": self.app_id,
            "channel_id": channel,
            "channel_name": place.name,
            "user_id": user,
            "user_name": self.people[user].handle,
            "command": name,
            "text": text,
            "is_enterprise_install": "false",
            "response_url": self._chat.response_url(user, channel),
            "trigger_id": self._views.trigger(user),
        }

        def on_ack(ack: Json) -> None:
            if ack.get("response_type") == "in_channel":
                self.post(channel, user, text=line, blocks=[], options={})
            if ack.get("text") or ack.get("blocks"):
                self._chat.respond(user, channel, ack)

        return await self._gateway.deliver(Delivery("slash_commands", body, on_ack=on_ack), replica)

    async def say(
        self,
        user: str,
        /,
        channel: str,
        text: str,
        thread_ts: str | None = None,
        files: Iterable[tuple[str, bytes | str]] = (),
        *,
        replica: int | None = None,
        **extra: Any,
    ) -> Delivery:
        """Post wire text, with files as (name, content). The result's `message` is what was posted.

        `extra` are more fields of the payload, such as `attachments`, `blocks` or `bot_id`.
        """
        self._look(user, channel).members.add(user)
        attached = tuple(
            self.add_file(name, content.encode() if isinstance(content, str) else content) for name, content in files
        )
        for file in attached:
            file.withheld = self.people[user].external
        message = self.post(channel, user, thread_ts, text=text, blocks=[], options={}, files=attached, extra=extra)
        return await self._gateway.deliver(self._gateway.message_event(message), replica)

    async def click(
        self,
        user: str,
        on: Message | View,
        label: str,
        *,
        index: int = 0,
        values: Mapping[str, Any] | None = None,
        replica: int | None = None,
    ) -> Delivery:
        """Click a button as this snapshot shows it. `index` picks among buttons with the same label.

        `values` are what the person has put in a view's fields, by block id.
        """
        found = [(block_id, button) for text, block_id, button in on.controls if text == label]
        if index >= len(found):
            raise LookupError(f"No button {label!r} among {on.buttons} under:\n{on.shown}")
        block_id, button = found[index]
        if (on.user if isinstance(on, View) else on.only_for) not in (user, None):
            raise PermissionError(f"That is not shown to {self.people[user].name}.")
        action = {**button, "block_id": block_id, "action_ts": self.next_ts()}
        body = self._interaction("block_actions", user) | {"actions": [action]}
        if isinstance(on, View):
            body["container"] = {"type": "view", "view_id": on.id}
            body["view"] = self.wire_view(on, fill(on, values or {})[0])
        else:
            payload = self.wire_message(on)
            body["channel"] = {"id": on.channel, "name": self._look(user, on.channel).name}
            body["response_url"] = self._chat.response_url(user, on.channel, on)
            body["container"] = {
                "type": "message",
                "message_ts": on.ts,
                "channel_id": on.channel,
                "is_ephemeral": bool(on.only_for),
                **({"thread_ts": payload["thread_ts"]} if "thread_ts" in payload else {}),
            }
            if not on.only_for:  # Slack keeps no copy of an ephemeral message to send back.
                body["message"] = payload
        return await self._gateway.deliver(Delivery("interactive", body), replica)

    async def submit(
        self, user: str, values: Mapping[str, Any] | None = None, *, replica: int | None = None
    ) -> Delivery:
        """Submit the open modal. Fields go by label or block id, and the rest keep their initial values."""
        view = self.modal(user)
        if not view or "submit" not in view.source:
            raise LookupError(f"{self.people[user].name} has no form open.")
        ids = {block["block_id"]: block["block_id"] for block in view.blocks}
        ids |= {label: block["block_id"] for label, block in view.inputs.items()}
        if unknown := set(values or ()) - set(ids):
            raise LookupError(f"No field {unknown.pop()!r} among {list(view.inputs)}.")
        state, errors = fill(view, {ids[label]: value for label, value in (values or {}).items()})
        self.views[user, "modal"] = replace(view, block_errors=errors)
        self.changed()
        if errors:
            return Delivery()
        body = self._interaction("view_submission", user) | {"view": self.wire_view(view, state)}
        delivery = Delivery("interactive", body, on_ack=lambda ack: self._views.settle(view, ack))
        return await self._gateway.deliver(delivery, replica)

    async def close_modal(self, user: str, *, replica: int | None = None) -> Delivery:
        view = self.views.pop((user, "modal"), None)
        self.changed()
        if not view or not view.source.get("notify_on_close"):
            return Delivery()
        body = self._interaction("view_closed", user) | {"view": self.wire_view(view), "is_cleared": False}
        return await self._gateway.deliver(Delivery("interactive", body), replica)

    async def open_home(self, user: str, *, replica: int | None = None) -> Delivery:
        event: Json = {"type": "app_home_opened", "user": user, "channel": self.dm(user), "tab": "home"}
        if view := self.home(user):
            event["view"] = self.wire_view(view)
        return await self._gateway.deliver(self._gateway.event("app_home_opened", event), replica)

    async def redeliver(self, delivery: Delivery, *, replica: int | None = None) -> Delivery:
        return await self._gateway.attempt(delivery.again(), replica)

    def _interaction(self, kind: str, user: str) -> Json:
        if not self.interactive:
            raise PermissionError("The manifest does not switch interactivity on.")
        handle = self.people[user].handle
        return {
            "type": kind,
            "team": {"id": self.team_id, "domain": "sandbox"},
            "user": {"id": user, "username": handle, "name": handle, "team_id": self.team_of(user)},
            "api_app_id": self.app_id,
            "enterprise": None,
            "is_enterprise_install": False,
            "trigger_id": self._views.trigger(user),
        }
