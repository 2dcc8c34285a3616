"""The Home tab."""

import contextlib

from ..agent.errors import Transient
from ..cards import lists
from ..store.connection import Unavailable
from .desk import App, Desk
from .inbox import overview
from .slack import Json


def register(app: App, desk: Desk) -> None:
    async def on_opened(event: Json) -> None:
        if event.get("tab", "home") == "home":
            desk.spawn(publish(desk, event["user"]))

    app.event("app_home_opened")(on_opened)


def page_of(body: Json) -> int | None:
    """For a click on the Home tab: where in the inbox its page begins."""
    view: Json = body.get("view") or {}
    return int(view.get("private_metadata") or 0) if view.get("type") == "home" else None


async def publish(desk: Desk, user: str, *, start: int = 0, banner: str = "") -> None:
    try:
        view = await _view(desk, user, start, banner)
    except Unavailable:
        view = lists.home_unavailable(banner)
    await desk.slack.call("views.publish", user_id=user, view=view)


async def _view(desk: Desk, user: str, start: int, banner: str) -> Json:
    found = await overview(desk, user, lists.HOME_CARDS, start)
    if start and not found.waits and found.next is None:
        return await _view(desk, user, 0, banner)
    mentions = {}
    with contextlib.suppress(Transient):
        mentions = await desk.directory.mentions({e for run, wait, _ in found.waits for e in run.reviewers(wait)})
    return lists.home(found, mentions, desk.command, start=start, banner=banner)
