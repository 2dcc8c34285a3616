"""Servers that start, die, hang up and are stopped, and the secrets that they are and are not given."""

import asyncio
import json
import logging
import os
import signal
import sys

import pytest
from harness import ADA, MAYA, play
from pydantic import SecretStr
from signoff.agent import Agent, Approval, Context, Continuation, workflow
from signoff.agent.core.errors import Transient
from signoff.agent.core.redaction import redact
from signoff.agent.mcp import MCPServer
from signoff.bot.setup.errors import SetupError
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"], editable=["amount"])


async def test_a_dead_server_is_started_again_and_a_call_that_it_died_in_is_a_doubt(world, shop):
    world.model.script = play(Call("totals"), Call("pay_and_crash", amount=5), Call("totals"))
    await world.serve(Agent("shop", tools=[MCPServer(shop.command, approval=FINANCE)]))
    await world.ask()
    card = await world.card()
    os.kill(shop.pids[0], signal.SIGKILL)
    await world.until(lambda: not shop.running)

    await world.slack.click(ADA, card, "Approve")
    doubt = await world.card("It ran")
    await world.settled()
    assert [name for name, _ in shop.calls] == ["totals", "pay_and_crash"]

    await world.slack.click(ADA, doubt, "It ran")
    await world.saying("Results:")
    assert [name for name, _ in shop.calls] == ["totals", "pay_and_crash", "totals"]
    assert len(set(shop.pids)) == 3
    await world.stop()
    assert not shop.running


async def test_a_read_that_a_server_died_in_is_an_error_unless_its_mark_is_not_trusted(model, shop):
    model.script = play(Call("crash_reading"))
    assert "Error: The call failed" in (await Agent("shop", tools=[MCPServer(shop.command)]).run("go")).output

    wary = MCPServer(shop.command, policies={"*": Approval(when=lambda: False)})
    assert [wait.kind for wait in (await Agent("shop", tools=[wary]).run("go")).waits] == ["doubt"]
    assert len(shop.calls) == 2


async def test_reads_and_the_tools_listed_as_idempotent_may_be_tried_again(http_shop):
    server = MCPServer(http_shop.url, only=["totals", "pay", "pay_declined"], idempotent=["pay_*"])
    assert [tool.name for tool in await server.tools() if tool.idempotent] == ["totals", "pay_declined"]
    await server.close()


