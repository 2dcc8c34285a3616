"""Which of a run's posted messages are cards, and of which waits.

A copy of a wait's own card is recorded as `card:WAIT:DESTINATION`, and one of a batch as
`batch:LIKENESS.WAIT.WAIT...:DESTINATION`. A replica of release 0.1 leaves the second kind alone.
"""

from typing import NamedTuple, Self

from .outbox import Mail, Posted


class Card(NamedTuple):
    """What all the copies of one card show."""

    waits: tuple[int, ...]
    # For a batch: what its waits had in common when it was posted.
    like: str = ""

    def __str__(self) -> str:
        return f"batch:{self.like}.{'.'.join(map(str, self.waits))}" if self.like else f"card:{self.waits[0]}"

    @classmethod
    def named(cls, name: str) -> Self | None:
        match name.split(":"):
            case ["card", wait, *_]:
                return cls((int(wait),))
            case ["batch", listed, *_]:
                like, *waits = listed.split(".")
                return cls(tuple(map(int, waits)), like)
            case _:
                return None


def posted_cards(mail: Mail) -> list[Card]:
    """In the order in which they were first posted."""
    names = sorted(mail.posted, key=lambda name: float(mail.posted[name].ts))
    return list(dict.fromkeys(filter(None, map(Card.named, names))))


def latest_cards(mail: Mail) -> dict[int, Card]:
    """For each wait, the card that it is on now. One that has left a batch is on a later card."""
    return {wait: card for card in posted_cards(mail) for wait in card.waits}


def copies_by_wait(mail: Mail) -> dict[int, dict[str, Posted]]:
    """For each wait, the copies of the card that it is on now, by the names that they are recorded under."""
    latest = latest_cards(mail)
    copies = {card: mail.copies(str(card)) for card in set(latest.values())}
    return {wait: copies[card] for wait, card in latest.items()}
