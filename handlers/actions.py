"""Every action id and form id, each with what it does. Never rename an id: posted cards still carry it.

clicks.py and forms.py listen, look an id up here, and tell the person what came of it. Any other id is refused.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..agent.core import decisions, voting
from ..agent.core.errors import Invalid, Refused
from ..agent.core.redaction import redact
from ..agent.core.views import MaskedRun, MaskedWait
from ..agent.runtime import acts
from ..agent.runtime.bound_run import BoundRun
from ..cards import modals
from ..cards.batch.chooser import Picks
from ..cards.kit import text as t
from ..cards.kit.blocks import Block
from ..cards.kit.refs import Ref
from ..cards.kit.schema_form import NEEDS_A_VALUE, WHOLE, Form, choices
from ..slack_api.backend import Backend
from ..slack_api.web_client import Json
from . import home_tab
from .admin import controls
from .admin.access import require_admin
from .shared import acting, batches, start_run
from .shared.refusals import explain


@dataclass(frozen=True)
class Outcome:
    """What came of a submitted form."""

    taken: bool = True
    # What to tell the person, as mrkdwn.
    text: str = ""
    # With these beside its fields, the form stays open and keeps what was typed.
    errors: dict[str, str] = field(default_factory=dict[str, str])
    # What takes the form's place, if that is more than `text`.
    view: Block | None = None


class On(NamedTuple):
    """A click or a form that is about a run."""

    backend: Backend
    bound: BoundRun
    ref: Ref
    user: str
    # The form that was submitted, or that the click was in.
    view: Json | None = None
    # What stands for N in the id.
    number: int = 0

    @property
    def picks(self) -> Picks | None:
        """The batch's list that this is in, or was opened from."""
        return Picks.of(self.view) if self.view else None


@dataclass(frozen=True)
class Action:
    """What one id does.

    Attributes:
        click: Acts on a run. Gives mrkdwn for the person if only a part of their click counted.
        opens: Makes the form that the click opens.
        submit: Takes the form with this id.
        alone: Takes the whole payload of a click or form that is about no run.
        is_list: The form is a batch's list itself, and not one that was opened from it.
    """

    click: Callable[[On], Awaitable[str | None]] | None = None
    opens: Callable[[On], Awaitable[Block]] | None = None
    submit: Callable[[On], Awaitable[Outcome | None]] | None = None
    alone: Callable[[Backend, Json], Awaitable[Outcome | None]] | None = None
    is_list: bool = False


def typed(view: Json | None) -> str:
    """The reason, question or instructions that a form holds. Other forms' fields may be secrets."""
    if view is None or view["callback_id"] in ("workflow", "edit", "answer"):
        return ""
    return view["state"]["values"].get(modals.WORDS, {}).get("value", {}).get("value") or ""


def _needing_words(submit: Callable[[On], Awaitable[object]]) -> Callable[[On], Awaitable[Outcome | None]]:
    async def checked(on: On) -> Outcome | None:
        if not typed(on.view).strip():
            return Outcome(False, NEEDS_A_VALUE, {modals.WORDS: NEEDS_A_VALUE})
        await submit(on)
        return None

    return checked


def _form_of_wait(make: Callable[[MaskedWait], Block]) -> Callable[[On], Awaitable[Block]]:
    async def opened(on: On) -> Block:
        return make(MaskedWait(on.bound.run, await acting.decidable(on.bound, on.ref, on.user)))

    return opened


def _mistakes(form: Form, invalid: Invalid, shown: MaskedRun | None = None) -> Outcome:
    # A validator's message may quote an argument that this person was not shown.
    invalid = Invalid({name: shown.mask(text) for name, text in invalid.advice.items()}) if shown else invalid
    return Outcome(False, t.escape(t.line(" ".join(invalid.advice.values()), 500)), form.errors(invalid))


async def _approve(on: On) -> None:
    await acts.approve(on.bound, on.ref.wait, on.ref.revision, await acting.voter(on.backend, on.user))


async def _approve_all(on: On, *, standing: bool = False) -> str:
    waits = on.ref.items or (on.ref.wait,)
    return await batches.approve(on.backend, on.bound, on.ref, on.user, waits, standing=standing)


async def _approve_ticked(on: On) -> Outcome:
    if not (picks := on.picks) or not picks.ticked:
        return Outcome(False, "Nothing is ticked. Tick the calls that you approve.")
    return Outcome(text=await batches.approve(on.backend, on.bound, on.ref, on.user, picks.ticked))


async def _reject(on: On) -> None:
    await acts.reject(on.bound, on.ref.wait, on.ref.revision, on.user, typed(on.view))


async def _reject_all(on: On) -> Outcome:
    return Outcome(text=await batches.reject(on.bound, on.ref, on.user, typed(on.view)))


