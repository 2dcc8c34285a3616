"""Signing in to Slack, and making sure that the store is that of the app which signed in."""

from ...slack_api.web_client import Slack, SlackFailure
from ...store.ownership import OtherApp, Ownership, SlackApp
from ...store.runs import Store
from .errors import SetupError
from .settings import Settings

OWN_STORE = (
    "Give this bot a store of its own, with SIGNOFF_NAMESPACE (or SIGNOFF_DATA_DIR, for --embedded). "
    "If its app has replaced the other, run `signoff move-store`."
)


async def sign_in(slack: Slack, settings: Settings) -> SlackApp:
    try:
        await slack.sign_in()
    except SlackFailure as failure:
        if failure.among("unreachable", "http_"):
            raise SetupError(f"Slack at {settings.slack_api_url} (SLACK_API_URL) is {failure.code}.") from None
        raise SetupError(f"Slack refused SLACK_BOT_TOKEN: {failure.code}.") from None
    us = slack.identity
    # An install across an organisation has no workspace of its own.
    workspace = us.get("team_id") or us.get("enterprise_id") or ""
    return SlackApp(workspace, us.get("bot_id") or us["user_id"], f"@{us.get('user')} in {us.get('team')}")


async def claim_store(store: Store, app: SlackApp) -> None:
    try:
        await Ownership(store).claim(app)
    except OtherApp as error:
        raise SetupError(f"{error} {OWN_STORE}") from None
