"""Messages that are posted once: answers, failures and the like."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

from ...agent.core.events import ROOT, VOTED_ON, Arguments, CallOutcome, WaitKind
from ...agent.core.people import is_service, person_behind
from ...agent.core.views import Masked, MaskedCall, MaskedRun, MaskedWait
from ..kit import text as t
from ..kit.arguments import Listing, spelled
from ..kit.blocks import Block, Message, context, notice, plain, quote, section
from ..kit.markdown import render
from ..wait.card import planned
from ..wait.naming import NAME_CHARS, subject
from ..wait.verdict import ending
from . import tally
from .entries import asker, subjects

REASON_CHARS = 1_500
CALLER_RESULT_CHARS = 1_000
MOST_DENIED = 8
_MENDING = "A Slack admin may be able to mend that. I try what is unsent for a day, and whenever the run changes."
Cause = Literal["run", "doubt", "abandoned", "call", "cleanup"]
# The default for `mentions`. In a run that a trigger started, messages address its owners, and `mentions` has the
# markup that notifies them.
UNNAMED: t.Mentions = MappingProxyType({})


def _to(run: MaskedRun, mentions: t.Mentions, *, with_token: bool = False) -> str:
    return t.people(run.owners, mentions) if run.owners else asker(run) if with_token else t.user(run.requester)


def copied(message: Message, url: str | None) -> Message:
    """For the DM of an owner who is not where the run is shown."""
    return Message(message.text, [*message.blocks, context(f"You are an owner of {t.link(url, 'this run')}.")])


def answer(run: MaskedRun, text: Masked) -> list[Message]:
    """A run's output, in as many messages as it needs. Only text is read as Markdown."""
    # A follow-up may have replaced the output by now.
    output = run.output if run.output_text == text else text
    if run.token and len(text) > CALLER_RESULT_CHARS:
        # The caller has all of it, and nobody in the channel asked for it.
        rest = f"[{len(text) - CALLER_RESULT_CHARS:,} more characters went to the caller.]"
        parts = render.literal(f"{text[:CALLER_RESULT_CHARS]}\n{rest}")
    elif isinstance(output, dict | list):
        parts = render.literal(spelled(output) if isinstance(output, dict) else text)
    else:
        parts = render.messages(text)
    addressed = "" if is_service(run.requester) else f"{t.user(run.requester)}, "
    finished = (
        f"{tally.mark(run)} {addressed}{_agent(run)} {'was reported as done' if _claimed(run) else 'has finished'}."
    )
    verb = "was reported as done for" if _claimed(run) else "answered"
    # An answer needs nothing of a trigger's owners, so it does not mention them.
    return _said(run, parts, verb, "" if run.owners else t.user(run.requester)) or [notice(finished)]


def _claimed(run: MaskedRun) -> MaskedCall | None:
    """The run's permit, if its caller has claimed it. We know of its end only what that caller says."""
    top = run.call(ROOT)
    return top if top and top.permit and top.attempts else None


def told(run: MaskedRun, text: Masked, mentions: t.Mentions = UNNAMED) -> list[Message]:
    return _said(run, render.messages(text), "has a message for", _to(run, mentions))


def told_in_private(run: MaskedRun, text: str) -> list[Message]:
    """The one text that is shown unmasked. It is often a password, of which Markdown would eat a * or a backslash."""
    return _said(run, render.literal(text), "has a private message for", t.user(run.requester), previewed=False)


def _agent(run: MaskedRun) -> str:
    return f"*{t.escape(run.agent)}*" + (f" (token {t.inert(run.token, 40)})" if run.token else "")


def _said(run: MaskedRun, parts: Sequence[Block], verb: str, to: str, *, previewed: bool = True) -> list[Message]:
    """An agent's or a tool's words, each message marked as not ours. `previewed` puts them in the notification."""
    messages: list[Message] = []
    for number, block in enumerate(parts, 1):
        intro = f"{_agent(run)} {verb} {to}".rstrip() if number == 1 else f"{_agent(run)}, continued"
        of = f"{number} of {len(parts)}" if len(parts) > 1 else ""
        preview = f"{to or _agent(run)} {t.escaped_line(plain(block), 500)}"
        messages.append(Message(preview if number == 1 and previewed else intro, [context(intro, of), block]))
    return messages


def noted(run: MaskedRun) -> Message:
    """The receipt for words that steer a run."""
    when = "once you resume the run" if run.paused else "at its next turn"
    return notice(f"Noted. The agent will read that {when}.{_standing(run)}")


def not_steerable(run: MaskedRun) -> Message:
    return notice(f"{_agent(run)} follows fixed steps, so a message cannot steer it.{_standing(run)}")