async def _choose(on: On) -> None:
    offered = choices(decisions.current(on.bound.run, on.ref.wait).answer_schema or {})
    if on.number >= len(offered):
        raise Refused(UNKNOWN_BUTTON)
    await acts.answer(on.bound, on.ref.wait, on.user, offered[on.number][1])


async def _answer(on: On) -> Outcome | None:
    assert on.view is not None
    wait, shown = await acting.decidable(on.bound, on.ref, on.user), MaskedRun(on.bound.run)
    form = modals.answer_form(wait.answer_schema)
    try:
        values = form.read(on.view["state"]["values"], shown.mask_data)
        await acts.answer(on.bound, wait.id, on.user, values.get(WHOLE) if form.whole else values)
    except Invalid as invalid:
        return _mistakes(form, invalid, shown)
    return None


async def _edit_form(on: On) -> Block:
    wait = await acting.decidable(on.bound, on.ref, on.user)
    if not (editable := await acts.editable(on.bound, wait)):
        raise Refused("The policy no longer lets this be edited.")
    return modals.edit(MaskedWait(on.bound.run, wait), await acting.edit_form(on.bound, wait, editable))


async def _edit(on: On) -> Outcome | None:
    assert on.view is not None
    wait, voter = await acting.decidable(on.bound, on.ref, on.user), await acting.voter(on.backend, on.user)
    # A form from before a deploy may have fields that can be edited no longer. The act refuses a change to one.
    form = await acting.edit_form(on.bound, wait, wait.stage.editable)
    try:
        voted = await acts.edit(on.bound, wait.id, on.ref.revision, voter, form.read(on.view["state"]["values"]))
    except Invalid as invalid:
        return _mistakes(form, invalid, MaskedRun(on.bound.run))
    return None if voted else Outcome(text=modals.EDITED_ONLY)


async def _instruct_form(on: On) -> Block:
    voting.require_requester(on.bound.run, await acts.in_role(on.bound, on.user))
    return modals.instruct(MaskedRun(on.bound.run))


async def _instruct(on: On) -> None:
    await acts.instruct(on.bound.journal, await acts.in_role(on.bound, on.user), typed(on.view))


async def _reject_all_form(on: On) -> Block:
    return modals.reject_all(await batches.decidable(on.bound, on.ref, on.user), on.ref)


async def _query_form(on: On) -> Block:
    asked = on.ref._replace(items=on.ref.items or (on.ref.wait,))
    return modals.query(await batches.decidable(on.bound, asked, on.user), on.ref)


async def _reply_form(on: On) -> Block:
    """A Reply button has the number of its question where others have a revision."""
    run = on.bound.run
    wait = decisions.queried(run, on.ref.wait, on.ref.revision)
    # Try the decision without storing it, so that the form opens only if a reply would be taken.
    decisions.reply(run, wait, on.user, on.ref.revision, "…")
    return modals.reply(MaskedWait(run, wait), on.ref.revision)


async def _list(on: On, *, tick: bool | None = None, page: int | None = None) -> Block:
    picks = on.picks or Picks(on.ref)
    return await batches.chooser(on.bound, picks if page is None else picks._replace(page=page), on.user, tick=tick)


async def _in_full(on: On) -> Block:
    return await acting.in_full(on.bound, on.ref, on.user, on.number)


def _control(act: Callable[..., Awaitable[object]]) -> Action:
    async def click(on: On) -> None:
        await act(on.bound.journal, await acts.in_role(on.bound, on.user))

    return Action(click)


async def _clean_up_form(on: On) -> Block:
    # Try the decision without storing it, so that the form opens only if the clean-up would be allowed.
    voting.require_requester_or_approver(on.bound.run, await acts.in_role(on.bound, on.user))
    decisions.clean_up(on.bound.run, on.user)
    return modals.clean_up(MaskedRun(on.bound.run))


async def _clean_up(on: On) -> None:
    await acts.clean_up(on.bound.journal, await acts.in_role(on.bound, on.user))


async def _pause(on: On) -> None:
    await acts.pause(on.bound, await acts.in_role(on.bound, on.user))


async def _tick(backend: Backend, body: Json) -> None:
    """Does nothing: Slack keeps the ticks in the form until it is submitted."""


async def _turn_home(backend: Backend, body: Json) -> None:
    backend.spawn(home_tab.publish(backend, body["user"]["id"], start=int(body["actions"][0]["value"])))


async def _workflow_form(backend: Backend, body: Json) -> None:
    carried = body["actions"][0].get("value", "")
    callee, origin = start_run.from_place(backend, carried)
    await start_run.open_form(
        backend, body["user"]["id"], body["trigger_id"], callee, origin, start_run.typed_in(carried)
    )


async def _start_workflow(backend: Backend, body: Json) -> Outcome:
    view = body["view"]
    callee, origin = start_run.from_place(backend, view["private_metadata"])
    form = Form(callee.parameters.schema)
    try:
        values = form.read(view["state"]["values"])
        await start_run.start(backend, body["user"]["id"], callee, values, origin, f"form:{view['id']}")
    except Invalid as invalid:
        return _mistakes(form, invalid)
    return Outcome()


