"""Messages that bring reviewers back to a card."""

import contextlib
from collections.abc import Sequence

from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Message, context, notice, section
from ..run.entries import Entry, asker, entry_lines, subjects, yet_to_vote
from ..wait.naming import subject

MOST_REMINDED = 10


def call_up(wait: MaskedWait, mentions: t.Mentions, url: str | None, *, stale: bool = False, count: int = 1) -> Message:
    """For reviewers whose card was edited in place, since an edit notifies nobody. `count` is a batch's size."""
    if stale:
        why = "is still waiting"
    elif wait.assigned or wait.escalated:
        why = "was handed to you" if wait.assigned else "was escalated"
    else:
        why = f"has reached stage {wait.passed + 1} of {len(wait.stages)}" if wait.passed else "has changed"
    asked = t.people(yet_to_vote(wait), mentions)
    about = subject(wait) if count == 1 else f"a batch of {subjects([wait] * count)}"
    return notice(f"✋ {asked}: {about} for {asker(wait.run)} {why}. {t.link(url, 'Open the card')} to decide.")


def reminder(person: str, entries: Sequence[Entry], total: int) -> Message:
    """`total` counts the cards that wait, of which `entries` are the oldest."""
    waiting = f"{t.count(total, 'request')} {'is' if total == 1 else 'are'} waiting for you"
    headline = f"⏰ Reminder for {t.user(person)}: {waiting}."
    more = [context(f"…and {total - len(entries):,} more, in my Home tab.")] if total > len(entries) else []
    lines = [block for entry in entries for block in entry_lines(entry)]
    return Message(f"{headline} {_gist(entries)}".strip(), [section(headline), *lines, *more])


def _gist(entries: Sequence[Entry]) -> str:
    """For the notification, which may be all that a phone shows."""
    names: list[str] = []
    for entry in entries:
        # A wait that cannot be named is skipped here. `entry_lines` reports it in the message itself.
        with contextlib.suppress(Exception):
            names.append(subjects(entry.waits, 80))
    return ", ".join(names)
