"""Warnings about a server that could lose runs, and backups."""

import pytest
from signoff.store.redis.connection import Connection


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["appendonly yes"], []),
        (["appendonly yes", "maxmemory 1gb", "maxmemory-policy volatile-lru"], []),
        ([], ["does not persist"]),
        (["appendonly yes", "maxmemory 1gb", "maxmemory-policy allkeys-lru"], ["evicts keys (allkeys-lru)"]),
        (['rename-command CONFIG ""', "maxmemory-policy allkeys-lfu"], ["evicts keys", "does not persist"]),
    ],
)
async def test_a_server_that_could_lose_runs_is_warned_of(servers, settings, expected):
    server = servers.start(*settings)
    await server.ask("PING")
    connection = Connection(f"redis://{server.host}", "test")
    warnings = await connection.warnings()
    await connection.close()
    assert len(warnings) == len(expected)
    assert all(words in warning for words, warning in zip(expected, warnings, strict=True))


async def test_a_card_works_after_a_snapshot_is_restored_as_the_docs_say(servers, shop):
    lost = servers.start("appendonly yes")
    await lost.ask("PING")
    await shop.open(f"redis://{lost.host}")
    card = await shop.wait_for_approval()
    await lost.ask("SAVE")
    await shop.world.stop()
    lost.kill()

    restored = servers.start("appendonly yes", files={"appendonly.aof": (lost.folder / "dump.rdb").read_bytes()})
    await restored.ask("DBSIZE")
    await shop.open(f"redis://{restored.host}")
    await shop.approve(card)
    assert shop.refunds == ["A-1"]
