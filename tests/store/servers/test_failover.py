"""A real primary and replica: a promotion repeats no call, and a demoted primary is left."""

import asyncio
import contextlib

import aiohttp
import pytest
from harness import ADA
from signoff.agent.runtime import conditions
from signoff.agent.runtime.conditions.answers import Condition, Go
from signoff.store.redis import replication


class Relay:
    """A loopback address that passes bytes on to a port. Connections that are open stay with the port that they got."""

    def __init__(self, port):
        self.target, self.dropping, self._writers = port, False, []

    async def open(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]

    def close(self):
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        with contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
            self._writers.append(far_writer)
            await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
        writer.close()

    async def _pass(self, reader, writer):
        while data := await reader.read(65536):
            while self.dropping and not writer.is_closing():
                await asyncio.sleep(0.01)
            writer.write(data)
        writer.close()


@pytest.fixture
async def pair(servers, shop, monkeypatch):
    """A bot whose `address` leads to a primary, which has a replica at the far end of `link`."""
    monkeypatch.setattr(replication, "CONFIRM_SECONDS", 0.3)
    monkeypatch.setattr(replication, "LOOK_SECONDS", 0.3)

    class Pair:
        primary = servers.start("repl-diskless-sync-delay 0")
        address, link = Relay(primary.port), Relay(primary.port)

        async def promote(self):
            await self.replica.ask("REPLICAOF", "NO", "ONE")
            self.address.target = self.replica.port

    pair = Pair()
    await asyncio.gather(pair.address.open(), pair.link.open(), pair.primary.ask("PING"))
    pair.replica = servers.start(f"replicaof 127.0.0.1 {pair.link.port}")
    await pair.replica.ask("INFO", "replication", until=lambda info: info["master_link_status"] == "up")
    await shop.open(f"redis://127.0.0.1:{pair.address.port}")
    yield pair
    await shop.world.close()
    pair.address.close()
    pair.link.close()


async def cut_off_after_the_vote(pair, shop, world):
    card = await shop.wait_for_approval()
    with pytest.MonkeyPatch.context() as patch:

        async def then_cut(start):
            await pair.primary.ask("SET", "mark", 1)
            await pair.replica.ask("GET", "mark", until=bool)
            pair.link.dropping = True
            return Go()

        patch.setattr(conditions, "CONDITIONS", [Condition(then_cut), *conditions.CONDITIONS])
        await world.slack.click(ADA, card, "Approve")
        await world.until(lambda: pair.link.dropping)


@pytest.mark.parametrize(("replicas", "refunds"), [(None, ["A-1"]), (0, ["A-1", "A-1"])], ids=["default", "unguarded"])
async def test_a_replica_that_is_cut_off_after_the_vote_and_promoted_runs_the_call_once(
    pair, shop, world, replicas, refunds
):
    if replicas is not None:
        await world.stop()
        await world.serve(shop.agent, redis_replicas=replicas)
    await cut_off_after_the_vote(pair, shop, world)
    await world.saying("not confirming writes" if replicas is None else "All done.")
    assert shop.refunds == refunds[1:]
    pair.primary.kill()
    await pair.promote()
    await world.until(lambda: len(shop.refunds) == len(refunds))
    await world.saying("All done.")
    await world.settled()
    assert shop.refunds == refunds


async def test_a_held_call_runs_once_when_the_replica_catches_up(pair, shop, world):
    await cut_off_after_the_vote(pair, shop, world)
    await world.saying("not confirming writes")
    pair.link.dropping = False
    await world.saying("All done.")
    assert shop.refunds == ["A-1"]


async def test_a_fixed_number_covers_a_replica_that_has_dropped_off_the_list(pair, shop, world):
    await world.stop()
    await world.serve(shop.agent, redis_replicas=1)
    pair.replica.kill()
    await pair.primary.ask("INFO", "replication", until=lambda info: info["connected_slaves"] == 0)
    await world.slack.click(ADA, await shop.wait_for_approval(), "Approve")
    await world.saying("not confirming writes")
    assert shop.refunds == []


async def test_a_demoted_primary_is_unhealthy_and_is_left_once_the_address_has_moved(pair, shop, world):
    card = await shop.wait_for_approval()
    await world.stop()
    bot = await world.serve(shop.agent, http=True)

    async def health():
        async with aiohttp.ClientSession() as http, http.get(f"{bot.url}/healthz") as response:
            return response.status

    await pair.primary.ask("SET", "mark", 1)
    await pair.replica.ask("GET", "mark", until=bool)
    await pair.primary.ask("REPLICAOF", "127.0.0.1", pair.replica.port)
    assert await health() == 503
    await pair.promote()

    async def is_well():
        return await health() == 200

    await world.until(is_well)
    await shop.approve(card)
    assert shop.refunds == ["A-1"]


async def test_a_single_server_is_sent_no_wait(servers, shop):
    server = servers.start()
    await server.ask("PING")
    await shop.open(f"redis://{server.host}")
    await shop.approve(await shop.wait_for_approval())
    assert "cmdstat_wait" not in await server.ask("INFO", "commandstats") and shop.refunds == ["A-1"]
