"""From a REDIS_URL to a client: one server, a service behind Sentinel, or a Cluster."""

from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from redis.asyncio import RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from .pool import Pool

# Sentinel's and Cluster's pools raise when all their connections are busy, so their limit is set out of reach.
PLENTY = 2**14
# Longer than any blocking read, and short enough that a dead server is noticed within a lease.
TIMEOUT = 5


def client(url: str, closing: AsyncExitStack) -> Any:
    """A client that connects at its first command, and is closed with `closing`. A wrong address is a ValueError."""
    parts = urlsplit(url)
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": TIMEOUT,
        "protocol": 2,
        # If redis-py retried by itself, we could not tell that a failed command may have taken effect.
        "retry": Retry(NoBackoff(), 0),
    }
    made: Any
    if parts.scheme.endswith("+sentinel"):
        made = _sentinel(parts, options, closing)
    elif parts.scheme.endswith("+cluster"):
        nodes = [ClusterNode(host, port) for host, port in _hosts(parts, 6379)]
        given = _given(parts, parts.path.strip("/"))
        if given.pop("db", 0):
            raise ValueError("a Cluster has only database 0")
        made = RedisCluster(startup_nodes=nodes, max_connections=PLENTY, **(options | given))
    else:
        made = Pool(url, options)
    closing.push_async_callback(made.aclose)
    return made


def _sentinel(parts: SplitResult, options: dict[str, Any], closing: AsyncExitStack) -> Any:
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("a Sentinel address needs the service's name, as in redis+sentinel://host:26379/mymaster")
    given = _given(parts, database)
    login = {name: given.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    tls = {name: value for name, value in given.items() if name.startswith("ssl")}
    sentinel: Any = Sentinel(_hosts(parts, 26379), sentinel_kwargs=options | tls | login)
    closing.push_async_callback(sentinel.aclose)
    return sentinel.master_for(unquote(service), max_connections=PLENTY, **(options | given))


def _hosts(parts: SplitResult, default_port: int) -> list[tuple[str, int]]:
    addresses = [urlsplit(f"//{host}") for host in parts.netloc.rpartition("@")[2].split(",")]
    return [(address.hostname or "localhost", address.port or default_port) for address in addresses]


def _given(parts: SplitResult, database: str) -> dict[str, Any]:
    """The login and options of an address with several hosts, read as they would be in one with a single host."""
    login, at, _ = parts.netloc.rpartition("@")
    given: dict[str, Any] = dict(parse_url(f"redis://{login}{at}host/{database}?{parts.query}"))
    del given["host"]
    return given | ({"ssl": True} if parts.scheme.startswith("rediss") else {})
