"""The card of a wait, open or settled."""

from collections.abc import Iterator
from typing import Any

from ..agent.limits import SUMMARY_CHARS
from ..agent.state import Call, Run, Wait
from ..agent.values import as_text
from . import text as t
from .arguments import Listing
from .blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    context,
    paragraph,
    preformatted,
    quote,
    rich,
    section,
    words,
)
from .forms import choices

PREVIEW_CHARS = 2_500
PROMPT_CHARS = 1_500
MOST_CHOICE_BUTTONS = 20

_SETTLED = {
    "approved": "✅ Approved",
    "rejected": "🚫 Rejected",
    "sent_back": "↩️ Sent back",
    "expired": "⌛ Expired",
    "answered": "✅ Answered",
    "unstaffed": "⚠️ Nobody could decide",
    "cancelled": "✖️ Withdrawn",
}
_SETTLED_DOUBT = {"approved": "🔁 Run again", "rejected": "🚫 Given up", "answered": "✅ Settled"}


def has_card(wait: Wait) -> bool:
    return bool(wait.stages)


def subject(run: Run, wait: Wait, most: int = 100) -> str:
    """What the wait is about, in a few words of mrkdwn."""
    call = run.calls[wait.call]
    if wait.review:
        return f"the answer of {t.inert(call.tool, 64)}"
    if wait.kind == "pause":
        return t.inert(run.agent, 64)
    if wait.kind == "question" or call.kind == "approve":
        return t.inert(run.hide(wait.prompt) or call.summary or "approval", most)
    return t.inert(call.tool, 64)


def buttoned_choices(wait: Wait) -> list[tuple[str, Any]]:
    """The answers that fit on buttons, if all of them do."""
    options = choices(wait.answer_schema or {})
    return options if len(options) <= MOST_CHOICE_BUTTONS and all(t.size(o) <= 70 for o, _ in options) else []


def card(run: Run, wait: Wait, mentions: t.Mentions, *, at_home: bool = False) -> Message:
    call, title = run.calls[wait.call], _title(run, wait)
    path = " › ".join(f"*{t.escape(name)}*" for name in run.path(call))
    details, is_cut = _details(run, wait, call)
    blocks = [section(f"*{title}*"), *details]
    blocks += [context(f"{t.user(run.requester)} asked {path}:"), *quote(run.hide(run.request), SUMMARY_CHARS)]
    if call.why.strip() and wait.kind == "approval" and not wait.review:
        blocks += [context("The agent’s own words, unchecked:"), *quote(run.hide(call.why), SUMMARY_CHARS)]
    ref = Ref(run.id, wait.id, wait.revision)
    if wait.open:
        asked = t.people(run.reviewers(wait), mentions)
        more = [button("Show all", "show_all", ref)] if is_cut else []
        blocks += [section(_standing(run, wait, asked)), *actions([*_buttons(wait, ref), *more])]
        return Message(f"{asked}: {title}", blocks)
    return Message(title, blocks + _outcome(run, wait, call))


def _title(run: Run, wait: Wait) -> str:
    # A question or a workflow's own text stands under the title, as text.
    named = wait.review or (wait.kind in ("approval", "doubt") and run.calls[wait.call].kind != "approve")
    about = subject(run, wait)
    if wait.outcome is not None:
        word = (wait.kind == "doubt" and _SETTLED_DOUBT.get(wait.outcome)) or _SETTLED[wait.outcome]
        word = "▶️ Resumed" if (wait.kind, wait.outcome) == ("pause", "answered") else word
        return f"{word}: {about}" if named else word
    match wait.kind:
        case "doubt":
            return f"⚠️ Did {about} run?"
        case "question":
            return "💬 A question for you"
        case "pause":
            return "⏸️ Keep going?"
        case _:
            return f"✋ Approve {about}?" if named else "✋ Approval needed"


def _details(run: Run, wait: Wait, call: Call) -> tuple[list[Block], bool]:
    """What there is to decide on, and whether any of it is cut."""
    prompt = run.hide(wait.prompt)
    blocks: list[Block] = []
    is_cut = t.size(t.visible(prompt)) > PROMPT_CHARS
    if wait.kind == "approval" and prompt:
        one_line = t.cut(t.visible(prompt).replace("\n", " ⏎ "), PROMPT_CHARS)
        blocks.append(rich(paragraph(words(one_line))))
    elif wait.kind != "doubt":
        blocks += quote(prompt, PROMPT_CHARS)
    if wait.kind in ("approval", "doubt") and not wait.review:
        listing = Listing(call.values.shown, wait.before)
        blocks, is_cut = blocks + listing.blocks, is_cut or listing.cut
    if wait.preview:
        preview = t.visible(run.hide(wait.preview), prose=wait.review)
        shown = t.head(preview, PREVIEW_CHARS)
        rest = f"✂ Cut: {t.count(len(preview) - len(shown), 'more character')}"
        blocks.append(rich(preformatted(shown), *([paragraph(words(rest, "italic"))] if shown != preview else [])))
        is_cut |= shown != preview
    if wait.kind == "doubt":
        blocks += [context("It was started, and then:"), *quote(prompt, SUMMARY_CHARS)]
    return blocks, is_cut


