"""The requesters and reviewers. They go only by what Slack shows them and, in a doubt, by the ledger."""

import asyncio
import contextlib
import random
import time
from collections import Counter, defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from signoff.cards.kit.refs import Ref
from signoff.sandbox import Delivery, Message, Sandbox

from .callers import Callers
from .claimants import Claimants
from .jobs import ALERTER, ALERTS, BYSTANDERS, OWNER, Item, Job, Jobs
from .ledger import Ledger

CHANNEL = "CGENERAL"
# How long someone watches a card that has not changed before they click again.
SECONDS_TO_CLICK_AGAIN = 1.5
SECONDS_BETWEEN_HELD = 0.2
ALLOW = "Approve and allow more"
# What one card is about.
Calls = list[tuple[Ref, Item]]


@dataclass
class Click:
    person: str
    label: str
    item: Item
    ref: Ref
    sent: float
    # When Slack had the acknowledgement, if the person had been told of no problem by then.
    accepted: float | None = None


def ref_of(message: Message) -> Ref | None:
    """What a message's buttons were about when it was posted."""
    controls = (message.original or message).controls
    return Ref.parse(controls[0][2]["value"]) if controls else None


def refs_of(message: Message) -> list[Ref]:
    """For a card, each wait that it was posted for. A batch has several."""
    ref = ref_of(message)
    return [Ref(ref.run, wait, ref.revision) for wait in ref.items or (ref.wait,)] if ref and ref.wait else []


def is_open(card: Message) -> bool:
    return not {"Approve", "Approve all", "Run again"}.isdisjoint(card.buttons)


def _button(card: Message, label: str) -> str:
    return f"{label} all" if f"{label} all" in card.buttons else label


