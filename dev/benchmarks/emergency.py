"""How long the emergency stop takes in a large store, and how long the calls that it held take to run afterwards."""

import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from signoff.agent.core import decisions
from signoff.agent.core.people import Person

from .results import Row
from .rig.installation import REVIEWER, Installation, installation
from .rig.processes import child, until
from .scale import fill

TRIALS, AT_ONCE = 7, 50
PATIENCE_SECONDS = 600


async def _timed(site: Installation, *words: str) -> float:
    """The seconds from the start of `signoff` to its exit, which must be a success."""
    program = Path(sys.executable).with_name("signoff")
    # In an empty folder, where it finds no .env.
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        async with child(program, *words, environment=site.environment, folder=folder) as process:
            said, _ = await asyncio.wait_for(process.communicate(), PATIENCE_SECONDS)
            assert process.returncode == 0, said
            return time.perf_counter() - began


async def _freezes(site: Installation) -> list[float]:
    times: list[float] = []
    for _ in range(TRIALS):
        times.append(await _timed(site, "freeze", "refund"))
        await _timed(site, "thaw", "refund")
    return times


async def _approve_newest(site: Installation, count: int) -> None:
    async def approve(wait_id: bytes) -> None:
        journal = await site.store.open(wait_id.decode().rpartition("-w")[0])
        await journal.commit(lambda run, now: decisions.approve(run, run.open_waits[0], Person(REVIEWER), True, ()))

    wait_ids = await site.redis.zrange(site.store.connection.key("approvals"), -count, -1)
    for first in range(0, count, AT_ONCE):
        await asyncio.gather(*map(approve, wait_ids[first : first + AT_ONCE]))


async def _starts(site: Installation) -> list[str]:
    return [str(record["call"]) async for record in site.store.audit.read() if record["event"] == "started"]


async def freeze_and_thaw(quick: bool) -> AsyncIterator[Row]:
    """`signoff freeze` with 100,000 waiting runs, and a thaw of 5,000 approved calls among them."""
    total, count = (2_000, 100) if quick else (100_000, 5_000)
    async with installation(durable=False) as site, site.replica():
        await site.warm_up()
        await site.open_cards(1)
        few = await _freezes(site)
        await fill(site, total)
        many = await _freezes(site)
        yield Row(
            f"`signoff freeze` from start to exit, {total:,} waiting runs against 1",
            f"median {statistics.median(many):.2f} s against {statistics.median(few):.2f} s",
            data={"seconds": {"few": few, "many": many}},
        )

        ended = site.store.connection.key("ended")
        ended_before, started_before = await site.redis.zcard(ended), await _starts(site)

        async def all_held() -> bool:
            return (await site.store.freezes.held(1))[1] == count

        async def all_ended() -> bool:
            return await site.redis.zcard(ended) == ended_before + count

        await _timed(site, "freeze", "refund")
        await _approve_newest(site, count)
        await until("the calls to be held", all_held, PATIENCE_SECONDS)
        await site.settled()
        assert await _starts(site) == started_before
        began = time.perf_counter()
        answered = await _timed(site, "thaw", "refund")
        await until("the held runs to end", all_ended, PATIENCE_SECONDS, every=0.1)
        seconds = time.perf_counter() - began
        starts = await _starts(site)
        assert len(starts) == len(set(starts)) == len(started_before) + count
    yield Row(
        f"`signoff thaw` with {count:,} approved calls held, on one replica",
        f"it answers in {answered:.2f} s; all have run once, and their runs have ended, after {seconds:.0f} s",
        data={"answered": answered, "seconds": seconds},
    )
