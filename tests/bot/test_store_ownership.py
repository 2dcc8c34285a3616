"""A store serves one Slack app, in its newest format."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from harness import ADA, ROOT
from recordings import restore
from signoff.agent import Agent
from signoff.agent.core.errors import Refused
from signoff.agent.core.format import FORMAT
from signoff.bot.setup.errors import SetupError
from signoff.store.ownership import Ownership, SlackApp

AGENTS = 'from signoff.agent import Agent\nagents = [Agent("support")]'


@pytest.mark.parametrize("other", [{"team_id": "TSTAGING"}, {"bot_id": "BSTAGING"}], ids=["workspace", "app"])
async def test_a_replica_of_another_app_refuses_to_start_and_says_what_to_do(shop, signoff, other):
    await shop.waiting()
    await shop.stop()
    vars(shop.slack).update(other)
    with pytest.raises(SetupError, match=r"holds the runs of .*T0SANDBOX, B0SANDBOX.*STAGING.*SIGNOFF_NAMESPACE"):
        await shop.restart()
    Path("agents.py").write_text(AGENTS)
    examined = await signoff.run("doctor", "agents.py")
    assert examined.exit_code == 1 and "signoff move-store" in examined.output
    assert shop.slack.connections == 0 and shop.refunds == []


async def test_the_second_of_two_embedded_bots_refuses_to_start(configured, spawn):
    del os.environ["REDIS_URL"]
    Path("agents.py").write_text(AGENTS)
    await spawn("serve", "agents.py", "--embedded", "--port", 0)
    await configured.until(lambda: configured.slack.connections, 90)
    configured.slack.team_id = "TSTAGING"
    second = await spawn("serve", "agents.py", "--embedded", "--port", 0)
    assert await asyncio.wait_for(second.wait(), 90) == 1
    assert "SIGNOFF_DATA_DIR" in second.log.read_text() and configured.slack.connections == 1


async def test_of_two_apps_that_start_at_once_one_gets_the_store(store):
    apps = [SlackApp(team, "B1", "@signoff") for team in ("T1", "T2")]
    results = await asyncio.gather(*map(Ownership(store).claim, apps), return_exceptions=True)
    assert [app for app, result in zip(apps, results, strict=True) if result is None] == [
        await Ownership(store).owner()
    ]


async def test_a_renamed_app_keeps_its_store(store):
    await Ownership(store).claim(SlackApp("T1", "B1", "@signoff"))
    await Ownership(store).claim(SlackApp("T1", "B1", "@approvals"))
    assert (await Ownership(store).owner()).bot_id == "B1"


async def test_an_operator_moves_the_store_and_its_waiting_run_is_decided_from_home(shop, signoff):
    await shop.waiting()
    assert "Nothing changed" in await signoff("move-store")
    await shop.stop()
    shop.slack.bot_id = "BNEW"
    assert (await signoff.run("move-store", stdin="n\n")).exit_code == 1
    assert "now belongs to" in await signoff("move-store", "--yes", "--by", "kim")
    *_, moved = await signoff.audit()
    assert (moved["event"], moved["by"]) == ("store_moved", "operator:kim")
    assert "B0SANDBOX" in moved["from"] and "BNEW" in moved["to"] and "store_moved" in await signoff("audit")

    await shop.restart()
    await shop.slack.open_home(ADA)
    await shop.slack.click(ADA, await shop.until(lambda: shop.slack.home(ADA)), "Approve")
    await shop.saying("Results:")
    assert len(shop.refunds) == 1


async def test_a_replica_of_an_older_format_refuses_to_start(world):
    await world.store.connection.command("HSET", world.store.connection.key("served_by"), "format", FORMAT + 1)
    with pytest.raises(Refused, match=f"newer Signoff has served this store, in format {FORMAT + 1}.*Upgrade"):
        await world.serve(Agent("support"))


@pytest.mark.parametrize("number", range(1, FORMAT))
async def test_the_first_start_marks_every_run_so_that_an_older_replica_cannot_go_on(world, monkeypatch, number):
    await restore(world, json.loads((ROOT / f"tests/store/format-{number}.json").read_text()), monkeypatch)
    store, before = world.store, await world.runs()
    held = await store.open(before[0].id)
    await Ownership(store).claim(SlackApp("T1", "B1", "@signoff"))

    formats = {await store.connection.command("HGET", store.connection.key("run", run.id), "format") for run in before}
    assert formats == {b"%d" % FORMAT} and await world.runs() == before
    assert not await store.write(held.run.id, (held.version, held.version + 1), [])
