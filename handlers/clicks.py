"""Listens for clicks. Each is acknowledged only once it is stored, or once the person has been told that it is not."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from slack_bolt.async_app import AsyncAck

from ..agent.core.errors import Refused
from ..agent.runtime import acts
from ..cards import modals
from ..cards.batch import chooser
from ..cards.batch.chooser import Picks
from ..cards.kit.blocks import notice
from ..cards.kit.refs import Ref
from ..slack_api.backend import App, Backend
from ..slack_api.web_client import Json, SlackFailure
from ..store.slack.outbox import Card, Posted
from . import actions, home_tab
from .shared.forms import form_of, open_modal
from .shared.refusals import explain

T = TypeVar("T")
SLOW = "Your click has not counted yet, because I am slow just now. If nothing changes, click again."
# The part of Slack's three seconds that is left for sending `SLOW`.
SLOW_SECONDS = 0.5


def register(app: App, backend: Backend) -> None:
    async def on_click(ack: AsyncAck, body: Json) -> None:
        task = await backend.in_time(_click(backend, body))
        if not task.done():
            task = backend.spawn(_whisper(backend, body, SLOW))
            await asyncio.wait([task], timeout=SLOW_SECONDS)
        # Without an acknowledgement, Slack shows a warning of its own beside the button.
        if task.done() and task.exception() is None:
            await ack()

    app.action(re.compile(".*"))(on_click)


async def _click(backend: Backend, body: Json) -> None:
    name, value = body["actions"][0]["action_id"], body["actions"][0].get("value", "")
    (action, number), ref = actions.named(name), None
    try:
        if action.alone:
            await action.alone(backend, body)
        elif action.click or action.opens:
            await _on_run(backend, name, action, number, ref := _ref(value), body)
        else:
            raise Refused(actions.UNKNOWN_BUTTON)
    except Exception as error:
        await _refuse(backend, body, explain(error))
    finally:
        # Record the clicked message as a card or status message of its run, in case the record of its posting was lost.
        # A message with Reply is neither.
        if ref and name != "reply" and "channel" in body and (clicked := body.get("message")):
            posted = Posted(channel=body["channel"]["id"], ts=clicked["ts"], thread=_thread_of(body))
            backend.spawn(backend.outbox.adopt(ref.run, _name_of(clicked, ref), posted))


def _name_of(message: Json, clicked: Ref) -> str:
    """What a clicked message is recorded as. On a batch's card, the button that opens the list names every wait."""
    buttons = [button for block in message["blocks"] if block["type"] == "actions" for button in block["elements"]]
    ref = next((Ref.parse(button["value"]) for button in buttons if button["action_id"] == "pick"), clicked)
    return str(Card(ref.items or (ref.wait,), ref.like)) if ref.wait else "status"


def _ref(value: str) -> Ref:
    try:
        return Ref.parse(value)
    except ValueError:
        raise Refused(actions.UNKNOWN_BUTTON) from None


async def _on_run(backend: Backend, name: str, action: actions.Action, number: int, ref: Ref, body: Json) -> None:
    user, form = body["user"]["id"], form_of(body)

    async def done(work: Callable[[actions.On], Awaitable[T]]) -> T:
        bound = await backend.open(ref.run)
        async with acts.attempt(bound.journal, user, name, ref.wait):
            return await work(actions.On(backend, bound, ref, user, form, number))

    if action.opens and form:
        view, picks = await done(action.opens), Picks.of(form)
        view = chooser.within(view, picks) if picks and not action.is_list else view
        await backend.slack.call("views.update", view_id=form["id"], view=view)
    elif action.opens:
        await open_modal(backend, body["trigger_id"], done(action.opens))
    elif action.click:
        remark = await done(action.click)
        if home_tab.is_home(body):
            backend.spawn(home_tab.clicked(backend, body))
        elif remark:
            backend.spawn(_whisper(backend, body, remark))


async def _refuse(backend: Backend, body: Json, problem: str) -> None:
    """Tell the person where they are looking."""
    if home_tab.is_home(body):
        await home_tab.refused(backend, body, problem)
    elif form := form_of(body):
        view = chooser.with_banner(form, f"⚠️ {problem}") if Picks.of(form) else modals.told(problem)
        await backend.slack.call("views.update", view_id=form["id"], view=view)
    else:
        await _whisper(backend, body, problem)


def _thread_of(body: Json) -> str | None:
    """The thread that the clicked message is a reply in. A message that has replies names itself as its thread."""
    message, container = body.get("message", {}), body.get("container", {})
    thread = message.get("thread_ts") or container.get("thread_ts")
    return None if thread == (message.get("ts") or container.get("message_ts")) else thread


async def _whisper(backend: Backend, body: Json, text: str) -> None:
    """Tell only the person who clicked. This needs no store, so it works when the store is what failed."""
    user = body["user"]["id"]
    if "channel" not in body:
        await backend.slack.post(user, notice(text))
        return
    try:
        await backend.slack.whisper(body["channel"]["id"], user, notice(text), _thread_of(body))
    except SlackFailure:
        await backend.slack.respond(body["response_url"], notice(text))
