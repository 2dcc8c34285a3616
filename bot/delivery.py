"""Makes a run's Slack messages match its stored state.

A visit compares what should be shown with what was posted, does what Slack allows just now, and says when
to come back for the rest. One message that cannot be sent holds up only those after it in its thread.
"""

import logging
from collections.abc import Awaitable, Callable, Sequence

from ..agent import clock
from ..agent.errors import Transient
from ..agent.people import is_id
from ..agent.state import Run, Wait
from ..cards import notices, status
from ..cards.blocks import Message
from ..cards.waits import card, has_card
from ..handlers.desk import Desk
from ..handlers.overview import card_links, link
from ..handlers.slack import BAD_CONTENT, BAD_PLACE, GONE, SlackFailure
from ..store.notes import Note
from ..store.outbox import Mail, Posted
from ..store.queues import Lease
from .consumer import Consumer
from .destinations import MOST_DMS, THREAD, deciders, destinations, round_of
from .sender import Later, Sender
from .settings import Settings

log = logging.getLogger("signoff")
CAPACITY = 200
LONGEST_BACKOFF = 60
# A reminder waits this share of its period, up to the limit, for others to the same person.
GATHER_SHARE, LONGEST_GATHER = 0.05, 300


class Delivery:
    def __init__(self, desk: Desk, settings: Settings, on_failure: Callable[[str], None]) -> None:
        self.desk, self.settings, self.on_failure = desk, settings, on_failure
        self.consumer = Consumer(desk.store.mail, self._handle, CAPACITY)

    async def _handle(self, lease: Lease) -> None:
        outbox = self.desk.outbox
        while True:
            mail = await self.desk.store.patiently(lambda: outbox.read(lease.run_id))
            again = await Visit(self, lease.run_id, mail).make()
            if await outbox.let_go(lease, mail.version, again):
                return


