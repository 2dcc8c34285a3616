"""While Redis is down or full, nothing is taken that is not kept."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

import pytest
from harness import ADA, MAYA, redis_program
from redis.exceptions import ReadOnlyError
from signoff.agent import Agent
from signoff.bot.delivery import sender
from signoff.store.redis.connection import Unavailable

from dev.chaos.fleet import Redis


@pytest.fixture
async def redis():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        async with Redis(redis_program(), Path(folder)) as server:
            yield server


@pytest.fixture
def redis_url(redis):
    return redis.url


@contextlib.asynccontextmanager
async def down(redis):
    redis.kill()
    yield
    await redis.start()


@contextlib.asynccontextmanager
async def full(redis):
    await redis.fill()
    yield
    await redis.fill(False)


@pytest.mark.parametrize("away", [down, full])
async def test_people_are_told_that_a_click_form_or_command_did_not_count(world, shop, redis, away):
    await world.serve(shop.agent())
    card = await shop.card()
    await world.slack.click(ADA, card, "Reject")
    async with away(redis):
        await world.slack.submit(ADA)
        assert "did not count" in str(world.slack.modal(ADA).errors)
        await world.slack.click(ADA, card, "Approve")
        await world.whisper(ADA, "did not count")
        await world.ask("another")
        await world.whisper(MAYA, "did not count")
    assert shop.refunds == []
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: refunded")
    assert len(shop.refunds) == len(await world.runs()) == 1


@pytest.mark.parametrize(("away", "over_http"), [(down, False), (down, True), (full, False)])
async def test_a_dm_or_mention_is_not_acknowledged_so_that_slacks_retry_starts_its_run(world, redis, away, over_http):
    world.slack.retry_delays, world.slack.ack_seconds = (), 0.5
    await world.serve(Agent("support"), http=over_http)
    async with away(redis):
        missed = await asyncio.gather(world.dm("by DM"), world.mention("by mention"))
    assert [delivery.acked for delivery in missed] == [False, False]
    world.slack.violations.clear()
    world.slack.ack_seconds = 3
    for delivery in missed * 2:
        assert (await world.slack.redeliver(delivery)).acked
    await world.until(lambda: len(world.said("Hello.")) == 2)
    assert sorted(run.request for run in await world.runs()) == ["by DM", "by mention"]


@pytest.mark.parametrize("away", [down, full])
async def test_a_result_that_arrives_in_an_outage_is_stored_after_it(world, shop, redis, away, caplog):
    finish = asyncio.get_running_loop().create_future()
    shop.then = lambda: finish
    await world.serve(shop.agent())
    card = await shop.card()
    await world.slack.click(ADA, card, "Approve")
    await world.showing(card, "It is running")
    async with away(redis):
        finish.set_result("refunded")
        await world.until(lambda: "Waiting for Redis" in caplog.text)
    await world.saying("Results: refunded")
    assert len(shop.refunds) == 1
    assert not world.said("Did refund run?")


async def test_health_checks_and_outside_results_fail_while_redis_is_down(world, shop, redis, http):
    shop.then = asyncio.Event().wait
    bot = await world.serve(shop.agent(approval=None))
    await world.ask()
    [ctx] = await world.until(lambda: shop.refunds)

    async def statuses():
        answers = [await http.get(f"{bot.url}/healthz"), await http.post(ctx.result_url, json={"progress": "sent"})]
        return [answer.status for answer in answers]

    async with down(redis):
        assert await statuses() == [503, 503]
    assert await statuses() == [200, 200]


async def test_old_runs_can_be_purged_from_a_full_redis(world, shop, redis):
    await world.serve(shop.agent(approval=None))
    await world.ask()
    await world.saying("Results: refunded")
    await world.settled()
    async with full(redis):
        await world.store.purge(world.clock.now() + 1)
        assert await world.runs() == []


async def test_a_message_that_meets_a_refusal_of_redis_goes_out_under_the_same_lease(world, redis, monkeypatch):
    refusals, turn = [ReadOnlyError("READONLY")] * 3, sender.turn

    async def refusing(*given, **options):
        if refusals:
            raise Unavailable(refusals.pop())
        return await turn(*given, **options)

    monkeypatch.setattr(sender, "turn", refusing)
    await world.serve(Agent("support"), slack_pacing=True, lease_seconds=600)
    await world.ask()
    await world.saying("Hello.")
    assert refusals == []