def not_cancelled(run: MaskedRun | None, command: str) -> Message:
    """For a message that only says "cancel", under a `run` that has ended or under none."""
    if run is None:
        how = f"To end a run, use *Cancel* on its status message. `{command} status` lists yours."
    elif run.cleanups:
        how = f"{planned(run.cleanups[0])}. To do that now, use *Clean up now* on the status message."
    else:
        how = "This run has ended, and what it did stands."
    return notice(f"Nothing was cancelled. {how}")


def _standing(run: MaskedRun) -> str:
    kinds = {wait.kind for wait in run.open_waits}
    if kinds & set(VOTED_ON):
        shown = " It shows your words to its reviewers." * any(wait.written_since[1] for wait in run.open_waits)
        return f" The open card still stands, and can be approved.{shown} To withdraw it, cancel the run."
    return " Each open question still stands, and is answered on its card." if "question" in kinds else ""


def card_stands(kind: WaitKind, url: str | None) -> Message:
    """For a message that seems meant for a card."""
    what = "This question is answered" if kind == "question" else "This is decided"
    return notice(
        f"{what} on {t.link(url, 'its card')}, which still stands, so I did not take your message. "
        "If it was a new request, send it outside this thread."
    )


def failure(run: MaskedRun, error: Masked, status_link: str | None, mentions: t.Mentions = UNNAMED) -> Message:
    if is_service(run.requester) and not run.owners:
        retry = [context(f"Nothing is lost. An operator can go on with `signoff retry {run.id}`.")]
    else:
        retry = [context(f"Nothing is lost. Use Retry on {t.link(status_link, 'the status message')} to go on.")]
    what = "cannot go on"
    if permit := _claimed(run):
        what = "was never reported on" if permit.outcome == "unknown" else "was reported as failed"
    headline = f"❌ {_to(run, mentions)}, {_agent(run)} {what}."
    return notice(headline, *quote(error, REASON_CHARS), *(retry if run.retryable else []))


def paused(run: MaskedRun, by: str, status_link: str | None, mentions: t.Mentions = UNNAMED) -> Message:
    who = "They" if is_service(run.requester) and not run.owners else "You or they"
    resume = f"{who} can resume it on {t.link(status_link, 'the status message')}."
    return notice(f"⏸️ {_to(run, mentions, with_token=True)}, {t.user(by)} has paused *{t.escape(run.agent)}*. {resume}")


def denied(waits: Sequence[MaskedWait], mentions: t.Mentions = UNNAMED) -> Message:
    """For waits on one tool that ended in the same way."""
    wait, about, requester = waits[0], subjects(waits), _to(waits[0].run, mentions, with_token=True)
    which = t.at_most([subject(one, 80) for one in waits], MOST_DENIED)
    details = [*quote(wait.reason, REASON_CHARS), *([section("\n".join(which))] if waits[1:] else [])]
    if wait.outcome == "expired":
        return notice(f"⌛ {requester}, the approval of {about} expired before anyone decided.", *details)
    by = t.user(wait.closed_by or "a reviewer")
    # If the owners were the reviewers, one's rejection is no reason to notify the others.
    to = "" if wait.reviewers == wait.run.owners else f"{requester}, "
    return notice(f"🚫 {to}{about} {'were' if waits[1:] else 'was'} rejected by {by}.", *details)


def overdue(wait: MaskedWait, mentions: t.Mentions = UNNAMED) -> Message:
    expected = t.when(wait.until or wait.opened)
    to = _to(wait.run, mentions, with_token=True)
    return notice(f"⏰ {to}, the result of {subject(wait)} is overdue. It was expected {expected}.")


def _at(destination: str) -> str:
    return f"to {t.user(destination)}" if t.is_user(destination) else f"in {t.channel(destination)}"


def unreachable(wait: MaskedWait, destination: str, error: str, mentions: t.Mentions = UNNAMED) -> Message:
    if t.is_user(destination):
        fix = "They can decide it in my Home tab."
    else:
        mend = {"is_archived": "Unarchive it", "not_in_channel": "Invite me to it"}
        fix = f"{mend.get(error, 'Check that it exists and that I may post in it')}, and the card will follow."
    to, about = _to(wait.run, mentions, with_token=True), f"the card for {subject(wait)}"
    return notice(f"⚠️ {to}, I cannot post {about} {_at(destination)} ({t.escape(error)}). {fix}")


def file_intro(run: MaskedRun, mentions: t.Mentions = UNNAMED) -> Message:
    return notice(f"{_agent(run)} has a file for {_to(run, mentions)}.")