def _standing(run: Run, wait: Wait, asked: str) -> str:
    stage, lines = wait.stage, list[str]()
    if wait.revision:
        cause = f"✏️ Edited by {t.user(wait.editor)}" if wait.editor else "🔄 The details changed after approval"
        lines.append(f"{cause}, so earlier votes are void.")
    if wait.kind == "doubt":
        lines.append("It may have taken effect. Check before you run it again.")
    parts = [f"Stage {wait.passed + 1} of {len(wait.stages)}"] if len(wait.stages) > 1 else []
    parts.append(f"{'Handed to' if wait.assigned else 'Escalated, now for' if wait.escalated else 'For'} {asked}")
    if stage.quorum > 1:
        needs = " to run it again" if wait.kind == "doubt" else ""
        parts.append(f"{len(wait.stage_voters)} of {stage.quorum} approvals{needs}")
    lines.append("  ·  ".join(parts))
    if wait.votes:
        lines.append(f"Approved so far by {t.people(wait.voters, {})}")
    if stage.expire_after is not None and wait.kind == "approval":
        lines.append(f"Expires {t.when(wait.since + stage.expire_after)}")
    if wait.kind == "question" and stage.reviewers is None and (wait.answer_schema or {}).get("type") == "string":
        direct = run.origin is not None and run.origin.direct
        lines.append("You can also reply in this thread." if direct else "You can also mention me in this thread.")
    return "\n".join(lines)


def _buttons(wait: Wait, ref: Ref) -> Iterator[Block]:
    match wait.kind:
        case "doubt":
            yield button("It ran", "it_ran", ref)
            yield button("Run again", "run_again", ref)
            yield button("Give up", "give_up", ref, "danger")
        case "question":
            options = buttoned_choices(wait)
            for number, (option, _) in enumerate(options):
                yield button(t.line(option, 75), f"choose_{number}", ref)
            if not options:
                yield button("Answer", "answer", ref, "primary")
        case "pause":
            yield from paused_buttons(Ref(ref.run))
        case _:
            yield button("Approve", "approve", ref, "primary")
            if wait.review:
                yield button("Send back", "send_back", ref)
            yield button("Reject", "reject", ref, "danger")
            if wait.stage.editable:
                yield button("Edit", "edit", ref)


def paused_buttons(ref: Ref) -> list[Block]:
    return [
        button("Resume", "resume", ref, "primary"),
        button("Resume with instructions", "instruct", ref),
        button("Cancel", "cancel", ref, "danger"),
    ]


def _outcome(run: Run, wait: Wait, call: Call) -> list[Block]:
    assert wait.outcome is not None and wait.closed is not None
    deciders = wait.voters if wait.outcome == "approved" else [wait.closed_by] if wait.closed_by else []
    verb = {"cancelled": "Withdrawn", "unstaffed": "Closed"}.get(wait.outcome, wait.outcome.replace("_", " "))
    verb = "Decided" if wait.kind in ("doubt", "pause") and wait.outcome != "cancelled" else verb.capitalize()
    by = f" by {t.people(deciders, {})}" if deciders else ""
    edited = f"  ·  edited by {t.user(wait.editor)}" if wait.editor else ""
    blocks = [section(f"{verb}{by}  ·  {t.when(wait.closed)}{edited}")]
    blocks += quote(run.hide(as_text(wait.reason or "")), SUMMARY_CHARS)
    if wait.kind not in ("approval", "doubt") or wait.review or call.kind == "approve":
        return blocks
    if wait.outcome not in ("approved", "answered"):
        unknown = wait.kind == "doubt" or (call.kind == "tool" and call.attempts)
        return [*blocks, context("Nobody knows whether it took effect." if unknown else "It did not run.")]
    result = quote(run.hide(call.summary), 200) if call.outcome in ("ok", "error") and call.summary != "null" else []
    return [*blocks, context(_fate(run, call)), *result]


def _fate(run: Run, call: Call) -> str:
    """What has come of an approved call so far."""
    if call.outcome == "ok":
        return "It ran."
    if call.outcome == "error":
        return "It failed:" if call.attempts else "It did not run:"
    if call.finished:
        return "Nobody knows whether it took effect." if call.attempts else "It did not run."
    if later := run.wait_on(call):
        return {
            "approval": "The policy has changed since, so it needs a new approval.",
            "doubt": "It was started, but its outcome is unknown.",
            "result": "It was started, and its result is awaited.",
        }.get(later.kind, "It will be tried again shortly.")
    if call.phase == "running":
        return "It is running."
    return "It will run when the run goes on." if run.ending or run.paused else "It is about to run."
