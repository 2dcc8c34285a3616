"""Delivery under Slack's rate limits, as the sandbox enforces them."""

import asyncio
import time
from collections.abc import AsyncIterator

from signoff.bot.setup.settings import Settings

from .results import Row
from .rig.installation import CHANNELS, REQUESTERS, Installation, installation
from .rig.processes import until

BUSY, QUIET = CHANNELS[:2]
# Slack takes one post a second in a channel, after a short burst. A run posts its status message, then its card.
BURST, POSTS_PER_RUN = 3, 2
SLOWER, QUIET_SECONDS = 1.2, 1
# More than the edits that Slack allows at once, so that they queue.
CLICKS = 55
# By then every click has been stored, and its edit is waiting.
QUEUED_SECONDS = 2


async def _card_seconds(site: Installation) -> float:
    before, began = len(site.cards(QUIET)), time.time()
    await site.ask(QUIET)
    await until("the quiet channel's card", lambda: len(site.cards(QUIET)) > before, 300, every=0.005)
    return time.time() - began


async def _cosmetic_edits(site: Installation) -> Row:
    """Approve many cards at once. Taking a card's buttons away is urgent, and every other edit is cosmetic."""
    cards, began = site.cards(BUSY)[:CLICKS], time.time()
    await asyncio.gather(*map(site.approve, cards))
    await until("the cards to settle", lambda: not any(site.slack.latest(card).buttons for card in cards), 300, 0.1)
    unsettled, early = {card.ts for card in cards}, 0
    for call in site.slack.calls:
        if unsettled and call.method == "chat.update" and call.time > began and not call.error:
            early += call.arguments["ts"] not in unsettled and call.time > began + QUEUED_SECONDS
            unsettled.discard(call.arguments["ts"])
    return Row(
        f"Cosmetic edits sent while {len(cards)} approved cards queue to lose their buttons",
        str(early),
        "none",
        early == 0,
        {"seconds": time.time() - began},
    )


async def busy_channel(quick: bool) -> AsyncIterator[Row]:
    """100 requests in one channel, with Slack's limits on."""
    requests = 10 if quick else 100
    least = requests * POSTS_PER_RUN - BURST
    async with installation(paced=True) as site, site.replica():
        await _card_seconds(site)
        began = time.time()
        await asyncio.gather(*(site.ask(BUSY) for _ in range(requests)))
        elsewhere: list[float] = []
        for _ in range(3):
            await asyncio.sleep(least / 4)
            elsewhere.append(await _card_seconds(site))
        await until("every card", lambda: len(site.cards(BUSY)) == requests, least * 3, every=0.1)
        took = max(float(card.ts) for card in site.cards(BUSY)) - began
        refused = sum(call.error == "ratelimited" for call in site.slack.calls)
        yield Row(
            f"{requests} requests in one channel until all have cards, against the least that the limits allow",
            f"{took / least:.2f} times ({took:.0f} s against {least} s); 429s: {refused}",
            f"within {SLOWER} times",
            took <= least * SLOWER,
            {"seconds": took},
        )
        yield Row(
            "Request to card in another channel meanwhile, slowest of 3",
            f"{max(elsewhere):.2f} s",
            f"not held up: under {QUIET_SECONDS} s",
            max(elsewhere) < QUIET_SECONDS,
            {"seconds": elsewhere},
        )
        if not quick:
            yield await _cosmetic_edits(site)


async def flood(quick: bool) -> AsyncIterator[Row]:
    """One person sends far more requests than their limit."""
    limit: int = Settings.model_fields["signoff_requests_per_minute"].default
    async with installation(paced=True) as site, site.replica():
        began = time.time()
        answers = [(await site.ask(BUSY, REQUESTERS[-1])).payload for _ in range(2 * limit)]
        # The allowance fills again while the flood lasts.
        allowed = int(limit * (1 + (time.time() - began) / 60))
        told = sum(f"{limit} requests a minute" in str(answer) for answer in answers)
        taken = len([run async for run in site.store.all_runs()])
        other = await _card_seconds(site)
    yield Row(
        f"{len(answers)} requests in a row from one person",
        f"{taken} taken, {told} told of the limit; someone else's card came in {other:.2f} s",
        f"the stated limit, {limit} a minute",
        limit <= taken <= allowed and taken + told == len(answers),
    )
