"""Listens for submitted forms. A form closes only once its content is stored."""

import asyncio
import contextlib
import re

from slack_bolt.async_app import AsyncAck

from ..agent.core.errors import Transient
from ..agent.runtime import acts
from ..cards import modals
from ..cards.batch import chooser
from ..cards.batch.chooser import Picks
from ..cards.kit.blocks import notice, quote
from ..cards.kit.refs import Ref
from ..slack_api.backend import App, Backend
from ..slack_api.web_client import Json, SlackFailure
from ..store.redis.connection import Unavailable
from . import actions, home_tab
from .actions import Outcome, typed
from .shared import batches
from .shared.refusals import explain

UNKNOWN_FORM = "I do not know that form, so nothing was stored."
SLOW = "This has not counted yet, because I am slow just now. If nothing changes, send it again."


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


def _worth_another_try(view: Json, problem: str) -> Outcome:
    if view["callback_id"] == "pick":
        # Slack shows errors only beside input blocks, and the list has none.
        return Outcome(False, problem, view=chooser.with_banner(view, f"⚠️ {problem}"))
    return Outcome(False, problem, dict.fromkeys(list(view["state"]["values"])[:1], problem))


async def _tell_late(backend: Backend, body: Json, task: asyncio.Task[Outcome]) -> None:
    outcome = await task
    if not outcome.taken:
        words = quote(typed(body["view"]), modals.PIECE_CHARS)
        await backend.slack.post(body["user"]["id"], notice(f"Your form was not taken. {outcome.text}", *words))
        return
    # They may have closed it by now.
    with contextlib.suppress(SlackFailure):
        view = outcome.view or modals.told(outcome.text or "That has gone through.", done=True)
        await backend.slack.call("views.update", view_id=body["view"]["id"], view=view)


async def _submit(backend: Backend, body: Json) -> Outcome:
    user, view = body["user"]["id"], body["view"]
    action, _ = actions.named(view["callback_id"])
    try:
        if action.alone:
            return await action.alone(backend, body) or Outcome()
        if action.submit is None:
            return Outcome(False, UNKNOWN_FORM, view=modals.told(UNKNOWN_FORM, typed=typed(view)))
        ref = Ref.parse(view["private_metadata"].partition("|")[0])
        bound = await backend.open(ref.run)
        async with acts.attempt(bound.journal, user, view["callback_id"], ref.wait):
            outcome = await action.submit(actions.On(backend, bound, ref, user, view)) or Outcome()
            if outcome.taken and not action.is_list and (picks := Picks.of(view)):
                outcome = Outcome(view=await batches.chooser(bound, picks, user, outcome.text))
    except (Unavailable, Transient, SlackFailure) as error:
        return _worth_another_try(view, explain(error, "form"))
    except Exception as error:
        told, picks = explain(error, "form"), None if action.alone else Picks.of(view)
        refusal = modals.told(told, typed=typed(view))
        return Outcome(False, told, view=chooser.within(refusal, picks) if picks else refusal)
    if outcome.taken:
        backend.spawn(home_tab.submitted(backend, user))
    return outcome if outcome.taken or outcome.errors else _worth_another_try(view, outcome.text)
