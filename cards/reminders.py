"""Messages that bring reviewers back to a card."""

from collections.abc import Sequence

from ..agent.state import Run, Wait
from . import text as t
from .blocks import Message, context, notice, section
from .waits import subject

MOST_REMINDED = 10


def call_up(run: Run, wait: Wait, mentions: t.Mentions, url: str | None, *, stale: bool = False) -> Message:
    """For reviewers whose card was edited in place, since an edit notifies nobody."""
    if stale:
        why = "is still waiting"
    elif wait.assigned or wait.escalated:
        why = "was handed to you" if wait.assigned else "was escalated"
    else:
        why = f"has reached stage {wait.passed + 1} of {len(wait.stages)}" if wait.passed else "has changed"
    asked = t.people((entry for entry in run.reviewers(wait) if entry not in wait.voters), mentions)
    return notice(f"✋ {asked}: {subject(run, wait)} {why}. {t.link(url, 'Open the card')} to decide.")


def wait_line(run: Run, wait: Wait, url: str | None) -> str:
    verb = {"approval": "Review", "question": "Answer", "doubt": "Check", "pause": "Resume"}[wait.kind]
    about = f"{t.link(url, verb)} {subject(run, wait, 60)} for {t.user(run.requester)}"
    request = "" if run.request == run.agent else f"\n{t.inert(run.hide(run.request), 80)}"
    return f"{about}, since {t.when(wait.opened)}{request}"


def reminder(person: str, waits: Sequence[tuple[Run, Wait, str | None]], total: int) -> Message:
    lines = [section(wait_line(*entry)) for entry in waits]
    more = [context(f"…and {total - len(lines):,} more, in my Home tab.")] if total > len(lines) else []
    waiting = f"{t.count(total, 'request')} {'is' if total == 1 else 'are'} waiting for you"
    return notice(f"⏰ Reminder for {t.user(person)}: {waiting}.", *lines, *more)
