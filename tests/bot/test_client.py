"""`signoff.bot.client`."""

import asyncio
import os
import re
import runpy
from decimal import Decimal
from pathlib import Path

import pytest
from harness import ADA, GENERAL, GUS, MAYA, ROOT, play
from signoff.agent import Agent, Context, Pending, Refused, tool, workflow
from signoff.bot.client import Client, SetupError
from signoff.sandbox import Call

PAGE = ROOT / "docs/guides/operating.md"


async def reaching(world, client, run, status):
    async def reached():
        state = await client.state(run)
        return state if state.status == status else None

    return await world.until(reached)


async def test_one_key_starts_one_run_which_is_approved_in_its_channel(shop):
    async with Client() as client:
        asking = [
            client.start("support", "refund it", requester="maya@example.com", channel="#General", key="order-1")
            for _ in range(4)
        ]
        (run,) = set(await asyncio.gather(*asking))
        card = await shop.card(channel=GENERAL)
        waiting = await client.state(run)
        await shop.slack.click(ADA, card, "Approve")
        done = await reaching(shop, client, run, "done")
        assert await client.start("support", "refund it", requester=MAYA, key="order-1") == run

    await shop.settled()
    assert (waiting.status, waiting.requester, waiting.waits[0].tool) == ("waiting", MAYA, "refund")
    assert "7741" not in repr(waiting)
    assert done.output.startswith("Results: refunded")
    assert len(shop.refunds) == len(await shop.runs()) == 1


async def test_a_workflow_gets_its_arguments_and_its_requester_and_answers_by_dm(configured):
    @workflow
    async def expense(ctx: Context, amount: Decimal) -> str:
        return f"{amount + 1} for {ctx.requester.email}"

    await configured.serve(expense)
    async with Client() as client:
        await client.start("expense", arguments={"amount": Decimal("12.10")}, requester=MAYA)
    await configured.saying("13.10 for maya@example.com", configured.slack.dm(MAYA))


async def test_a_client_completes_forks_and_cancels_with_no_slack_token(world):
    @tool
    def export() -> Pending:
        return Pending("queued")

    world.model.script = play(Call("export"))
    await world.serve(Agent("reports", tools=[export]))
    async with Client(world.redis_url, namespace=world.namespace) as client:
        run = await client.start("reports", "export it", requester=MAYA, channel=GENERAL)
        (wait,) = (await reaching(world, client, run, "waiting")).waits
        await client.progress(wait.call_id, "halfway")
        assert (await client.state(run)).waits[0].prompt == "halfway"
        assert await client.complete(wait.call_id, {"rows": 3}) is True
        assert await client.complete(wait.call_id, error="too late") is False
        assert (await reaching(world, client, run, "done")).output == 'Results: {"rows": 3}'

        fork = await client.fork(run, at=1)
        assert (await reaching(world, client, fork, "waiting")).waits[0].kind == "approval"
        await client.cancel(fork)
        assert (await client.state(fork)).status == "cancelled"
        with pytest.raises(Refused, match="needs SLACK_BOT_TOKEN"):
            await client.start("reports", "export it", requester="maya@example.com")


async def test_a_wrong_name_or_wrong_arguments_fail_the_run_and_a_deploy_can_revive_it(configured, signoff):
    @workflow
    async def expense(amount: Decimal) -> str:
        return "paid"

    async def failed(run):
        await configured.later(seconds=1)
        return (await client.state(run)).error

    await configured.serve(expense)
    async with Client() as client:
        invalid = await client.start("expense", arguments={"amount": "lots"}, requester=MAYA)
        unknown = await client.start("greeter", "hello", requester=MAYA)
        assert "amount" in await configured.until(lambda: failed(invalid))
        assert "greeter" in await configured.until(lambda: failed(unknown))
        await configured.redeploy(Agent("greeter"))
        await signoff("retry", unknown)
        assert (await reaching(configured, client, unknown, "done")).output == "Hello."


async def test_a_client_cannot_start_an_agent_for_someone_who_may_not_use_it(shop):
    async with Client() as client:
        run = await client.start("support", "refund it", requester=GUS)
        assert "may not use support" in (await reaching(shop, client, run, "failed")).error
    assert shop.model.requests == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"request": " "}, "request is empty"),
        ({"requester": "UNOBODY"}, "knows no person"),
        ({"requester": ""}, "is no user id"),
        ({"key": ""}, "key is empty"),
    ],
)
async def test_a_bad_request_starts_nothing(configured, options, cause):
    async with Client() as client:
        with pytest.raises(Refused, match=cause):
            await client.start("support", **{"request": "hello", "requester": MAYA, **options})
    assert await configured.runs() == []


async def test_a_client_with_no_setting_never_falls_back_to_the_demos_store():
    demo = Path(os.environ["SIGNOFF_DATA_DIR"], "demo")
    demo.mkdir(parents=True)
    (demo / "address").touch()
    with pytest.raises(SetupError, match="REDIS_URL"):
        await Client().__aenter__()


async def test_the_documented_script_starts_one_run_a_day(shop, capsys):
    Path("nightly.py").write_text(re.search(r"```python\n(# nightly\.py\n.*?)```", PAGE.read_text(), re.S)[1])
    for _ in range(2):
        await asyncio.to_thread(runpy.run_path, "nightly.py", run_name="__main__")
    await shop.card(channel=GENERAL)
    (run,) = await shop.runs()
    assert capsys.readouterr().out.count(run.id) == 2


async def test_the_state_tells_a_rejected_run_from_one_that_did_its_work(configured):
    @workflow
    async def release(ctx: Context) -> str:
        await ctx.approve("Release?")
        return "released"

    await configured.serve(release)
    async with Client() as client:
        run = await client.start("release", arguments={}, requester=MAYA)
        card = await configured.card()
        assert (await client.state(run)).stopped_by is None
        await configured.fill(MAYA, card, "Reject")
        assert (await reaching(configured, client, run, "done")).stopped_by == "rejection"


async def test_a_service_can_ask_in_a_channel(shop, world):
    async with Client() as client:
        with pytest.raises(Refused, match="A service has no DM"):
            await client.start("support", "refund it", requester="service:nightly")
        run = await client.start("support", "refund it", requester="service:nightly", channel="#general")
        await world.slack.click(ADA, await world.card(), "Approve")
        assert (await reaching(world, client, run, "done")).requester == "service:nightly"
