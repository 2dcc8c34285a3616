"""The servers and other processes that a measure needs. All are on loopback, and all end with their block."""

import asyncio
import contextlib
import os
import socket
import sys
import tempfile
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from redis.asyncio import Redis
from redis.exceptions import RedisError
from signoff.store.redis.embedded import server_program

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[3]
# A child gets this in place of our environment, so no real key, proxy or tracing address can reach it.
_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", ""),
    "OPENAI_API_KEY": "unused",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@contextlib.asynccontextmanager
async def child(
    *command: str | Path, environment: Mapping[str, str] = {}, folder: str | Path = ROOT, stderr: int | None = None
) -> AsyncGenerator[asyncio.subprocess.Process]:
    pipe = asyncio.subprocess.PIPE
    # Its temporary files go with it, however it ends.
    with tempfile.TemporaryDirectory() as scratch:
        variables = {**_ENVIRONMENT, "HOME": scratch, "TMPDIR": scratch, **environment}
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=stderr, cwd=folder, env=variables
        )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def next_line(process: asyncio.subprocess.Process) -> str:
    assert process.stdout
    if line := await asyncio.wait_for(process.stdout.readline(), 600):
        return line.decode().strip()
    raise RuntimeError(f"Process {process.pid} ended early. Its error is above.")


async def until(what: str, check: Callable[[], Awaitable[T] | T], seconds: float = 120, every: float = 0.02) -> T:
    """The first true result of `check`."""
    try:
        async with asyncio.timeout(seconds):
            while True:
                result = check()
                if value := cast(T, await result if isinstance(result, Awaitable) else result):
                    return value
                await asyncio.sleep(every)
    except TimeoutError:
        raise RuntimeError(f"Waited {seconds:g} s for {what}.") from None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.asynccontextmanager
async def redis_server(*, durable: bool) -> AsyncGenerator[tuple[str, Any]]:
    """An empty server's address, and a client of it. A durable one syncs every write to disk."""
    port = free_port()
    url = f"redis://127.0.0.1:{port}"
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", "server.log"]
    options += ["--appendonly", "yes", "--appendfsync", "always"] if durable else []
    with tempfile.TemporaryDirectory() as folder:
        async with child(await server_program(), *options, folder=folder), cast(Any, Redis).from_url(url) as client:

            async def answers() -> bool:
                with contextlib.suppress(RedisError):
                    return await client.ping()
                return False

            await until("Redis to start", answers)
            yield url, client


@contextlib.asynccontextmanager
async def model_server(delay: float = 0) -> AsyncGenerator[str]:
    """The base URL of a model that takes `delay` seconds a turn."""
    async with child(sys.executable, "-m", "dev.benchmarks.rig.model") as process:
        yield f"{await next_line(process)}/{delay}"
