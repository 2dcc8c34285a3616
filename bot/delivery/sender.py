"""Posting and editing one run's messages at a pace that Slack allows.

Each message queues for its channel first, and only then for the workspace's allowance, which is the larger.
So a busy channel's backlog stands in its own queue, and never in the one that all channels share.
"""

import asyncio
import random
from collections.abc import Awaitable
from typing import TypeVar

from ...agent.core import clock, next_steps
from ...cards.kit.blocks import Message
from ...slack_api.web_client import Slack, SlackFailure
from ...store.redis.pacing import Pace, turn
from ...store.slack.outbox import Mail, Posted

T = TypeVar("T")

# Each a little under Slack's limit, so that jitter does not tip a request over it.
CHANNEL_POSTS = Pace(1.03, 3)
WORKSPACE_POSTS = Pace(0.21, 100)
CHANNEL_EDITS = Pace(1.3, 35)
WORKSPACE_EDITS = Pace(1.25, 40)
CHANNEL_COSMETICS = Pace(1.6, 20)
# A cosmetic edit goes only while this much of the workspace's burst is left for cards.
RESERVED_EDITS = 15
# Most steps are over sooner than this, and are not worth an edit each.
SETTLE_SECONDS = 1.0
# For a longer wait, the visit ends and comes back, so that it does not hold the run's lease meanwhile.
LONGEST_SLEEP = 2.0


class Later(Exception):
    """It is not this message's turn yet."""

    def __init__(self, at: float) -> None:
        super().__init__(at)
        self.at = at


class Sender:
    def __init__(self, slack: Slack, mail: Mail, paced: bool) -> None:
        self._slack, self._mail, self._paced = slack, mail, paced
        self._settled = False

    async def post(self, channel: str, thread: str | None, message: Message) -> Posted:
        bucket = f"post:{channel}"
        await self._require_open(bucket)
        if self._paced:
            await self._take_turns({bucket: CHANNEL_POSTS, "post": WORKSPACE_POSTS}, LONGEST_SLEEP)
        answer = await self._throttled(self._slack.post(channel, message, thread), bucket, CHANNEL_POSTS)
        return Posted(channel=answer["channel"], ts=answer["ts"], thread=thread, digest=message.digest)

    async def edit(self, posted: Posted, message: Message, *, cosmetic: bool) -> Posted:
        await self._require_open("edit")
        if self._paced and cosmetic:
            await self._take_spare_turn(posted.channel)
        elif self._paced:
            await self._take_turns({f"edit:{posted.channel}": CHANNEL_EDITS, "edit": WORKSPACE_EDITS}, LONGEST_SLEEP)
        await self._throttled(self._slack.update(posted.channel, posted.ts, message), "edit", WORKSPACE_EDITS)
        return posted.model_copy(update={"digest": message.digest})

    async def _take_spare_turn(self, channel: str) -> None:
        """Take a turn for a cosmetic edit, or raise `Later`. Sleeping here would hold up the run's next card."""
        mail = self._mail
        if not self._settled and mail.run and next_steps.status(mail.run) == "running":
            if "settles" not in mail.memos:
                await mail.memo("settles", clock.now() + SETTLE_SECONDS)
            if (settles := float(mail.memos["settles"])) > clock.now():
                raise Later(settles)
        self._settled = True
        await mail.memo("settles", None)
        await self._take_turns({f"cosmetic:{channel}": CHANNEL_COSMETICS}, 0)
        spare = WORKSPACE_EDITS._replace(burst=WORKSPACE_EDITS.burst - RESERVED_EDITS)
        if wait := await turn(mail.outbox.connection, "edit", spare):
            raise Later(clock.now() + wait + random.uniform(1, 10))

    async def _take_turns(self, buckets: dict[str, Pace], patience: float) -> None:
        """Book a turn in each bucket and wait for it. A booking outlasts the visit, so runs go in order."""
        mail, turns = self._mail, dict[str, float]()
        for bucket, pace in buckets.items():
            at = float(
                mail.memos.get(f"turn:{bucket}")
                or await turn(mail.outbox.connection, bucket, pace, book=True) + clock.now()
            )
            turns[bucket], wait = at, at - clock.now()
            if wait > patience + 0.001:
                for name, booked in turns.items():
                    await mail.memo(f"turn:{name}", booked)
                # The scheduler ticks once a second, so we ask to be woken early.
                raise Later(at - patience * 0.9)
            if wait > 0.001:
                await asyncio.sleep(wait)
        for bucket in turns:
            await mail.memo(f"turn:{bucket}", None)

    async def _require_open(self, bucket: str) -> None:
        if (until := float(self._mail.memos.get(f"closed:{bucket}", 0))) > clock.now():
            raise Later(until)
        await self._mail.memo(f"closed:{bucket}", None)

    async def _throttled(self, request: Awaitable[T], bucket: str, pace: Pace) -> T:
        try:
            return await request
        except SlackFailure as failure:
            if failure.retry_after is None:
                raise
            until = clock.now() + failure.retry_after
            await self._mail.memo(f"closed:{bucket}", until)
            if self._paced:
                await turn(self._mail.outbox.connection, bucket, pace, closed_for=failure.retry_after)
            raise Later(until) from None
