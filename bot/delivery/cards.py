"""The cards of a run's waits: a copy in each place where one belongs, each kept up to date."""

from collections.abc import Iterable, Mapping, Sequence

from ...agent.core import clock
from ...agent.core.errors import Transient
from ...agent.core.people import OPERATORS
from ...agent.core.state import Run, Wait
from ...agent.core.values import digest
from ...agent.core.views import MaskedWait
from ...cards.batch import card as batch_card
from ...cards.inbox import reminders
from ...cards.kit import text as t
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...cards.wait import standing
from ...cards.wait.card import card as one_card
from ...cards.wait.card import without_buttons
from ...cards.wait.progress import Scene, later_people, window_change
from ...slack_api.links import card_links, link
from ...slack_api.web_client import SlackFailure
from ...store.slack.outbox import Card, Posted, posted_cards
from . import batching, owners, thread
from .destinations import THREAD, direct_copies, round_of, shared_place, stand_ins
from .visit import LONGEST_BACKOFF, Visit

# For how long a card is held back while Slack cannot look its reviewers up. After that it only names them.
MENTION_PATIENCE = 10


async def _mentions(visit: Visit, people: list[str]) -> dict[str, str]:
    directory = visit.backend.directory
    mentions = await directory.mentions(people)
    if OPERATORS in people and (operators := sorted(await directory.expand([OPERATORS]))):
        mentions[OPERATORS] = f"the operators ({t.people(operators, {})})"
    return mentions


async def _names(visit: Visit, wait: MaskedWait, delegates: Iterable[str]) -> dict[str, str]:
    """Markup that notifies the reviewers of the open stage, and plain names for delegates and for later stages."""
    try:
        labels = await visit.backend.directory.labels([*later_people(wait), *delegates])
        plain = {person: t.escaped_line(name.removeprefix("@"), 40) for person, name in labels.items()}
        return plain | await _mentions(visit, wait.reviewers)
    except Transient:
        if clock.now() < wait.since + MENTION_PATIENCE:
            raise
        return {}


async def _message(visit: Visit, card: Card, waits: Sequence[MaskedWait]) -> Message:
    asking = (wait for wait in waits if (batch_card.is_covered(wait, card.like) if card.like else wait.open))
    mentions, scene, run = dict[str, str](), Scene(), visit.mail.run
    if (first := next(asking, None)) and run:
        scene = Scene(stand_ins=await stand_ins(visit.backend, run, run.waits[first.id]), frozen=visit.frozen())
        if change := window_change(first, clock.now()):
            visit.come_back(min(change[1] - clock.now(), 86_400))
        mentions = await _names(visit, first, scene.stand_ins)
    elif run and any(wait.call.wait for wait in waits):
        scene = Scene(links=card_links(visit.backend.slack, visit.mail, run.requester))
    # No event marks the end of a standing vote's time, and the card must then stop offering Stop allowing.
    for _, given in standing.given_on(waits):
        if given.holds(clock.now()):
            visit.come_back(given.until - clock.now())
    return batch_card.card(waits, mentions, scene, card.like) if card.like else one_card(waits[0], mentions, scene)


def _stance(waits: Sequence[MaskedWait]) -> str:
    """Sums up the part of a card that a click changes. Any other change, such as news of the outcome, is cosmetic."""
    stances = [f"{round_of(wait)}/{len(wait.voters)}/{wait.outcome or ''}" for wait in waits]
    return digest(stances) if waits[1:] else stances[0]


def _waits_of(card: Card, run: Run, past: Mapping[int, Run]) -> list[MaskedWait]:
    """The card's waits, or none if any is missing.

    `past` has the run as it last held each wait that it has forgotten.
    """
    holders = [(past.get(number, run), number) for number in card.waits]
    held = [MaskedWait(then, then.waits[number]) for then, number in holders if number in then.waits]
    return held if len(held) == len(holders) and all(wait.stages for wait in held) else []


async def refresh(visit: Visit, run: Run, *, cosmetic: bool) -> None:
    for card in posted_cards(visit.mail):
        if waits := _waits_of(card, run, {}):
            await visit.attempt(_refresh(visit, card, waits, cosmetic=cosmetic))


async def _refresh(visit: Visit, card: Card, waits: Sequence[MaskedWait], *, cosmetic: bool) -> None:
    if copies := visit.mail.copies(str(card), stance := _stance(waits), changed=not cosmetic):
        message = await _message(visit, card, waits)
        if former := await _former_delegates(visit, copies, waits):
            await visit.refresh(
                {name: copies.pop(name) for name in former}, without_buttons(message), stance, cosmetic=cosmetic
            )
        await visit.refresh(copies, message, stance, cosmetic=cosmetic)


