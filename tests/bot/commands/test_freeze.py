"""`signoff freeze` and `signoff thaw`."""

import asyncio
import os
from pathlib import Path

import pytest
from harness import ADA, play
from signoff.agent import Agent, tool
from signoff.agent.core.oversight.freezes import fits
from signoff.sandbox import Call
from signoff.store.oversight import emergency, inventory
from signoff.store.redis import replication


@pytest.fixture
async def shop(shop):
    await shop.until(lambda: inventory.read(shop.store.connection))
    return shop


async def frozen(world):
    return [freeze.name for freeze in (await world.store.freezes.read()).freezes]


async def test_an_approved_call_waits_for_the_last_of_its_freezes_and_runs_once(shop, signoff):
    await shop.waiting()
    assert "Froze refund, in Redis at" in await signoff("freeze", " “Refund” ", "--reason", "bank down", "--by", "kim")
    await signoff("freeze")
    await shop.slack.click(ADA, await shop.card(), "Approve")
    await shop.saying("kim froze refund: bank down.")
    await shop.settled()

    said = await signoff("thaw")
    assert "still holds 1 call" in said and "kim froze refund: bank down. `signoff thaw refund` lifts it." in said
    await shop.store.freezes.watch()
    await shop.settled()
    assert shop.refunds == []

    said = await signoff("thaw", "REFUND", "--by", "sam")
    assert "1 held call can go on" in said and "Nothing is frozen now." in said
    await shop.saying("Results: refunded")
    assert len(shop.refunds) == 1
    changes = [(r["event"], r["by"]) for r in await signoff.audit() if r.get("frozen") == "refund"]
    assert changes == [("frozen", "operator:kim"), ("thawed", "operator:sam")]


async def test_a_name_that_fits_nothing_is_frozen_and_is_no_success(shop, signoff):
    assert "It fits refund.\nClean-ups still run." in await signoff("freeze", "ref*")
    assert "Did you mean refund?" in await signoff.refusal("freeze", "refnud")
    assert "leave the name out" in await signoff.refusal("freeze", "all")
    assert await frozen(shop) == ["ref*", "refnud", "all"]


@pytest.mark.parametrize(
    "typed", ["refund --reason “The bank is down” --by kim", "--by “kim” --reason ‘The bank is down’ refund"]
)
async def test_a_reason_in_smart_quotes_does_not_delay_a_freeze(shop, signoff, typed):
    await signoff("freeze", *typed.split())
    assert [each.words for each in (await shop.store.freezes.read()).freezes] == ["kim froze refund: The bank is down."]


@pytest.mark.parametrize("pattern", ["git_*", "git-*", "git[-_]p*"])
def test_a_pattern_fits_a_name_in_either_spelling(pattern):
    assert [fits(pattern, name) for name in ("git-push", "Git_Push", "gitpush")] == [True, True, False]


async def test_a_thaw_that_is_not_of_a_freeze_lifts_nothing(shop, signoff):
    await signoff("freeze", "refund")
    assert "no freeze of everything" in await signoff.refusal("thaw")
    assert "Did you mean refund?" in await signoff.refusal("thaw", "refunds")
    await signoff("freeze")
    assert "nothing was changed" in await signoff.refusal("thaw", "")
    assert await frozen(shop) == ["refund", "*"]


async def test_a_pattern_that_the_shell_expanded_is_noticed(shop, signoff):
    Path("agents.py").touch()
    Path("notes").touch()
    for command in ("freeze", "thaw"):
        assert "Your shell put the names of 2 files" in await signoff.refusal(command, "agents.py", "notes")
    assert "after --reason" in await signoff.refusal("freeze", "refund", "it", "loops")
    assert await frozen(shop) == []
    assert "put it in quotes" in await signoff.refusal("freeze", "agents.py")


@pytest.mark.parametrize(
    "mistake",
    ["SLACK_BOT_TOKEN=wrong\nSIGNOFF_ADMINS=kim", 'SLACK_BOT_TOKEN="xoxb-1\nnonsense', "SIGNOFF_REDIS_REPLICAS=two"],
)
async def test_no_other_setting_stands_in_the_way(shop, signoff, mistake):
    store = "".join(f'{name}="{os.environ.pop(name)}"\n' for name in ("REDIS_URL", "SIGNOFF_NAMESPACE"))
    del os.environ["SLACK_BOT_TOKEN"]
    Path(".env").write_text(f"{mistake}\n{store}")
    await signoff("freeze")
    assert await frozen(shop) == ["*"]


async def test_another_store_than_the_bots_is_no_success(shop, signoff):
    Path(".env").write_text('SIGNOFF_NAMESPACE="prod\n')
    del os.environ["SIGNOFF_NAMESPACE"]
    assert "Nothing was frozen. .env, line 1" in await signoff.refusal("freeze")
    os.environ["SIGNOFF_NAMESPACE"] = f"{shop.namespace}-other"
    assert "No replica of this release has served this store" in await signoff.refusal("freeze")
    os.environ["REDIS_URL"] = "not a url"
    Path(".env").unlink()
    assert "Nothing was frozen. REDIS_URL is wrong" in await signoff.refusal("freeze")
    assert await frozen(shop) == []


async def test_it_works_with_every_replica_down(shop, signoff):
    await shop.stop()
    result = await signoff.run("freeze", "refund")
    assert result.exit_code == 0 and "One that starts heeds the freeze" in result.stderr


async def test_a_freeze_that_redis_replicas_do_not_confirm_says_so(shop, signoff, monkeypatch):
    monkeypatch.setattr(replication, "CONFIRM_SECONDS", 0.05)
    os.environ["SIGNOFF_REDIS_REPLICAS"] = "1"
    result = await signoff.run("freeze")
    assert result.exit_code == 1 and "a failover could undo it" in result.stderr
    assert await frozen(shop) == ["*"]


async def test_only_the_running_calls_under_the_freeze_are_listed(configured, signoff):
    entered, go_on = asyncio.Event(), asyncio.Event()

    @tool
    async def migrate():
        entered.set()
        await go_on.wait()

    @tool
    def other():
        pass

    configured.model.script = play(Call("migrate"))
    await configured.serve(Agent("dba", tools=[migrate, other]))
    await configured.ask()
    await entered.wait()
    await configured.until(lambda: inventory.read(configured.store.connection))
    assert f"{(await configured.runs())[0].id}-c1  migrate, in dba for Maya" in await signoff("freeze", "dba")
    assert "No such call is running." in await signoff("freeze", "other")
    go_on.set()


async def test_a_thaw_reads_only_so_many_runs_and_says_so(shop, signoff, monkeypatch):
    monkeypatch.setattr(emergency, "MOST_RUNS", 2)
    await signoff("freeze")
    await shop.bot.service.backend.store.freezes.read()
    for _ in range(3):
        await shop.ask()
    await shop.settled()
    said = await signoff("thaw")
    assert "At least 2 held calls can go on" in said and "1 more held run" in said
