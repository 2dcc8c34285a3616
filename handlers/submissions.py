"""Submitted modals."""

import re

from slack_bolt.async_app import AsyncAck

from ..agent import decisions, reviewing
from ..agent.errors import Invalid
from ..agent.scope import Scope
from ..cards import modals
from ..cards.blocks import Ref, notice
from ..cards.forms import WHOLE, Form
from . import home, intake, votes
from .desk import App, Desk, explain
from .slack import Json


class _Errors(Exception):
    def __init__(self, form: Form, invalid: Invalid) -> None:
        super().__init__(str(invalid))
        self.beside = form.errors(invalid) if form.fields else {}


def register(app: App, desk: Desk) -> None:
    async def on_submit(ack: AsyncAck, body: Json) -> None:
        task = await desk.in_time(_submit(desk, body))

        async def tell_late() -> None:
            if late := await task:
                await desk.slack.post(body["user"]["id"], notice(f"Your form was not taken. {late[0]}"))

        if not task.done():
            desk.spawn(tell_late())
        problem, beside = (task.result() if task.done() else None) or ("", None)
        if beside:
            await ack(response_action="errors", errors=beside)
        elif problem:
            await ack(response_action="update", view=modals.told(problem))
        else:
            await ack()

    app.view(re.compile(".*"))(on_submit)


async def _submit(desk: Desk, body: Json) -> tuple[str, dict[str, str] | None] | None:
    """None if it was taken. Else why not and, if the form should stay open, what to show beside its fields."""
    user, view = body["user"]["id"], body["view"]
    try:
        if view["callback_id"] == "workflow":
            await _start(desk, user, view)
            return None
        ref = Ref.parse(view["private_metadata"])
        async with votes.acting(desk, ref, user, view["callback_id"]) as scope:
            await _decide(desk, scope, ref, user, view)
    except _Errors as errors:
        return explain(Invalid({"": str(errors)})), errors.beside
    except Exception as error:
        problem = explain(error, "form")
        # What was typed is kept where trying again may help.
        first = next(iter(view["state"]["values"]), None)
        return problem, {first: problem} if first and "Try again" in problem else None
    desk.spawn(home.publish(desk, user))
    return None


async def _start(desk: Desk, user: str, view: Json) -> None:
    callee, origin = intake.from_place(desk, view["private_metadata"])
    form = Form(callee.parameters.schema)
    try:
        await intake.start(desk, user, callee, form.read(view["state"]["values"]), origin, f"form:{view['id']}")
    except Invalid as invalid:
        raise _Errors(form, invalid) from None


async def _decide(desk: Desk, scope: Scope, ref: Ref, user: str, view: Json) -> None:
    name, state = view["callback_id"], view["state"]["values"]
    if name in ("edit", "answer"):
        await _fill(desk, scope, ref, user, name, state)
        return
    words: str = state[modals.WORDS]["value"].get("value") or ""
    if name == "instruct":
        votes.require_requester(scope, user)
        await scope.journal.commit(lambda run, now: decisions.resume(run, user, words))
    else:
        deny = decisions.send_back if name == "send_back" else decisions.reject
        await reviewing.decide(scope, ref.wait, ref.revision, user, lambda r, w, ok: deny(r, w, user, ok, words))


async def _fill(desk: Desk, scope: Scope, ref: Ref, user: str, name: str, state: Json) -> None:
    run, wait = scope.run, await votes.decidable(scope, ref, user)
    if name == "edit":
        form = modals.edit_form(run, wait, (await scope.resolve(run.calls[wait.call])).parameters.schema)
    else:
        form = modals.answer_form(wait)
    try:
        values = form.read(state)
        if name == "edit":
            await reviewing.edit(scope, ref.wait, ref.revision, await votes.voter(desk, user), values)
        else:
            await reviewing.answer(scope, ref.wait, user, values.get(WHOLE) if form.whole else values)
    except Invalid as invalid:
        raise _Errors(form, invalid) from None
