"""`signoff doctor`."""

import os
from pathlib import Path

import pytest
from harness import ADA, EVE, GENERAL, GUS
from signoff.bot.commands.doctor.sample_cards import samples
from signoff.sandbox import Call, Raw
from signoff.store.redis.embedded import private_server
from signoff.store.runs import Store

AGENTS = """
from pathlib import Path
from signoff.agent import Agent, Approval, tool

@tool(approval=Approval({policy}))
def refund(order: str):
    Path("refunded").touch()

agents = [Agent("support", tools=[Agent("billing", tools=[refund], model="small")])]
"""


@pytest.fixture
def doctor(configured, signoff):
    async def examine(policy="reviewers=['@finance']"):
        """The exit status, and each finding that is not ok, with its fix, on one line."""
        Path("agents.py").write_text(AGENTS.format(policy=policy))
        result = await signoff.run("doctor", "agents.py")
        examine.output = result.output
        lines = [" ".join(line.split()) for line in result.output.replace("\n ", " ").splitlines()]
        return result.exit_code, [line for line in lines if line.startswith(("FAIL", "warn"))]

    return examine


async def test_a_sound_set_up_passes_and_nothing_is_posted_or_run(world, doctor):
    world.slack.channels["COPS"].members.remove(EVE)
    world.slack.channels["CAPPROVALS"].members.remove(EVE)
    os.environ.update(SIGNOFF_APPROVALS_CHANNEL="approvals", SIGNOFF_OPS_CHANNEL="COPS")
    world.model.script = lambda turn: Call(turn.body["tools"][0]["function"]["name"], order="A-1")

    assert await doctor() == (0, [])
    for words in ("#approvals, in SIGNOFF_APPROVALS", "#ops, in", "1 of @finance, and 2 can", "billing: small answers"):
        assert words in doctor.output
    assert doctor.output.endswith("\nReady to serve.\n")
    assert world.slack.messages() == [] and world.slack.connections == 0 and not Path("refunded").exists()


async def test_every_failure_is_reported_in_one_go_with_its_fix(world, doctor):
    os.environ.update(SLACK_BOT_TOKEN="xoxb-wrong", SLACK_APP_TOKEN="xapp-wrong", REDIS_URL="redis://127.0.0.1:1")
    world.model.script = lambda turn: (
        Raw({"error": {"code": "model_not_found", "message": "No small."}}, 404)
        if turn.body["model"] == "small"
        else "OK"
    )
    status, (bot, app, redis, model) = await doctor()

    assert status == 1 and doctor.output.endswith("\n4 to fix.\n")
    assert "refused SLACK_BOT_TOKEN: invalid_auth. Fix: Install the app" in bot
    assert "refused SLACK_APP_TOKEN: invalid_auth. Fix: Under Basic Information" in app
    assert "127.0.0.1:1" in redis and "Fix: Start Redis" in redis
    assert "billing" in model and "model_not_found" in model and "Fix: Check OPENAI_API_KEY" in model


async def test_a_missing_scope_is_named_with_what_it_is_for(world, doctor):
    world.slack.scopes -= {"usergroups:read"}
    status, (scope, people) = await doctor()
    assert status == 1 and "lacks usergroups:read, which it needs to know who" in scope and "reinstall" in scope
    assert people.startswith("warn People")


async def test_an_app_without_the_history_scopes_passes_and_is_told_what_they_are_for(world, doctor, signoff):
    world.slack.scopes -= {"channels:history", "groups:history"}
    assert await doctor() == (0, [])
    assert "thread_history would need channels:history and groups:history" in doctor.output

    Path("agents.py").write_text("from signoff.agent import Agent\nagents = [Agent('sre', thread_history=30)]\n")
    output = await signoff("doctor", "agents.py")
    assert "lacks groups:history, so it cannot read a private thread for an agent with thread_history (sre)" in output
    assert output.endswith("Ready to serve, with 2 warnings.\n")


async def test_a_token_that_will_expire_is_refused(world, doctor):
    os.environ["SLACK_BOT_TOKEN"] = "xoxe.xoxb-1-rotating"
    status, (token,) = await doctor()
    assert status == 1 and "expires after 12 hours" in token and "leave token rotation off" in token


async def test_slack_validates_each_card_and_form_and_its_rate_limit_is_waited_out(world, doctor):
    world.slack.fail("blocks.validate", 429, retry_after=0)
    assert await doctor() == (0, [])
    checked = [call for call in world.slack.calls if call.method == "blocks.validate" and not call.error]
    assert f"one of each card and form, {len(checked)} in all" in doctor.output
    assert ["view" in call.arguments for call in checked] == [isinstance(made, dict) for _, made in samples()]


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [("invalid_message", 1, "Slack refuses the sample “card: approval”"), ("unknown_method", 0, "Slack did not check")],
)
async def test_a_card_that_slack_refuses_is_told_from_a_check_that_it_refuses(world, doctor, error, status, words):
    world.slack.fail("blocks.validate", error)
    found_status, (found,) = await doctor()
    assert found_status == status and words in found and error in found


async def test_a_lifespan_that_cannot_start_and_a_name_that_is_ignored(configured, signoff):
    Path("agents.py").write_text(
        "from contextlib import asynccontextmanager\n"
        "from signoff.agent import Agent\n"
        "@asynccontextmanager\n"
        "async def lifespan():\n"
        "    yield open('no-such-pool')\n"
        "agents, exposed = [Agent('support')], 'yes'\n"
    )
    result = await signoff.run("doctor", "agents.py")
    assert result.exit_code == 1 and "`lifespan` could not start" in result.output
    assert "`exposed` is ignored" in result.output


