"""One line of a list or a reminder: what waits on one card."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...agent.core.views import MaskedRun, MaskedWait
from ..batch.card import calls_of
from ..kit import text as t
from ..kit.blocks import Block, context, label, section
from ..wait.naming import subject

log = logging.getLogger("signoff")
MOST_SAMPLED = 2
_VERBS = {"question": "Answer", "doubt": "Check", "pause": "Resume"}


class Entry(NamedTuple):
    # One wait, or those of a batch.
    waits: Sequence[MaskedWait]
    url: str | None
    # Someone who is away, if the reader is asked only as their delegate.
    instead_of: str | None = None


def subjects(waits: Sequence[MaskedWait], most: int = 100) -> str:
    """What one card is about, in a few words of mrkdwn."""
    return calls_of(waits) if waits[1:] else subject(waits[0], most)


def first_few(waits: Sequence[MaskedWait]) -> list[str]:
    """For a batch, a line that tells it from another of the same tool."""
    more = f" and {len(waits) - MOST_SAMPLED} more" if len(waits) > MOST_SAMPLED else ""
    return [", ".join(subject(wait, 60) for wait in waits[:MOST_SAMPLED]) + more] if waits[1:] else []


def yet_to_vote(wait: MaskedWait) -> list[str]:
    """Its reviewers, less those who have voted themselves or through a delegate."""
    counted = {person for vote in wait.votes for person in vote.people}
    return [entry for entry in wait.reviewers if entry not in counted]


def asker(run: MaskedRun) -> str:
    """The requester, and the token if the call came from outside."""
    if run.trigger:
        return f"the trigger {t.inert(run.trigger, 64)}"
    return t.user(run.requester) + (f" (token {t.inert(run.token, 40)})" if run.token else "")


def or_apology(run: MaskedRun, render: Callable[[], list[Block]]) -> list[Block]:
    """One run that cannot be shown must not take the rest of a list with it."""
    try:
        return render()
    except Exception:
        log.exception("A run could not be listed", extra={"run": run.id})
        return [context(f"⚠️ I cannot show run `{run.id}`. The cause is in my log.")]


def request_line(run: MaskedRun, *about: str) -> Block:
    """The requester's latest words, which tell one run from another in a list, and then our own mrkdwn."""
    request = t.line(run.added or (run.request if run.has_request else ""), 100)
    return {"type": "context", "elements": [label(request, 100)] * bool(request) + context(*about)["elements"]}


def standing_in(entry: Entry) -> list[str]:
    return [f"🌴 You stand in for {t.user(entry.instead_of)}, who is away."] if entry.instead_of else []


def entry_lines(entry: Entry) -> list[Block]:
    wait = entry.waits[0]

    def render() -> list[Block]:
        verb = t.link(entry.url, _VERBS.get(wait.kind, "Review"))
        about = f"{verb} {subjects(entry.waits, 80)} for {asker(wait.run)}"
        lines = [about, *first_few(entry.waits), *standing_in(entry)]
        return [section("\n".join(lines)), request_line(wait.run, f"since {t.when(wait.opened)}")]

    return or_apology(wait.run, render)
