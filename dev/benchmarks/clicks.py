"""How soon a click is acknowledged and its tool begins, under a steady stream of clicks."""

import asyncio
import gc
import re
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial

from signoff.agent.core.events import Origin
from signoff.sandbox import Delivery, Message

from .results import Row
from .rig import big_runs
from .rig.installation import CHANNELS, REVIEWER, Installation, installation
from .rig.processes import ROOT, until
from .whole_cycle import per_second_sustained

PER_SECOND = 50
TARGETS_MS = {"acknowledgement": 50, "tool start": 100}
# Beside a run of SIDE sub-agents with SIDE calls each.
SIDE, BESIDE_PER_SECOND, BESIDE_MS = 64, 10, 250


async def click_at(site: Installation, cards: Sequence[Message], per_second: float) -> list[tuple[float, Delivery]]:
    """Approve each card, and give when that was sent and what came of it."""
    # After time enough to make a task for each.
    began = time.time() + 0.1 + len(cards) / 20_000

    # Each goes at its own time, whether or not those before it have been answered.
    async def click(number: int, card: Message) -> tuple[float, Delivery]:
        await asyncio.sleep(began + number / per_second - time.time())
        return time.time(), await site.slack.click(REVIEWER, card, "Approve")

    # A collection here, among all the sandbox's messages, would be timed as the bot's delay.
    gc.disable()
    try:
        return await asyncio.gather(*(click(number, card) for number, card in enumerate(cards)))
    finally:
        gc.enable()


async def timed_clicks(
    site: Installation, cards: Sequence[Message], per_second: float = PER_SECOND
) -> dict[str, list[float]]:
    """Milliseconds from a click on each card to each of `TARGETS_MS`."""
    clicked = await click_at(site, cards, per_second)
    starts = [(await _tool_start(site, card) - at) * 1000 for card, (at, _) in zip(cards, clicked, strict=True)]
    return {"acknowledgement": [delivery.seconds * 1000 for _, delivery in clicked], "tool start": starts}


async def _tool_start(site: Installation, card: Message) -> float:
    def said() -> re.Match[str] | None:
        return re.search(r"began at ([\d.]+)", site.slack.messages(card.channel, card.thread_ts)[-1].shown)

    found = await until("the answer to an approved request", said)
    assert found
    return float(found[1])


def p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100, method="inclusive")[-1]


def share(per_second: float, sustained: float) -> str:
    return f"{per_second / sustained:.0%} of the {sustained:.0f} cycles a second that it sustains"


async def latency(quick: bool) -> AsyncIterator[Row]:
    """Click to acknowledgement and to tool start, at 50 clicks a second."""
    count = 100 if quick else 500
    async with installation() as site, site.replica():
        await site.warm_up()
        sustained = await per_second_sustained(site, quick)
        passes = [await timed_clicks(site, await site.open_cards(count)) for _ in range(1 if quick else 3)]
    for moment, target in TARGETS_MS.items():
        tails = [p99(one[moment]) for one in passes]
        tail, middle = statistics.median(tails), statistics.median(ms for one in passes for ms in one[moment])
        yield Row(
            f"Click to {moment}, p99 at {PER_SECOND} clicks a second",
            f"{tail:.0f} ms (median {middle:.0f} ms), at {share(PER_SECOND, sustained)}",
            f"under {target} ms",
            tail < target,
            {"p99_ms": tails, "median_ms": middle},
        )


async def beside_a_big_run(quick: bool) -> AsyncIterator[Row]:
    """Click to tool start, while the replica works on someone else's run of 64 by 64 calls."""
    took: list[float] = []

    async def keep_busy() -> None:
        while True:
            began = time.perf_counter()
            journal = await site.store.open(await site.store.start(big_runs.square(SIDE, Origin(channel=CHANNELS[0]))))
            # Reading a head of that size, over and over, would be a load of its own.
            ended = partial(site.redis.zscore, site.store.connection.key("ended"), journal.run.id)
            await until("the big run to end", ended, 3600)
            took.append(time.perf_counter() - began)
            await journal.read()
            assert journal.run.ending == "done", journal.run.error

    async with installation() as site, site.replica(ROOT / "dev/benchmarks/rig/big_runs.py"):
        await site.warm_up()
        sustained = await per_second_sustained(site, quick)
        cards = await site.open_cards(100 if quick else 300)
        async with asyncio.TaskGroup() as group:
            busy = group.create_task(keep_busy())
            starts = (await timed_clicks(site, cards, BESIDE_PER_SECOND))["tool start"]
            busy.cancel()
    big = f"such a run took {statistics.median(took):.1f} s" if took else "that run had not ended"
    yield Row(
        f"Click to tool start, p99 beside a run of {SIDE} by {SIDE} calls",
        f"{p99(starts):,.0f} ms (median {statistics.median(starts):,.0f} ms; {big}), "
        f"at {share(BESIDE_PER_SECOND, sustained)}",
        f"under {BESIDE_MS} ms",
        p99(starts) < BESIDE_MS,
        {"ms": starts, "big_run_seconds": took},
    )
