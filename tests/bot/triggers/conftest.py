"""An agent that restarts things once its owners agree, and the ways to set it off."""

import aiohttp
import pytest
from harness import OPS, play
from signoff.agent import Agent, tool
from signoff.bot.triggers.telling import tell_owners
from signoff.sandbox import Call
from signoff.store.callers.tokens import Tokens


@pytest.fixture
def triage(world):
    """`world.restarted` is what it did."""
    world.restarted = []

    @tool(approval=True)
    def restart(host: str) -> str:
        world.restarted.append(host)
        return "restarted"

    world.model.script = play(Call("restart", host="web-01"))
    return Agent("triage", tools=[restart])


@pytest.fixture
async def send(world):
    """Posts to the webhook `alerts` with its token. Gives the status and the JSON, and keeps `send.headers`."""

    async def send(body=None, key=None, *, name="alerts", bot=-1, token=None, **options):
        headers = {"Authorization": f"Bearer {token or send.token}", **({"Idempotency-Key": key} if key else {})}
        url = f"{world.bots[bot].url}/v1/triggers/{name}"
        async with http.post(url, headers=headers, **(options or {"json": body or {}})) as got:
            send.headers = got.headers
            return got.status, await got.json()

    send.token = await Tokens(world.store).create("pager", "operator:test", purpose="trigger", trigger="alerts")
    async with aiohttp.ClientSession() as http:
        send.http = http
        yield send


@pytest.fixture
def news(world):
    """Does at once what a replica would within a second, and gives all that owners have been told in a channel."""

    async def news(channel=OPS):
        await tell_owners(world.bots[-1].service.backend, None)
        return world.said(", the trigger", channel)

    return news
