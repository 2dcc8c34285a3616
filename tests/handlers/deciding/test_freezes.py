"""What a freeze holds, and that a thaw loses nothing."""

import asyncio
from datetime import timedelta

import pytest
from harness import ADA, BEN, DAN, MAYA, play
from signoff.agent import Agent, Approval, tool, workflow
from signoff.agent.core.oversight.freezes import Freeze
from signoff.sandbox import Call
from signoff.store.oversight.freezes import StoredFreezes

FINANCE = Approval(reviewers=["@finance"])


async def freeze(world, name="*", reason="the bank is down"):
    await world.store.freezes.freeze(Freeze.made(name, "operator:sam", "sam", reason))


async def thaw(world, name="*"):
    await world.store.freezes.thaw(name, "operator:sam", "sam")
    await world.settled()
    await world.store.freezes.watch()


@pytest.fixture
def unaware(monkeypatch):
    """No replica hears of a freeze by itself, so only the write can stop a start."""
    watch = StoredFreezes.watch
    deaf = set()

    async def only_the_tests(self):
        if id(self) in deaf:
            await watch(self)

    monkeypatch.setattr(StoredFreezes, "watch", only_the_tests)
    return deaf


@pytest.mark.parametrize("name", ["*", "refund", "ref*", "support"])
async def test_the_write_stops_a_call_that_a_replica_takes_for_free_and_it_runs_once_after_the_thaw(
    shop, world, unaware, name
):
    unaware.add(id(world.store.freezes))
    card = await shop.card(FINANCE)
    await freeze(world, name)
    await shop.click(ADA, card)
    await world.showing(card, "the bank is down")
    await world.redeploy()
    await shop.later(hours=1)
    assert await shop.made() == [] and await shop.records("started") == []
    await thaw(world, name)
    assert await shop.made() == [120] and len(await shop.records("voted")) == 1
    assert await world.store.freezes.held(5) == ([], 0)


async def test_another_name_holds_nothing_and_a_thaw_lifts_only_its_own_freeze(shop, world):
    card = await shop.card(FINANCE)
    for name in ("deploy", "refund", "support"):
        await freeze(world, name)
    await shop.click(ADA, card)
    await thaw(world, "refund")
    assert await shop.made() == []
    await thaw(world, "support")
    assert await shop.made() == [120]


async def test_a_request_is_taken_and_its_model_is_not_asked_until_the_thaw(shop, world):
    await freeze(world)
    await shop.ask(None)
    await world.saying("sam froze everything: the bank is down.")
    assert world.model.requests == []
    await thaw(world)
    assert await shop.made() == [120]


async def test_an_open_card_says_that_it_is_frozen_until_it_no_longer_is(shop, world):
    await freeze(world, "refund", "<!channel> *stop*")
    card = await shop.card(FINANCE)
    assert "sam froze" in card.shown and "<!channel>" not in str(card.blocks)
    await thaw(world, "refund")
    await world.bots[0].service.backend.store.freezes.read()
    await shop.later(seconds=61)
    assert "froze" not in world.slack.latest(card).shown


async def test_an_approval_that_lapsed_under_a_freeze_is_asked_again(shop, world):
    card = await shop.card(FINANCE)
    await freeze(world)
    await shop.click(ADA, card)
    await shop.later(days=2)
    await thaw(world)
    await shop.click(BEN, await world.card(text="has lapsed"))
    assert await shop.made() == [120]


@pytest.mark.parametrize(("name", "runs"), [("*", True), ("rev*", True), ("access", True), ("revoke", False)])
async def test_only_its_exact_name_freezes_a_clean_up(shop, world, name, runs):
    done = []

    @tool
    def revoke():
        done.append("revoke")

    @workflow
    async def access(ctx):
        await ctx.defer(revoke, after=timedelta(hours=1))

    await world.serve(access)
    await world.ask("access")
    await world.settled()
    await freeze(world, name)
    await shop.later(hours=2)
    assert done == ["revoke"] * runs
    await thaw(world, name)
    await world.settled()
    assert done == ["revoke"]


async def test_a_running_call_is_listed_and_cannot_call_a_frozen_tool_as_a_plain_function(world):
    entered, go_on, done = asyncio.Event(), asyncio.Event(), []

    @tool
    def email():
        done.append("email")

    @tool
    async def campaign():
        entered.set()
        await go_on.wait()
        email()

    world.model.script = play(Call("campaign"))
    bot = await world.serve(Agent("marketing", tools=[campaign]))
    await world.ask()
    await entered.wait()
    await freeze(world, "email")
    running, older = await world.store.under_way(10)
    assert ([call.tool for _, call in running], older) == (["campaign"], 0)
    await bot.service.backend.store.freezes.read()
    go_on.set()
    await world.saying("cannot wait for a thaw")
    assert done == [] and await world.store.under_way(10) == ([], 0)


async def test_an_admin_pauses_resumes_and_cancels_and_has_no_vote(shop, world):
    card = await shop.card(FINANCE, settings={"admins": "dan@example.com"})
    await shop.refused(DAN, card, "not among the people")
    for button in ("Pause", "Resume", "Cancel"):
        await shop.click(DAN, await world.card(button), button)
    await world.saying("cancelled it, as an admin")
    records = [(r["event"], r["by"]) for r in await world.audit() if r.get("role") == "admin"]
    assert records == [(event, DAN) for event in ("paused", "resumed", "cancelled", "withdrawn")]
    assert (await world.runs())[0].requester == MAYA and await shop.made() == []
