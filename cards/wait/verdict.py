"""The top of a settled card: who decided, when, and what came of it."""

from collections.abc import Mapping

from ...agent.core.events import CallOutcome
from ...agent.core.state import Wait
from ...agent.core.views import MaskedCall, MaskedRun, MaskedWait
from ..kit import text as t

_VERDICTS = {
    "approved": "✅ Approved",
    "rejected": "🚫 Rejected",
    "sent_back": "↩️ Sent back",
    "expired": "⌛ Expired",
    "answered": "✅ Answered",
    "unstaffed": "⚠️ Nobody could decide",
    "cancelled": "✖️ Withdrawn",
}
_OWN_VERDICTS = {
    ("doubt", "approved"): "🔁 Run again, as decided",
    ("doubt", "rejected"): "🚫 Given up",
    ("doubt", "answered"): "✅ Settled",
    ("pause", "answered"): "▶️ Resumed",
}
MOST_SECRETS_NAMED = 10
_UNKNOWN = "Nobody knows whether it took effect."


def verdict(wait: MaskedWait) -> str:
    assert wait.outcome is not None
    word = _OWN_VERDICTS.get((wait.kind, wait.outcome)) or _VERDICTS[wait.outcome]
    return f"{word} by {who}" if (who := deciders(wait)) else word


def deciders(wait: MaskedWait | Wait) -> str:
    """Who settled it, if anyone did."""
    if wait.outcome == "approved":
        return voters(wait)
    return acting(wait.closed_by, wait.closed_for) if wait.closed_by else ""


def voters(wait: MaskedWait | Wait, stage: int | None = None) -> str:
    """At one `stage`, counted from 0, or else at all of them."""
    votes = (vote for vote in wait.votes if stage in (None, vote.stage))
    named = [acting(v.by, v.on_behalf_of) + " (in advance)" * (v.standing is not None) for v in votes]
    return ", ".join(t.at_most(named, t.MOST_MENTIONS))


def acting(person: str, on_behalf_of: str | None) -> str:
    return t.user(person) + (f" for {t.user(on_behalf_of)}" if on_behalf_of else "")


def editor(wait: MaskedWait) -> str:
    """Who edited it, and what they changed that the listing cannot show."""
    names = wait.changed_secrets
    shown = ", ".join(t.inert(name, 40) for name in names[:MOST_SECRETS_NAMED])
    more = ", …" if len(names) > MOST_SECRETS_NAMED else ""
    return t.user(wait.editor or "") + (f" (a secret value changed: {shown}{more})" if names else "")


def fate(wait: MaskedWait, links: Mapping[int, str] | None = None) -> tuple[str, str]:
    """What has come of the wait's call so far, in our words and then in the tool's or a hold's."""
    call = wait.call
    if wait.overtaken:
        became = "This answer is passed on" if call.role == "top" else "This answer is not used"
        return f"The agent got a new message during the review. {became}, and the next one needs its own review.", ""
    if wait.kind not in ("approval", "doubt") or call.kind == "approve":
        return "", ""
    if wait.outcome not in ("approved", "answered"):
        if wait.kind == "approval" and (call.approved or (call.wait and call.wait.kind == "approval")):
            return "It was put up for approval again, on another card.", ""
        return _UNKNOWN if wait.kind == "doubt" else _cut_short(call), ""
    if (again := call.wait) and again.kind == "approval":
        where = f"<{url}|another card>" if (url := (links or {}).get(again.id)) else "another card"
        return f"It needs a new approval, on {where}. {t.escape(again.asked_because)}".strip(), ""
    # A summary that is the engine's own note was written for the model, so people are not shown it.
    words = "" if call.summary_is_note else call.summary
    match call.outcome:
        case None:
            return _progress(wait.run, call), call.wait.prompt if call.wait and call.wait.kind == "hold" else ""
        case "ok":
            is_data = words.startswith(("{", "["))
            return "Its caller reported it as done." if call.permit else "It ran.", "" if is_data else words
        case "error" | "partial" if call.permit and call.attempts:
            return f"⚠️ Its caller reported that it {ending(call.outcome, True)}{':' if words else '.'}", words
        case "expired" if call.permit:
            return "It was allowed, and its caller did not claim it in time.", ""
        case "error" | "partial":
            return f"⚠️ It {ending(call.outcome, call.attempts > 0)}{':' if words else '.'}", words
        case "rejected" | "expired" | "skipped" | "cancelled" | "unknown":
            return _cut_short(call), ""


def in_brief(wait: MaskedWait) -> str:
    """`fate` in a few words, for one or for several of a batch's calls. Trouble begins with a warning sign."""
    call = wait.call
    match call.outcome, call.wait and call.wait.kind:
        case "ok", _:
            return "Ran"
        case "error", _ if call.attempts:
            return "⚠️ Failed" + ("" if call.summary_is_note else f": {t.inert(call.summary, 100)}")
        case "partial", _:
            return "⚠️ Failed, and may have taken effect"
        case ("unknown", _) | (None, "doubt"):
            return "⚠️ Started, with an unknown outcome"
        case None, "approval":
            return "Put up for approval again, on another card"
        case None, "hold" if hold := call.wait:
            return f"Still {on_hold(hold)}: {t.inert(hold.prompt, 100)}"
        case None, _:
            return "Under way" if call.attempts else "Not started yet"
        case _ if call.may_have_acted:
            return "⚠️ Stopped part of the way"
        case _:
            return "⚠️ Did not run" if wait.outcome == "approved" else "Did not run"


def on_hold(hold: MaskedWait) -> str:
    """The words "on hold", with the time at which the wait `hold` ends if that is known."""
    return f"on hold until {t.when(hold.until)}" if hold.until else "on hold"


def ending(outcome: CallOutcome, started: bool) -> str:
    """How a call ended, to follow its name. It claims that nothing happened only where the outcome does."""
    match outcome:
        case "ok":
            return "has run"
        case "partial":
            return "failed, and may have taken effect"
        case "unknown":
            return "was started, and nobody knows whether it took effect"
        case "error" | "rejected" | "expired" | "skipped" | "cancelled":
            return "failed" if started else "did not run"


def _cut_short(call: MaskedCall) -> str:
    if call.may_have_acted:
        return _UNKNOWN if call.kind == "tool" else "It was stopped part of the way, and what it had done stands."
    if call.permit:
        return "Signoff never told its caller to go ahead."
    return "It was stopped before it took effect." if call.attempts else "It did not run."


def _progress(run: MaskedRun, call: MaskedCall) -> str:
    match call.wait and call.wait.kind:
        case "doubt":
            return "⚠️ It was started, but its outcome is unknown."
        case "result":
            return "It was started, and its result is awaited."
        case "claim" if not run.paused:
            return "It is allowed, and its caller has yet to run it."
        case "report":
            return "It is being run by its caller."
        case "review":
            return "It ran, and its answer is under review."
        case "retry" | "timer":
            return f"{'It may have taken effect, and' if call.may_have_acted else 'It'} will be tried again shortly."
        case "hold":
            assert call.wait is not None
            so_far = "It has not run again" if call.may_have_acted else "It has not run"
            return f"{so_far}. It is {on_hold(call.wait)}:"
        case "approval" | "question" | "pause" | "claim" | None:
            pass
    held_up = run.ending or run.paused
    if call.running:
        return "It has started, and goes on when the run does." if held_up and call.kind != "tool" else "It is running."
    if call.permit:
        return "It will be allowed when the run goes on." if held_up else "It is about to be allowed."
    again = " again" if call.may_have_acted else ""
    return f"It will run{again} when the run goes on." if held_up else f"It is about to run{again}."
