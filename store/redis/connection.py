"""A connection to Redis, with one error for every way in which it can fail."""

import asyncio
import functools
import hashlib
import re
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, cast

from pydantic import JsonValue
from pydantic_core import to_json
from redis import exceptions
from redis.asyncio import RedisCluster
from redis.asyncio.cluster import PipelineCommand

from ...agent.core.redaction import describe
from .pool import DEMOTED
from .url import client

Word = str | bytes | int | float
Command = Sequence[Word]

_STORE = Path(__file__).parents[1]


class Unavailable(Exception):
    """Redis is down, full or refusing us.

    `answered` says that the server itself refused. `certain` is False if the command may have taken effect.

    Args:
        cause: The error of Redis's client.
    """

    def __init__(self, cause: BaseException) -> None:
        super().__init__("There was no answer in time." if isinstance(cause, TimeoutError) else describe(cause))
        # Sentinel's client turns a demoted primary's refusal into a connection error.
        self.answered = isinstance(cause, exceptions.ResponseError) or isinstance(cause.__context__, DEMOTED)
        self.certain = self.answered or isinstance(cause.__context__, ConnectionRefusedError | FileNotFoundError)

    def refuses(self, command: str) -> bool:
        """Whether the server lacks `command`, or does not let our user run it. Both errors quote its name."""
        return self.answered and bool(re.search(f"['`]{command}['`]", str(self), re.IGNORECASE))


class Connection:
    def __init__(self, url: str, namespace: str) -> None:
        self._closing = AsyncExitStack()
        self._redis = client(url, self._closing)
        # The braces are a hash tag, which keeps every key in one Cluster slot, within reach of one script.
        self.prefix = f"{{{namespace}}}:"
        # A write that means nothing, for finding out whether writes are taken.
        self.trial_write: Command = ["SET", self.key("trial"), 1]

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    async def command(self, *words: Word, **options: Any) -> Any:
        return await _answer(self._redis.execute_command(*words, **options))

    async def script(self, name: str, keys: list[str], *words: Word, **named: JsonValue) -> Any:
        """Run store/NAME.lua. Any `named` arguments come first in its ARGV, as one JSON object."""
        source, sha = _script(name)
        command = ("EVALSHA", sha, len(keys), *keys, *([to_json(named)] if named else ()), *words)
        try:
            return await _answer(self._redis.execute_command(*command))
        except Unavailable as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        await _answer(self._redis.execute_command("SCRIPT LOAD", source))
        return await _answer(self._redis.execute_command(*command))

    async def together(self, *commands: Command) -> list[Any]:
        """The replies to `commands`, sent to our primary in order, on one connection. The caller sets a timeout."""
        return await _answer(self._pipelined(commands))

    async def _pipelined(self, commands: Sequence[Command]) -> list[Any]:
        replies: list[Any]
        if node := await self._cluster_node():
            # The Cluster's own pipeline may send a command again by itself, to another node.
            queued = [PipelineCommand(number, *command) for number, command in enumerate(commands)]
            await node.execute_pipeline(queued)
            replies = [command.result for command in queued]
        else:
            pipeline = self._redis.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            replies = await pipeline.execute(raise_on_error=False)
        if failure := next((reply for reply in replies if isinstance(reply, Exception)), None):
            raise failure
        return replies

    async def _cluster_node(self) -> Any:
        """The node that holds our keys, or None outside a Cluster."""
        if not isinstance(cluster := self._redis, RedisCluster):
            return None
        # A command is what makes the client learn, or correct, its map of the Cluster.
        await cast(Any, cluster).execute_command("EXISTS", self.prefix)
        return cluster.get_node_from_key(self.prefix)

    async def info(self, *sections: str) -> dict[str, Any]:
        """The fields of our primary's INFO, from these `sections` or else from the usual ones."""
        node = await _answer(self._cluster_node())
        return await self.command("INFO", *sections, **({"target_nodes": node} if node else {}))

    async def warnings(self) -> list[str]:
        """How this server's settings could lose a run. INFO is used since hosted servers often hide CONFIG."""
        info = await self.info()
        found: list[str] = []
        if int(str(info.get("redis_version", "7")).split(".")[0]) < 7:
            found.append(f"Redis {info['redis_version']} is too old. Signoff needs 7.0 or later, or Valkey.")
        # A volatile policy evicts only keys that expire, and ours that do are only for pacing and display.
        if (policy := info.get("maxmemory_policy", "noeviction")).startswith("allkeys"):
            found.append(f"Redis evicts keys ({policy}), so it may drop runs. Set maxmemory-policy to noeviction.")
        if not info.get("aof_enabled", 1):
            found.append(
                "Redis does not persist every write, so a restart may lose runs or repeat a call. "
                "Set appendonly to yes and appendfsync to always."
            )
        return found

    async def close(self) -> None:
        await self._closing.aclose()


@functools.cache
def _script(name: str) -> tuple[bytes, str]:
    """Its source, and the hash that Redis knows it by."""
    source = (_STORE / f"{name}.lua").read_bytes()
    return source, hashlib.sha1(source, usedforsecurity=False).hexdigest()


async def _answer(request: Awaitable[Any]) -> Any:
    task = asyncio.current_task()
    cancels = task.cancelling() if task else 0
    try:
        return await request
    except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
        raise Unavailable(error) from error
    finally:
        # On Python 3.11, the wait_for inside redis-py can swallow a cancellation.
        if task and task.cancelling() > cancels:
            raise asyncio.CancelledError
