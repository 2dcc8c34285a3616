"""`python -m dev.benchmarks.pool`: what our pool saves on each command, against that of redis-py."""

import asyncio
import statistics
import time
from typing import Any, cast

import click
from redis.asyncio import BlockingConnectionPool, Redis
from signoff.store.redis.pool import CONNECTIONS, Pool
from signoff.store.redis.url import TIMEOUT

from .rig.processes import redis_server

PASSES, COMMANDS = 5, 1500
HEAD = "x" * 1500
SHAPES = {"a read": ("HMGET", "run", "version", "head"), "a write": ("EVAL", "return 1", 0, *["word"] * 36, HEAD)}


async def microseconds(client: Any, words: tuple[object, ...]) -> float:
    began = time.process_time()
    for _ in range(COMMANDS):
        await client.execute_command(*words)
    return (time.process_time() - began) / COMMANDS * 1e6


async def main() -> None:
    async with redis_server(durable=False) as (url, _):
        options: dict[str, Any] = {"socket_timeout": TIMEOUT, "protocol": 2}
        plain = cast(Any, BlockingConnectionPool).from_url(url, max_connections=CONNECTIONS, **options)
        clients: dict[str, Any] = {"ours": Pool(url, options), "redis-py's": Redis.from_pool(plain)}
        await clients["ours"].execute_command("HSET", "run", "head", HEAD)
        for shape, words in SHAPES.items():
            for name, client in clients.items():
                median = statistics.median([await microseconds(client, words) for _ in range(PASSES)])
                click.echo(f"{shape}, {name} pool: {median:.0f} µs of CPU")
        for client in clients.values():
            await client.aclose()


if __name__ == "__main__":
    asyncio.run(main())
