"""The store: starting, opening, finding and deleting runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from ..agent.core import clock, decisions
from ..agent.core import events as ev
from ..agent.core.errors import Refused
from ..agent.core.state import Call, Run, Wait, split_call_id
from ..agent.core.views import MaskedRun
from .audit import records
from .journal.change import index
from .journal.errors import Unreadable
from .journal.journal import StoredJournal
from .journal.writer import Writer
from .redis.connection import Command, Word

BATCH = 500
IDS_AT_ONCE, HEADS_AT_ONCE = 1_000, 100


class Store(Writer):
    async def start(
        self, asked: ev.Asked, key: str | None = None, *, admitted: bool = False, message: bool = False
    ) -> str:
        """Start a run and give its id. A key that has started one before starts no other.

        `admitted` says that it asks an agent, which the requester may use. That spares the worker a step.
        `message` says that the key names a Slack message. If that has acted on another run, this raises `AlreadyTaken`.
        """
        journal = StoredJournal(self, decisions.new_id(key))
        events: list[ev.Event] = [asked, ev.CallChecked(call=ev.ROOT, kind="agent")] if admitted else [asked]
        await journal.begin(events, message=key if message else None)
        return journal.run.id

    async def fork(self, run_id: str, at: int, by: str | None = None) -> str:
        source = await self.open(run_id)
        kept, forked = decisions.fork(source.run.id, await source.events(), at, by)
        for file in (file for event in kept for file in ev.attachments(event)):
            file.content = await source.read_file(file.id)
        journal = StoredJournal(self, decisions.new_id())
        await journal.begin([forked], kept)
        return journal.run.id

    async def open(self, run_id: str) -> StoredJournal:
        journal = StoredJournal(self, run_id.strip().lower())
        try:
            found = await journal.read()
        except Unreadable:
            if await self._is_forgotten(journal.run.id):
                raise Refused(f"Run {run_id} has finished, and an operator has deleted it.") from None
            raise
        if not found:
            raise Refused(f"There is no run {run_id}. It may have been deleted after it finished.")
        return journal

    async def _is_forgotten(self, run_id: str) -> bool:
        key = self.connection.key("run", run_id)
        is_hash = await self.connection.command("TYPE", key) == b"hash"
        return is_hash and bool(await self.connection.command("HEXISTS", key, "forgotten"))

    async def heads(self, run_ids: Sequence[str], report: Callable[[Unreadable], None] | None = None) -> list[Run]:
        """These runs, less any that are gone or unreadable, so that one cannot spoil a list."""
        opened = await asyncio.gather(*map(self.open, run_ids), return_exceptions=True)
        for result in opened:
            if isinstance(result, BaseException) and not isinstance(result, Refused | Unreadable):
                raise result
            if report and isinstance(result, Unreadable):
                report(result)
        return [journal.run for journal in opened if isinstance(journal, StoredJournal)]

    async def runs_of(self, person: str, most: int) -> list[Run]:
        """Someone's unfinished runs, then their finished ones, newest first."""
        return await self.heads(await self._members(self.connection.key("by", person), 0, most - 1, "REV"))

    async def ids_of(self, person: str) -> list[str]:
        return await self._members(self.connection.key("by", person), 0, -1, "REV")

    async def all_runs(
        self, person: str | None = None, report: Callable[[Unreadable], None] | None = None, *, only_open: bool = False
    ) -> AsyncIterator[Run]:
        """Newest first, and for one person unfinished first. `report` is told of each that is left out.

        With `only_open`, a run that has ended and has nothing open is not read at all.
        """
        key, start = self.connection.key("by", person) if person else self.connection.key("runs"), 0
        while run_ids := await self._members(key, start, start + IDS_AT_ONCE - 1, "REV"):
            start += len(run_ids)
            if only_open:
                ends = await self.connection.command("ZMSCORE", self.connection.key("ended"), *run_ids)
                run_ids = [run_id for run_id, end in zip(run_ids, ends, strict=True) if end is None]
            for first in range(0, len(run_ids), HEADS_AT_ONCE):
                for run in await self.heads(run_ids[first : first + HEADS_AT_ONCE], report):
                    yield run

    async def each_open(self, report: Callable[[Unreadable], None], person: str | None = None) -> AsyncIterator[Run]:
        """Each run that has not ended or has something open, once, in no order. With `person`, only theirs.

        Unlike `all_runs`, it misses none when runs end or are deleted as it goes.
        """
        key, seen, cursor = self.connection.key, set[bytes](), None
        listed = key("by", person) if person else key("runs")
        while cursor != 0:
            cursor, page = await self.connection.command("ZSCAN", listed, cursor or 0, "COUNT", HEADS_AT_ONCE)
            if new := list({member for member, _ in page} - seen):
                seen.update(new)
                ends = await self.connection.command("ZMSCORE", key("ended"), *new)
                run_ids = [member.decode() for member, end in zip(new, ends, strict=True) if end is None]
                for run in await self.heads(run_ids, report):
                    yield run

    async def inbox(self, entries: Sequence[str], start: int, most: int) -> tuple[list[tuple[Run, Wait]], int]:
        """A page of the open waits that name any of these ids, groups or addresses, oldest first, and their total."""
        found: dict[str, float] = {}
        total = 0
        for key in (self.connection.key("inbox", entry) for entry in entries):
            if count := await self.connection.command("ZCARD", key):
                flat = await self.connection.command("ZRANGE", key, 0, start + most - 1, "WITHSCORES")
                page = {member.decode(): float(score) for member, score in zip(flat[::2], flat[1::2], strict=True)}
                total += count - len(page.keys() & found.keys())
                found |= page
        return await self.waits(sorted(found, key=lambda wait: (found[wait], wait))[start : start + most]), total

    async def waits(self, wait_ids: Sequence[str]) -> list[tuple[Run, Wait]]:
        """Those of these waits that are still open, in the same order."""
        runs = await self.heads(list(dict.fromkeys(wait_id.rpartition("-w")[0] for wait_id in wait_ids)))
        still_open = {run.wait_id(wait.id): (run, wait) for run in runs for wait in run.open_waits}
        return [still_open[wait_id] for wait_id in wait_ids if wait_id in still_open]

    async def open_approvals(self) -> tuple[int, float | None]:
        """How many there are, and when the oldest opened."""
        key = self.connection.key("approvals")
        oldest = await self.connection.command("ZRANGE", key, 0, 0, "WITHSCORES")
        return await self.connection.command("ZCARD", key), float(oldest[1]) if oldest else None

    async def under_way(self, most: int) -> tuple[list[tuple[Run, Call]], int]:
        """The `most` newest tools and permits that have started and not ended, and how many older ones there are."""
        key = self.connection.key("running")
        named = list(map(split_call_id, await self._members(key, 0, most - 1, "REV")))
        runs = {run.id: run for run in await self.heads(list({run_id for run_id, _ in named}))}
        calls = [(runs[id], runs[id].calls[number]) for id, number in named if id in runs and number in runs[id].calls]
        older = max(await self.connection.command("ZCARD", key) - most, 0)
        return [(run, call) for run, call in calls if call.under_way], older

    async def in_thread(self, channel: str, thread: str, person: str) -> StoredJournal | None:
        """The latest run that this person has in a thread."""
        run_id = await self.connection.command("HGET", self.connection.key("threads"), f"{channel}:{thread}:{person}")
        journal = StoredJournal(self, run_id.decode()) if run_id else None
        return journal if journal and await journal.read() else None

    async def wake_due(self) -> None:
        """Queue every run whose time has come."""
        keys = [self.connection.key("due"), self.work.key, self.mail.key]
        prefix = self.connection.key("run", "")
        while await self.connection.script("wake", keys, run_prefix=prefix, now=clock.now(), most=BATCH) == BATCH:
            pass

    async def purge(self, ended_before: float) -> None:
        """Delete a batch of runs that ended before then, and have nothing open."""
        key = self.connection.key
        old = await self._members(key("ended"), "-inf", ended_before, "BYSCORE", "LIMIT", 0, BATCH)
        for run_id in old:
            journal = StoredJournal(self, run_id)
            try:
                await journal.read()
            except Unreadable:
                if await self._is_forgotten(run_id):
                    await self.write(run_id, ("", "gone"), await self._deletion(journal.run))
                else:
                    # Kept for another period, and out of the way of the rest.
                    await self.connection.command("ZADD", key("ended"), "XX", clock.now(), run_id)
                continue
            entries = index(self.connection, journal.run)
            if not entries or entries.get((key("ended"), run_id), float("inf")) <= ended_before:
                await self.write(run_id, (journal.version, "gone"), await self._deletion(journal.run))

    async def forget(self, journal: StoredJournal, by: str) -> bool:
        """Delete a run that has ended and has nothing open, and audit that. False if it has changed since it was read.

        An idempotency key is what a run's id is made from. So a stub stays under the id, and keeps the key from
        starting another run, until the time at which the run would have been purged.
        """
        run, key = journal.run, self.connection.key
        if (ended := index(self.connection, run).get((key("ended"), run.id))) is None:
            raise Refused(f"Run {run.id} has something open, so it cannot be deleted.")
        commands: list[Command] = [
            *await self._deletion(run),
            ["HSET", key("run", run.id), "version", journal.version + 1, "forgotten", 1],
            ["ZADD", key("ended"), ended, run.id],
            self.audit.command(records.record(MaskedRun(run), clock.now(), "forgotten", by)),
        ]
        return await self.write(run.id, (journal.version, "gone"), commands)

    async def has_unsent(self, run_id: str) -> bool:
        """Whether a message of the run's, such as its answer, is still to be posted."""
        fields = await self.connection.command("HKEYS", self.connection.key("run", run_id))
        return any(field.startswith(b"note:") for field in fields)

    async def _deletion(self, run: Run) -> list[Command]:
        key = self.connection.key
        entries = {*index(self.connection, run), (key("ended"), run.id), (key("due"), f"mail:{run.id}")}
        commands: list[Command] = [["ZREM", *entry] for entry in entries]
        commands += [["HDEL", key("threads"), thread] for thread in await self._threads_of(run)]
        return [*commands, ["DEL", *(key(kind, run.id) for kind in ("run", "log", "files"))]]

    async def _threads_of(self, run: Run) -> list[str]:
        stored = await self.connection.command("HGET", self.connection.key("run", run.id), "thread")
        asked_in = run.origin and run.origin.thread and f"{run.origin.channel}:{run.origin.thread}"
        fields = [f"{place}:{run.requester}" for place in (asked_in, stored and stored.decode()) if place]
        threads = self.connection.key("threads")
        return [field for field in fields if await self.connection.command("HGET", threads, field) == run.id.encode()]

    async def _members(self, key: str, *span: Word) -> list[str]:
        return [member.decode() for member in await self.connection.command("ZRANGE", key, *span)]
