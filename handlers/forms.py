"""Submitted modals. One closes only once what it held is stored."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, field

from slack_bolt.async_app import AsyncAck

from ..agent.core import decisions, voting
from ..agent.core.errors import Invalid, Transient
from ..agent.core.views import MaskedRun
from ..agent.runtime import acts
from ..agent.runtime.bound_run import BoundRun
from ..cards import modals
from ..cards.batch import chooser
from ..cards.batch.chooser import Picks
from ..cards.kit import text as t
from ..cards.kit.blocks import Block, notice, quote
from ..cards.kit.refs import Ref
from ..cards.kit.schema_form import NEEDS_A_VALUE, WHOLE, Form
from ..slack_api.backend import App, Backend
from ..slack_api.web_client import Json, SlackFailure
from ..store.redis.connection import Unavailable
from . import home_tab
from .shared import acting, batches, start_run
from .shared.refusals import explain

SLOW = "This has not counted yet, because I am slow just now. If nothing changes, send it again."


@dataclass(frozen=True)
class _Outcome:
    taken: bool = True
    # What to tell the person, as mrkdwn.
    text: str = ""
    # With these beside its fields, the form stays open and keeps what was typed.
    errors: dict[str, str] = field(default_factory=dict[str, str])
    # What takes the form's place, if that is more than `text`.
    view: Block | None = None


def register(app: App, backend: Backend) -> None:
    async def on_submit(ack: AsyncAck, body: Json) -> None:
        task = await backend.in_time(_submit(backend, body))
        if not task.done():
            backend.spawn(_tell_late(backend, body, task))
        outcome = task.result() if task.done() else _worth_another_try(body["view"], SLOW)
        if outcome.errors:
            await ack(response_action="errors", errors=outcome.errors)
        elif outcome.view or outcome.text:
            await ack(response_action="update", view=outcome.view or modals.told(outcome.text, done=outcome.taken))
        else:
            await ack()

    app.view(re.compile(".*"))(on_submit)


def _worth_another_try(view: Json, problem: str) -> _Outcome:
    if view["callback_id"] == "pick":
        # Slack shows errors only beside input blocks, and the list has none.
        return _Outcome(False, problem, view=chooser.with_banner(view, f"⚠️ {problem}"))
    return _Outcome(False, problem, dict.fromkeys(list(view["state"]["values"])[:1], problem))


async def _tell_late(backend: Backend, body: Json, task: asyncio.Task[_Outcome]) -> None:
    outcome = await task
    if not outcome.taken:
        typed = quote(_typed(body["view"]), modals.PIECE_CHARS)
        await backend.slack.post(body["user"]["id"], notice(f"Your form was not taken. {outcome.text}", *typed))
        return
    # They may have closed it by now.
    with contextlib.suppress(SlackFailure):
        view = outcome.view or modals.told(outcome.text or "That has gone through.", done=True)
        await backend.slack.call("views.update", view_id=body["view"]["id"], view=view)


async def _submit(backend: Backend, body: Json) -> _Outcome:
    user, view = body["user"]["id"], body["view"]
    try:
        if view["callback_id"] == "workflow":
            return await _start(backend, user, view)
        ref = Ref.parse(view["private_metadata"].partition("|")[0])
        async with acting.acting(backend, ref, user, view["callback_id"]) as bound:
            outcome = await _decide(backend, bound, ref, user, view)
            if outcome.taken and view["callback_id"] != "pick" and (picks := Picks.of(view)):
                outcome = _Outcome(view=await batches.chooser(bound, picks, user, outcome.text))
    except (Unavailable, Transient, SlackFailure) as error:
        return _worth_another_try(view, explain(error, "form"))
    except Exception as error:
        told = explain(error, "form")
        picks = None if view["callback_id"] == "workflow" else Picks.of(view)
        refusal = modals.told(told, typed=_typed(view))
        return _Outcome(False, told, view=chooser.within(refusal, picks) if picks else refusal)
    if outcome.taken:
        backend.spawn(home_tab.submitted(backend, user))
    return outcome


def _typed(view: Json) -> str:
    """The reason, question or instructions that a form holds. Its other fields may be secrets."""
    is_ours = view["callback_id"] not in ("workflow", "edit", "answer")
    return (view["state"]["values"].get(modals.WORDS, {}).get("value", {}).get("value") or "") if is_ours else ""


def _mistakes(form: Form, invalid: Invalid) -> _Outcome:
    return _Outcome(False, t.escape(t.line(" ".join(invalid.advice.values()), 500)), form.errors(invalid))


async def _start(backend: Backend, user: str, view: Json) -> _Outcome:
    callee, origin = start_run.from_place(backend, view["private_metadata"])
    form = Form(callee.parameters.schema)
    try:
        await start_run.start(backend, user, callee, form.read(view["state"]["values"]), origin, f"form:{view['id']}")
    except Invalid as invalid:
        return _mistakes(form, invalid)
    return _Outcome()


async def _decide(backend: Backend, bound: BoundRun, ref: Ref, user: str, view: Json) -> _Outcome:
    name, state = view["callback_id"], view["state"]["values"]
    if name in ("edit", "answer"):
        return await _fill(backend, bound, ref, user, name, state)
    if name == "pick":
        if not (picks := Picks.of(view)) or not picks.ticked:
            return _worth_another_try(view, "Nothing is ticked. Tick the calls that you approve.")
        return _Outcome(text=await batches.approve(backend, bound, ref, user, picks.ticked))
    words = _typed(view)
    if name in ("send_back", "query", "reply") and not words.strip():
        return _Outcome(False, NEEDS_A_VALUE, {modals.WORDS: NEEDS_A_VALUE})
    if name == "reject_all":
        return _Outcome(text=await batches.reject(bound, ref, user, words))
    if name == "query":
        await acts.query(bound, ref.wait, user, words)
    elif name == "reply":
        await acting.reply(bound, ref.wait, ref.revision, user, words)
    elif name == "instruct":
        voting.require_requester(bound.run, user)
        await bound.journal.commit(lambda run, now: decisions.resume(run, user, words))
    else:
        deny = decisions.send_back if name == "send_back" else decisions.reject
        await acts.decide(bound, ref.wait, ref.revision, user, lambda r, w, ok: deny(r, w, user, ok, words))
    return _Outcome()


async def _fill(backend: Backend, bound: BoundRun, ref: Ref, user: str, name: str, state: Json) -> _Outcome:
    wait = await acting.decidable(bound, ref, user)
    form = await acting.edit_form(bound, wait) if name == "edit" else modals.answer_form(wait.answer_schema)
    shown = MaskedRun(bound.run)
    try:
        values = form.read(state, shown.mask_data) if name == "answer" else form.read(state)
        if name == "answer":
            await acts.answer(bound, ref.wait, user, values.get(WHOLE) if form.whole else values)
        elif not await acts.edit(bound, ref.wait, ref.revision, await acting.voter(backend, user), values):
            return _Outcome(text=modals.EDITED_ONLY)
    except Invalid as invalid:
        # A validator's message may quote an argument that this person was not shown.
        return _mistakes(form, Invalid({name: shown.mask(text) for name, text in invalid.advice.items()}))
    return _Outcome()
