"""A bot that exposes a deploy, and callers that hold a token for it."""

import aiohttp
import pytest
from harness import GENERAL
from pydantic import SecretStr
from signoff.agent import Approval, tool
from signoff.store.callers.tokens import Tokens


class Caller:
    def __init__(self, world, http, token):
        self.world, self.http, self.token = world, http, token

    async def send(self, method, path, headers=None, url=None, **options):
        """The HTTP status, and the JSON that came with it."""
        headers = {**({"Authorization": f"Bearer {self.token}"} if self.token else {}), **(headers or {})}
        async with self.http.request(
            method, (url or self.world.bots[-1].url) + path, headers=headers, **options
        ) as got:
            self.headers = got.headers
            return got.status, await got.json()

    async def post(self, tool="deploy", arguments=None, key=None, **more):
        arguments = {"version": "1.10"} if arguments is None else arguments
        headers = {} if key is None else {"Idempotency-Key": key}
        return await self.send("POST", "/v1/calls", headers, json={"tool": tool, "arguments": arguments, **more})

    async def start(self, *given, **more):
        status, call = await self.post(*given, **more)
        assert status == 202, call
        return call["id"]

    async def get(self, call_id, wait=20, url=None):
        status, call = await self.send("GET", f"/v1/calls/{call_id}?wait={wait}", url=url)
        assert status == 200, call
        return call

    async def claim(self, call_id, claimant="first", url=None):
        return await self.send("POST", f"/v1/calls/{call_id}/claim", url=url, json={"claimant": claimant})

    async def report(self, call_id, claimant="first", **outcome):
        return await self.send("POST", f"/v1/calls/{call_id}/result", json={"claimant": claimant, **outcome})

    async def tools(self):
        return [each["name"] for each in (await self.send("GET", "/v1/tools"))[1]["tools"]]


@pytest.fixture
async def caller(world):
    async def make(name="ci", channel=GENERAL, **bounds):
        return Caller(world, http, await Tokens(world.store).create(name, "operator:test", channel=channel, **bounds))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        yield make


@pytest.fixture
def deploy(world):
    """It waits for @finance. `world.deployed` is what it did."""
    world.deployed = []

    @tool(approval=Approval(reviewers=["@finance"], editable=["version"]))
    def deploy(version: str, replicas: int = 1, password: SecretStr | None = None) -> str:
        """Deploy a version."""
        world.deployed.append(version)
        return f"{version} is live" + (f" with {password.get_secret_value()}" if password else "")

    return deploy


@pytest.fixture
async def ci(world, deploy, caller):
    """A service's token, for a bot that exposes the deploy and serves no agent."""
    await world.serve(exposed=[deploy])
    return await caller()
