"""Clicks. An action id and its value are a promise: cards posted by earlier releases still carry them.

A click is acknowledged only once it is stored, or once the person has been told that it is not.
"""

import asyncio
import re
from collections.abc import Callable

from slack_bolt.async_app import AsyncAck

from ..agent.core import clock, decisions, voting
from ..agent.core.errors import Refused
from ..agent.core.events import Event
from ..agent.core.state import Run, Wait
from ..agent.core.views import MaskedRun, MaskedWait
from ..agent.runtime import acts
from ..agent.runtime.bound_run import BoundRun
from ..cards import modals
from ..cards.batch import chooser
from ..cards.batch.chooser import Picks
from ..cards.kit.blocks import Block, notice
from ..cards.kit.refs import Ref
from ..cards.kit.schema_form import choices
from ..slack_api.backend import App, Backend
from ..slack_api.web_client import Json, SlackFailure
from ..store.slack.outbox import Card, Posted
from . import home_tab
from .shared import acting, batches, start_run
from .shared.acting import held, is_reviewer, require_reader
from .shared.refusals import explain
from .shared.start_run import open_modal

SLOW = "Your click has not counted yet, because I am slow just now. If nothing changes, click again."
# What is left of Slack's three seconds in which to say so.
SLOW_SECONDS = 0.5

_FORMS = ("show_all", "instruct", "edit", "reject", "send_back", "answer", "reject_all", "pick", "query", "reply")
_TICKS = {"tick_page": True, "untick_page": False}
# Buttons that only redraw the form that they are in.
_TURNS = ("page_", "pick_", *_TICKS)
_CONTROLS: dict[str, Callable[[Run, str], list[Event]]] = {"cancel": decisions.cancel, "retry": decisions.retry}
_DOUBTS: dict[str, Callable[[Run, Wait, str, bool], list[Event]]] = {
    "it_ran": decisions.it_ran,
    "give_up": decisions.reject,
}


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
    user, action = body["user"]["id"], body["actions"][0]
    name, value = action["action_id"], action.get("value", "")
    ref = None
    try:
        if name == chooser.TICK:
            # The form holds its ticks until it is submitted.
            return
        if name.startswith("home_"):
            backend.spawn(home_tab.publish(backend, user, start=int(value)))
        elif name == "open_form":
            await start_run.open_form(backend, user, body["trigger_id"], *start_run.from_place(backend, value))
        else:
            await _on_run(backend, name, ref := _ref(value), body)
    except Exception as error:
        await _refuse(backend, body, explain(error))
    finally:
        # A message with Reply is about a wait, but is no copy of its card.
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
        raise Refused("I do not know that button.") from None


async def _on_run(backend: Backend, name: str, ref: Ref, body: Json) -> None:
    user, form = body["user"]["id"], _form_of(body)
    if form and (name in _FORMS or name.startswith(_TURNS)):
        view = await _modal(backend, name, ref, user, Picks.of(form))
        await backend.slack.call("views.update", view_id=form["id"], view=view)
    elif name in _FORMS:
        await open_modal(backend, body["trigger_id"], _modal(backend, name, ref, user))
    else:
        async with acting.acting(backend, ref, user, name) as bound:
            remark = await _decide(backend, bound, name, ref, user)
        if home_tab.is_home(body):
            backend.spawn(home_tab.clicked(backend, body))
        elif remark:
            backend.spawn(_whisper(backend, body, remark))


def _form_of(body: Json) -> Json | None:
    """The modal that a click was in, if it was in one."""
    return None if home_tab.is_home(body) else body.get("view")


