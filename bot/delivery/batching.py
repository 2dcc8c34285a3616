"""Which cards a run's open waits should have just now: those that they are on already, and new ones."""

from collections.abc import Iterator

from ...agent.core import clock, next_steps
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...cards.batch import card as batch_card
from ...cards.wait.card import has_card
from ...store.slack.outbox import Card, Mail, latest_cards
from .visit import Visit

# For how long a card is held back for a worker that is about to open more waits like its own, or to look up its
# reviewers.
GATHER_SECONDS = 20


def wanted(visit: Visit, run: Run) -> Iterator[tuple[Card, Wait]]:
    """Each card, with one of the open waits that are decided on it. They all have the same reviewers."""
    latest, loose = latest_cards(visit.mail), list[MaskedWait]()
    cards: dict[Card, list[MaskedWait]] = {}
    for wait in (MaskedWait(run, wait) for wait in run.open_waits if has_card(wait)):
        if (card := latest.get(wait.id)) and (not card.like or batch_card.is_covered(wait, card.like)):
            cards.setdefault(card, []).append(wait)
        else:
            loose.append(wait)
    for group in batch_card.groups(loose):
        cards[Card(tuple(wait.id for wait in group), batch_card.likeness(group[0]) if group[1:] else "")] = group
    for card, group in cards.items():
        # The one with the fewest votes is the one that the most people can still decide.
        first = run.waits[min(group, key=lambda wait: len(wait.voters)).id]
        patience = max(first.since, first.reminded or 0) + GATHER_SECONDS - clock.now()
        is_gathering = card != latest.get(first.id) and batch_card.is_batchable(group[0]) and _more_may_come(run, first)
        if patience > 0 and (is_gathering or not first.staffed):
            visit.come_back(patience)
        else:
            yield card, first


def on_its_card(mail: Mail, run: Run, wait: Wait) -> list[int]:
    """An open wait, and those that are decided on the same card."""
    if (card := latest_cards(mail).get(wait.id)) is None:
        return [wait.id]
    listed = (MaskedWait(run, other) for other in run.open_waits if other.id in card.waits)
    return [other.id for other in listed if other.id == wait.id or batch_card.is_covered(other, card.like)]


def _more_may_come(run: Run, wait: Wait) -> bool:
    """The calls of a turn are checked, staffed and escalated one by one, each in a write of its own."""
    call = run.calls[wait.call]
    turn = [run.calls[number] for number in run.calls[call.parent or 0].children]
    alike = {other.id for other in turn if other.tool == call.tool and not other.finished}
    if len(alike) < batch_card.FEWEST:
        return False
    if wait.escalated and any(_is_about_to_escalate(other) for other in run.open_waits if other.call in alike):
        return True
    return any(next_steps.action_for(run, other) in ("check", "staff", "start") for other in turn)


def _is_about_to_escalate(wait: Wait) -> bool:
    after = wait.stage.escalate_after if has_card(wait) and not wait.escalated else None
    return after is not None and wait.since + after < clock.now() + GATHER_SECONDS
