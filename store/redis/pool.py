"""Connections to a single server.

redis-py's own pool takes locks and starts timers for each command. Doing without them more than halves the CPU
that a command costs us, as `python -m dev.benchmarks.pool` shows.
"""

import asyncio
from typing import Any, cast

import hiredis
from redis import exceptions
from redis.asyncio import Redis

CONNECTIONS = 32
# What a primary answers once it has become a replica. It keeps its clients, while its address may lead elsewhere.
DEMOTED = (exceptions.ReadOnlyError, exceptions.MasterDownError)


class Pool:
    """The part of a redis-py client that we use, with one timeout for the whole of a command."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._timeout: float = options["socket_timeout"]
        self._redis = cast(Any, Redis).from_url(url, **(options | {"socket_timeout": None}))
        self._idle: list[Any] = []
        self._slots = asyncio.Semaphore(CONNECTIONS)

    async def execute_command(self, name: str, *words: Any, **options: Any) -> Any:
        source = self._redis.connection_pool
        async with asyncio.timeout(self._timeout), self._slots:
            connection = self._idle.pop() if self._idle else await source.get_connection()
            try:
                if connection.should_reconnect():
                    await connection.disconnect(nowait=True)
                if await _is_stale(connection):
                    await source.ensure_connection(connection)
                await connection.send_packed_command(cast(Any, hiredis).pack_command((*name.split(), *words)))
                return await self._redis.parse_response(connection, name, **options)
            except asyncio.CancelledError:
                # A reply that is still on its way would otherwise be taken for the answer to the next command.
                await connection.disconnect(nowait=True)
                raise
            except DEMOTED:
                await self._leave()
                raise
            finally:
                self._idle.append(connection)

    def pipeline(self, *, transaction: bool) -> Any:
        """redis-py's pipeline, on a connection of its own and with no timeout. `transaction` wraps it in MULTI."""
        return self._redis.pipeline(transaction=transaction)

    async def _leave(self) -> None:
        """Have every connection look the address up again before its next command."""
        source = self._redis.connection_pool
        await source.update_active_connections_for_reconnect()
        await source.disconnect(inuse_connections=False)

    async def aclose(self) -> None:
        await self._redis.aclose()


async def _is_stale(connection: Any) -> bool:
    try:
        return not connection.is_connected or await connection.can_read()
    except exceptions.ConnectionError:
        return True
