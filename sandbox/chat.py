"""Everything that makes the app's messages: chat.*, response URLs and file shares."""

import secrets
import time
from dataclasses import dataclass

from .blockkit import checked_blocks, length
from .gateway import Gateway
from .loopback import Json
from .records import Channel, File, Message, SlackError
from .workspace import Workspace


def flag(value: object) -> bool:
    return value in (True, "true", "1")


def _content(arguments: Json, files: tuple[File, ...] = ()) -> Json:
    text = str(arguments.get("text") or "")
    blocks = checked_blocks(arguments.get("blocks") or [])
    if not (text or blocks or files):
        raise SlackError("no_text")
    switches = ("link_names", "mrkdwn", "unfurl_links", "unfurl_media")
    options: Json = {name: flag(arguments[name]) for name in switches if name in arguments}
    options["parse"] = arguments.get("parse")
    return {"text": text[:40_000], "blocks": blocks, "options": options, "files": files}


@dataclass
class _Response:
    user: str
    channel: str
    clicked: Message | None
    issued: float
    uses: int = 0


class Chat:
    def __init__(self, workspace: Workspace, gateway: Gateway) -> None:
        self._workspace, self._gateway = workspace, gateway
        self._responses: dict[str, _Response] = {}

    def visible(self, id: str) -> Channel:
        workspace = self._workspace
        if id.startswith("D") and id[1:] in workspace.people:
            workspace.dm(id[1:])
        channel = workspace.channels.get(id)
        if not channel or not workspace.can_see(workspace.bot_user_id, channel):
            raise SlackError("channel_not_found")
        return channel

    def destination(self, target: str) -> Channel:
        workspace = self._workspace
        if target in workspace.people:
            return self.visible(workspace.dm(target))
        if target not in workspace.channels:
            named = (c.id for c in workspace.channels.values() if c.name == target.removeprefix("#"))
            target = next(named, target)
        return self.visible(target)

    def _writable(self, target: str) -> Channel:
        workspace = self._workspace
        channel = self.destination(target)
        if channel.archived:
            raise SlackError("is_archived")
        if workspace.bot_user_id not in channel.members:
            if "chat:write.public" not in workspace.scopes:
                raise SlackError("not_in_channel")
            workspace.need("chat:write.public")
        return channel

    def _post(
        self, channel: str, arguments: Json, only_for: str | None = None, files: tuple[File, ...] = ()
    ) -> Message:
        bot, thread_ts = self._workspace.bot_user_id, arguments.get("thread_ts")
        message = self._workspace.post(channel, bot, thread_ts, only_for=only_for, **_content(arguments, files))
        if (echo := self._gateway.message_event(message)).kind:
            self._gateway.spawn(self._gateway.deliver(echo))
        return message

    def _answer(self, message: Message) -> Json:
        return {
            "channel": message.channel,
            "ts": message.ts,
            "message": self._workspace.wire_message(message),
        }

    def post_message(self, arguments: Json) -> Json:
        return self._answer(self._post(self._writable(arguments["channel"]).id, arguments))

    def post_ephemeral(self, arguments: Json) -> Json:
        channel = self._writable(arguments["channel"])
        if arguments["user"] not in channel.members:
            raise SlackError("user_not_in_channel")
        return {"message_ts": self._post(channel.id, arguments, arguments["user"]).ts}

    def update(self, arguments: Json) -> Json:
        message = self._workspace.find(self.visible(arguments["channel"]).id, arguments["ts"])
        if not message:
            raise SlackError("message_not_found")
        if message.user != self._workspace.bot_user_id:
            raise SlackError("cant_update_message")
        if length(str(arguments.get("text", ""))) > 4000:
            raise SlackError("msg_too_long")
        return self._answer(self._edit(message, {"text": message.text, **arguments}))

    def _edit(self, message: Message, arguments: Json) -> Message:
        # An edit cannot change whether links unfurl, and resets the other options.
        kept = {name: message.options.get(name, True) for name in ("unfurl_links", "unfurl_media")}
        return self._workspace.edit(message, **_content(arguments | kept, message.files))

    def response_url(self, user: str, channel: str, clicked: Message | None = None) -> str:
        id = secrets.token_hex(12)
        self._responses[id] = _Response(user, channel, clicked, time.monotonic())
        return f"{self._workspace.url}respond/{id}"

    def use_response_url(self, arguments: Json) -> Json:
        response = self._responses.get(arguments["id"])
        if not response or time.monotonic() - response.issued >= self._workspace.response_url_seconds:
            raise SlackError("expired_url")
        if response.uses >= 5:
            raise SlackError("used_url")
        response.uses += 1
        clicked = response.clicked
        if clicked and flag(arguments.get("delete_original")):
            self._workspace.delete(clicked)
        elif clicked and flag(arguments.get("replace_original", True)):
            current = self._workspace.find(clicked.channel, clicked.ts, clicked.only_for)
            if not current:
                raise SlackError("message_not_found")
            self._edit(current, arguments)
        else:
            self.respond(response.user, response.channel, arguments)
        return {}

    def respond(self, user: str, channel: str, arguments: Json) -> None:
        """Answer a command or a click, which needs no membership."""
        self._post(channel, arguments, None if arguments.get("response_type") == "in_channel" else user)

    def start_upload(self, arguments: Json) -> Json:
        if not str(arguments["length"]).isdecimal() or not int(arguments["length"]):
            raise SlackError("invalid_arguments", "length must be above zero")
        file = self._workspace.add_file(arguments["filename"])
        return {"file_id": file.id, "upload_url": file.url}

    def complete_upload(self, arguments: Json) -> Json:
        workspace = self._workspace
        found = (workspace.files.get(entry["id"]) for entry in arguments["files"])
        files = tuple(file for file in found if file and file.content is not None and not file.complete)
        if len(files) != len(arguments["files"]):
            raise SlackError("file_not_found")
        if "channel_id" in arguments:
            channel = self.visible(arguments["channel_id"])
            if workspace.bot_user_id not in channel.members:
                raise SlackError("not_in_channel")
            comment = arguments.get("initial_comment")
            shared = {**arguments, "text": comment, "blocks": None if comment else arguments.get("blocks")}
            self._post(channel.id, shared, files=files)
        for file in files:
            file.complete = True
        return {"files": [file.wire() for file in files]}
