"""Runs that an earlier release stored, and buttons that it posted, work in this one.

format-N.json holds a store's keys and its Slack messages. The file of a released format is never changed. Until a
format is released, record its file again whenever something is added to it:

    pytest tests/store --record-format -k recorded
"""

import asyncio
import json
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest
from harness import ADA, BEN, MAYA, play
from recordings import record, restore
from signoff.agent import Agent, Approval, Context, Pending, ask_human, tool, workflow
from signoff.agent.core import decisions
from signoff.agent.core.format import FORMAT
from signoff.sandbox import Call, Hang

CALLS = {
    "finished": Call("refund", order="A-1", amount=5),
    "approval": Call("refund", order="A-2", amount=120),
    "quorum": Call("wire", amount=9000),
    "nested": Call("billing", request="inner"),
    "inner": Call("refund", order="A-3", amount=70),
    "question": Call("ask_human", question="Which colour?", choices=["Red", "Blue"]),
    "result": Call("ticket"),
    "timer": Call("lend"),
    "doubt": Call("flaky"),
    "paused": Call("refund", order="A-4", amount=6),
    "crashed": Call("slow"),
}


def script(turn):
    # Once a clean-up has run, Signoff's word of it takes the place of the request.
    return play(CALLS[turn.request])(turn) if turn.request in CALLS else "Results: granted"


def support(effects):
    finance = Approval(reviewers=["@finance"], when=lambda amount: amount > 50)

    @tool(approval=finance)
    def refund(order: str, amount: int) -> str:
        effects.append(f"refund {order} {amount}")
        return "refunded"

    @tool(approval=Approval(reviewers=["@finance"], quorum=2))
    def wire(amount: int, ctx: Context) -> str:
        effects.append(f"wire {amount} by {' and '.join(person.id for person in ctx.approvers)}")
        return "wired"

    @tool
    def ticket(ctx: Context) -> Pending:
        effects.append(urlsplit(ctx.result_url).path)
        return Pending("ticket filed")

    @tool(approval=True)
    def flaky() -> str:
        effects.append("flaky")
        raise TimeoutError("the read timed out")

    @tool
    async def slow() -> str:
        effects.append("slow")
        await asyncio.Event().wait()

    @tool
    def grant() -> str:
        effects.append("grant")
        return "granted"

    @tool
    def revoke() -> None:
        effects.append("revoke")

    @workflow
    async def lend(ctx: Context) -> str:
        await ctx.defer(revoke, after=timedelta(hours=2))
        granted = await ctx.step(grant)
        await ctx.sleep(timedelta(hours=1))
        return granted

    return Agent(
        "support", tools=[refund, wire, ticket, flaky, slow, lend, ask_human, Agent("billing", tools=[refund])]
    )


async def leave_runs_waiting(world):
    """Gives the path of the URL that one of them awaits its result at."""
    effects = []
    world.model.script = lambda turn: Hang() if turn.request == "paused" else script(turn)
    await world.serve(support(effects))
    for request in ("finished", "approval", "quorum", "nested", "question", "result", "timer", "doubt"):
        await world.mention(request)
        await world.settled()
    await world.slack.click(ADA, await world.card(text="wire"), "Approve")
    await world.slack.click(MAYA, await world.card(text="flaky"), "Approve")
    await world.card("It ran")
    await world.ask("paused")
    await world.slack.click(MAYA, await world.card("Pause", "paused"), "Pause")
    await world.card("Resume")
    await world.ask("crashed")
    await world.saying("Running slow")
    await world.stop()
    return next(effect for effect in effects if effect.startswith("/"))


