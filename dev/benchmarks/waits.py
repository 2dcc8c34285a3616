"""What callers who wait on a replica cost the people who click there."""

import asyncio
import contextlib
import resource
import statistics
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

import aiohttp
from signoff.bot.api.calls import PRESENCE_SECONDS
from signoff.store.callers.tokens import Tokens

from .clicks import PER_SECOND, TARGETS_MS, p99, share, timed_clicks
from .results import Row
from .rig.installation import CHANNELS, Installation, installation
from .rig.processes import ROOT, free_port, until
from .whole_cycle import per_second_sustained

WAITS = 1_000
# A token may start 120 calls a minute.
CALLS_PER_TOKEN = 100
IDLE_SECONDS = 5

# A call's address, and the headers that it is asked for with.
Asked = tuple[str, dict[str, str]]


async def _start_calls(site: Installation, http: aiohttp.ClientSession) -> list[Asked]:
    calls: list[Asked] = []
    for number in range(WAITS // CALLS_PER_TOKEN):
        token = await Tokens(site.store).create(f"ci{number}", "benchmark", channel=CHANNELS[number % len(CHANNELS)])
        headers = {"Authorization": f"Bearer {token}"}
        for _ in range(CALLS_PER_TOKEN):
            body = {"tool": "refund", "arguments": {"order": f"B-{len(calls)}"}}
            async with http.post("/v1/calls", json=body, headers=headers) as answer:
                calls.append((answer.headers["Location"], headers))
        await site.settled()
    return calls


async def _reads(site: Installation) -> int:
    """How often a run's head has been read."""
    return (await site.redis.info("commandstats"))["cmdstat_hmget"]["calls"]


@contextlib.asynccontextmanager
async def _waiting(site: Installation, http: aiohttp.ClientSession, calls: Sequence[Asked]) -> AsyncGenerator[None]:
    async def wait(path: str, headers: dict[str, str]) -> None:
        async with http.get(f"{path}?wait=600", headers=headers) as answer:
            raise RuntimeError(f"A wait ended early: {await answer.text()}")

    expected = await _reads(site) + len(calls)

    async def all_open() -> bool:
        return await _reads(site) >= expected

    async with asyncio.TaskGroup() as group:
        waits = [group.create_task(wait(*call)) for call in calls]
        await until("the waits to open", all_open)
        yield
        for task in waits:
            task.cancel()


async def _idle_commands(site: Installation) -> float:
    """Commands a second while nobody does anything."""
    before = (await site.redis.info("stats"))["total_commands_processed"]
    await asyncio.sleep(IDLE_SECONDS)
    return ((await site.redis.info("stats"))["total_commands_processed"] - before) / IDLE_SECONDS


async def clicks_beside_them(quick: bool) -> AsyncIterator[Row]:
    """Clicks, and Redis commands at rest, with 1,000 open waits on the replica against none."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, 2 * WAITS), most))
    port, count = free_port(), 100 if quick else 300
    passes: dict[int, list[dict[str, list[float]]]] = {WAITS: [], 0: []}
    idle: dict[int, list[float]] = {WAITS: [], 0: []}
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=700)
    async with (
        installation() as site,
        site.replica(ROOT / "dev/benchmarks/rig/exposed.py", port),
        aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector, timeout=timeout) as http,
    ):
        await site.warm_up()
        load = share(PER_SECOND, await per_second_sustained(site, quick))
        calls = await _start_calls(site, http)
        for waits in (0, WAITS) if quick else (0, WAITS, WAITS, 0, 0, WAITS):
            async with _waiting(site, http, calls[:waits]):
                passes[waits].append(await timed_clicks(site, await site.open_cards(count)))
                await site.settled()
                idle[waits].append(await _idle_commands(site))
            # The replica notices only after a while that a caller has gone.
            await asyncio.sleep(PRESENCE_SECONDS if waits and not quick else 0)
    for until_what, target in TARGETS_MS.items():
        tails = {waits: [p99(one[until_what]) for one in found] for waits, found in passes.items()}
        tail, bare = (statistics.median(tails[waits]) for waits in (WAITS, 0))
        middle, bare_middle = (
            statistics.median(ms for one in passes[waits] for ms in one[until_what]) for waits in (WAITS, 0)
        )
        yield Row(
            f"Click to {until_what}, p99 with {WAITS:,} open waits against none",
            f"{tail / bare:.2f} times ({tail:.0f} against {bare:.0f} ms; medians {middle:.0f} and {bare_middle:.0f})"
            f", at {load}",
            f"under {target} ms",
            tail < target,
            {"p99_ms": tails},
        )
    rate, bare_rate = (statistics.median(idle[waits]) for waits in (WAITS, 0))
    yield Row(
        f"Redis commands a second at rest, {WAITS:,} open waits against none", f"{rate:.0f} against {bare_rate:.0f}"
    )
