"""`signoff serve` as a real process."""

import asyncio
import json
import os
from pathlib import Path

import aiohttp
import pytest
from harness import ADA, play
from signoff.sandbox import Call
from signoff.store.private import running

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