async def test_the_present_format_has_been_recorded(world, pytestconfig):
    path = Path(__file__).with_name(f"format-{FORMAT}.json")
    if pytestconfig.getoption("--record-format"):
        await record(world, path, result_path=await leave_runs_waiting(world))
    assert path.exists(), "Run this file with --record-format, and commit what it writes."


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_a_stored_format_opens_and_its_runs_finish(world, monkeypatch, number):
    saved, effects = json.loads(Path(__file__).with_name(f"format-{number}.json").read_text()), []
    await restore(world, saved, monkeypatch)
    votes = [(record["by"], record["tool"]) for record in await world.audit() if record["event"] == "voted"]
    assert votes == [(ADA, "wire"), (MAYA, "flaky")]
    clicks = [
        (ADA, world.cards(text="A-2")[0], "Approve"),
        (ADA, world.cards(text="A-3")[0], "Approve"),
        (BEN, world.cards(text="wire")[0], "Approve"),
        (MAYA, world.cards("Blue")[0], "Blue"),
        (MAYA, world.cards("It ran")[0], "It ran"),
        (MAYA, world.cards("Resume")[0], "Resume"),
    ]

    world.model.script = script
    bot = await world.serve(support(effects), lease_seconds=0.5)
    for click in clicks:
        await world.slack.click(*click)
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await http.post(bot.url + saved["result_path"], json={"result": "closed"})
    await world.slack.click(MAYA, await world.card("Give up", "slow"), "Give up")
    await world.later(hours=2, minutes=1)
    await world.until(lambda: len(world.said("Results:")) >= len(CALLS) - 1 and "revoke" in effects)
    await world.settled()

    outputs = {run.request: run.output.removeprefix("Results: ")[:12] for run in await world.runs()}
    assert outputs == {
        **dict.fromkeys(["finished", "approval", "paused"], "refunded"),
        "nested": "Results: ref",
        "quorum": "wired",
        "question": "Blue",
        "result": "closed",
        "timer": "granted",
        "doubt": "The call ran",
        "crashed": "Nobody knows",
    }
    refunds = ["refund A-2 120", "refund A-3 70", "refund A-4 6"]
    assert sorted(effects) == [*refunds, "revoke", f"wire 9000 by {ADA} and {BEN}"]
    await world.showing(clicks[0][1], "It ran")


@pytest.fixture
async def old_runs(world, monkeypatch):
    """The store as release 0.1 left it, and each run's id by its request."""
    await restore(world, json.loads(Path(__file__).with_name("format-1.json").read_text()), monkeypatch)
    return {run.request: run.id for run in await world.runs()}


async def stored(world, run_id, *fields):
    return await world.store.connection.command("HMGET", world.store.connection.key("run", run_id), *fields)


async def test_a_change_to_a_run_in_an_older_format_upgrades_it(world, old_runs):
    await (await world.store.open(old_runs["crashed"])).commit(lambda run, now: decisions.pause(run))
    stored_format, head = await stored(world, old_runs["crashed"], "format", "head")
    assert (int(stored_format), json.loads(head)["id"]) == (FORMAT, old_runs["crashed"])


async def test_a_result_for_a_run_in_a_newer_format_is_to_be_sent_again(world, old_runs):
    path = json.loads(Path(__file__).with_name("format-1.json").read_text())["result_path"]
    connection = world.store.connection
    await connection.command("HSET", connection.key("run", old_runs["result"]), "format", FORMAT + 1)
    world.model.script = script
    bot = await world.serve(support([]))
    async with aiohttp.ClientSession() as http, http.post(bot.url + path, json={"result": "closed"}) as answer:
        assert (answer.status, "newer Signoff" in await answer.text()) == (503, True)


async def test_every_key_starts_with_the_namespace_as_its_hash_tag(world):
    before = set(await world.store.connection.command("KEYS", "*"))
    await leave_runs_waiting(world)
    await world.restart()
    await world.later(hours=5)
    await world.settled()
    made = set(await world.store.connection.command("KEYS", "*")) - before
    assert len(made) > 2 * len(CALLS)
    assert [key for key in made if not key.startswith(b"{%b}:" % world.namespace.encode())] == []
