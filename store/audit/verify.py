"""Holding the audit trail against its seals. The two streams are read side by side, so memory does not grow with them.

Each record is checked against the stored seal before it, and not against a recomputed one. One change is therefore
named once, and does not hide the changes after it.
"""

from dataclasses import dataclass, field
from typing import Literal

from .seals import Checkpoint, Cursor, Fields, Seals, entries, seal_of
from .trail import Record, parsed

MOST_FAULTS = 100
# changed: a record does not fit its seal. removed: a seal has no record. inserted: a record has no seal.
# cut: the chain's last seal is gone, and so is its record.
Kind = Literal["changed", "removed", "inserted", "cut"]


@dataclass
class Fault:
    """Records in a row with which the same thing is wrong."""

    kind: Kind
    first: Cursor
    last: Cursor
    count: int = 1


@dataclass
class Verdict:
    end: Checkpoint
    sound: int = 0
    unsealed: int = 0
    faults: list[Fault] = field(default_factory=list[Fault])
    # Faulty records beyond those in `faults`.
    unlisted: int = 0
    # The `pruned` record that reaches furthest.
    pruning: Record | None = None
    checkpoint: Literal["holds", "differs", "pruned"] | None = None

    @property
    def pruned_before(self) -> Cursor:
        return Cursor(max(int(self.pruning["up_to"] * 1000), 0)) if self.pruning else Cursor()


async def verify(seals: Seals, checkpoint: Checkpoint | None = None) -> Verdict:
    while True:
        oldest = await _oldest(seals)
        verdict = await _Pass(seals, await seals.end(), checkpoint).over(oldest)
        # If the trail was pruned meanwhile, records would seem to be missing.
        if await _oldest(seals) == oldest:
            return verdict


async def _oldest(seals: Seals) -> Cursor | None:
    found = await seals.connection.command("XRANGE", seals.trail, "-", "+", "COUNT", 1)
    return Cursor.of(found[0][0]) if found else None


class _Pass:
    def __init__(self, seals: Seals, end: Checkpoint, checkpoint: Checkpoint | None) -> None:
        self._seals, self._checkpoint = seals, checkpoint
        self._verdict = Verdict(end, checkpoint="differs" if checkpoint else None)
        # The fault of the record before the present one, if it had any.
        self._open: Fault | None = None

    async def over(self, oldest: Cursor | None) -> Verdict:
        seals, verdict = self._seals, self._verdict
        if oldest:
            await self._compare(oldest)
        # Seals from before the oldest record are those of pruned records, as far as a `pruned` record says so.
        self._open, until = None, f"({oldest}" if oldest else str(verdict.end.cursor)
        async for cursor, _ in entries(seals.connection, seals.chain, str(verdict.pruned_before), until):
            self._note("removed", cursor)
        if await self._is_cut(end := verdict.end.cursor):
            self._note("cut", end)
        if self._checkpoint and oldest and self._checkpoint.cursor < min(oldest, verdict.pruned_before):
            verdict.checkpoint = "pruned"
        verdict.faults.sort(key=lambda fault: fault.first)
        return verdict

    async def _compare(self, oldest: Cursor) -> None:
        seals, verdict = self._seals, self._verdict
        anchor = await seals.connection.command("XREVRANGE", seals.chain, f"({oldest}", "-", "COUNT", 1)
        previous: bytes = anchor[0][1].get(b"seal", b"") if anchor else b""
        stored = entries(seals.connection, seals.chain, str(oldest), str(verdict.end.cursor))
        ahead = await anext(stored, None)
        async for cursor, record in entries(seals.connection, seals.trail, str(oldest)):
            while ahead and ahead[0] < cursor:
                self._note("removed", ahead[0])
                previous, ahead = ahead[1].get(b"seal", b""), await anext(stored, None)
            if ahead and ahead[0] == cursor:
                seal = ahead[1].get(b"seal", b"")
                self._judge(Checkpoint(cursor, seal), seal_of(previous, cursor, record))
                previous, ahead = seal, await anext(stored, None)
            elif cursor > verdict.end.cursor:
                verdict.unsealed += 1
            else:
                self._note("inserted", cursor)
            self._notice_pruning(record)
        while ahead:
            self._note("removed", ahead[0])
            ahead = await anext(stored, None)

    def _judge(self, stored: Checkpoint, computed: bytes) -> None:
        if stored.seal != computed:
            self._note("changed", stored.cursor)
            return
        self._verdict.sound += 1
        self._open = None
        if stored == self._checkpoint:
            self._verdict.checkpoint = "holds"

    def _notice_pruning(self, fields: Fields) -> None:
        record = parsed(fields) if any(b'"pruned"' in text for text in fields.values()) else None
        furthest = self._verdict.pruning["up_to"] if self._verdict.pruning else 0
        if record and record["event"] == "pruned" and record.get("up_to", 0) > furthest:
            self._verdict.pruning = record

    async def _is_cut(self, end: Cursor) -> bool:
        seals, command = self._seals, self._seals.connection.command
        found = [await command("XRANGE", key, str(end), str(end)) for key in (seals.trail, seals.chain)]
        return end != Cursor() and not any(found)

    def _note(self, kind: Kind, cursor: Cursor) -> None:
        if self._open and self._open.kind == kind:
            self._open.last, self._open.count = cursor, self._open.count + 1
        elif len(self._verdict.faults) < MOST_FAULTS:
            self._open = Fault(kind, cursor, cursor)
            self._verdict.faults.append(self._open)
        else:
            self._open = None
            self._verdict.unlisted += 1
