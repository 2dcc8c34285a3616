"""Messages that are posted once: answers, failures, reminders and the like."""

from collections.abc import Sequence

from ..agent.state import Run, Wait
from . import markdown
from . import text as t
from .blocks import Message, context, notice, quote, section
from .waits import subject

MOST_REMINDED = 10
REASON_CHARS = 1_500


def prose(run: Run, text: str, what: str, *, masked: bool = True) -> list[Message]:
    """An agent's or a tool's words, in as many messages as they need, each marked as not ours."""
    text = run.hide(text) if masked else text
    parts = markdown.messages(text)
    if not parts:
        return [notice(f"{t.user(run.requester)}, *{t.escape(run.agent)}* has finished.")] if what == "answered" else []
    agent, messages = f"*{t.escape(run.agent)}*", list[Message]()
    for number, block in enumerate(parts, 1):
        intro = f"{agent} {what} {t.user(run.requester)}" if number == 1 else f"{agent}, continued"
        of = f"{number} of {len(parts)}" if len(parts) > 1 else ""
        # Private text stays out of the notification, which a locked phone shows.
        summary = f"{t.user(run.requester)} {t.escape(t.line(text, 500))}" if number == 1 and masked else intro
        messages.append(Message(summary, [context(intro, of), block]))
    return messages


def failure(run: Run, error: str, status_link: str | None) -> Message:
    retry = [context(f"Nothing is lost. Use Retry on {t.link(status_link, 'the status message')} to go on.")]
    headline = f"❌ {t.user(run.requester)}, *{t.escape(run.agent)}* cannot go on."
    return notice(headline, *quote(run.hide(error), REASON_CHARS), *(retry if run.retryable else []))


def denied(run: Run, wait: Wait) -> Message:
    about, requester = subject(run, wait), t.user(run.requester)
    if wait.outcome == "expired":
        return notice(f"⌛ {requester}, the approval of {about} expired before anyone decided.")
    reason = quote(run.hide(wait.reason or ""), REASON_CHARS)
    return notice(f"🚫 {requester}, {about} was rejected by {t.user(wait.closed_by or 'a reviewer')}.", *reason)


def overdue(run: Run, wait: Wait) -> Message:
    expected = t.when(wait.until or wait.opened)
    return notice(
        f"⏰ {t.user(run.requester)}, the result of {subject(run, wait)} is overdue. It was expected {expected}."
    )


def unreachable(run: Run, wait: Wait, channel: str, error: str) -> Message:
    place = t.escape(channel) if channel.startswith("#") else f"<#{t.escape(channel)}>"
    fix = "Unarchive it" if error == "is_archived" else "Check that it exists and invite me to it"
    return notice(
        f"⚠️ {t.user(run.requester)}, I cannot post the card for {subject(run, wait)} in {place} ({t.escape(error)}). "
        f"{fix}, and the card will follow."
    )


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
    return f"{t.link(url, verb)} {subject(run, wait, 60)} for {t.user(run.requester)}, since {t.when(wait.opened)}"


def reminder(person: str, waits: Sequence[tuple[Run, Wait, str | None]], total: int) -> Message:
    lines = [section(wait_line(*entry)) for entry in waits]
    more = [context(f"…and {total - len(lines):,} more, in my Home tab.")] if total > len(lines) else []
    waiting = f"{t.count(total, 'request')} {'is' if total == 1 else 'are'} waiting for you"
    return notice(f"⏰ Reminder for {t.user(person)}: {waiting}.", *lines, *more)


def file_intro(run: Run) -> Message:
    return notice(f"*{t.escape(run.agent)}* has a file for {t.user(run.requester)}.")


def trouble(run: Run, call: int | None, text: str, url: str | None) -> Message:
    """For the operators' channel."""
    ids = context(f"run `{run.id}`", "" if call is None else f"call `{run.call_id(call)}`")
    headline = f"⚠️ {t.link(url, 'A run')} of *{t.escape(run.agent)}* needs a look."
    return notice(headline, *quote(run.hide(text), REASON_CHARS), ids)


def set_aside(why: str) -> Message:
    return notice("⚠️ This run has been set aside, and nothing more of it will run for now.", *quote(why, REASON_CHARS))
