"""Posting and editing one run's messages at a pace that Slack allows."""

import asyncio
import random
from collections.abc import Awaitable
from typing import TypeVar

from ..agent import clock
from ..cards.blocks import Message
from ..handlers.slack import Slack, SlackFailure
from ..store.outbox import Mail, Outbox, Pace, Posted

T = TypeVar("T")

# Each a little under Slack's limit, so that jitter does not tip a request over it.
CHANNEL_POSTS = Pace(1.03, 3)
WORKSPACE_POSTS = Pace(0.21, 100)
EDITS = Pace(1.25, 40)
# Cosmetic edits get part of the edits' allowance, and only what cards leave unused.
COSMETIC_EDITS = Pace(1.6, 25)
# A longer wait is not slept through, so that it holds nothing.
LONGEST_SLEEP = 2.0


class Later(Exception):
    """It is not this message's turn yet."""

    def __init__(self, at: float) -> None:
        super().__init__(at)
        self.at = at


class Sender:
    def __init__(self, slack: Slack, outbox: Outbox, run_id: str, mail: Mail, paced: bool) -> None:
        self._slack, self._outbox, self._run_id, self._mail, self._paced = slack, outbox, run_id, mail, paced

    async def memo(self, name: str, value: object) -> None:
        """Keep a small fact for later visits, or with None forget it."""
        if value is not None:
            self._mail.memos[name] = str(value)
        elif self._mail.memos.pop(name, None) is None:
            return
        await self._outbox.keep(self._run_id, f"memo:{name}", None if value is None else str(value))

    async def record(self, name: str, posted: Posted | None) -> None:
        if posted is None:
            del self._mail.posted[name]
        else:
            self._mail.posted[name] = posted
        await self._outbox.keep(self._run_id, f"posted:{name}", posted)

    async def post(self, channel: str, thread: str | None, message: Message) -> Posted:
        bucket = f"post:{channel}"
        await self._take_turns((bucket, CHANNEL_POSTS), ("post", WORKSPACE_POSTS))
        answer = await self._throttled(self._slack.post(channel, message, thread), bucket, CHANNEL_POSTS)
        return Posted(channel=answer["channel"], ts=answer["ts"], thread=thread, digest=message.digest)

    async def edit(self, posted: Posted, message: Message, *, cosmetic: bool) -> Posted:
        if not cosmetic:
            await self._take_turns(("edit", EDITS))
        else:
            await self._take_turns(("cosmetic", COSMETIC_EDITS))
            if self._paced and (wait := await self._outbox.turn("edit", EDITS)):
                await self.memo("turn:cosmetic", clock.now())
                raise Later(clock.now() + wait + random.uniform(1, 10))
        await self._throttled(self._slack.update(posted.channel, posted.ts, message), "edit", EDITS)
        return posted.model_copy(update={"digest": message.digest})

    async def _take_turns(self, *buckets: tuple[str, Pace]) -> None:
        """Book a turn in each bucket and wait for it. A booking outlasts the visit, so runs go in order."""
        if closed := self._mail.memos.get(f"closed:{buckets[0][0]}"):
            if float(closed) > clock.now():
                raise Later(float(closed))
            await self.memo(f"closed:{buckets[0][0]}", None)
        if not self._paced:
            return
        turns: dict[str, float] = {}
        for bucket, pace in buckets:
            booked = self._mail.memos.get(f"turn:{bucket}")
            turns[bucket] = float(booked) if booked else await self._outbox.turn(bucket, pace, book=True) + clock.now()
            if (wait := turns[bucket] - clock.now()) > LONGEST_SLEEP:
                for name, at in turns.items():
                    await self.memo(f"turn:{name}", at)
                # The scheduler ticks once a second, so we ask to be woken early.
                raise Later(turns[bucket] - LONGEST_SLEEP * 0.9)
            if wait > 0.001:
                await asyncio.sleep(wait)
        for bucket in turns:
            await self.memo(f"turn:{bucket}", None)

    async def _throttled(self, request: Awaitable[T], bucket: str, pace: Pace) -> T:
        try:
            return await request
        except SlackFailure as failure:
            if failure.retry_after is None:
                raise
            until = clock.now() + failure.retry_after
            await self.memo(f"closed:{bucket}", until)
            if self._paced:
                await self._outbox.turn(bucket, pace, closed_for=failure.retry_after)
            raise Later(until) from None
