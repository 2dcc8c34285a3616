"""The Home tab."""

from ..agent.errors import Transient
from ..cards import lists
from ..store.connection import Unavailable
from .desk import App, Desk
from .overview import overview
from .slack import Json


def register(app: App, desk: Desk) -> None:
    async def on_opened(event: Json) -> None:
        if event.get("tab", "home") == "home":
            desk.spawn(publish(desk, event["user"]))

    app.event("app_home_opened")(on_opened)


async def publish(desk: Desk, user: str, *, start: int = 0, banner: str = "") -> None:
    try:
        found = await overview(desk, user, lists.HOME_CARDS, start)
        mentions = await desk.directory.mentions({e for run, wait, _ in found.waits for e in run.reviewers(wait)})
        view = lists.home(found, mentions, desk.command, start=start, banner=banner)
    except (Unavailable, Transient):
        view = lists.home_unavailable(banner)
    await desk.slack.call("views.publish", user_id=user, view=view)