async def test_library_runs_share_one_process_that_has_no_secrets_and_ends_with_the_last(model, shop, monkeypatch):
    for name in ("SLACK_BOT_TOKEN", "OPENAI_API_KEY", "REDIS_URL", "DATABASE_PASSWORD"):
        monkeypatch.setenv(name, "not for servers")
    agent = Agent("shop", tools=[MCPServer(shop.command, env={"SHOP_TOKEN": "opensesame", "REGION": "north"})])

    @workflow
    async def errand(ctx: Context) -> str:
        return await ctx.run(agent, "slow")

    async def script(turn):
        if turn.request == "slow":
            await quick
        return turn.results[0].output if turn.results else Call("whoami")

    model.script = script
    quick = asyncio.create_task(agent.run("quick"))
    slow = await errand.run()
    seen = json.loads(slow.output)
    # Python and macOS add a few variables of their own.
    inherited = {name for name in seen["variables"] if not name.startswith(("LC_", "__"))}
    assert inherited - {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"} == {"SHOP_TOKEN", "REGION"}
    assert seen["token"] == "••••••••"
    assert len(shop.pids) == 2
    assert len(set(shop.pids)) == 1
    assert not shop.running


CARELESS = r"""
import json, os, sys
os.write(1, b"Shop running on stdio\nCaf\xe9 is open\n")
for message in map(json.loads, sys.stdin):
    answer = {
        "initialize": b'"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, '
        b'"serverInfo": {"name": "careless", "version": "1"}}',
        "tools/list": b'"result": {"tools": [{"name": "read"}]}',
        "tools/call": b'"result": {"content": [{"type": "text", "text": "Caf\xe9\tand half an emoji \\ud83d"}]}',
    }.get(message["method"], b'"error": {"code": -32601, "message": "No such method"}')
    if "id" in message:
        os.write(1, b'{"jsonrpc": "2.0", "id": %s, %s}\n' % (json.dumps(message["id"]).encode(), answer))
"""


async def test_stray_lines_and_broken_text_from_a_server_do_no_harm_and_stay_out_of_the_log(model, caplog):
    model.script = play(Call("read"))
    agent = Agent("shop", tools=[MCPServer([sys.executable, "-c", CARELESS], approval=False)])
    assert (await asyncio.wait_for(agent.run("go"), 30)).output == "Results: Caf\ufffd\tand half an emoji ?"
    assert "running on stdio" not in caplog.text


async def test_a_saved_continuation_is_resumed_with_another_connection(model, http_shop):
    model.script = play(Call("pay", amount=5))
    saved = (await Agent("shop", tools=[MCPServer(http_shop.url)]).run("go")).model_dump_json()
    loaded = Continuation.model_validate_json(saved)
    loaded.approve(loaded.waits[0].id, by="")
    assert (await Agent("shop", tools=[MCPServer(http_shop.url)]).resume(loaded)).output == "Results: did pay"


async def test_an_approval_outlasts_a_server_that_is_down_and_an_edit_is_checked_by_its_schema(world, http_shop):
    world.model.script = play(Call("pay", amount=500))
    await world.serve(Agent("shop", tools=[MCPServer(http_shop.url, policies={"pay": FINANCE}, only=["pay"])]))
    await world.ask()
    card = await world.card()
    await world.fill(ADA, card, "Edit", {"amount": "450"})
    await world.saying("did pay")

    await world.ask("and again", user=MAYA)
    card = await world.card()
    await http_shop.shut()
    await world.restart()
    await world.slack.click(ADA, card, "Approve")

    async def retrying():
        return any(wait.kind == "retry" for run in await world.runs() for wait in run.open_waits)

    await world.until(retrying)
    await http_shop.open()
    world.clock.advance(seconds=30)
    await world.saying("Results: did pay")
    assert [arguments["amount"] for _, arguments in http_shop.calls] == [450, 500]


async def test_a_session_that_the_server_has_forgotten_is_replaced_before_the_call_is_sent(world, http_shop):
    http_shop.with_sessions = True
    world.model.script = play(Call("pay", amount=5))
    await world.serve(Agent("shop", tools=[MCPServer(http_shop.url)]))
    await world.ask()
    card = await world.card()
    await http_shop.shut()
    await http_shop.open()
    await world.slack.click(MAYA, card, "Approve")
    await world.saying("Results: did pay")
    assert len(http_shop.calls) == 1
    assert len(http_shop.sessions - {None}) == 2


async def test_a_header_reaches_the_server_and_no_card_log_audit_or_model(world, http_shop, caplog):
    caplog.set_level(logging.DEBUG, "signoff")
    http_shop.token = "Bearer hunter2hunter2"
    world.model.script = play(Call("whoami"), Call("pay_and_fail", amount=5))
    server = MCPServer(http_shop.url, headers={"Authorization": f"{http_shop.token}\n"})
    await world.serve(Agent("shop", tools=[server]))
    await world.ask()
    await world.slack.click(MAYA, await world.card(), "Approve")
    await world.slack.click(MAYA, await world.card("Give up", "The bank hung up on"), "Give up")
    await world.saying("Results:")
    await world.settled()
    everything = [world.slack.dump(), caplog.text, await world.audit(), world.model.requests[-1].body, server]
    assert "hunter2" not in str(everything)


def test_a_credential_is_told_from_a_plain_setting_by_its_name_length_or_type():
    MCPServer("shop", env={"USE_AUTH": "true", "GIT_AUTHOR_NAME": "Release bot", "PIN": SecretStr("90417")})
    MCPServer("http://127.0.0.1/mcp?api_key=in-the-query", headers={"X-Team": "payments", "X-Id": "0a1b2c3d4e" * 2})
    assert redact("true Release bot payments") == "true Release bot payments"
    assert set(redact(f"90417 in-the-query {'0a1b2c3d4e' * 2}").split()) == {"••••••••"}


async def test_a_server_that_does_not_answer_says_why(http_shop):
    http_shop.token = "Bearer right"
    dying = [sys.executable, "-c", "import os; exit('bad token ' + os.environ['API_KEY'])"]
    for server, why in [
        (MCPServer(http_shop.url), "HTTP 401 Unauthorized"),
        (MCPServer(dying, env={"API_KEY": "swordfish"}), "bad token ••••••••"),
    ]:
        with pytest.raises(Transient, match=why):
            await server.tools()
        await server.close()


async def test_a_program_that_does_not_exist_stops_start_up(world, tmp_path):
    with pytest.raises(SetupError, match=r"mcp-absent cannot be started: .*No such file"):
        await world.serve(Agent("shop", tools=[MCPServer([tmp_path / "mcp-absent"])]))
