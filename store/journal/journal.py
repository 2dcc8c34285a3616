"""One run's journal in Redis, for a handler or, with a lease, for a worker."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from ...agent.core import clock, next_steps, transaction
from ...agent.core import events as ev
from ...agent.core.errors import LeaseLost, Transient
from ...agent.core.fold import apply, fold
from ...agent.core.format import FORMAT, decode, decode_head, encode_head, without_endings
from ...agent.core.holds import Hold
from ...agent.core.state import Decision, Run
from ...agent.core.views import MaskedRun
from ...agent.runtime import tracing
from ..audit import records
from ..redis.connection import Unavailable, Word
from ..redis.replication import Receipt, TakenBack
from . import budgets
from .change import Change
from .errors import Unreadable
from .layout import FIELDS, LARGE, Layout, unpacked
from .queues import Lease
from .writer import Writer

log = logging.getLogger("signoff")


class StoredJournal:
    """Each decision is made on a draft, so that nobody ever acts on a state that was not stored.

    For a handler, the draft then becomes `run`, and the old `run` stays as it was. A worker writes many times, so it
    keeps its draft, and applies what was stored to `run` in place.
    """

    failures: tuple[type[Exception], ...] = (LeaseLost, Unavailable)

    def __init__(self, store: Writer, run_id: str, lease: Lease | None = None) -> None:
        self._store, self._lease = store, lease
        self.run = Run(id=run_id)
        self._layout: Layout = Layout()
        self._draft: Run | None = None
        # `run` as JSON, where that is at hand.
        self._encoded = b""
        self._touched: set[int] = set()
        self._events: list[ev.Event] = []
        self._pieces_read = 0
        if lease and lease.events:
            self._events, self._pieces_read = lease.events, Layout.of(lease.fields).pieces
        # By call: the write of each start that has yet to be confirmed.
        self._receipts: dict[int, Receipt] = {}
        self._lock = asyncio.Lock()
        self.changed = lease.changed if lease else asyncio.Event()
        self.released = False

    @property
    def version(self) -> int:
        return self._layout.version

    async def adopt(self, fields: Sequence[bytes | None]) -> None:
        """Take the stored `FIELDS` as the present state."""
        stored = Layout.of(fields)
        if stored.format > FORMAT or not (stored.format and stored.version and stored.pieces):
            raise Unreadable(self.run.id, newer=stored.format > FORMAT)
        if stored.fields == self._layout.fields:
            return
        # Read the events from the start if a failover or a restore has taken back writes that we had seen.
        if stored.version < self.version:
            self._events, self._pieces_read = [], 0
            if self._lease:
                # The numbers of the lost calls will be used again, so the driver's memory of them must go too.
                self._lease.hear(-1)
        try:
            run, encoded, room = await self._from_head(stored) or await self._from_events(stored)
        except LookupError:
            raise Unreadable(self.run.id) from None
        # Set together, with no await between: an old head under a new version could overwrite newer writes.
        self.run, self._layout, self._encoded, self._draft = run, stored._replace(room=room), encoded, None
        self._touched.update(run.calls if self._lease else ())

    async def _from_head(self, stored: Layout) -> tuple[Run, bytes, int] | None:
        """The run, its JSON if that is the head, and the layout's room. None if the head is of no use."""
        try:
            head = unpacked([stored.head])
        except ValueError:
            return None
        run = decode_head(stored.format, head)
        if not (run and run.id == self.run.id and ev.ROOT in run.calls and 0 < stored.head_pieces <= stored.pieces):
            return None
        events, size = await self._read_pieces(stored.head_pieces, stored.pieces)
        for event in events:
            apply(run, event)
        return run, b"" if events else head, len(head) - LARGE - size

    async def _from_events(self, stored: Layout) -> tuple[Run, bytes, int]:
        """The head is only what the events fold into, so it can be had again."""
        run = fold(self.run.id, (await self._read_pieces(0, stored.pieces))[0])
        if stored.format == FORMAT and stored.head:  # An upgrade drops the head on purpose.
            log.warning("A head that could not be read was rebuilt from its journal", extra={"run": run.id})
        return run, b"", 0

    def touched(self) -> Iterable[int]:
        touched, self._touched = self._touched, set()
        return touched

    async def read(self) -> bool:
        """Read the head. False if there is no such run."""
        fields = await self._fetch("HMGET", "run", *FIELDS)
        if any(fields):
            await self.adopt(fields)
        return any(fields)

    async def refresh(self) -> None:
        if self._lease and self._lease.lost:
            raise LeaseLost
        if self._lease and self._lease.version > self.version:
            async with self._lock:
                await self._read_again()

    async def events(self) -> list[ev.Event]:
        async with self._lock:
            return await self._read_events(self._layout.pieces)

    async def read_file(self, id: str) -> bytes:
        if (content := await self._fetch("HGET", "files", id)) is None:
            raise Unreadable(self.run.id)
        return content

    async def spent(self, budget: ev.Allowance) -> tuple[Decimal, int]:
        read = partial(budgets.spent, self._store.connection, budget)
        return await (self._store.patiently(read) if self._lease else read())

    async def room_at(self, budget: ev.Allowance) -> float | None:
        read = partial(budgets.room_at, self._store.connection, budget)
        return await (self._store.patiently(read) if self._lease else read())

    async def _fetch(self, command: str, kind: str, *words: Word) -> Any:
        """Read one of the run's keys. If Redis is away, a worker waits for it and a handler fails at once."""

        async def fetch() -> Any:
            try:
                return await self._store.connection.command(command, self._key(kind), *words)
            except Unavailable as error:
                Unreadable.raise_if_cause(self.run.id, error)
                raise

        return await (self._store.patiently(fetch) if self._lease else fetch())

    async def _read_again(self) -> None:
        if not await self.read():
            raise LeaseLost if self._lease else Unreadable(self.run.id)

    async def _read_events(self, count: int) -> list[ev.Event]:
        if self._pieces_read < count:
            # A worker skips the run's earlier endings. No step needs them, and they are half of a long conversation's
            # size.
            new, _ = await self._read_pieces(self._pieces_read, count, whole=self._lease is None)
            self._events, self._pieces_read = self._events + new, count
        return self._events

    async def _read_pieces(self, start: int, end: int, *, whole: bool = True) -> tuple[list[ev.Event], int]:
        """Their events, and the size of those as JSON."""
        if start == end:
            return [], 0
        if len(pieces := await self._fetch("LRANGE", "log", start, end - 1)) != end - start:
            raise Unreadable(self.run.id)
        try:
            lines = unpacked(pieces)
            return decode(lines if whole else without_endings(lines)), len(lines)
        except ValueError:
            raise Unreadable(self.run.id) from None

    async def commit(
        self, decide: Decision, *, last: bool = False, pins: Mapping[str, int] | None = None
    ) -> list[ev.Event]:
        return await self._commit(decide, self._lease, last, pins)

    async def commit_fact(self, decide: Decision) -> list[ev.Event]:
        if self._lease:
            async with self._lock:
                await self._read_again()
        return await self._commit(decide, None, False)

    async def note_refusal(self, by: str, action: str, wait: int | None, reason: str) -> None:
        """Audit a refusal.

        A failure of the store is ignored, so that the person is still told why they were refused.
        """
        run = MaskedRun(self.run)
        about = run.wait(wait) if wait else None
        details = {"action": action, "wait": about and about.name, "reason": reason}
        with contextlib.suppress(Unavailable):
            await self._store.audit.add(
                records.record(run, clock.now(), "refused", by, about and about.call, **details)
            )

    async def confirm_start(self, call: int) -> Hold | None:
        """Wait until Redis's replicas have the start of the tool `call`. Gives a hold if they have not."""
        began = time.monotonic()
        try:
            hold = await self._store.replication.confirm(self._receipts.pop(call))
        except TakenBack:
            if self._lease is None:
                raise Transient("Redis has changed its primary, and lost this start.") from None
            # All that the driver knows of the run is in question. The next one starts from what is stored.
            self._lease.hear(-1)
            raise LeaseLost from None
        if hold is None and self._lease:
            await self._require_lease(self._lease, began)
        return hold

    async def try_confirming(self) -> Hold | None:
        """A hold if Redis's replicas do not confirm a write now."""
        return await self._store.replication.confirm()

    async def _require_lease(self, lease: Lease, since: float) -> None:
        """If much time has passed, the process may have been frozen and its lease may have passed on.

        It must not then go on to start a call that the new holder counts as lost.
        """
        if time.monotonic() - since > lease.seconds / 2:
            await self._store.patiently(lease.confirm)

    async def release(self) -> None:
        """Let go. If there is still work, as in a shutdown, the run goes back in the queue."""
        async with self._lock:
            if not await self._write(Change(self._store, self.run), self._lease, letting_go=True):
                await self._read_again()

    async def begin(
        self,
        events: list[ev.Event],
        inherited: Sequence[ev.Event] = (),
        message: str | None = None,
        pins: Mapping[str, int] | None = None,
    ) -> bool:
        """Store a new run. False if it exists already. `pins` are as for `commit`."""
        change = Change(self._store, fold(self.run.id, inherited))
        change.inherit(list(inherited))
        transaction.transact(change.run, lambda run, now: events, clock.now(), change.record, catch_up=False)
        return await self._write(change, None, letting_go=False, message=message, pins=pins)

    async def _commit(
        self, decide: Decision, lease: Lease | None, last: bool, pins: Mapping[str, int] | None = None
    ) -> list[ev.Event]:
        async with self._lock:
            while True:
                # The draft is taken out here, and is kept for the next write only if it ends up equal to what is
                # stored.
                kept, self._draft = self._draft, None
                change = Change(self._store, kept or Run.model_validate_json(self._encoded or encode_head(self.run)))
                settled = kept is not None
                change.touched = transaction.transact(change.run, decide, clock.now(), change.record, settled=settled)
                letting_go = last and lease is not None and not next_steps.has_work(change.run)
                if not change.events and not letting_go:
                    self._draft = change.run
                    return []
                keys = (e.key for e in change.events if isinstance(e, ev.Steered | ev.WaitClosed | ev.Replied))
                if await self._write(
                    change, lease, letting_go=letting_go, message=next(filter(None, keys), None), pins=pins
                ):
                    return change.events
                await self._read_again()

    async def _write(
        self,
        change: Change,
        lease: Lease | None,
        *,
        letting_go: bool,
        message: str | None = None,
        pins: Mapping[str, int] | None = None,
    ) -> bool:
        run, before = change.run, self._layout
        has_work = (lease is None or letting_go) and next_steps.has_work(run)
        commands, after = change.commands(before, letting_go=letting_go)
        cleared = lease is not None and lease.strikes > 0 and bool(change.events or (letting_go and not has_work))
        if cleared:
            commands.append(["HDEL", self._key("run"), self._store.work.strikes_field])
        queue, offer = self._store.work, None
        if has_work and self._lease is None and queue.taker and queue.taker.has_room:
            offer = Lease(queue, run.id, "", secrets.token_hex(8), False, 0, after.fields)
        receipt = Receipt(self._key("log"), before.pieces, change.pieces) if change.started else None
        began = time.monotonic()
        written = await self._store.write(
            run.id,
            (before.version, after.version),
            commands,
            lease=lease,
            letting_go=letting_go,
            work=has_work,
            mail=run.origin is not None and bool(change.events),
            patient=self._lease is not None,
            offer=offer,
            message=message,
            pins=pins,
            receipt=receipt,
        )
        if not written:
            return False
        tracing.written(self.run.waits.values(), run, change.events)
        self._take(change, after)
        self._receipts.update((call, receipt) for call in change.started if receipt)
        self.released |= letting_go
        if lease and cleared:
            lease.strikes = 0
        self.changed.set()
        self._store.announce(self.run, after.version, change.events)
        if offer and offer.entry and queue.taker:
            offer.events = self._events if self._pieces_read == after.pieces else None
            queue.taker.begin(offer)
        if lease and not letting_go:
            await self._require_lease(lease, began)
        return True

    def _take(self, change: Change, after: Layout) -> None:
        """Take a change that has been stored as the present state."""
        if self._pieces_read == self._layout.pieces:
            self._events, self._pieces_read = self._events + change.events, after.pieces
        self._layout, self._encoded = after, b""
        if self._lease is None:
            self.run = change.run
        elif change.run is not self.run:
            for event in change.events:
                apply(self.run, event)
            self._draft = change.run
            self._touched |= change.touched

    def _key(self, kind: str) -> str:
        return self._store.connection.key(kind, self.run.id)
