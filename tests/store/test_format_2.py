"""What only format 2 and later can hold opens and goes on. test_formats.py says when a recording may be made again."""

import json
from datetime import timedelta
from pathlib import Path

import aiohttp
import pytest
from harness import ADA, BEN, CY, GENERAL, MAYA, play
from recordings import record, restore
from signoff.agent import Agent, Approval, Budget, Context, Standing, tool
from signoff.agent.core.format import FORMAT
from signoff.sandbox import Call
from signoff.store.audit.seals import Seals
from signoff.store.audit.verify import verify
from signoff.store.callers.tokens import Tokens

LONG = " ".join(f"line {number}" for number in range(1200))
TURNS = {
    "budget": [Call("tip", amount=60)],
    "overspent": [Call("tip", amount=50)],
    "standing": [Call("restart", pool=pool, host=host) for host, pool in enumerate(["web", "db", "web"])],
    "batch": [[Call("pay", payee=payee) for payee in "abc"]],
    "asked": [Call("pay", payee="three")],
    "delegated": [Call("sign")],
    "file": [Call("publish", text=LONG)],
}


def recording(number):
    return Path(__file__).with_name(f"format-{number}-additions.json")


async def serve(world, effects):
    def gated(**options):
        return tool(approval=Approval(**{"reviewers": ["@finance"]} | options))

    @gated(budget=Budget("tips", 100, of=lambda amount: amount))
    def tip(amount: int):
        effects.append(f"tip {amount}")

    @gated(standing=Standing(["pool"], times=1, within=timedelta(hours=1)))
    def restart(pool: str, host: int):
        effects.append(f"restart {pool}")

    @gated()
    def pay(payee: str):
        effects.append(f"pay {payee}")

    @gated(reviewers=[BEN], delegable=True)
    def sign():
        effects.append("sign")

    @gated()
    async def publish(text: str, ctx: Context):
        effects.append(f"publish {text == LONG} {await ctx.files[0].read()}")

    world.model.script = lambda turn: play(*TURNS[turn.request.split()[0]])(turn)
    return await world.serve(Agent("support", tools=[tip, restart, pay, sign, publish]), exposed=[pay])


async def call(bot, token):
    body, headers = {"tool": "pay", "arguments": {"payee": "four"}}, {"Authorization": f"Bearer {token}"}
    async with aiohttp.ClientSession(headers=headers | {"Idempotency-Key": "4"}, raise_for_status=True) as http:
        return await (await http.post(f"{bot.url}/v1/calls", json=body)).json()


async def test_the_additions_have_been_recorded(world, pytestconfig):
    if pytestconfig.getoption("--record-format"):
        bot = await serve(world, [])
        await world.ask(f"away until Monday <@{CY}>", BEN)
        for request in ("budget", "standing", "batch", "asked", "delegated", "file"):
            await world.mention(request, files=[("a.log", "boom")] * (request == "file"))
            await world.settled()
        await world.slack.click(ADA, await world.card(text="pool  web"), "Approve and allow more")
        await world.fill(ADA, await world.card(text="three"), "Ask", {"Question": "Why?"})
        token = await Tokens(world.store).create("ci", "operator:test", channel=GENERAL)
        outside = await call(bot, token)
        await world.settled()
        await world.stop()
        await Seals(world.store.connection).seal()
        await record(world, recording(FORMAT), token=token, outside=outside["id"])
    assert recording(FORMAT).exists(), "Run this file with --record-format, and commit what it writes."


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
async def test_budgets_standing_votes_batches_questions_delegates_files_and_tokens_go_on(world, monkeypatch, number):
    saved, effects = json.loads(recording(number).read_text()), []
    for person in (BEN, CY):
        world.slack.dm(person)
    await restore(world, saved, monkeypatch)
    assert (await verify(Seals(world.store.connection), None)).sound == len(await world.audit())
    bot = await serve(world, effects)

    await world.fill(MAYA, await world.card("Reply"), "Reply", {"Reply": "It is due."})
    for text in ("pool  db", "three", "four", "publish"):
        await world.slack.click(ADA, await world.card(text=text), "Approve")
    await world.slack.click(ADA, await world.card("Approve all"), "Approve all")
    await world.slack.click(CY, await world.card(text="Approve sign"), "Approve")
    await world.mention("overspent")
    await world.card(text="40 of 100 left")
    await world.saying("It is due.")
    await world.settled()

    paid = ["pay a", "pay b", "pay c", "pay four", "pay three"]
    assert sorted(effects) == [*paid, "publish True b'boom'", "restart db", "restart web", "sign"]
    again = await call(bot, saved["token"])
    assert (again["id"], again["status"]) == (saved["outside"], "ok")
