"""Who is away, until when, and who stands in for them. One hash holds a field for each such person."""

from collections.abc import Sequence

from pydantic import BaseModel

from ..agent.core import clock
from .audit.records import Record
from .journal.writer import Writer


class Absence(BaseModel):
    until: float
    delegate: str | None = None


class Absences:
    def __init__(self, store: Writer) -> None:
        self._store, self._key = store, store.connection.key("away")

    async def of(self, people: Sequence[str]) -> dict[str, Absence]:
        """Those of these people who are away now."""
        stored: list[bytes | None] = await self._store.connection.command("HMGET", self._key, *people) if people else []
        return _current(dict(zip(people, stored, strict=True)))

    async def everyone(self) -> dict[str, Absence]:
        stored = await self._store.connection.command("HGETALL", self._key)
        return _current({person.decode(): absence for person, absence in stored.items()})

    async def set(self, person: str, absence: Absence | None) -> None:
        """Mark someone as away or, with None, as back. The audit record is written in the same step."""
        record: Record = {"at": clock.now(), "event": "away" if absence else "back", "by": person}
        record |= absence.model_dump(exclude_none=True) if absence else {}
        keys = [self._key, self._store.connection.key("audit")]
        stored = absence.model_dump_json() if absence else ""
        await self._store.connection.script("away", keys, person, stored, *self._store.audit.command(record)[2:])

    async def end_delegations(self, person: str, by: str) -> list[tuple[str, str]]:
        """End each delegation from or to `person`, and give them as (absent person, delegate). The absences remain."""
        connection, ended = self._store.connection, list[tuple[str, str]]()
        for absent, absence in (await self.everyone()).items():
            if person not in (absent, absence.delegate):
                continue
            while stored := await connection.command("HGET", self._key, absent):
                absence = Absence.model_validate_json(stored)
                if absence.delegate is None or person not in (absent, absence.delegate):
                    break
                record = {"event": "delegation_ended", "by": by, "person": absent, "delegate": absence.delegate}
                audited = self._store.audit.command({"at": clock.now(), **record})
                alone = Absence(until=absence.until).model_dump_json()
                if await connection.script("swap", [self._key], absent, stored, alone, *audited):
                    ended.append((absent, absence.delegate))
                    break
        return ended


def _current(stored: dict[str, bytes | None]) -> dict[str, Absence]:
    absences = {person: Absence.model_validate_json(absence) for person, absence in stored.items() if absence}
    return {person: absence for person, absence in absences.items() if absence.until > clock.now()}
