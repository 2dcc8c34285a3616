"""`signoff move-store`."""

import asyncio
import contextlib

import click

from ...slack_api.web_client import Slack
from ...store.ownership import Ownership, SlackApp
from ..setup.errors import SetupError
from ..setup.sign_in import sign_in
from ..setup.terminal import printable, say
from .common import operator, session


def move_store(yes: bool, by: str | None) -> None:
    """Asks for confirmation outside an event loop, since Ctrl-C would not end the question inside one."""
    owner, app = asyncio.run(_apps())
    if owner in (None, app):
        say(f"Nothing changed: {app} can serve this store already.")
        return
    if not yes:
        question = f"{app} will run the approved calls of {owner}. Have all of that app's replicas stopped?"
        click.confirm(printable(question), abort=True, err=True)
    asyncio.run(_move(app, operator(by)))
    say(f"The store now belongs to {app}.")


async def _apps() -> tuple[SlackApp | None, SlackApp]:
    """The app that the store belongs to, and the one that the settings name."""
    async with session(demo=False) as (settings, store):
        if not settings.slack_bot_token:
            raise SetupError("SLACK_BOT_TOKEN is not set. It says which app the store is to move to.")
        async with contextlib.aclosing(Slack(settings.slack_bot_token, settings.slack_api_url)) as slack:
            return await Ownership(store).owner(), await sign_in(slack, settings)


async def _move(app: SlackApp, by: str) -> None:
    async with session(demo=False) as (_, store):
        await Ownership(store).move(app, by)