async def test_channels_that_cards_could_not_reach(world, doctor):
    for number in range(1000):
        world.slack.add_channel(f"C{number:04}", f"filler-{number}", [])
    world.slack.add_channel("CMONEY", "money", [ADA], bot_is_member=False)
    world.slack.channels[GENERAL].archived = True
    os.environ.update(SIGNOFF_APPROVALS_CHANNEL=GENERAL, SIGNOFF_OPS_CHANNEL="CNOSUCH")

    status, (archived, unknown, uninvited) = await doctor("reviewers=['@finance'], channel='#Money'")
    assert status == 1 and "#general, in SIGNOFF_APPROVALS_CHANNEL, is archived" in archived
    assert "CNOSUCH, in SIGNOFF_OPS_CHANNEL, cannot be found" in unknown
    assert "#money, in the policy of refund, does not have the bot in it. Fix: Type /invite @signoff" in uninvited


@pytest.mark.parametrize(
    ("policy", "status", "finding"),
    [
        ("reviewers=['@finanse']", 1, "@finanse, named by refund, is no user group here"),
        ("reviewers=['UGONE']", 1, "UGONE, named by refund, is nobody whom Slack knows"),
        ("reviewers=['gus@example.com']", 1, f"is a guest, who counts only by id. Fix: Write {GUS}"),
        ("reviewers=['@finance'], quorum=3", 1, "refund needs 3 of @finance, and 2 can decide. Fix:"),
        ("reviewers=['@finance'], escalate_to=['cfo@example.com']", 1, "cfo@example.com, named by refund, is nobody"),
        ("reviewers=['@security']", 0, "A request of their own would fail"),
    ],
)
async def test_reviewers_who_could_not_decide(doctor, policy, status, finding):
    found_status, (found,) = await doctor(policy)
    assert found_status == status and finding in found


async def test_a_redis_that_could_lose_runs_or_takes_no_writes(doctor, tmp_path):
    async with private_server(tmp_path / "careless") as url:
        os.environ["REDIS_URL"], connection = url, Store(url).connection
        await connection.command("CONFIG SET", "maxmemory-policy", "allkeys-lru", "appendonly", "no")
        status, (evicting, forgetful) = await doctor()
        assert status == 0 and "to noeviction" in evicting and "appendonly to yes" in forgetful

        await connection.command("CONFIG SET", "min-replicas-to-write", 1)
        status, (refusing,) = await doctor()
        assert status == 1 and "Redis It refuses a command" in refusing
        await connection.close()


async def test_a_misspelt_setting_and_a_broken_file_do_not_hide_each_other(doctor):
    os.environ["SIGNOFF_APPROVAL_CHANNEL"] = "approvals"
    status, (setting, file) = await doctor("reviewers=[]")
    assert status == 1 and "If you meant SIGNOFF_APPROVALS_CHANNEL" in setting
    assert "agents.py, line 5: `reviewers` is empty" in file and "ok    Redis" in doctor.output


async def test_with_a_wrong_setting_nothing_is_sent_anywhere(world, doctor):
    os.environ["SIGNOFF_LEASE_SECONDS"] = "soon"
    status, (setting,) = await doctor()
    assert status == 1 and "SIGNOFF_LEASE_SECONDS is wrong" in setting
    assert world.slack.calls == [] and world.model.requests == []


async def test_a_tool_server_that_does_not_start(configured, signoff):
    Path("agents.py").write_text(
        "from signoff.agent import Agent\n"
        "from signoff.agent.mcp import MCPServer\n"
        "agents = [Agent('coder', tools=[MCPServer(['./no-such-server'])])]\n"
    )
    result = await signoff.run("doctor", "agents.py")
    assert result.exit_code == 1 and "FAIL  Tools      coder:" in result.output and "no-such-server" in result.output


async def test_a_server_that_refuses_undeclared_keys_in_scripts_is_found(world, doctor):
    """Redis has no such rule, so an access rule refuses the one key that the script does not declare."""
    prefix, command = world.store.connection.prefix, world.store.connection.command
    await command("ACL", "SETUSER", world.namespace, "on", ">secret", "+@all", f"~{prefix}", f"~{prefix}[^u]*")
    os.environ["REDIS_URL"] = world.redis_url.replace("unix://", f"unix://{world.namespace}:secret@")
    status, (redis,) = await doctor()
    assert status == 1 and "touches a key which it has not declared" in redis and "allow-undeclared-keys" in redis


async def test_admins_and_token_users_are_checked_and_freezes_are_mentioned(world, doctor, signoff):
    os.environ.update(SIGNOFF_ADMINS="@finance", SIGNOFF_TOKEN_USERS="nobody@example.com")
    await signoff.run("freeze", "git_*", "--by", "kim")
    status, (person, freeze) = await doctor()
    assert status == 1 and "nobody@example.com, named by SIGNOFF_TOKEN_USERS, is nobody" in person
    assert "kim froze git_*. Fix: `signoff thaw 'git_*'` lifts it." in freeze
    assert "SIGNOFF_ADMINS names @finance: 2 in all." in doctor.output
