"""What came of a click on the Home tab, to stand where the card's buttons were."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...agent.core import clock
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..run.entries import subjects
from ..run.status import awaited
from ..wait.naming import subject
from ..wait.verdict import fate, verdict

JUST_NOW_SECONDS = 20
MOST_TROUBLES = 3
_DEEDS = {"approved": "approved", "rejected": "rejected", "sent_back": "sent back", "answered": "answered"}
_TROUBLES = FAILED, IN_DOUBT = "failed", "in doubt"
_MARKS = {"rejected": "🚫", "sent_back": "↩️"}


class Receipt(NamedTuple):
    """Both are mrkdwn. `title` takes the place of the card's own, and is short so that it does not wrap."""

    title: str
    text: str


GONE = Receipt("No longer waiting", "This is no longer waiting for a decision.")


def acted_on(wait: MaskedWait, person: str) -> bool:
    return person in (*wait.voters, wait.closed_by, wait.editor)


def just_asked(waits: Sequence[MaskedWait], person: str) -> str | None:
    """The receipt for a question to the requester, which leaves the card open."""
    for wait in waits:
        for query in reversed(wait.queries):
            if wait.open and query.by == person and clock.now() - query.at < JUST_NOW_SECONDS:
                return f"💬 You asked {t.user(wait.run.requester)}: {t.inert(query.text, 200)}"
    return None


def in_progress(wait: MaskedWait) -> bool:
    """Whether its receipt is about to change."""
    return not wait.open and wait.call.outcome is None and wait.call.wait is None and wait.run.status == "running"


def receipt(waits: Sequence[MaskedWait], person: str, *, revised: bool) -> Receipt | None:
    """For a card of these waits, or None if it can still be decided as it is shown."""
    if not revised and all(wait.open and person not in wait.voters for wait in waits):
        return None
    return _of_one(waits[0], person) if len(waits) == 1 else _of_batch(waits, person)


def _of_one(wait: MaskedWait, person: str) -> Receipt:
    about = subject(wait)
    if wait.open and person in wait.voters:
        edited = "edited and " if wait.editor == person else ""
        said = f"✅ You {edited}approved {about}{_instead_of(wait, person)}.\nIt waits for {awaited(wait)}."
        return Receipt("⏳ Your vote is in", said + _allowance(wait, person))
    if _is_back(wait):
        why = f"{t.user(wait.editor)} edited" if wait.open and wait.editor else "The details changed for"
        again = "It has *not* run, and waits for a new approval. Refresh shows it as it is now."
        return Receipt("🔄 Changed", f"🔄 {why} {about}.\n{again}")
    ours, theirs = fate(wait)
    came_of_it = f"{ours} {t.inert(theirs, 100)}" if theirs else ours
    outcome = wait.outcome or ""
    deed = "decided on" if wait.kind == "doubt" else _DEEDS.get(outcome)
    deciders = wait.voters if outcome == "approved" else [wait.closed_by] if wait.closed_by else []
    if deed and person in deciders:
        said = f"{_MARKS.get(outcome, '✅')} You {deed} {about}{_instead_of(wait, person)}."
    elif deed and deciders:
        said = f"{about} was already {deed} by {t.people(deciders, {})}."
    else:
        said = f"You can no longer decide {about}."
    came_of_it = came_of_it or t.when(wait.closed or wait.opened)
    return Receipt(verdict(wait), f"{said}\n{came_of_it}{_allowance(wait, person)}")


def _instead_of(wait: MaskedWait, person: str) -> str:
    closed_for = wait.closed_for if wait.closed_by == person else None
    absent = next((vote.on_behalf_of for vote in wait.votes if vote.by == person), None) or closed_for
    return f" for {t.user(absent)}" if absent else ""


def _allowance(wait: MaskedWait, person: str) -> str:
    """A line on the standing vote that this person gave with their approval."""
    for given in wait.run.standing:
        if (given.wait, given.by, given.ended) == (wait.id, person, None):
            return f"\n⏩ You allow up to {given.terms.times:,} more like it, until {t.when(given.until)}."
    return ""


def _is_back(wait: MaskedWait) -> bool:
    """Whether the call waits for a vote on other details than were shown, on this card or a new one."""
    return wait.open or bool(wait.kind == "approval" and (again := wait.call.wait) and again.kind == "approval")


def _of_batch(waits: Sequence[MaskedWait], person: str) -> Receipt:
    done = Counter(
        "approved" if person in wait.voters else "rejected"
        for wait in waits
        if person in wait.voters or (wait.outcome, wait.closed_by) == ("rejected", person)
    )
    deeds = " and ".join(f"{deed} {number}" for deed, number in done.items())
    others = dict.fromkeys(who for wait in waits for who in (*wait.voters, wait.closed_by) if who)
    if len(waits) in done.values():
        deed = next(iter(done))
        said = f"{_MARKS.get(deed, '✅')} You {deed} all {subjects(waits)}."
    elif deeds:
        said = f"You {deeds} of {subjects(waits)}."
    else:
        said = f"{t.people(others, {})} got there first." if others else f"{subjects(waits)} have changed."
    states = [_state(wait, person) for wait in waits]
    listed = ", ".join(f"{number} {state}" for state, number in Counter(states).items())
    troubles = [f"⚠️ {subject(w, 60)} {state}" for w, state in zip(waits, states, strict=True) if state in _TROUBLES]
    lines = [said, f"Now: {listed}.", *t.at_most(troubles, MOST_TROUBLES)]
    return Receipt(_batch_title(waits, person), "\n".join(lines))


def _batch_title(waits: Sequence[MaskedWait], person: str) -> str:
    if back := list(filter(_is_back, waits)):
        return (
            "⏳ Your votes are in"
            if all(wait.open and person in wait.voters for wait in back)
            else "⏳ Not all decided"
        )
    verdicts = set(map(verdict, waits))
    return verdicts.pop() if len(verdicts) == 1 else "☑️ Decided"


def _state(wait: MaskedWait, person: str) -> str:
    if _is_back(wait):
        return "waiting for others" if wait.open and person in wait.voters else "waiting for you (Refresh shows them)"
    match wait.call.outcome:
        case None:
            doubted = wait.call.wait is not None and wait.call.wait.kind == "doubt"
            return IN_DOUBT if doubted else "under way"
        case "ok":
            return "ran"
        case "error" | "partial":
            return FAILED
        case _:
            return IN_DOUBT if wait.call.may_have_acted else "did not run"
