"""One person's overview: the waits that they can decide, and their own runs. It shows nothing else."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..agent.core import voting
from ..agent.core.errors import Refused, Transient
from ..agent.core.state import Run, Wait
from ..agent.core.views import MaskedRun, MaskedWait
from ..agent.runtime import reviewers
from ..agent.runtime.reviewers import Capacity
from ..cards.batch import card as batch_card
from ..cards.inbox.overview import MOST_COUNTED, MOST_OLDER, MOST_RUNS, Away, Overview
from ..cards.run.entries import Entry
from ..store.absences import Absences
from .backend import Backend
from .links import card_links, link

# The most waits that are read to fill one page. Some name the person but are not theirs to decide, and are skipped.
MOST_SCANNED = 200
BATCH = 25


class Claim(NamedTuple):
    """A wait that someone can decide now."""

    run: Run
    wait: Wait
    # Whom they stand in for, if they are not among its reviewers themselves.
    instead_of: str | None = None


async def names_for(backend: Backend, person: str, among: Sequence[str] | None = None) -> tuple[list[str], bool]:
    """The person's id, address and @groups, and whether some are missing because Slack did not answer."""
    for partial, wanted in ((False, among), (True, ())):
        with contextlib.suppress(Transient):
            return await backend.directory.entries(person, wanted), partial
    return [person], True


@dataclass(frozen=True)
class Reader:
    """Someone whose waits are being listed."""

    backend: Backend
    person: str
    # What a policy could call them, then the same for each person whom they stand in for.
    names: dict[str, list[str]]
    partial: bool

    @classmethod
    async def of(cls, backend: Backend, person: str, among: Sequence[str] | None = None) -> Self:
        """`among` has every reviewer that will be asked about, which may save looking groups up."""
        try:
            absent, unsure = await backend.directory.stands_in_for(person), False
        except Transient:
            absent, unsure = [], True
        found = {one: await names_for(backend, one, among) for one in (person, *absent)}
        names = {one: names for one, (names, _) in found.items()}
        return cls(backend, person, names, unsure or any(partial for _, partial in found.values()))

    async def claim(self, run: Run, wait: Wait) -> Claim | None:
        named = set(run.reviewers(wait))
        if not named or not voting.awaits(run, wait, self.person):
            return None
        if not named.isdisjoint(self.names[self.person]) and await self._still_listed(run, wait):
            return Claim(run, wait)
        stands_in = any(not named.isdisjoint(names) for one, names in self.names.items() if one != self.person)
        return await self._as_delegate(run, wait) if stands_in and wait.stage.delegable else None

    async def _as_delegate(self, run: Run, wait: Wait) -> Claim | None:
        """The policy in force has a say too. In doubt, nothing is shown to someone who is no reviewer."""
        with contextlib.suppress(Refused, Transient):
            if absent := (await reviewers.capacity(await self.backend.open(run.id), wait, self.person)).on_behalf_of:
                return Claim(run, wait, absent)
        return None

    async def _still_listed(self, run: Run, wait: Wait) -> bool:
        """A `reviewers` function is asked again, as its answer may have changed."""
        try:
            if wait.stage.callback is None:
                return True
            return await reviewers.capacity(await self.backend.open(run.id), wait, self.person) == Capacity(True)
        except (Refused, Transient):
            return True

    async def entries(self, cards: Sequence[Sequence[Claim]]) -> list[Entry]:
        mails = await asyncio.gather(*(self.backend.outbox.read(card[0].run.id) for card in cards))
        return [
            Entry(
                [MaskedWait(claim.run, claim.wait) for claim in card],
                card_links(self.backend.slack, mail, self.person).get(card[0].wait.id),
                card[0].instead_of,
            )
            for card, mail in zip(cards, mails, strict=True)
        ]


def on_cards(claims: Sequence[Claim]) -> list[list[Claim]]:
    """The claims that share each card, oldest first."""
    of_run: dict[str, dict[int, Claim]] = {}
    for claim in claims:
        of_run.setdefault(claim.run.id, {})[claim.wait.id] = claim
    cards = [
        [claimed[wait.id] for wait in card]
        for claimed in of_run.values()
        for card in batch_card.groups(
            MaskedWait(claimed[number].run, claimed[number].wait) for number in sorted(claimed)
        )
    ]
    return sorted(cards, key=lambda card: card[0].wait.opened)


async def _page(reader: Reader, most: int, start: int) -> tuple[list[list[Claim]], int, int | None]:
    """Up to `most` cards from `start` in the inbox, how many waits are the reader's, and where the next page begins."""
    names = list({name for names in reader.names.values() for name in names})
    cards: list[list[Claim]] = []
    # The waits of these cards that the inbox has yet to come to.
    ahead: set[str] = set()
    position, total, skipped = start, start + 1, 0
    while position < total and (ahead or len(cards) < most) and position < start + MOST_SCANNED:
        wanted = most if position == start else BATCH
        found, total = await reader.backend.store.inbox(names, position, wanted)
        claims = await asyncio.gather(*(reader.claim(run, wait) for run, wait in found))
        for number, ((run, wait), claim) in enumerate(zip(found, claims, strict=True)):
            if len(cards) == most and run.wait_id(wait.id) not in ahead:
                return cards, total - skipped, position + number
            if claim and run.wait_id(wait.id) not in ahead:
                cards.append(await _with_its_batch(reader, claim))
                ahead |= {run.wait_id(other.wait.id) for other in cards[-1]}
            ahead.discard(run.wait_id(wait.id))
            skipped += claim is None
        skipped += max(min(wanted, total - position) - len(found), 0)
        position += wanted
    return cards, total - skipped, position if position < total else None


async def _with_its_batch(reader: Reader, claim: Claim) -> list[Claim]:
    run = claim.run
    cards = batch_card.groups(MaskedWait(run, wait) for wait in run.open_waits)
    batch = next(card for card in cards if any(wait.id == claim.wait.id for wait in card))
    others = await asyncio.gather(*(reader.claim(run, run.waits[w.id]) for w in batch if w.id != claim.wait.id))
    return next(card for card in on_cards([claim, *filter(None, others)]) if claim in card)


async def _older_runs(backend: Backend, person: str) -> tuple[int, list[str | None]]:
    """How many of someone's unfinished runs a list has no room for, and links to the first of those."""
    ids = [
        run.id for run in (await backend.store.runs_of(person, MOST_RUNS + MOST_COUNTED))[MOST_RUNS:] if not run.ending
    ]
    mails = await asyncio.gather(*map(backend.outbox.read, ids[:MOST_OLDER]))
    return len(ids), [link(backend.slack, mail.status) for mail in mails]


async def overview(backend: Backend, person: str, most: int, start: int = 0) -> Overview:
    reader = await Reader.of(backend, person)
    cards, total, next_page = await _page(reader, most, start)
    runs = await backend.store.runs_of(person, MOST_RUNS)
    mails = await asyncio.gather(*(backend.outbox.read(run.id) for run in runs))
    more_runs, older = await _older_runs(backend, person) if len(runs) == MOST_RUNS and not runs[-1].ending else (0, [])
    away = (await Absences(backend.store).of([person])).get(person)
    return Overview(
        waits=await reader.entries(cards),
        total=total,
        next=next_page,
        runs=[
            (MaskedRun(run), link(backend.slack, mail.status), card_links(backend.slack, mail, person))
            for run, mail in zip(runs, mails, strict=True)
        ],
        partial=reader.partial,
        more_runs=more_runs,
        older=older,
        away=away and Away(away.until, away.delegate, backend.command),
    )