def _admins_button(control: controls.Control, *, acts: bool = False) -> Action:
    async def click(backend: Backend, body: Json) -> None:
        await controls.click(backend, body, control, acts=acts)
        if acts:
            backend.spawn(home_tab.overseen(backend, body))

    return Action(alone=click)


def _admins_form(control: controls.Control) -> Action:
    async def submit(backend: Backend, body: Json) -> Outcome:
        await require_admin(backend, body["user"]["id"], body["view"]["callback_id"])
        try:
            view = await control(backend, body)
        except Refused as refusal:
            # A form with fields stays open, and keeps what was typed. Slack shows these words as plain text.
            if fields := list(body["view"]["state"]["values"]):
                return Outcome(False, explain(refusal, "form"), {fields[0]: t.line(redact(str(refusal)), 300)})
            raise
        backend.spawn(home_tab.overseen(backend, body))
        return Outcome(view=view)

    return Action(alone=submit)


UNKNOWN_BUTTON = "I do not know that button."
ACTIONS: dict[str, Action] = {
    "approve": Action(_approve),
    "run_again": Action(_approve),
    "approve_all": Action(_approve_all),
    "allow_more": Action(lambda on: _approve_all(on, standing=True)),
    "stop_allowing": Action(lambda on: acts.stop_allowing(on.bound, on.ref.wait, on.user, on.ref.items)),
    "it_ran": Action(lambda on: acts.it_ran(on.bound, on.ref.wait, on.ref.revision, on.user)),
    "give_up": Action(_reject),
    "choose_N": Action(_choose),
    "pause": Action(_pause),
    "resume": _control(acts.resume),
    "cancel": _control(acts.cancel),
    "retry": _control(acts.retry),
    "clean_up_form": Action(opens=_clean_up_form),
    # Buttons that release 0.2 posted have this id, and do not ask first.
    "clean_up": Action(click=_clean_up, submit=_clean_up),
    "reject": Action(opens=_form_of_wait(modals.reject), submit=_reject),
    "reject_all": Action(opens=_reject_all_form, submit=_reject_all),
    "send_back": Action(
        opens=_form_of_wait(modals.send_back),
        submit=_needing_words(
            lambda on: acts.send_back(on.bound, on.ref.wait, on.ref.revision, on.user, typed(on.view))
        ),
    ),
    "edit": Action(opens=_edit_form, submit=_edit),
    "answer": Action(opens=_form_of_wait(modals.answer), submit=_answer),
    "instruct": Action(opens=_instruct_form, submit=_instruct),
    "query": Action(
        opens=_query_form,
        submit=_needing_words(lambda on: acts.query(on.bound, on.ref.wait, on.user, typed(on.view), on.ref.items)),
    ),
    "reply": Action(
        opens=_reply_form,
        submit=_needing_words(lambda on: acts.reply(on.bound, on.ref.wait, on.ref.revision, on.user, typed(on.view))),
    ),
    "show_all": Action(opens=_in_full),
    "page_N": Action(opens=_in_full),
    "pick": Action(opens=_list, submit=_approve_ticked, is_list=True),
    "pick_N": Action(opens=lambda on: _list(on, page=on.number), is_list=True),
    "tick_page": Action(opens=lambda on: _list(on, tick=True), is_list=True),
    "untick_page": Action(opens=lambda on: _list(on, tick=False), is_list=True),
    "tick": Action(alone=_tick),
    "home_refresh": Action(alone=_turn_home),
    "home_next": Action(alone=_turn_home),
    "home_first": Action(alone=_turn_home),
    "open_form": Action(alone=_workflow_form),
    "workflow": Action(alone=_start_workflow),
    "admin_freeze_form": _admins_button(controls.freeze_form),
    "admin_freeze": _admins_form(controls.freeze),
    "admin_freeze_N": _admins_button(controls.freeze_offered, acts=True),
    "admin_thaw_form": _admins_button(controls.thaw_form),
    "admin_thaw": _admins_form(controls.thaw),
    "admin_manage": _admins_button(controls.manage_form),
    "admin_pause": _admins_button(controls.pause, acts=True),
    "admin_resume": _admins_button(controls.resume, acts=True),
    "admin_cancel_form": _admins_button(controls.cancel_form),
    "admin_cancel": _admins_form(controls.cancel),
    "admin_reassign": _admins_form(controls.reassign),
}


def named(id: str) -> tuple[Action, int]:
    """The row for an id, and the number that ends it. An unknown id gets a row that does nothing."""
    if numbered := re.fullmatch(r"([a-z_]+_)([0-9]{1,9})", id):
        return ACTIONS.get(f"{numbered[1]}N", Action()), int(numbered[2])
    return ACTIONS.get(id, Action()), 0
