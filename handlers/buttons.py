"""Clicks. An action id and its value are a promise: cards posted by earlier releases still carry them."""

import re
from collections.abc import Callable

from slack_bolt.async_app import AsyncAck

from ..agent import decisions, reviewing, staffing
from ..agent.errors import Refused
from ..agent.events import Event
from ..agent.scope import Scope
from ..agent.state import Run, Wait
from ..cards import modals
from ..cards.blocks import Block, Ref, notice
from ..cards.waits import buttoned_choices
from ..store.outbox import Posted
from . import home, intake, votes
from .desk import App, Desk, explain
from .slack import Json, SlackFailure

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
        await desk.in_time(_click(desk, body))
        await ack()

    app.action(re.compile(".*"))(on_click)


async def _click(desk: Desk, body: Json) -> None:
    user, action = body["user"]["id"], body["actions"][0]
    name, value = action["action_id"], action.get("value", "")
    problem, ref = "", None
    try:
        if name.startswith("home_"):
            await home.publish(desk, user, start=int(value))
            return
        if name == "open_form":
            await intake.open_form(desk, user, body["trigger_id"], *intake.from_place(desk, value))
            return
        ref = _ref(value)
        async with votes.acting(desk, ref, user, name) as scope:
            await _act(desk, scope, name, ref, body)
    except Exception as error:
        problem = explain(error)
    desk.spawn(_follow_up(desk, body, ref, problem))


def _ref(value: str) -> Ref:
    try:
        return Ref.parse(value)
    except ValueError:
        raise Refused("I do not know that button.") from None


async def _act(desk: Desk, scope: Scope, name: str, ref: Ref, body: Json) -> None:
    user = body["user"]["id"]
    if name in ("approve", "run_again"):
        person = await votes.voter(desk, user)
        await reviewing.decide(
            scope, ref.wait, ref.revision, user, lambda r, w, ok: decisions.approve(r, w, person, ok)
        )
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
    else:
        await desk.slack.call("views.open", trigger_id=body["trigger_id"], view=await _modal(scope, name, ref, user))


async def _modal(scope: Scope, name: str, ref: Ref, user: str) -> Block:
    run = scope.run
    if name == "show_all":
        return await _in_full(scope, ref, user, 0)
    if name == "instruct":
        votes.require_requester(scope, user)
        return modals.instruct(run)
    wait = await votes.decidable(scope, ref, user)
    if name == "edit":
        schema = (await scope.resolve(run.calls[wait.call])).parameters.schema
        return modals.edit(run, wait, modals.edit_form(run, wait, schema))
    if build := {"reject": modals.reject, "send_back": modals.send_back, "answer": modals.answer}.get(name):
        return build(run, wait)
    raise Refused("I do not know that button.")


async def _in_full(scope: Scope, ref: Ref, user: str, page: int) -> Block:
    wait = decisions.current(scope.run, ref.wait, ref.revision)
    # An answer under review is not the requester's to read yet.
    involved = user in wait.voters or (user == scope.run.requester and not wait.review)
    if not involved and not await staffing.listed(scope, wait, user):
        raise Refused("Only the people who may decide this can read all of it.")
    return modals.everything(scope.run, wait, page)


async def _follow_up(desk: Desk, body: Json, ref: Ref | None, problem: str) -> None:
    """After the acknowledgement: tell the person of any problem, and tidy what they clicked on."""
    user, container = body["user"]["id"], body.get("container", {})
    channel = body.get("channel", {}).get("id")
    if body.get("view", {}).get("type") == "home":
        await home.publish(desk, user, banner=problem)
    elif problem and "view" in body:
        await desk.slack.call("views.update", view_id=body["view"]["id"], view=modals.told(problem))
    elif problem:
        thread = body.get("message", {}).get("thread_ts") or container.get("thread_ts")
        try:
            await desk.slack.whisper(channel, user, notice(problem), thread)
        except SlackFailure:
            await desk.slack.respond(body["response_url"], notice(problem))
    if ref and channel and (clicked := body.get("message")):
        posted = Posted(channel=channel, ts=clicked["ts"], thread=clicked.get("thread_ts"))
        await desk.outbox.adopt(ref.run, f"card:{ref.wait}" if ref.wait else "status", posted)
