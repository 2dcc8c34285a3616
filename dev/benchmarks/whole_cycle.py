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
        site, before = self.site, self.cpu_ms
        posted: list[Message] = []
        site.slack.recorders.append(
            record := lambda message, deleted: None if message.edits else posted.append(message)
        )
        try:
            await asyncio.gather(*(site.ask(CHANNELS[number % len(CHANNELS)]) for number in range(count)))
            await site.settled()
            cards = [message for message in posted if "Approve" in message.buttons]
            assert len(cards) == count, site.slack.dump()
            await asyncio.gather(*map(site.approve, cards))
            await until("the answers", lambda: sum("Result" in m.text or "began at" in m.text for m in posted) >= count)
            await site.settled()
        finally:
            site.slack.recorders.remove(record)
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
