"""Commands that are cancelled, cut off or left unanswered."""

import asyncio
import random

import pytest
from signoff.store.redis import url
from signoff.store.redis.connection import Connection, Unavailable


@pytest.mark.parametrize("scheme", ["redis", "redis+cluster"])
async def test_a_cancelled_command_always_stops_and_its_reply_reaches_no_other(servers, scheme):
    server = servers.cluster_node()
    await server.ask("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    await server.ask("CLUSTER", "INFO", until=lambda info: b"cluster_state:ok" in info)
    connection, chance = Connection(f"{scheme}://{server.host}", "test"), random.Random(1)

    async def echo(word):
        assert await connection.command("EVAL", "return ARGV[1]", 1, connection.prefix, word) == word.encode()

    async def chatter():
        for _ in range(200):
            await echo("cancelled")

    for number in range(150):
        task = asyncio.create_task(chatter())
        for _ in range(chance.randrange(1, 30)):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        await echo(str(number))
    await connection.close()


async def test_a_connection_that_the_server_closed_while_idle_is_opened_again(servers):
    server = servers.start()
    await server.ask("PING")
    connection = Connection(f"redis://{server.host}", "test")
    await connection.command("INCR", "count")
    await server.ask("CLIENT", "KILL", "TYPE", "normal")
    await server.ask("PING")
    assert await connection.command("INCR", "count") == 2
    await connection.close()


async def test_an_unanswered_command_may_have_taken_effect_and_a_refused_one_has_not(servers, monkeypatch):
    monkeypatch.setattr(url, "TIMEOUT", 0.5)
    server = servers.start()
    await server.ask("PING")
    connection = Connection(f"redis://{server.host}", "test")
    with pytest.raises(Unavailable, match="no answer") as unanswered:
        await connection.command("BLPOP", "nothing", 0)
    server.kill()
    with pytest.raises(Unavailable) as refused:
        await connection.command("INCR", "count")
    assert (unanswered.value.certain, refused.value.certain) == (False, True)
    await connection.close()
