"""Confirms that Redis's replicas have a tool's start, so that a promoted replica does not start the tool again.

The write that stores a start also brings back the primary's list of replicas. If that is empty, nothing more is sent.
Otherwise one connection writes, checks that the journal still has the start, and sends WAIT. WAIT counts only the
writes of its own connection, and a replica takes writes in order, so one that has this write has the start too. That
holds even if the start had to be sent twice, or the primary has changed since.
"""

import asyncio
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from redis._parsers import helpers

from ...agent.core.holds import Hold
from .connection import Command, Connection, Unavailable

log = logging.getLogger("signoff")
CONFIRM_SECONDS = 3
LOOK_SECONDS = 5
# WAIT blocks its connection, so a store whose replicas are away must not have one for each call.
WAITS_AT_ONCE = 32

UNCONFIRMED = "Redis's replicas are not confirming writes. If it started now, a failover could make it run twice."
UNCOUNTED = (
    "Redis does not say how many replicas it has, so a failover could make it run twice. "
    "An operator has to allow the command INFO, or set SIGNOFF_REDIS_REPLICAS."
)
NO_WAIT = (
    "Redis refuses the command WAIT, so a failover could make it run twice. "
    "An operator has to allow WAIT, or accept that risk by setting SIGNOFF_REDIS_REPLICAS to 0."
)


@dataclass
class Receipt:
    """A write that starts a tool.

    Attributes:
        log: The key of the run's journal.
        first: Where in that list the write's pieces begin.
        pieces: The pieces.
        info: The primary's `INFO replication` at the write. It is empty if that was not asked for, or was refused.
    """

    log: str
    first: int
    pieces: Sequence[bytes]
    info: bytes = b""


class TakenBack(Exception):
    """A failover has lost the write."""


def listed(info: Mapping[str, Any]) -> int | None:
    """How many replicas `info`, the fields of `INFO replication`, lists. None if it does not say."""
    if (count := info.get("connected_slaves")) is None:
        return None
    lines = [line for name, line in info.items() if re.fullmatch(r"slave\d+", name)]
    # `redis-cli --rdb` is listed while it takes a backup, with no port. It confirms nothing and is never promoted.
    return count - sum(line.get("port") == 0 and line.get("state") != "online" for line in lines)


class Replication:
    """The replicas behind `connection`. `replicas` is how many must confirm, or None for all that the primary lists."""

    def __init__(self, connection: Connection, replicas: int | None) -> None:
        self._connection, self.replicas = connection, replicas
        self._slots = asyncio.Semaphore(WAITS_AT_ONCE)
        self._problem: str | None = None

    async def confirm(self, receipt: Receipt | None = None) -> Hold | None:
        """Wait until the replicas have the write of `receipt`, or else a trial write. Gives a hold if they have not.

        Raises `TakenBack` if the primary itself no longer has the write.
        """
        try:
            # This is a second longer than WAIT's own time-out, so that WAIT normally answers first.
            async with asyncio.timeout(CONFIRM_SECONDS + 1):
                problem = await self._ask(receipt)
        except Unavailable as error:
            problem = NO_WAIT if error.refuses("WAIT") else UNCOUNTED if error.refuses("INFO") else UNCONFIRMED
        except TimeoutError:
            problem = UNCONFIRMED
        if problem != self._problem:
            self._problem = problem
            if problem:
                log.warning("Each call of a tool is on hold. %s", problem)
            else:
                log.info("Calls of tools are no longer on hold for Redis's replicas")
        return Hold(problem, every=LOOK_SECONDS) if problem else None

    async def _ask(self, receipt: Receipt | None) -> str | None:
        if (needed := await self._needed(receipt)) is None:
            return UNCOUNTED
        if needed == 0:
            return None
        commands: list[Command] = [self._connection.trial_write]
        if receipt:
            commands.append(["LRANGE", receipt.log, receipt.first, receipt.first + len(receipt.pieces) - 1])
        async with self._slots:
            replies = await self._connection.together(*commands, ["WAIT", needed, int(CONFIRM_SECONDS * 1000)])
        if receipt and replies[1] != list(receipt.pieces):
            raise TakenBack
        return None if replies[-1] >= needed else UNCONFIRMED

    async def _needed(self, receipt: Receipt | None) -> int | None:
        if self.replicas is not None:
            return self.replicas
        if receipt and receipt.info:
            return listed(cast(Any, helpers).parse_info(receipt.info))
        return listed(await self._connection.info("replication"))