async def _former_delegates(visit: Visit, copies: Iterable[str], waits: Sequence[MaskedWait]) -> list[str]:
    """Of an open card that delegates may decide: the copies in the DMs of people who can decide it no longer."""
    run, wait = visit.mail.run, next((wait for wait in waits if wait.open and wait.stage.delegable), None)
    if not (run and wait):
        return []
    standing_in, includes = await stand_ins(visit.backend, run, run.waits[wait.id]), visit.backend.directory.includes
    others = {name: one for name in copies if t.is_user(one := name.rpartition(":")[2]) and one not in standing_in}
    return [name for name, person in others.items() if not await includes(wait.reviewers, person)]


async def retire(visit: Visit, run: Run, past: Mapping[int, Run]) -> None:
    """Bring the cards of forgotten waits up to date. That is the last time, unless a batch has calls left."""
    for card in posted_cards(visit.mail):
        if not past.keys().isdisjoint(card.waits) and (waits := _waits_of(card, run, past)):
            await visit.attempt(_retire(visit, card, waits, [wait for wait in waits if wait.id not in past]))


async def _retire(visit: Visit, card: Card, waits: Sequence[MaskedWait], remembered: Sequence[MaskedWait]) -> None:
    await _refresh(visit, card, waits, cosmetic=False)
    await _refresh(visit, card, waits, cosmetic=True)
    if all(wait.call.outcome for wait in remembered):
        for name in visit.mail.copies(str(card)):
            await visit.mail.record(name, None)


async def post(visit: Visit, run: Run, past: Mapping[int, Run]) -> None:
    """Post the cards that open waits lack, and call on the readers of the others if their wait has moved on."""
    for card, wait in batching.wanted(visit, run):
        if waits := _waits_of(card, run, past):
            await visit.attempt(_post_copies(visit, run, wait, card, waits))


async def _post_copies(visit: Visit, run: Run, wait: Wait, card: Card, waits: Sequence[MaskedWait]) -> None:
    """`wait` is one of the card's open waits, and says where the copies go."""
    directory, refusals = visit.backend.directory, dict[str, str]()

    async def post_to(destination: str) -> None:
        try:
            if posted := visit.mail.posted.get(name := f"{card}:{destination}"):
                await _call_up_again(visit, run, wait, name, posted)
                return
            message = await _message(visit, card, waits)
            if destination == THREAD:
                posted = await thread.post(visit, run, message)
            else:
                posted = await visit.sender.post(destination, None, message)
            shows = {"round": round_of(MaskedWait(run, wait)), "stance": _stance(waits)}
            await visit.mail.record(name, posted.model_copy(update=shows), drawn=True)
        except SlackFailure as failure:
            if destination == THREAD or not failure.lasting:
                raise
            refusals[destination] = failure.code

    place = await shared_place(directory, visit.settings, run, wait, visit.mail.status)
    if place:
        await visit.attempt(post_to(place))
    if place in refusals:
        await visit.attempt(_report_blocked(visit, run, wait, place, refusals[place]))
    shared = visit.mail.posted.get(f"{card}:{place}")
    # DM copies wait for the shared card, since its channel decides who needs one. After an escalation or a
    # reassignment, everyone gets one, so there is no need to wait.
    if place and not shared and not (wait.escalated or wait.assigned):
        return
    people = await direct_copies(visit.backend, run, wait, shared and shared.channel)
    if place == THREAD:
        # An owner whose DM holds the run's thread has the card there.
        people = [person for person in people if person != visit.mail.memos.get("moved_to")]
    for person in people:
        await visit.attempt(post_to(person))
    # One reviewer who cannot be written to is no news while the card has reached another.
    if people and not place and len(refusals) == len(people):
        await _report_blocked(visit, run, wait, people[0], refusals[people[0]])


async def _call_up_again(visit: Visit, run: Run, wait: Wait, name: str, posted: Posted) -> None:
    if posted.round != (now := round_of(MaskedWait(run, wait))):
        await call_up(visit, run, wait, posted)
        await visit.mail.record(name, posted.model_copy(update={"round": now}))


async def _report_blocked(visit: Visit, run: Run, wait: Wait, place: str, code: str) -> None:
    """Say once that a place is closed to us, and keep trying it, ever less often."""
    visit.on_failure(code)
    visit.come_back(min(max((clock.now() - wait.since) / 10, 1), LONGEST_BACKOFF))
    told = f"blocked:{wait.id}:{place}"
    if told not in visit.mail.memos:
        mentions = await owners.mentions(visit, run)
        await thread.call(visit, run, notices.unreachable(MaskedWait(run, wait), place, code, mentions))
        await visit.mail.memo(told, "requester")
    if visit.mail.memos[told] == "requester":
        url = link(visit.backend.slack, visit.mail.status)
        await visit.tell_operators(notices.no_card(MaskedWait(run, wait), place, code, url))
        await visit.mail.memo(told, "all")


async def call_up(visit: Visit, run: Run, wait: Wait, posted: Posted, *, stale: bool = False, count: int = 1) -> None:
    mentions = await _mentions(visit, run.reviewers(wait))
    message = reminders.call_up(
        MaskedWait(run, wait), mentions, link(visit.backend.slack, posted), stale=stale, count=count
    )
    await visit.post_unless_barred(*posted.place, message)
