"""The audit trail: one stream, written together with the events, that outlives the conversations."""

import re
from collections.abc import AsyncIterator, Callable

from pydantic import BaseModel, FiniteFloat
from pydantic_core import from_json, to_json

from ...agent.core import clock
from ...agent.core.format import FORMAT
from ..redis.connection import Connection, Word
from .records import Record

PAGE = 500
PAGE_BYTES = 4_000_000
# Cursors come from Redis's clock and, in release 0.1, `at` from a replica's. A search by time begins this much early.
CLOCK_SLACK = 86_400


class _Sound(BaseModel, strict=True):
    """The fields that readers filter and lay out by."""

    at: FiniteFloat
    event: str
    run: str = ""
    by: str | None = None
    call: str = ""
    tool: str = ""
    approvers: list[str] = []
    up_to: FiniteFloat = 0
    expires: FiniteFloat = 0
    until: FiniteFloat = 0


def cursor_before(time: float) -> str:
    """Where to begin reading, to miss no record from this time on."""
    return str(max(int((time - CLOCK_SLACK) * 1000), 0))


def is_cursor(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})?", text))


def is_sound(entry: object) -> bool:
    try:
        _Sound.model_validate(entry)
    except ValueError:
        return False
    return True


def parsed(fields: dict[bytes, bytes]) -> Record | None:
    """A stream entry as a record, or None if it is damaged."""
    try:
        return entry if is_sound(entry := from_json(next(iter(fields.values())))) else None
    except ValueError:
        return None


class Audit:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._key = connection, connection.key("audit")

    def command(self, entry: Record) -> list[Word]:
        return ["XADD", self._key, "*", str(FORMAT), to_json(entry)]

    async def add(self, entry: Record) -> None:
        """For what changes no run, such as a refused click."""
        await self._connection.command(*self.command(entry))

    async def page(self, after: str, *, wait: bool = False) -> list[tuple[str, Record | None]]:
        """The next records after a cursor, each with its own, and None for a damaged one. It ends at `PAGE_BYTES`.

        With `wait`, it waits a moment for a record if there is none yet.
        """
        waiting = ["BLOCK", 2000] if wait else []
        found = await self._connection.command("XREAD", "COUNT", PAGE, *waiting, "STREAMS", self._key, after)
        page, size = list[tuple[str, Record | None]](), 0
        for cursor, fields in found[0][1] if found else ():
            page.append((cursor.decode(), parsed(fields)))
            if (size := size + sum(map(len, fields.values()))) >= PAGE_BYTES:
                break
        return page

    async def read(
        self, after: str = "0", *, follow: bool = False, damaged: Callable[[str], None] | None = None
    ) -> AsyncIterator[Record]:
        """The records after a cursor, oldest first, each with its own `cursor`.

        One that cannot be read is a `ValueError`, unless `damaged` is there to be given its cursor.
        """
        while (page := await self.page(after, wait=follow)) or follow:
            for cursor, entry in page:
                after = cursor
                if entry:
                    yield {"cursor": after, **entry}
                elif damaged:
                    damaged(after)
                else:
                    raise ValueError(f"The audit record with the cursor {after} is damaged.")

    async def prune(self, before: float, by: str) -> int:
        """Delete the records from before then, and give their number. A record of that is added in the same step."""
        entry = to_json({"at": clock.now(), "event": "pruned", "by": by, "up_to": before}).decode()
        keys, oldest = [self._key, self._connection.key("seals")], str(max(int(before * 1000), 0))
        return await self._connection.script("audit/prune", keys, oldest_kept=oldest, format=str(FORMAT), record=entry)
