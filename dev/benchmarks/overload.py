"""Acknowledgements while clicks come faster than a replica can finish their runs."""

import asyncio
import contextlib
import statistics
import time
from collections.abc import AsyncIterator, Sequence

from signoff.sandbox import Message

from .clicks import click_at, p99
from .results import Row
from .rig.installation import Installation, installation
from .rig.processes import until

TIMES_AT_REST, SLACK_MS = 10, 3000
AT_REST_PER_SECOND = 5
CLICKING_AT_ONCE = 20


def _answered(site: Installation, cards: Sequence[Message]) -> int:
    """How many of these cards have exactly one answer in their thread."""
    threads = (site.slack.messages(card.channel, card.thread_ts) for card in cards)
    return sum(sum("began at" in message.text for message in thread) == 1 for thread in threads)


async def _finished_per_second(site: Installation, count: int) -> float:
    """From the first of this many clicks, each sent as soon as an earlier one is acknowledged, to the last edit."""
    cards = await site.open_cards(count)
    left, began = iter(cards), time.perf_counter()

    async def click() -> None:
        for card in left:
            await site.approve(card)

    await asyncio.gather(*(click() for _ in range(CLICKING_AT_ONCE)))
    await site.settled()
    took = time.perf_counter() - began
    assert _answered(site, cards) == count
    return count / took


async def twice_too_many(quick: bool) -> AsyncIterator[Row]:
    """Click to acknowledgement for a minute of clicks at twice the rate that a replica can finish."""
    seconds = 5 if quick else 60
    async with installation() as site, site.replica():
        await site.warm_up()
        rate = 2 * statistics.median([await _finished_per_second(site, 200) for _ in range(1 if quick else 3)])
        resting = await click_at(site, await site.open_cards(30 if quick else 200), AT_REST_PER_SECOND)
        await site.settled()
        cards = await site.open_cards(int(rate * seconds))
        clicked = await click_at(site, cards, rate)
        ended = time.perf_counter()
        # A click that is never taken up is a result of this measure, and no reason to end it.
        with contextlib.suppress(RuntimeError):
            await until("the answers", lambda: _answered(site, cards) == len(cards), 5 * seconds, every=1)
        answered, caught_up = _answered(site, cards), time.perf_counter() - ended
        # Late acknowledgements are counted below.
        site.slack.violations[:] = [found for found in site.slack.violations if "not acknowledged" not in found]
    at_rest, times = ([delivery.seconds * 1000 for _, delivery in each] for each in (resting, clicked))
    late = sum(not delivery.acked or delivery.seconds * 1000 > SLACK_MS for _, delivery in clicked)
    sent, ratio = (len(clicked) - 1) / (clicked[-1][0] - clicked[0][0]), p99(times) / p99(at_rest)
    yield Row(
        f"Click to acknowledgement, p99 for {seconds} s at twice the rate that a replica can finish, against at rest",
        f"{ratio:.1f} times ({p99(times):.0f} against {p99(at_rest):.0f} ms, at {sent:.0f} clicks a second)",
        f"{TIMES_AT_REST} times",
        ratio <= TIMES_AT_REST,
        {"median_ms": statistics.median(times), "at_rest_ms": at_rest, "per_second": rate, "sent_per_second": sent},
    )
    yield Row(
        f"Those {len(cards):,} clicks",
        f"{late} past 3 s (slowest {max(times):,.0f} ms); {answered:,} answered {caught_up:.0f} s after the last",
        "none past 3 s, and all answered",
        not late and answered == len(cards),
    )
