"""An admin's buttons and forms. Each takes Slack's payload, and gives the view to show in answer."""

import json
from collections.abc import Awaitable, Callable

from ...agent.core import decisions
from ...agent.core.oversight.freezes import Freeze
from ...agent.core.views import MaskedRun
from ...agent.runtime.bound_run import BoundRun
from ...cards import modals
from ...cards.admin import freezes, waits
from ...cards.kit.blocks import Block, Message, modal, notice
from ...cards.kit.refs import Ref
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json
from ..shared.forms import form_of, open_modal
from ..shared.refusals import explain
from . import freezing, runs
from .access import require_admin

Control = Callable[[Backend, Json], Awaitable[Block]]


async def click(backend: Backend, body: Json, control: Control, *, acts: bool = False) -> None:
    """Answer a click with a modal: a new one, or the one that the button was in. A refusal is shown there too.

    With `acts`, the click itself changes something. That is done first, whether or not Slack then shows the answer.
    """

    async def view() -> Block:
        try:
            await require_admin(backend, body["user"]["id"], body["actions"][0]["action_id"])
            return await control(backend, body)
        except Exception as error:
            return modals.told(explain(error))

    if not acts and not form_of(body):
        await open_modal(backend, body["trigger_id"], view())
    else:
        backend.spawn(_show(backend, body, await view()))


async def _show(backend: Backend, body: Json, view: Block) -> None:
    if form := form_of(body):
        await backend.slack.call("views.update", view_id=form["id"], view=view)
    else:
        await backend.slack.respond(body["response_url"], Message(view["title"]["text"], view["blocks"]))


def _receipt(title: str, said: Message | str) -> Block:
    return modal(title, (notice(said) if isinstance(said, str) else said).blocks)


def _value(body: Json) -> str:
    """What a button or a form is about."""
    return body["actions"][0]["value"] if "actions" in body else body["view"]["private_metadata"]


def _field(body: Json, name: str) -> Json:
    return body["view"]["state"]["values"][name]["value"]


async def _run(backend: Backend, body: Json) -> BoundRun:
    return await backend.open(Ref.parse(_value(body)).run)


async def freeze_form(backend: Backend, body: Json) -> Block:
    return freezes.form()


async def freeze(backend: Backend, body: Json) -> Block:
    name, reason = (_field(body, field).get("value") or "" for field in (freezes.NAME, freezes.REASON))
    return _receipt("Freeze", await freezing.freeze(backend, body["user"]["id"], name, reason))


async def freeze_offered(backend: Backend, body: Json) -> Block:
    name, _, reason = _value(body).partition("\n")
    return _receipt("Freeze", await freezing.freeze(backend, body["user"]["id"], name, reason))


async def thaw_form(backend: Backend, body: Json) -> Block:
    found = await freezing.named(backend, _value(body))
    return await freezing.confirmation(backend, found) if isinstance(found, Freeze) else _receipt("Not done", found)


async def thaw(backend: Backend, body: Json) -> Block:
    return _receipt("Thawed", await freezing.thaw(backend, body["user"]["id"], *json.loads(_value(body))))


async def manage_form(backend: Backend, body: Json) -> Block:
    run = (await _run(backend, body)).run
    return waits.manage(runs.card_of(run, decisions.current(run, Ref.parse(_value(body)).wait)))


async def pause(backend: Backend, body: Json) -> Block:
    return _receipt("Paused", await runs.pause(await _run(backend, body), body["user"]["id"]))


async def resume(backend: Backend, body: Json) -> Block:
    return _receipt("Resumed", await runs.resume(await _run(backend, body), body["user"]["id"]))


async def cancel_form(backend: Backend, body: Json) -> Block:
    return waits.confirm_cancel(MaskedRun((await _run(backend, body)).run))


async def cancel(backend: Backend, body: Json) -> Block:
    return _receipt("Cancel run", await runs.cancel(await _run(backend, body), body["user"]["id"]))


async def reassign(backend: Backend, body: Json) -> Block:
    ref, bound = Ref.parse(_value(body)), await _run(backend, body)
    typed = [*(_field(body, waits.PEOPLE).get("selected_users") or ()), _field(body, waits.GROUPS).get("value") or ""]
    named, shown = await runs.people_in(backend, " ".join(typed)), runs.as_shown(bound.run, ref.items, ref.revision)
    return _receipt("Reassigned", await runs.reassign(backend, bound, body["user"]["id"], shown, named))
