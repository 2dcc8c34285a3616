"""Replicas as real processes, and a gated tool for tests that need none."""

import aiohttp
import pytest
from harness import play
from signoff.agent import Agent, Approval, tool
from signoff.sandbox import Call

from dev.chaos.fleet import AGENTS, Fleet
from dev.chaos.ledger import Ledger


class Replicas(Fleet):
    """They serve the chaos suite's agents, whose effects go to `ledger`."""

    def __init__(self, world, folder, **settings):
        super().__init__(folder, world.environment(**settings) | {"OPENAI_BASE_URL": world.model.base_url})
        self.world, self.ledger, self.log = world, Ledger(folder), folder / "replicas.log"

    async def serve(self, agents=AGENTS):
        before = self.logged("Serving")
        pid = self.start(agents)
        await self.world.until(lambda: self.logged("Serving") > before, 60)
        return pid

    def logged(self, text):
        return self.log.read_text().count(text) if self.log.exists() else 0

    async def trapped(self, point):
        await self.world.until(lambda: any(entry.point == point for entry in self.ledger.entries()))

    @property
    def effects(self):
        return [entry.item for entry in self.ledger.entries() if entry.kind == "effect"]


@pytest.fixture
async def replicas_with(world, tmp_path):
    """Makes `Replicas` with the given settings."""
    fleets = []

    def make(**settings):
        fleets.append(Replicas(world, tmp_path, **{"lease_seconds": 0.5, **settings}))
        return fleets[-1]

    world.model.script = play(Call("pay", item="rent", amount=120))
    yield make
    for fleet in fleets:
        await fleet.close()
    world.slack.violations[:] = [problem for problem in world.slack.violations if "not acknowledged" not in problem]


@pytest.fixture
def replicas(replicas_with, request):
    return replicas_with(lease_seconds=getattr(request, "param", 0.5))


class Shop:
    """An agent that asks for one gated refund. `then` is what the tool does after its effect."""

    def __init__(self, world):
        self.world, self.refunds = world, []
        world.model.script = play(Call("refund", order="A-1"))

    async def then(self):
        return "refunded"

    def agent(self, **options):
        @tool(**{"approval": Approval(reviewers=["@finance"]), **options})
        async def refund(order: str, ctx) -> str:
            self.refunds.append(ctx)
            return await self.then()

        return Agent("support", tools=[refund])

    async def card(self, text="do it"):
        await self.world.ask(text)
        card = await self.world.card(text=text)
        await self.world.settled()
        return card


@pytest.fixture
def shop(world):
    return Shop(world)


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session