def refused(run: MaskedRun, code: str, file: Masked, mentions: t.Mentions = UNNAMED) -> Message:
    what = t.inert(file, 100) if file else f"a message of {_agent(run)}"
    headline = f"⚠️ {_to(run, mentions)}, Slack would not take {what} ({t.escape(code)}). {_MENDING}"
    return notice(headline, context(f"run `{run.id}`"))


def refused_for_operators(run: MaskedRun, code: str, url: str | None) -> Message:
    where = f" It was asked for in {t.channel(run.origin.channel)}." if run.origin and not run.origin.direct else ""
    return trouble(run, None, f"Slack refuses its messages ({t.escape(code)}).{where} {_MENDING}", url)


def unsendable(run: MaskedRun, code: str, mentions: t.Mentions = UNNAMED) -> Message:
    """In the place of a message whose content Slack refuses."""
    return notice(
        f"⚠️ {_to(run, mentions)}, a message of {_agent(run)} is missing here, because Slack would not take it "
        f"({t.escape(code)}). An operator can look at the run with `signoff show {run.id}`."
    )


def no_dm(run: MaskedRun, mentions: t.Mentions = UNNAMED) -> Message:
    if run.owners:
        return notice(
            f"⚠️ {_to(run, mentions)}, {_agent(run)} had a private message. A trigger has no DM, so none was sent."
        )
    return notice(f"⚠️ {_agent(run)} had a private message for {t.user(run.requester)}. It has no DM, so none was sent.")


class CallEnd(NamedTuple):
    """How a call ended. The run may have forgotten the call by the time that people are told."""

    # Its name in a line, or just its tool's.
    tool: str
    outcome: CallOutcome
    started: bool
    error: Masked


def cleaned_up(
    run: MaskedRun, end: CallEnd, arguments: Arguments, *, early: bool, by: str | None, mentions: t.Mentions = UNNAMED
) -> Message:
    about = f"the clean-up {t.inert(end.tool, NAME_CHARS)} {ending(end.outcome, end.started)}"
    if by:
        when = f" {t.user(by) if t.is_user(person_behind(by)) else 'An operator'} asked for it early."
    else:
        when = " It was brought forward, since the run stopped." if early and end.started else ""
    if end.outcome == "ok":
        # Only what departs from the plan is worth a notification.
        headline = f"🧹 {_to(run, mentions)}, {about}.{when}" if early else f"🧹 As planned, {about}."
    else:
        headline = f"⚠️ {_to(run, mentions)}, {about}. What it was to undo may still be in place.{when}"
    return notice(headline, *Listing(run.in_words(arguments)).blocks, *quote(end.error, REASON_CHARS))


def left_unknown(run: MaskedRun, tool: str, mentions: t.Mentions = UNNAMED) -> Message:
    return notice(f"⚠️ {_to(run, mentions, with_token=True)}, {_left_unknown(tool)}")


def _left_unknown(tool: str) -> str:
    return f"the run has ended, and nobody knows whether {t.inert(tool, NAME_CHARS)} took effect."


def trouble(run: MaskedRun, call: int | None, why: str, url: str | None, words: Masked | None = None) -> Message:
    """For the operators' channel. `why` is our own mrkdwn, and `words` are a tool's or an error's."""
    ids = context(f"run `{run.id}`", "" if call is None else f"call `{run.call_id(call)}`")
    headline = f"⚠️ {t.link(url, 'A run')} of {_agent(run)} needs a look{f': {why}' if why else '.'}"
    return notice(headline, *quote(words or "", REASON_CHARS), ids)


def why_trouble(cause: Cause, end: CallEnd) -> str:
    tool = t.inert(end.tool, NAME_CHARS)
    match cause:
        case "run":
            return "the run failed."
        case "doubt":
            return f"nobody knows whether {tool} took effect."
        case "abandoned":
            return _left_unknown(end.tool)
        case "call" | "cleanup":
            return f"the {'call of' if cause == 'call' else 'clean-up'} {tool} {ending(end.outcome, end.started)}."


def no_card(wait: MaskedWait, place: str, error: str, url: str | None) -> Message:
    why = f"no card can be posted {_at(place)} ({t.escape(error)}), so {subject(wait)} may go unseen."
    return trouble(wait.run, wait.call.id, why, url)


def too_few_reviewers(wait: MaskedWait, url: str | None) -> Message:
    why = f"too few reviewers are left to decide {subject(wait)}. Hand `{wait.name}` on with `signoff reassign`."
    return trouble(wait.run, wait.call.id, why, url)


def not_reminded(person: str, code: str) -> Message:
    return notice(f"⚠️ Slack will not let me remind {t.user(person)} of what waits for them ({t.escape(code)}).")


def set_aside(why: str) -> Message:
    return notice("⚠️ This run has been set aside for now.", *quote(why, REASON_CHARS))
