"""The slash command."""

import re

from slack_bolt.async_app import AsyncAck

from ..agent.core.events import Origin
from ..cards.inbox.overview import MOST_WAITS, status_list
from ..cards.kit import text as t
from ..cards.kit.blocks import Message, notice
from ..cards.run.notices import not_cancelled
from ..slack_api.backend import App, Backend
from ..slack_api.inbox import overview
from ..slack_api.web_client import Json
from . import away, own_token
from .admin import command as admin_command
from .shared import start_run, typed_text
from .shared.refusals import explain

_SLOW = "I am slow just now, so your request has not counted yet. If nothing appears, send it again."


def register(app: App, backend: Backend) -> None:
    async def on_command(ack: AsyncAck, body: Json) -> None:
        task = await backend.in_time(_answer(backend, body))

        async def respond_late() -> None:
            if late := await task:
                await backend.slack.respond(body["response_url"], late)

        if not task.done():
            backend.spawn(respond_late())
        # Slack never sends a command again, so a silent acknowledgement has to mean that the run is stored.
        reply = task.result() if task.done() else notice(_SLOW)
        await (ack(text=reply.text, blocks=reply.blocks) if reply else ack())

    # The app has one command, under whatever name its manifest gives it.
    app.command(re.compile(".*"))(on_command)


async def _answer(backend: Backend, body: Json) -> Message | None:
    try:
        return await _handle(backend, body)
    except Exception as error:
        return notice(explain(error, "request"))


async def _handle(backend: Backend, body: Json) -> Message | None:
    user, wire = body["user_id"], body.get("text") or ""
    if admin_command.is_meant(backend, wire):
        return await admin_command.answer(backend, body)
    await admin_command.refuse_if_mistyped(backend, user, wire)
    if receipt := await away.command(backend, user, wire) or await own_token.command(backend, user, wire):
        return receipt
    text = await start_run.text_of(backend, wire)
    match typed_text.keyword(text):
        case "help":
            return start_run.help_message(backend, body["command"])
        case "status":
            return status_list(await overview(backend, user, MOST_WAITS))
        case None:
            pass
    if typed_text.means_cancel(text) and not start_run.named(backend, text):
        return not_cancelled(None, backend.command)
    # We cannot post in a DM between two people, and a user id stands for that user's DM with us.
    direct = body["channel_id"].startswith("D")
    origin = Origin(channel=user if direct else body["channel_id"], direct=direct)
    callee, request = start_run.choose(backend, text)
    if start_run.needs_form(callee):
        await start_run.open_form(backend, user, body["trigger_id"], callee, origin, request)
        return None
    await start_run.start(backend, user, callee, request, origin, f"command:{body['trigger_id']}")
    us = t.user(backend.slack.identity["user_id"])
    return notice(f"Started. You can follow it in your DM with {us}.") if direct else None
