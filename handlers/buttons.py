"""Clicks. An action id and its value are a promise: cards posted by earlier releases still carry them.

A click is acknowledged only once it is stored, or once the person has been told that it is not.
"""

import asyncio
import re
from collections.abc import Callable

from slack_bolt.async_app import AsyncAck

from ..agent import decisions, reviewing, staffing
from ..agent.errors import Refused
from ..agent.events import Event
from ..agent.scope import Scope
from ..agent.state import Run, Wait
from ..cards import lists, modals
from ..cards.blocks import Block, Ref, notice
from ..cards.waits import buttoned_choices
from ..store.outbox import Posted
from . import home, intake, votes
from .desk import App, Desk, explain
from .slack import Json, SlackFailure

SLOW = "Your click has not counted yet, because I am slow just now. If nothing changes, click again."
# What is left of Slack's three seconds in which to say so.
SLOW_SECONDS = 0.5

_CONTROLS: dict[str, Callable[[Run, str], list[Event]]] = {
    "pause": lambda run, user: decisions.pause(run),
    "resume": decisions.resume,
    "cancel": decisions.cancel,
    "retry": decisions.retry,
}
_DOUBTS: dict[str, Callable[[Run, Wait, str, bool], list[Event]]] = {
    "it_ran": decisions.it_ran,
    "give_up": decisions.reject,
}


def register(app: App, desk: Desk) -> None:
    async def on_click(ack: AsyncAck, body: Json) -> None:
        task = await desk.in_time(_click(desk, body))
        if not task.done():
            task = desk.spawn(_whisper(desk, body, SLOW))
            await asyncio.wait([task], timeout=SLOW_SECONDS)
        # Without an acknowledgement, Slack shows a warning of its own beside the button.
        if task.done() and task.exception() is None:
            await ack()

    app.action(re.compile(".*"))(on_click)


async def _click(desk: Desk, body: Json) -> None:
    user, action = body["user"]["id"], body["actions"][0]
    name, value = action["action_id"], action.get("value", "")
    ref = None
    try:
        if name.startswith("home_"):
            desk.spawn(home.publish(desk, user, start=int(value)))
        elif name == "open_form":
            await intake.open_form(desk, user, body["trigger_id"], *intake.from_place(desk, value))
        else:
            ref = _ref(value)
            async with votes.acting(desk, ref, user, name) as scope:
                decided = await _act(desk, scope, name, ref, body)
            if decided and (start := home.page_of(body)) is not None:
                desk.spawn(home.publish(desk, user, start=start, banner=lists.receipt(scope.run, ref.wait, name)))
    except Exception as error:
        await _refuse(desk, body, explain(error))
    finally:
        if ref and "channel" in body and (clicked := body.get("message")):
            posted = Posted(channel=body["channel"]["id"], ts=clicked["ts"], thread=clicked.get("thread_ts"))
            desk.spawn(desk.outbox.adopt(ref.run, f"card:{ref.wait}" if ref.wait else "status", posted))


def _ref(value: str) -> Ref:
    try:
        return Ref.parse(value)
    except ValueError:
        raise Refused("I do not know that button.") from None


async def _act(desk: Desk, scope: Scope, name: str, ref: Ref, body: Json) -> bool:
    """False if the click only opened something."""
    user = body["user"]["id"]
    if name in ("approve", "run_again"):
        await reviewing.approve(scope, ref.wait, ref.revision, await votes.voter(desk, user))
    elif name in _DOUBTS:
        await reviewing.decide(scope, ref.wait, ref.revision, user, lambda r, w, ok: _DOUBTS[name](r, w, user, ok))
    elif name in _CONTROLS:
        votes.require_requester(scope, user)
        await scope.journal.commit(lambda run, now: _CONTROLS[name](run, user))
    elif name.startswith("choose_"):
        _, choice = buttoned_choices(decisions.current(scope.run, ref.wait))[int(name.removeprefix("choose_"))]
        await reviewing.answer(scope, ref.wait, user, choice)
    elif name.startswith("page_"):
        view = await _in_full(scope, ref, user, int(name.removeprefix("page_")))
        await desk.slack.call("views.update", view_id=body["view"]["id"], view=view)
        return False
    else:
        await desk.slack.call("views.open", trigger_id=body["trigger_id"], view=await _modal(scope, name, ref, user))
        return False
    return True


async def _modal(scope: Scope, name: str, ref: Ref, user: str) -> Block:
    run = scope.run
    if name == "show_all":
        return await _in_full(scope, ref, user, 0)
    if name == "instruct":
        votes.require_requester(scope, user)
        return modals.instruct(run)
    wait = await votes.decidable(scope, ref, user)
    if name == "edit":
        return modals.edit(run, wait, await votes.edit_form(scope, wait))
    if build := {"reject": modals.reject, "send_back": modals.send_back, "answer": modals.answer}.get(name):
        return build(run, wait)
    raise Refused("I do not know that button.")


async def _in_full(scope: Scope, ref: Ref, user: str, page: int) -> Block:
    wait = decisions.current(scope.run, ref.wait, ref.revision)
    if user == scope.run.requester and wait.review:
        # An answer under review is not the requester's to read yet.
        await votes.decidable(scope, ref, user)
    elif user not in (scope.run.requester, *wait.voters) and not await staffing.listed(scope, wait, user):
        raise Refused("Only the requester and the reviewers can read all of this.")
    return modals.everything(scope.run, wait, page)


async def _refuse(desk: Desk, body: Json, problem: str) -> None:
    """Tell the person where they are looking."""
    if (start := home.page_of(body)) is not None:
        await home.publish(desk, body["user"]["id"], start=start, banner=f"⚠️ {problem}")
    elif "view" in body:
        await desk.slack.call("views.update", view_id=body["view"]["id"], view=modals.told(problem))
    else:
        await _whisper(desk, body, problem)


async def _whisper(desk: Desk, body: Json, text: str) -> None:
    """Needs no store, so it works when that is what failed."""
    user = body["user"]["id"]
    if "channel" not in body:
        await desk.slack.post(user, notice(text))
        return
    thread = body.get("message", {}).get("thread_ts") or body.get("container", {}).get("thread_ts")
    try:
        await desk.slack.whisper(body["channel"]["id"], user, notice(text), thread)
    except SlackFailure:
        await desk.slack.respond(body["response_url"], notice(text))
