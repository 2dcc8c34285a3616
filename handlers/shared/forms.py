"""Opening a form within Slack's three seconds, and finding the form that a click was in."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from ...cards import modals
from ...cards.kit.blocks import Block
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json
from .refusals import explain

# Leaves time to open a placeholder before the acknowledgement is due.
PATIENCE_SECONDS = 1.2


def form_of(body: Json) -> Json | None:
    """The modal that a click was in, if it was in one."""
    return view if (view := body.get("view")) and view["type"] == "modal" else None


async def open_modal(backend: Backend, trigger: str, make: Coroutine[Any, Any, Block]) -> None:
    """If `make` is quick, its error is raised. Otherwise a placeholder opens, and later shows the form or error."""
    making = asyncio.create_task(make)
    try:
        done, _ = await asyncio.wait([making], timeout=PATIENCE_SECONDS)
        view = making.result() if done else modals.loading()
        opened = await backend.slack.call("views.open", trigger_id=trigger, view=view)
    except BaseException:
        making.cancel()
        raise
    if not done:
        backend.spawn(_replace(backend, opened["view"]["id"], making))


async def _replace(backend: Backend, view_id: str, making: asyncio.Task[Block]) -> None:
    try:
        view = await making
    except Exception as error:
        view = modals.told(explain(error))
    await backend.slack.call("views.update", view_id=view_id, view=view)
