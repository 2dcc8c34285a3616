import aiohttp
import pytest
from signoff.sandbox import Sandbox
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

SCOPES = (
    "app_mentions:read channels:read chat:write commands files:read files:write im:history "
    "usergroups:read users:read users:read.email"
)
MANIFEST = {
    "display_information": {"name": "Helper"},
    "features": {"slash_commands": [{"command": "/ask"}]},
    "oauth_config": {"scopes": {"bot": SCOPES.split()}},
    "settings": {
        "event_subscriptions": {"bot_events": ["app_mention", "message.im", "app_home_opened"]},
        "interactivity": {"is_enabled": True},
    },
}


@pytest.fixture
async def slack():
    async with Sandbox(MANIFEST) as slack:
        slack.add_person("UANA", "Ana", "ana@example.com")
        slack.add_person("UBEN", "Ben")
        slack.add_channel("CALL", "general")
        slack.add_group("SFIN", "finance", ["UBEN"])
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def app(slack, client):
    return AsyncApp(client=client, signing_secret=slack.signing_secret, process_before_response=True)


@pytest.fixture
async def connect(slack, app):
    """Opens one more Socket Mode connection."""
    handlers = []

    async def connect(app=app, **options):
        before = slack.connections
        handlers.append(AsyncSocketModeHandler(app, slack.app_token, **options))
        await handlers[-1].connect_async()
        await slack.until(lambda: slack.connections > before)
        return handlers[-1]

    yield connect
    for handler in handlers:
        await handler.close_async()


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
def refusal():
    """Awaits a Web API call that must fail, and gives Slack's error."""

    async def refusal(call):
        with pytest.raises(SlackApiError) as caught:
            await call
        return caught.value.response["error"]

    return refusal
