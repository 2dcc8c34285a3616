"""What only a real process can show: signals, crashes, pipes and imports."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from harness import ADA, play
from signoff.sandbox import Call
from signoff.store.redis.embedded import running

AGENTS = """
from ledger import note

from signoff.agent import Agent, Approval, tool


@tool(approval=Approval(reviewers=["@finance"]))
def refund(order: str) -> str:
    note(order)
    return "refunded"


agents = [Agent("support", tools=[refund])]
"""
LEDGER = """
def note(order):
    with open("ledger.txt", "a") as ledger:
        print(order, file=ledger)
"""


@pytest.fixture
def serve(configured, spawn):
    Path("app").mkdir()
    Path("app/agents.py").write_text(AGENTS)
    Path("app/ledger.py").write_text(LEDGER)
    configured.model.script = play(Call("refund", order="A-1001"))

    async def start(*options):
        process = await spawn("serve", "app/agents.py", "--port", 0, *options)
        await configured.until(lambda: "Serving" in process.log.read_text() or process.returncode is not None, 90)
        assert process.returncode is None, process.log.read_text()
        process.url = next(r["message"] for r in logged(process) if "Serving" in r["message"]).split()[-1]
        return process

    return start


def logged(process):
    return [json.loads(line) for line in process.log.read_text().splitlines()]


async def test_an_embedded_bot_killed_between_card_and_click_refunds_once(world, serve):
    del os.environ["REDIS_URL"]
    first = await serve("--embedded")
    await world.ask("refund order A-1001")
    card = await world.card()
    first.kill()
    await world.until(lambda: world.slack.connections == 0)

    second = await serve("--embedded")
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: refunded")
    second.terminate()

    assert await asyncio.wait_for(second.wait(), 30) == 0
    assert Path("ledger.txt").read_text() == "A-1001\n"
    assert await running(Path("data/store")) is None


async def test_over_http_a_bot_is_healthy_logs_json_and_ends_cleanly_at_ctrl_c(world, serve, signoff):
    del os.environ["SLACK_APP_TOKEN"], os.environ["REDIS_URL"]
    os.environ["SLACK_SIGNING_SECRET"] = world.slack.signing_secret
    process = await serve("--embedded")
    world.slack.request_urls.append(f"{process.url}/slack/events")
    await world.ask("refund order A-1001")
    await world.card()
    async with aiohttp.ClientSession() as http, http.get(f"{process.url}/healthz") as health:
        assert health.status == 200
    while_up = await signoff("runs")
    process.send_signal(signal.SIGINT)

    assert await asyncio.wait_for(process.wait(), 30) == 0
    (run,) = json.loads(await signoff("runs", "--json"))
    assert run["status"] == "waiting" and run["id"] in while_up
    assert [record["message"] for record in logged(process) if record.get("run") == run["id"]] == [
        "asked",
        "wait_opened",
    ]
    assert await running(Path("data/store")) is None


async def test_sigterm_while_starting_leaves_no_server(configured, spawn):
    del os.environ["REDIS_URL"]
    Path("agents.py").write_text(AGENTS.replace("from ledger import note", ""))
    configured.slack.fail("auth.test", "hang")
    process = await spawn("serve", "agents.py", "--embedded", "--port", 0)
    await configured.until(lambda: running(Path("data/store")), 90)
    process.terminate()

    await asyncio.wait_for(process.wait(), 30)
    assert process.log.read_text() == ""
    assert await running(Path("data/store")) is None


async def test_ctrl_c_while_the_agents_file_loads_ends_without_a_word(configured, spawn):
    Path("agents.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    process = await spawn("serve", "agents.py")
    assert await asyncio.wait_for(process.wait(), 60) == 130
    assert process.log.read_text() == ""


async def test_ctrl_c_at_the_question_prunes_nothing(configured, spawn):
    await configured.store.audit.add({"at": 0, "event": "asked"})
    process = await spawn("prune-audit", "--before", "0s", stdin=asyncio.subprocess.PIPE)
    await configured.until(lambda: "for good?" in process.log.read_text(), 60)
    process.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(process.wait(), 30) != 0
    assert [record["event"] for record in await configured.audit()] == ["asked"]


async def test_what_a_terminals_encoding_lacks_is_spelled_out(configured, spawn):
    await configured.store.audit.add({"at": 0, "event": "asked", "name": "Zoë 李"})
    os.environ["PYTHONIOENCODING"] = "latin-1"
    printed, _ = await (await spawn("audit")).communicate()
    assert printed.decode("latin-1").endswith('name="Zoë \\u674e"\n')


@pytest.mark.skipif(sys.platform == "darwin", reason="The environment is always UTF-8 there.")
async def test_an_env_file_that_an_ascii_locale_cannot_hold_is_refused_with_a_fix_that_works(configured, spawn):
    Path(".env").write_text("GREETING=héllo\n", encoding="utf-8")
    os.environ.update(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    refused = await spawn("runs")
    os.environ["PYTHONUTF8"] = "1"
    mended = await spawn("runs")

    assert (await refused.wait(), await mended.wait()) == (1, 0)
    cause = "GREETING in .env has a character that this locale lacks. Set PYTHONUTF8=1."
    assert refused.log.read_text() == f"Error: {cause}\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs /dev/full.")
async def test_an_export_to_a_full_disk_fails_by_cause(configured, spawn):
    with open("/dev/full", "wb") as full:
        process = await spawn("audit", "--csv", stdout=full)
    assert await process.wait() != 0
    assert process.log.read_text().startswith("Error: No space left on device.\n")
    assert "Traceback" not in process.log.read_text()


async def test_a_closed_pipe_ends_a_command_without_a_word(configured, spawn):
    for number in range(1000):
        await configured.store.audit.add({"at": 0, "event": "asked", "name": str(number) * 200})
    reader, writer = os.pipe()
    process = await spawn("audit", stdout=writer)
    os.close(writer)
    await asyncio.to_thread(os.read, reader, 10)
    os.close(reader)
    await asyncio.wait_for(process.wait(), 60)
    assert process.log.read_text() == ""


async def test_following_the_audit_trail_prints_each_record_as_it_is_written(shop, spawn):
    await shop.ask()
    card = await shop.card()
    process = await spawn("audit", "--json", "--follow", "--cursor", (await shop.audit())[0]["cursor"])

    async def next_event():
        return json.loads(await asyncio.wait_for(process.stdout.readline(), 60))["event"]

    assert await next_event() == "approval_opened"
    await shop.slack.click(ADA, card, "Approve")
    assert await next_event() == "voted"
    process.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(process.wait(), 30) == 130
    assert process.log.read_text() == ""


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from signoff.bot.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "doctor" in printed
    assert not {"asyncio", "pydantic", "redis", "openai", "aiohttp", "slack_sdk"} & set(
        printed.splitlines()[-1].split()
    )