class Crowd:
    def __init__(self, slack: Sandbox, jobs: Jobs, ledger: Ledger, callers: Callers) -> None:
        self._slack, self._jobs, self._ledger, self.callers = slack, jobs, ledger, callers
        self.claimants = Claimants(callers, ledger, jobs.seed)
        # The jobs that have had a card.
        self.carded: set[int] = set()
        # The cards of these jobs are left alone until `all_may_go` is set.
        self.held_back: set[int] = set()
        self.all_may_go = asyncio.Event()
        self.requests: dict[int, Delivery] = {}
        # By job: when its message to a trigger was posted.
        self.posted: dict[int, float] = {}
        self.clicks: list[Click] = []
        self.counts = Counter[str]()
        # Jobs that have been answered, or that wait for a vote which nobody will cast.
        self.at_rest: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self.answered: set[int] = set()
        self._modals: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._statuses: list[Message] = []
        self._unread: list[Message] = []
        slack.recorders.append(self._record)
        self._attending = 0

    @property
    def idle(self) -> bool:
        return not (self._attending or self._unread or self._failed())

    def accepted(self, job: Job) -> bool:
        """Whether the requester has every reason to think that their request was taken."""
        if job.via in ("token", "webhook"):
            return job.number in self.callers.ids
        first = self.requests[job.number]
        if job.via == "command":
            return first.acked and not first.payload
        return any(delivery.acked for delivery in (first, *first.retries))

    async def ask(self, job: Job) -> None:
        slack = self._slack
        if job.via == "token":
            await self.callers.ask(job)
            return
        if job.via == "webhook":
            await asyncio.gather(*(self.callers.fire(job) for _ in range(1 + job.repeated)))
            return
        if job.via == "message":
            self.posted[job.number] = time.time()
            delivery = await slack.say(ALERTER, ALERTS, f"An alert about {job.request}")
        elif job.via == "command":
            delivery = await slack.command(job.requester, CHANNEL, f"/signoff {job.request}")
        elif job.via == "mention":
            delivery = await slack.say(job.requester, CHANNEL, f"<@{slack.bot_user_id}> {job.request}")
        else:
            delivery = await slack.say(job.requester, slack.dm(job.requester), job.request)
        self.requests[job.number] = delivery
        if job.repeated and job.via != "command":
            self.counts["events repeated"] += 2
            await asyncio.gather(slack.redeliver(delivery), slack.redeliver(delivery))

    async def rest(self, job: Job) -> None:
        at_rest = self.at_rest[job.number]
        if job.shape == "permit":
            await self.claimants.race(job, at_rest)
        elif job.via == "webhook":
            await at_rest.wait()
            if job.repeated:
                await self.callers.fire(job)
        elif job.via == "message":
            # It may have been dropped, and then no answer comes.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(at_rest.wait(), SECONDS_TO_CLICK_AGAIN)
            if job.repeated:
                await self._slack.redeliver(self.requests[job.number])
        else:
            await (self.callers.follow(job, at_rest) if job.via == "token" else at_rest.wait())

    async def insist(self, job: Job) -> None:
        """Ask, and return once the job has had a card. Slack sends a mention again for as long as that takes."""
        await self.ask(job)
        while not self.accepted(job):
            await asyncio.sleep(0.5)
            self.requests[job.number] = await self._slack.redeliver(self.requests[job.number])
        while job.number not in self.carded:
            await asyncio.sleep(0.02)

    def _record(self, message: Message, deleted: bool) -> None:
        if message.user == self._slack.bot_user_id and not (deleted or message.edits or message.only_for):
            self._unread.append(message)

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._retry_failures())
            while True:
                posted, self._unread = self._unread, []
                for message in posted:
                    if work := self._notice(self._slack.find(message.channel, message.ts) or message):
                        self._attending += 1
                        group.create_task(work).add_done_callback(self._attended)
                await asyncio.sleep(0.02)

    def _attended(self, _: object) -> None:
        self._attending -= 1

    def _notice(self, message: Message) -> Coroutine[Any, Any, None] | None:
        ref = ref_of(message)
        if refs := refs_of(message):
            return self._attend(
                message, list(zip(refs, self._jobs.items_in((message.original or message).shown), strict=True))
            )
        if "support has finished" in message.shown and (job := self._jobs.job_in(message.shown)):
            self.answered.add(job.number)
            self.at_rest[job.number].set()
        elif ref and not ref.wait:
            self._statuses.append(message)
        return None

    def _failed(self) -> list[Message]:
        """Enough faults in a row do fail a run. One that fails for any other cause is left for the checks to find."""
        self._statuses = [latest for latest in map(self._slack.latest, self._statuses) if latest.buttons]
        offering = [status for status in self._statuses if "Retry" in status.buttons]
        return [status for status in offering if "workers in a row" in status.shown or "The model" in status.shown]

    async def _retry_failures(self) -> None:
        while True:
            for status in self._failed():
                job = self._jobs.job_in(status.shown)
                self.counts["clicks on Retry"] += 1
                await self._slack.click(job.requester if job else OWNER, status, "Retry")
            await asyncio.sleep(1)

    async def _change(self, message: Message) -> None:
        until = time.monotonic() + SECONDS_TO_CLICK_AGAIN
        while self._slack.latest(message).edits == message.edits and time.monotonic() < until:
            await asyncio.sleep(0.02)

    async def _attend(self, card: Message, calls: Calls) -> None:
        (ref, item), first = calls[0], card.original or card
        job = self._jobs.job_of(item)
        self.carded.add(job.number)
        if job.number in self.held_back:
            await self.all_may_go.wait()
            await asyncio.sleep(job.number * SECONDS_BETWEEN_HELD)
        # Seeded by the wait, so that the same people decide the same way on a stray copy of its card.
        chance = random.Random(f"{self._jobs.seed}/{item.name}/{ref.wait}")
        deciders = [person for people, count in item.stages for person in chance.sample(people, count)]
        rival = chance.choice([p for p in item.stages[0][0] if p not in deciders]) if deciders else item.requester
        deciders = deciders or [item.requester]
        if "Did revoke run" in first.shown:
            rounds = [[(item.requester, "Run again")]]
        elif "Run again" in first.buttons:
            # Now and then someone runs it again although it ran: that is the one way to a second effect.
            ran, usual = bool(self._ledger.effects(item.name)), chance.random() < 0.8
            label = ("It ran" if usual else "Run again") if ran else ("Run again" if usual else "Give up")
            rounds = [[(person, label)] for person in (deciders if label == "Run again" else deciders[:1])]
        else:
            rounds = self._rounds(item, deciders, rival)
            if chance.random() < 0.2 or item.verdict == "leave":
                rounds.insert(0, [(chance.choice(BYSTANDERS), "Approve"), (item.requester, "Approve")])
        while is_open(card):
            for clicks in rounds:
                self.counts["clicks raced"] += len(clicks) if len(clicks) > 1 else 0
                await asyncio.gather(*(self._click(card, calls, *click, chance.random() < 0.1) for click in clicks))
            if item.verdict == "leave" and "Run again" not in card.buttons:
                self.at_rest[job.number].set()
                return
            await self._change(card)
            card = self._slack.latest(card)

    def _rounds(self, item: Item, deciders: list[str], rival: str) -> list[list[tuple[str, str]]]:
        """The clicks on an approval. Those of one round are made at the same instant."""
        label = ALLOW if item.tool == "restart" and item.name[-1] in "ac" else "Approve"
        rounds = [[(person, label)] for person in deciders]
        match item.verdict:
            case "approve":
                return rounds
            case "race":
                return [[*rounds[0], *rounds[0], (rival, "Approve")], *rounds[1:]]
            case "contest":
                return [[(rival, "Reject"), *rounds[0]], *rounds[1:]]
            case "reject":
                return [*rounds[:-2], [(rival, "Reject")]]
            case "leave":
                return rounds[:-1]

    def _note(self, calls: Calls, person: str, label: str) -> list[Click]:
        self.counts["clicks"] += 1
        self.clicks += (clicks := [Click(person, label, item, ref, time.time()) for ref, item in calls])
        return clicks

    async def _click(self, card: Message, calls: Calls, person: str, label: str, repeat: bool) -> None:
        if label == "Reject":
            await self._reject(card, calls, person)
            return
        # A card does not offer a standing vote to follow one that has been used up or ended.
        label = "Approve" if label == ALLOW and ALLOW not in card.buttons else label
        clicks, heard = self._note(calls, person, label), len(self._slack.ephemerals(person))
        delivery = await self._slack.click(person, card, _button(card, label))
        told = any(m.thread_ts in (card.thread_ts, None) for m in self._slack.ephemerals(person)[heard:])
        for click in clicks:
            click.accepted = time.time() if delivery.acked and not told else None
        if repeat:
            self.counts["clicks repeated"] += 1
            await self._slack.redeliver(delivery)

    async def _reject(self, card: Message, calls: Calls, person: str) -> None:
        async with self._modals[person]:
            await self._slack.close_modal(person)
            await self._slack.click(person, card, _button(card, "Reject"))
            modal, about = self._slack.modal(person), str(calls[0][0])
            if (
                modal
                and "submit" in modal.source
                and f"{modal.source.get('private_metadata')}:".startswith(f"{about}:")
            ):
                clicks = self._note(calls, person, "Reject")
                delivery = await self._slack.submit(person)
                for click in clicks:
                    click.accepted = time.time() if delivery.acked and not delivery.payload else None
