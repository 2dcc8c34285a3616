"""A connection to Redis by any kind of address, with one error for every way in which it can fail."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster, Sentinel
from redis.asyncio.connection import parse_url

from ..agent.redaction import describe

Word = str | bytes | int | float
Command = Sequence[Word]
CONNECTIONS = 32
# Longer than any blocking read, and short enough that a dead server is noticed within a lease.
TIMEOUT = 5


class Unavailable(Exception):
    """Redis is down, full or refusing us. `certain` is False if the command may have taken effect."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(describe(cause))
        refused = isinstance(cause.__context__, ConnectionRefusedError | FileNotFoundError)
        self.certain = refused or isinstance(cause, exceptions.ResponseError)


def _client(url: str) -> Any:
    parts = urlsplit(url)
    base, _, topology = parts.scheme.partition("+")
    options: dict[str, Any] = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "protocol": 2}
    if topology == "cluster":
        return cast(Any, RedisCluster).from_url(url.replace("+cluster", "", 1), max_connections=2**14, **options)
    if topology != "sentinel":
        pool = cast(Any, BlockingConnectionPool).from_url(url, max_connections=CONNECTIONS, timeout=TIMEOUT, **options)
        return Redis.from_pool(pool)
    login, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("a Sentinel address needs the service's name, as in redis+sentinel://host:26379/mymaster")
    given: dict[str, Any] = dict(parse_url(f"{base}://{login}{at}master/{database}?{parts.query}"))
    for name in ("host", "connection_class", "sentinel_password"):
        given.pop(name, None)
    options |= {"ssl": True} if base == "rediss" else {}
    options |= {name: value for name, value in given.items() if name.startswith("ssl_")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinel: Any = Sentinel(
        [(address.hostname or "localhost", address.port or 26379) for address in addresses],
        sentinel_kwargs={**options, "password": dict(parse_qsl(parts.query)).get("sentinel_password")},
    )
    return sentinel.master_for(unquote(service), max_connections=2**14, **(options | given))


@cache
def _script(name: str) -> tuple[str, bytes]:
    source = Path(__file__).with_name(f"{name}.lua").read_bytes()
    return hashlib.sha1(source, usedforsecurity=False).hexdigest(), source


class Connection:
    def __init__(self, url: str, namespace: str) -> None:
        self._redis = _client(url)
        # The braces are a hash tag, which keeps every key in one Cluster slot, within reach of one script.
        self.prefix = f"{{{namespace}}}:"

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    async def command(self, *words: Word, **options: Any) -> Any:
        try:
            return await self._redis.execute_command(*words, **options)
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise Unavailable(error) from error

    async def script(self, name: str, keys: list[str], *arguments: Word) -> Any:
        digest, source = _script(name)
        try:
            return await self.command("EVALSHA", digest, len(keys), *keys, *arguments)
        except Unavailable as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        return await self.command("EVAL", source, len(keys), *keys, *arguments)

    async def warnings(self) -> list[str]:
        """How this server's settings could lose a run. INFO is used since hosted servers often hide CONFIG."""
        options: dict[str, Any] = {}
        if isinstance(self._redis, RedisCluster):
            await self.command("EXISTS", self.prefix)
            options["target_nodes"] = self._redis.get_node_from_key(self.prefix)
        info = await self.command("INFO", **options)
        found: list[str] = []
        if int(str(info.get("redis_version", "7")).split(".")[0]) < 7:
            found.append(f"Redis {info['redis_version']} is too old. Signoff needs 7.0 or later, or Valkey.")
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(f"Redis evicts keys ({policy}), so it may drop runs. Set maxmemory-policy to noeviction.")
        if not info.get("aof_enabled", 1):
            found.append(
                "Redis does not persist every write, so a restart may lose runs or repeat a call. "
                "Set appendonly to yes and appendfsync to always."
            )
        return found

    async def close(self) -> None:
        await self._redis.aclose()
