"""Many runs at once on one replica, against the model calls alone."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator

from openai import AsyncOpenAI

from ..contestants.referee import MODEL
from ..contestants.with_sdk import TOOLS
from ..results import Row
from .installation import CHANNELS, Installation, installation
from .processes import until

RUNS, MODEL_SECONDS, SLOWER = 500, 2, 1.5


async def _bare(site: Installation) -> float:
    async with AsyncOpenAI(base_url=site.environment["OPENAI_BASE_URL"], api_key="unused") as client:

        async def call() -> None:
            await client.chat.completions.create(
                model=MODEL, messages=[{"role": "user", "content": "Refund order A-1001"}], tools=TOOLS
            )

        await call()
        began = time.perf_counter()
        await asyncio.gather(*(call() for _ in range(RUNS)))
        return time.perf_counter() - began


async def _ours(site: Installation) -> float:
    async def ask(count: int) -> None:
        expected = await site.waiting() + count

        async def paused() -> bool:
            return await site.waiting() == expected

        await asyncio.gather(*(site.ask(CHANNELS[number % len(CHANNELS)]) for number in range(count)))
        await until("the runs to pause", paused, 60)

    async with site.replica():
        await ask(1)
        began = time.perf_counter()
        await ask(RUNS)
        return time.perf_counter() - began


async def at_once(quick: bool) -> AsyncIterator[Row]:
    """500 requests at once, with the model taking 2 s a turn."""
    passes: list[tuple[float, float]] = []
    for _ in range(1 if quick else 3):
        async with installation(paced=True, model_delay=MODEL_SECONDS) as site:
            passes.append((await _ours(site), await _bare(site)))
    ratio = statistics.median(ours / bare for ours, bare in passes)
    ours, bare = map(statistics.median, zip(*passes, strict=True))
    yield Row(
        f"{RUNS} runs at once until all are paused, against the bare SDK calls",
        f"{ratio:.2f} times ({ours:.1f} s against {bare:.1f} s)",
        f"within {SLOWER} times",
        ratio <= SLOWER,
        {"seconds": passes},
    )