class Visit:
    def __init__(self, delivery: Delivery, run_id: str, mail: Mail) -> None:
        self._desk, self._settings, self._on_failure = delivery.desk, delivery.settings, delivery.on_failure
        self._run_id, self._mail = run_id, mail
        self._sender = Sender(self._desk.slack, self._desk.outbox, run_id, mail, self._settings.signoff_slack_pacing)
        self._again: list[float] = []
        self._failed = False

    async def make(self) -> float | None:
        """Do what can be done now, the most urgent first, and give the time to come back."""
        run = self._mail.run
        if run is None:
            await self._try(self._say_set_aside())
        elif run.origin is not None:
            await self._show(run)
        failures = int(self._mail.memos.get("failures", 0))
        await self._sender.memo("failures", failures + 1 if self._failed else None)
        if self._failed:
            self._again.append(clock.now() + min(2**failures / 2, LONGEST_BACKOFF))
        return min(self._again, default=None)

    async def _try(self, work: Awaitable[None]) -> bool:
        try:
            await work
        except Later as later:
            self._again.append(later.at)
        except (SlackFailure, Transient) as failure:
            log.warning("Slack delivery will be retried: %s", failure, extra={"run": self._run_id})
            self._on_failure(failure.code if isinstance(failure, SlackFailure) else "lookup")
            self._failed = True
        else:
            return True
        return False

    async def _show(self, run: Run) -> None:
        await self._try(self._post_status(run))
        for name, note in list(self._mail.notes.items()):
            if note.kind == "remind":
                await self._try(self._remind(run, name, note))
        waits = [wait for wait in run.waits.values() if has_card(wait)]
        for wait in waits:
            await self._try(self._refresh_cards(run, wait, cosmetic=False))
            if wait.open:
                await self._try(self._post_cards(run, wait))
        # Resume and Retry are on the status message, so showing them is not cosmetic.
        if urgent := bool(run.paused or run.retryable):
            await self._try(self._refresh_status(run, cosmetic=False))
        blocked: set[tuple[bool, bool]] = set()
        for name, note in list(self._mail.notes.items()):
            lane = (note.private, note.kind == "trouble")
            if note.kind != "remind" and lane not in blocked and not await self._try(self._send(run, name, note)):
                blocked.add(lane)
        for wait in waits:
            await self._try(self._refresh_cards(run, wait, cosmetic=True))
        if not urgent:
            await self._try(self._refresh_status(run, cosmetic=True))

    @property
    def _status(self) -> Posted | None:
        return self._mail.posted.get("status")

    def _status_message(self, run: Run) -> Message:
        return status.status_message(run, card_links(self._desk.slack, self._mail, run.requester))

    async def _post_status(self, run: Run) -> None:
        assert run.origin is not None
        if self._status or (run.ending and not self._mail.notes and not run.open_waits):
            return None
        place = (run.requester.id, None) if "moved" in self._mail.memos else (run.origin.channel, run.origin.thread)
        try:
            posted = await self._sender.post(*place, self._status_message(run))
        except SlackFailure as failure:
            if not failure.among(*BAD_PLACE) or place == (run.requester, None):
                raise
            await self._sender.memo("moved", 1)
            return await self._post_status(run)
        await self._desk.outbox.keep_thread(run, posted.channel, posted.thread or posted.ts)
        await self._sender.record("status", posted)

    async def _in_thread(self, run: Run, message: Message) -> Posted:
        if self._status is None:
            raise Later(max(self._again, default=clock.now() + LONGEST_BACKOFF))
        try:
            return await self._sender.post(self._status.channel, self._status.thread or self._status.ts, message)
        except SlackFailure as failure:
            if not failure.among(*BAD_PLACE) or "moved" in self._mail.memos:
                raise
        # We were removed from the channel, or it was archived. The run goes on in the requester's DM.
        await self._sender.memo("moved", 1)
        await self._sender.record("status", None)
        await self._post_status(run)
        return await self._in_thread(run, message)

    async def _refresh(self, prefix: str, message: Message, *, cosmetic: bool) -> None:
        """Bring every posted copy of a message up to date, and forget those that are gone."""
        for name, posted in list(self._mail.posted.items()):
            if f"{name}:".startswith(f"{prefix}:") and posted.digest != message.digest:
                try:
                    await self._sender.record(name, await self._sender.edit(posted, message, cosmetic=cosmetic))
                except SlackFailure as failure:
                    if not failure.among(*GONE, *BAD_PLACE):
                        raise
                    await self._sender.record(name, None)
                    self._again.append(clock.now())

    async def _refresh_status(self, run: Run, *, cosmetic: bool) -> None:
        await self._refresh("status", self._status_message(run), cosmetic=cosmetic)

    async def _card(self, run: Run, wait: Wait) -> Message:
        return card(run, wait, await self._desk.directory.mentions(run.reviewers(wait)) if wait.open else {})

    async def _refresh_cards(self, run: Run, wait: Wait, *, cosmetic: bool) -> None:
        """A change to what can be clicked is urgent. Later news of the outcome, or a mere check, is cosmetic."""
        if not any(name.startswith(f"card:{wait.id}:") for name in self._mail.posted):
            return
        shown = f"{round_of(wait)}/{len(wait.votes)}/{wait.outcome}"
        if (self._mail.memos.get(f"shown:{wait.id}", "0/0/0//0/None") == shown) == cosmetic:
            await self._refresh(f"card:{wait.id}", await self._card(run, wait), cosmetic=cosmetic)
            if not cosmetic:
                await self._sender.memo(f"shown:{wait.id}", shown)

    async def _post_cards(self, run: Run, wait: Wait) -> None:
        channel = self._settings.signoff_approvals_channel
        for destination in await destinations(self._desk.directory, run, wait, self._status, channel):
            await self._try(self._post_card(run, wait, destination))

    async def _post_card(self, run: Run, wait: Wait, destination: str) -> None:
        name = f"card:{wait.id}:{destination}"
        if posted := self._mail.posted.get(name):
            if posted.round != round_of(wait):
                await self._call_up(run, wait, posted)
                await self._sender.record(name, posted.model_copy(update={"round": round_of(wait)}))
            return
        message = await self._card(run, wait)
        try:
            sending = (
                self._in_thread(run, message)
                if destination == THREAD
                else self._sender.post(destination, None, message)
            )
            await self._sender.record(name, (await sending).model_copy(update={"round": round_of(wait)}))
        except SlackFailure as failure:
            if destination == THREAD or not failure.among(*BAD_PLACE):
                raise
            if not (is_id(destination) and destination[0] in "UW"):
                await self._report_blocked(run, wait, destination, failure.code)

    async def _report_blocked(self, run: Run, wait: Wait, channel: str, code: str) -> None:
        """Say once that a channel is closed to us, and keep trying it, ever less often."""
        self._on_failure(code)
        self._again.append(clock.now() + min(max((clock.now() - wait.since) / 10, 1), LONGEST_BACKOFF))
        if f"blocked:{wait.id}:{channel}" not in self._mail.memos:
            await self._in_thread(run, notices.unreachable(run, wait, channel, code))
            await self._sender.memo(f"blocked:{wait.id}:{channel}", 1)
            await self._to_ops(notices.trouble(run, wait.call, f"No card can be posted in {channel}: {code}", None))

    async def _call_up(self, run: Run, wait: Wait, posted: Posted, *, stale: bool = False) -> None:
        mentions = await self._desk.directory.mentions(run.reviewers(wait))
        message = notices.call_up(run, wait, mentions, link(self._desk.slack, posted), stale=stale)
        await self._unless_barred(self._sender.post(posted.channel, posted.thread or posted.ts, message))

    async def _unless_barred(self, sending: Awaitable[object]) -> None:
        """For a message that is not worth retrying for ever."""
        try:
            await sending
        except SlackFailure as failure:
            if not failure.among(*BAD_PLACE, *BAD_CONTENT):
                raise
            self._on_failure(failure.code)
            log.warning("Slack refused a message: %s", failure, extra={"run": self._run_id})

    async def _to_ops(self, message: Message) -> None:
        if channel := self._settings.signoff_ops_channel:
            await self._unless_barred(self._sender.post(channel, None, message))

    async def _done(self, name: str) -> None:
        await self._desk.outbox.keep(self._run_id, f"note:{name}", None)
        del self._mail.notes[name]

    async def _remind(self, run: Run, name: str, note: Note) -> None:
        wait = run.waits.get(note.wait or 0)
        if wait and wait.open:
            cards = {key: posted for key, posted in self._mail.posted.items() if key.startswith(f"card:{wait.id}:")}
            people = await deciders(self._desk.directory, run, wait)
            shared = [posted for posted in cards.values() if not posted.channel.startswith("D")]
            if len(people) > MOST_DMS and shared:
                await self._call_up(run, wait, shared[0], stale=True)
            else:
                gather = min((wait.stage.remind_every or 0) * GATHER_SHARE, LONGEST_GATHER)
                for person in people[:MOST_DMS]:
                    await self._desk.outbox.nudge(person, run.wait_id(wait.id), (wait.reminded or 0) + gather)
            # Editing a card is the only way to learn that someone has deleted it.
            for key, posted in cards.items():
                await self._sender.record(key, posted.model_copy(update={"digest": ""}))
        await self._done(name)

    def _messages(self, run: Run, note: Note) -> Sequence[Message]:
        wait, url = run.waits.get(note.wait or 0), link(self._desk.slack, self._status)
        match note.kind:
            case "answer":
                return notices.prose(run, note.text, "answered")
            case "told":
                return notices.prose(run, note.text, "has a message for", masked=not note.private)
            case "failure":
                return [notices.failure(run, note.text, url)]
            case "denied" if wait:
                return [notices.denied(run, wait)]
            case "overdue" if wait and wait.open:
                return [notices.overdue(run, wait)]
            case "trouble":
                return [notices.trouble(run, note.call, note.text, url)]
            case _:
                return []

    async def _send(self, run: Run, name: str, note: Note) -> None:
        messages = self._messages(run, note) or ([notices.file_intro(run)] if note.file else [])
        for message in messages[note.posted :]:
            if note.kind == "trouble":
                await self._to_ops(message)
            elif note.private:
                await self._sender.memo("dm", (await self._sender.post(run.requester.id, None, message)).channel)
            else:
                await self._in_thread(run, message)
            note.posted += 1
            if note.posted < len(messages) or note.file:
                await self._desk.outbox.keep(self._run_id, f"note:{name}", note)
        if note.file and (note.private or self._status):
            where = self._status and not note.private and (self._status.channel, self._status.thread or self._status.ts)
            channel, thread = where or (self._mail.memos["dm"], None)
            upload = {"filename": note.file[0], "content": note.file[1], "channel": channel, "thread_ts": thread}
            await self._unless_barred(self._desk.slack.call("files.upload_v2", **upload))
        await self._done(name)

    async def _say_set_aside(self) -> None:
        if self._mail.unreadable and self._mail.unreadable.newer:
            self._again.append(clock.now() + LONGEST_BACKOFF)
        if note := self._mail.notes.get("aside"):
            message = notices.set_aside(note.text)
            if posted := self._status:
                await self._unless_barred(self._sender.post(posted.channel, posted.thread or posted.ts, message))
            await self._to_ops(message)
            await self._done("aside")
