"""`signoff call` and `exec`, while the bot is killed and the connection is cut at each point before the result."""

import asyncio
import contextlib
import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import ADA, GENERAL
from signoff.agent import permit
from signoff.remote import connection
from signoff.store.callers.tokens import Tokens

AGENTS = """
import sys
from dev.chaos.agents import pay

# As without the extra, which each replica would take a second to import.
sys.modules["mcp"] = None
exposed = [pay]
"""
NOWHERE = "http://127.0.0.1:1"
CUTS = ("in the request", "before the answer", "in the answer's head", "in the answer's body")


class Proxy:
    """One address for whichever replica is up. `cuts` holds, by the start of a request, where to cut the next ones."""

    def __init__(self):
        self.target, self.cuts = lambda: NOWHERE, {}

    async def relay(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
            request = await reader.readuntil(b"\r\n\r\n")
            if length := re.search(rb"Content-Length: (\d+)", request):
                request += await reader.readexactly(int(length[1]))
            cut = next((cuts.pop() for start, cuts in self.cuts.items() if cuts and request.startswith(start)), None)
            theirs, to_bot = await asyncio.open_connection("127.0.0.1", urlsplit(self.target()).port)
            with contextlib.closing(to_bot):
                to_bot.write(request[:-5] if cut == CUTS[0] else request)
                answer = b"" if cut == CUTS[0] else await theirs.read()
            writer.write(answer[: {CUTS[1]: 0, CUTS[2]: 20, CUTS[3]: -5}.get(cut)])


@pytest.fixture
async def proxy(world, monkeypatch):
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0.05)
    made = Proxy()
    async with await asyncio.start_server(made.relay, "127.0.0.1", 0) as server:
        os.environ["SIGNOFF_URL"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        os.environ["SIGNOFF_TOKEN"] = await Tokens(world.store).create("ci", "operator:test", channel=GENERAL)
        yield made


async def test_a_connection_that_is_cut_at_any_point_makes_no_second_call(world, shop, proxy, signoff):
    bot = await world.serve(exposed=shop.agent().tools)
    proxy.target = lambda: bot.url
    proxy.cuts = {start: list(reversed(CUTS)) for start in (b"GET /v1/tools", b"POST /v1/calls", b"GET /v1/calls")}
    command = asyncio.create_task(signoff.run("call", "refund", "order=A-1", "--timeout", "60"))
    await world.until(lambda: len(proxy.cuts[b"GET /v1/calls"]) < len(CUTS))
    await world.slack.click(ADA, await world.card(), "Approve")
    ended = await command
    assert (ended.exit_code, json.loads(ended.stdout)["result"]) == (0, "refunded")
    assert not any(proxy.cuts.values()) and len(shop.refunds) == len(await world.runs()) == 1


async def test_a_connection_that_is_cut_round_a_claim_and_a_report_runs_the_command_once(world, proxy, signoff):
    @permit
    def shell(command: str) -> None:
        """Needs nobody."""

    bot = await world.serve(exposed=[shell])
    proxy.target = lambda: bot.url
    # The claim is cut in each way and then goes through, and so is the report.
    proxy.cuts = {b"POST /v1/calls/": [*reversed(CUTS), None, *reversed(CUTS)]}
    await signoff("exec", "shell", "--key", "k", "--", "sh", "-c", "echo ran >> ledger")
    assert not any(proxy.cuts.values())
    again = await signoff.run("exec", "shell", "--key", "k", "--", "sh", "-c", "echo ran >> ledger")
    assert "reported as done" in again.stderr and Path("ledger").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("points", "doubt"),
    [
        (["before asked", "after asked", "before wait_opened", "after wait_opened", "after effect"], "It ran"),
        (["before voted", "after voted", "before call_started", "after call_started", "after ended"], "Run again"),
    ],
    ids=["asking", "running"],
)
async def test_a_bot_that_is_killed_at_each_point_has_the_effect_once(world, replicas, proxy, signoff, points, doubt):
    (agents := Path("exposed.py")).write_text(AGENTS)
    proxy.target = lambda: [NOWHERE, *re.findall(r"at (http://127.0.0.1:\d+)", replicas.log.read_text())][-1]

    async def review():
        """A click that a dying replica took with it is made again, as a person would."""
        while True:
            for button in ("Approve", doubt):
                for card in world.cards(button) if world.slack.connections else ():
                    clicks.append(asyncio.create_task(world.slack.click(ADA, card, button)))
            await asyncio.sleep(0.2)

    clicks = [asyncio.create_task(review())]
    command = asyncio.create_task(signoff.run("call", "pay", "item=rent", "amount=120", "--timeout", "120"))
    for point in points:
        replicas.ledger.arm(point)
        pid = replicas.start(agents)
        await replicas.trapped(point)
        await replicas.end(pid)
    replicas.start(agents)
    ended = await command
    for click in clicks:
        click.cancel()
    await asyncio.wait(clicks)

    assert (ended.exit_code, json.loads(ended.stdout)["approvers"]) == (0, [ADA])
    assert replicas.effects == ["rent"] and len(await world.runs()) == 1
    assert os.environ["SIGNOFF_TOKEN"] not in replicas.log.read_text()
