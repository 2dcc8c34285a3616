"""The SHA-256 chain over the audit trail.

A record's seal is a hash of the record and of the seal before it. Seals are kept in a stream of their own, each under
its record's cursor. They are added after the fact, by the scheduler, so no run waits for the chain, and the records of
a release that knows nothing of it are sealed too. The price is that a record can be changed unseen until it is sealed.
"""

import hashlib
import re
from collections.abc import AsyncIterator
from typing import NamedTuple, Self

from ...agent.core.errors import Refused
from ..redis.connection import Connection

PAGE = 500
DAY = 86_400
# How long a replica has to post the day's checkpoint before another may try.
CLAIM_SECONDS = 300
Fields = dict[bytes, bytes]


class Cursor(NamedTuple):
    """A place in the trail, which is the id of a stream entry."""

    milliseconds: int = 0
    sequence: int = 0

    @classmethod
    def of(cls, entry_id: bytes) -> Self:
        return cls(*map(int, entry_id.split(b"-")))

    def __str__(self) -> str:
        return f"{self.milliseconds}-{self.sequence}"


class Checkpoint(NamedTuple):
    """A point of the chain. A copy that is kept outside Redis vouches for every record up to it."""

    cursor: Cursor
    seal: bytes

    @classmethod
    def read(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,19}-[0-9]{1,19}):([0-9a-f]{64})", re.sub(r"[\s`\"'“”‘’]", "", text.lower()))
        if not found:
            raise Refused(f"{text!r} is not a checkpoint. One is a cursor, a colon and 64 hexadecimal digits.")
        return cls(Cursor.of(found[1].encode()), bytes.fromhex(found[2]))

    def __str__(self) -> str:
        return f"{self.cursor}:{self.seal.hex()}"


def seal_of(previous: bytes, cursor: Cursor, record: Fields) -> bytes:
    lines = [previous.hex().encode(), str(cursor).encode(), *(word for field in record.items() for word in field)]
    return hashlib.sha256(b"\n".join(lines)).digest()


async def entries(connection: Connection, key: str, start: str, end: str = "+") -> AsyncIterator[tuple[Cursor, Fields]]:
    """A stream's entries, a page in memory at a time. `start` and `end` are as for XRANGE."""
    while True:
        page = await connection.command("XRANGE", key, start, end, "COUNT", PAGE)
        for entry_id, fields in page:
            yield Cursor.of(entry_id), fields
        if len(page) < PAGE:
            return
        start = f"({page[-1][0].decode()}"


class Seals:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.trail, self.chain = connection.key("audit"), connection.key("seals")
        self._days = connection.key("checkpoint")

    async def end(self) -> Checkpoint:
        """How far the chain has come. Its `seal` is empty until a record has been sealed."""
        return await self._extend()

    async def seal(self) -> None:
        """Seal every record that is waiting, unless another replica is seen to be doing so."""
        end = await self.end()
        while page := await self.connection.command("XRANGE", self.trail, f"({end.cursor}", "+", "COUNT", PAGE):
            words: list[str | bytes] = [str(end.cursor)]
            for entry_id, record in page:
                cursor = Cursor.of(entry_id)
                end = Checkpoint(cursor, seal_of(end.seal, cursor, record))
                words += [entry_id, end.seal]
            if await self._extend(*words) != end or len(page) < PAGE:
                return

    async def _extend(self, *words: str | bytes) -> Checkpoint:
        cursor, seal = await self.connection.script("audit/seal", [self.chain], *words)
        return Checkpoint(Cursor.of(cursor), seal)

    async def claim_checkpoint(self, now: float) -> Checkpoint | None:
        """The chain's end, if today's checkpoint is still to be posted and it is this replica's turn to try.

        Days are those of UTC, and the first checkpoint is due on the day after the first seal.
        """
        command, today = self.connection.command, int(now // DAY)
        if float(await command("ZSCORE", self._days, "posted") or 0) >= today:
            return None
        if not await command("XRANGE", self.chain, "-", today * DAY * 1000 - 1, "COUNT", 1):
            return None
        claimed = await command("ZADD", self._days, "GT", "CH", int(now // CLAIM_SECONDS), "claimed")
        return await self.end() if claimed else None

    async def checkpoint_posted(self, now: float) -> None:
        await self.connection.command("ZADD", self._days, "GT", int(now // DAY), "posted")
