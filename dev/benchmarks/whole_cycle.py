"""What a real replica spends on a whole cycle: request, card, click and answer."""

import asyncio
import contextlib
import os
import statistics
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass

from signoff.sandbox import Message

from .results import Row
from .rig.installation import CHANNELS, Installation, installation
from .rig.processes import until
from .rig.releases import LAST_RELEASE, checkout

TARGET = 0.6
# A shared machine changes speed from second to second, so passes are short and many.
CYCLES, PASSES = 20, 15
# Enough cycles to keep a replica busy.
AT_ONCE = 100


async def cycles(site: Installation, count: int) -> None:
    """Make this many requests at once, approve their cards at once, and wait for the answers and the last edits."""
    posted: list[Message] = []

    def record(message: Message, deleted: bool) -> None:
        if not message.edits:
            posted.append(message)

    site.slack.recorders.append(record)
    try:
        await asyncio.gather(*(site.ask(CHANNELS[number % len(CHANNELS)]) for number in range(count)))
        await site.settled()
        cards = [message for message in posted if "Approve" in message.buttons]
        assert len(cards) == count, site.slack.dump()
        await asyncio.gather(*map(site.approve, cards))
        await until("the answers", lambda: sum("began at" in message.text for message in posted) >= count)
        await site.settled()
    finally:
        site.slack.recorders.remove(record)


async def per_second_sustained(site: Installation, quick: bool) -> float:
    """Cycles a second by the clock, so the stand-ins and Redis, which share the machine, count against it."""
    rates: list[float] = []
    for _ in range(1 if quick else 5):
        began = time.perf_counter()
        await cycles(site, AT_ONCE)
        rates.append(AT_ONCE / (time.perf_counter() - began))
    return statistics.median(rates)


@dataclass
class Replica:
    site: Installation
    pid: int

    @property
    def cpu_ms(self) -> float:
        """Linux names a process's CPU clock by its id, as clock_getcpuclockid does."""
        return time.clock_gettime((~self.pid << 3) | 2) * 1000

    async def cycles(self, count: int) -> float:
        """Its CPU for each of this many cycles, which overlap as those of a busy replica do."""
        before = self.cpu_ms
        await cycles(self.site, count)
        return (self.cpu_ms - before) / count


@contextlib.asynccontextmanager
async def replica(commit: str | None = None) -> AsyncGenerator[Replica]:
    """Of this checkout, or of another commit."""
    async with installation() as site:
        site.environment["SIGNOFF_REQUESTS_PER_MINUTE"] = "100000"
        if commit:
            site.environment["PYTHONPATH"] = str(checkout(commit))
        async with site.replica() as pid:
            await (warm := Replica(site, pid)).cycles(CYCLES)
            yield warm


async def against_the_last_release(quick: bool) -> AsyncIterator[Row]:
    """A replica's CPU for a whole cycle, against that of the last release, or of the commit in AGAINST."""
    commit = os.environ.get("AGAINST", LAST_RELEASE)
    async with replica() as ours, replica(commit) as theirs:
        passes = [(await ours.cycles(CYCLES), await theirs.cycles(CYCLES)) for _ in range(5 if quick else PASSES)]
    ratio = statistics.median(now / then for now, then in passes)
    now, then = map(statistics.median, zip(*passes, strict=True))
    yield Row(
        f"A replica's CPU for a whole cycle, against {'0.2.0' if commit == LAST_RELEASE else commit}",
        f"{ratio:.2f} times ({now:.1f} ms against {then:.1f} ms)",
        f"{TARGET} times",
        ratio <= TARGET,
        {"passes": passes},
    )


async def sustained(quick: bool) -> AsyncIterator[Row]:
    """The whole cycles a second that one replica sustains."""
    async with replica() as ours:
        rate = await per_second_sustained(ours.site, quick)
    yield Row("Whole cycles that one replica sustains", f"{rate:.0f} a second", data={"per_second": rate})
