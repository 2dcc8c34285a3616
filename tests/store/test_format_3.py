"""What only format 3 and later can hold opens and goes on. test_formats.py says when a recording may be made again."""

import json
from datetime import timedelta
from pathlib import Path

import aiohttp
import pytest
from harness import ADA, BEN, GENERAL, play
from recordings import record, restore
from signoff.agent import Agent, Approval, Budget, Schedule, Webhook, Window, permit, tool
from signoff.agent.core.format import FORMAT
from signoff.agent.core.oversight.freezes import Freeze
from signoff.sandbox import Call
from signoff.store.callers.tokens import Tokens

FINANCE = Approval(reviewers=["@finance"])
TURNS = {"frozen": [Call("pay")], "window": [Call("deploy")], "file": [Call("read"), Call("apply")]}


def recording(number):
    return Path(__file__).with_name(f"format-{number}-oversight.json")


async def serve(world, effects):
    def effect(name, **options):
        return tool(lambda: effects.append(name), name=name, **options)

    new_year = Window("0 0 1 1 *", timedelta(minutes=1), timezone="UTC")
    tools = [
        effect("pay", approval=FINANCE),
        effect("deploy", approval=Approval(reviewers=["@finance"], window=new_year, valid_for=None)),
        effect("apply", approval=FINANCE, preview=lambda: ("The plan", ("plan.txt", b"3 to add"))),
        effect("restart", approval=True),
        tool(lambda: "From a stranger.", name="read", untrusted=True),
    ]

    @permit(approval=FINANCE)
    def shell(command: str): ...

    support, owned = Agent("support", tools=tools, spend=Budget("tokens", 10**6)), {"owners": [BEN], "channel": GENERAL}
    triggers = [
        Webhook("alerts", support, "alert", key=lambda body: body["key"], **owned),
        Schedule("leap", support, "leap", cron="0 0 29 2 *", timezone="UTC", **owned),
    ]
    world.model.script = lambda turn: play(*TURNS.get(turn.request, [Call("restart")]))(turn)
    return await world.serve(support, exposed=[shell], triggers=triggers)


async def post(bot, token, path, **body):
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http:
        return await (await http.post(f"{bot.url}/v1/{path}", json=body)).json()


async def leave_runs_waiting(world):
    bot, tokens = await serve(world, []), Tokens(world.store)
    await world.store.freezes.freeze(Freeze.made("pay", "operator:sam", "sam", "An audit"))
    ci = await tokens.create("ci", "operator:sam", channel=GENERAL)
    alerts = await tokens.create("alertmanager", "operator:sam", purpose="trigger", trigger="alerts")
    notes = {"ci": ci, "alerts": alerts, "alert": (await post(bot, alerts, "triggers/alerts", key="disk"))["run"]}
    for request in TURNS:
        await world.mention(request)
    for name in ("allowed", "claimed"):
        notes[name] = (await post(bot, ci, "calls", tool="shell", arguments={"command": f"echo {name}"}))["id"]
    for text in ("Approve pay", "Approve deploy", "echo allowed", "echo claimed"):
        await world.slack.click(ADA, await world.card(text=text), "Approve")
    await world.settled()
    await post(bot, ci, f"calls/{notes['claimed']}/claim", claimant="the first claimant")
    await world.settled()
    await world.stop()
    return notes


async def test_oversight_has_been_recorded(world, pytestconfig):
    if pytestconfig.getoption("--record-format"):
        await record(world, recording(FORMAT), **await leave_runs_waiting(world))
    assert recording(FORMAT).exists(), "Run this file with --record-format, and commit what it writes."


@pytest.mark.parametrize("number", range(3, FORMAT + 1))
async def test_freezes_windows_files_permits_and_triggers_go_on(world, monkeypatch, number):
    saved, effects = json.loads(recording(number).read_text()), []
    await restore(world, saved, monkeypatch)
    bot, ci = await serve(world, effects), saved["ci"]

    assert (await post(bot, saved["alerts"], "triggers/alerts", key="disk"))["run"] == saved["alert"]
    allowed, claimed = f"calls/{saved['allowed']}", f"calls/{saved['claimed']}"
    assert (await post(bot, ci, f"{allowed}/claim", claimant="a second claimant"))["status"] == "running"
    assert (await post(bot, ci, f"{claimed}/claim", claimant="a second claimant"))["error"] == "not_claimable"
    assert (await post(bot, ci, f"{claimed}/result", claimant="the first claimant", result=0))["status"] == "ok"
    await world.slack.click(BEN, await world.card(text="Approve restart"), "Approve")
    await world.slack.click(ADA, await world.card(text="plan.txt"), "Approve")
    await world.settled()
    assert sorted(effects) == ["apply", "restart"]

    await world.store.freezes.thaw("pay", "operator:sam", "sam")
    await world.until(lambda: "pay" in effects)
    await world.settled()
    [opens] = [wait.until for run in await world.runs() for wait in run.open_waits if wait.kind == "hold"]
    await world.later(seconds=opens + 1 - world.clock.now())
    await world.until(lambda: "deploy" in effects)
    await world.settled()
    assert sorted(effects) == ["apply", "deploy", "pay", "restart"]