async def _decide(backend: Backend, bound: BoundRun, name: str, ref: Ref, user: str) -> str | None:
    """Gives mrkdwn for the person if only a part of their click counted."""
    if name in ("approve_all", "allow_more"):
        waits = ref.items or (ref.wait,)
        return await batches.approve(backend, bound, ref, user, waits, standing=name == "allow_more")
    if name in ("approve", "run_again"):
        await acts.approve(bound, ref.wait, ref.revision, await acting.voter(backend, user))
    elif name in _DOUBTS:
        await acts.decide(bound, ref.wait, ref.revision, user, lambda r, w, ok: _DOUBTS[name](r, w, user, ok))
    elif name == "stop_allowing":
        await _stop_allowing(bound, ref, user)
    elif name == "pause":
        voting.require_pauser(bound.run, user, await acts.may_pause(bound, user))
        await bound.journal.commit(lambda run, now: decisions.pause(run, by=user))
    elif name == "resume":
        await bound.journal.commit(lambda run, now: _resumed(run, user))
    elif name in _CONTROLS:
        voting.require_requester(bound.run, user)
        await bound.journal.commit(lambda run, now: _CONTROLS[name](run, user))
    elif name == "clean_up":
        voting.require_requester_or_approver(bound.run, user)
        await bound.journal.commit(lambda run, now: decisions.clean_up(run, user))
    elif name.startswith("choose_"):
        schema = decisions.current(bound.run, ref.wait).answer_schema or {}
        await acts.answer(bound, ref.wait, user, choices(schema)[int(name.removeprefix("choose_"))][1])
    else:
        raise Refused("I do not know that button.")
    return None


def _resumed(run: Run, user: str) -> list[Event]:
    voting.require_resumer(run, user)
    return decisions.resume(run, user)


async def _stop_allowing(bound: BoundRun, ref: Ref, user: str) -> None:
    """On a batch's card, standing votes may have been given with more than one call."""
    holding = {given.wait for given in bound.run.standing if given.holds(clock.now())}
    for number in sorted(holding.intersection(ref.items)) or [ref.wait]:
        await acts.stop_allowing(bound, number, user)


async def _modal(backend: Backend, name: str, ref: Ref, user: str, picks: Picks | None = None) -> Block:
    """`picks` is given for a click in a batch's list, or in a form that was opened from it."""
    kind, _, page = name.rpartition("_")
    async with acting.acting(backend, ref, user, name) as bound:
        if name in ("pick", *_TICKS):
            return await batches.chooser(bound, picks or Picks(ref), user, tick=_TICKS.get(name))
        if kind == "pick":
            return await batches.chooser(bound, (picks or Picks(ref))._replace(page=int(page)), user)
        if name == "show_all" or kind == "page":
            view = await _in_full(bound, ref, user, int(page) if kind == "page" else 0)
        else:
            view = await _form(bound, name, ref, user)
    return chooser.within(view, picks) if picks else view


async def _form(bound: BoundRun, name: str, ref: Ref, user: str) -> Block:
    if name == "instruct":
        voting.require_requester(bound.run, user)
        return modals.instruct(MaskedRun(bound.run))
    if name == "reply":
        return acting.form(bound.run, ref, user)
    if name == "reject_all":
        return modals.reject_all(await batches.decidable(bound, ref, user), ref)
    if name == "query":
        return modals.query(await batches.decidable(bound, ref._replace(items=ref.items or (ref.wait,)), user), ref)
    wait = await acting.decidable(bound, ref, user)
    shown = MaskedWait(bound.run, wait)
    if name == "edit":
        return modals.edit(shown, await acting.edit_form(bound, wait))
    return {"reject": modals.reject, "send_back": modals.send_back, "answer": modals.answer}[name](shown)


async def _in_full(bound: BoundRun, ref: Ref, user: str, page: int) -> Block:
    [(run, wait)] = await held(bound, [ref.wait])
    if wait.open:
        decisions.current(run, wait.id, ref.revision)
    # The requester and the voters may read it whatever a slow or failing look-up would say.
    known = user in wait.voters or (user == run.requester and wait.kind != "review")
    await require_reader(bound, run, wait, user, not known and await is_reviewer(bound, run, wait, user))
    return modals.everything(MaskedWait(run, wait), page)


async def _refuse(backend: Backend, body: Json, problem: str) -> None:
    """Tell the person where they are looking."""
    if home_tab.is_home(body):
        await home_tab.refused(backend, body, problem)
    elif form := _form_of(body):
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
    """Needs no store, so it works when that is what failed."""
    user = body["user"]["id"]
    if "channel" not in body:
        await backend.slack.post(user, notice(text))
        return
    try:
        await backend.slack.whisper(body["channel"]["id"], user, notice(text), _thread_of(body))
    except SlackFailure:
        await backend.slack.respond(body["response_url"], notice(text))
