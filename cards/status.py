"""A run's status message, and its state in a line."""

from collections.abc import Iterator, Mapping

from ..agent import rules
from ..agent.limits import SUMMARY_CHARS
from ..agent.state import Run, Wait
from . import text as t
from .blocks import Block, Message, Ref, actions, button, context, quote, section
from .waits import paused_buttons, subject

MOST_LINES = 6

# For each wait that has one, a link to its card.
CardLinks = Mapping[int, str]


def state(run: Run) -> str:
    match rules.status(run):
        case "done":
            stops = {"rejection": "🚫 Stopped by a rejection", "expiry": "⌛ Stopped: an approval expired"}
            return stops.get(run.stopped_by or "", "✅ Done")
        case "failed":
            return "❌ Failed"
        case "cancelled":
            return "✖️ Cancelled"
        case _ if run.paused:
            return "⏸️ Paused"
        case "running":
            return "⚙️ Working"
        case "waiting":
            return "⏳ Waiting"


def waiting_for(run: Run, wait: Wait, links: CardLinks) -> str:
    call, about, url = run.calls[wait.call], subject(run, wait, 60), links.get(wait.id)
    match wait.kind:
        case "approval":
            return f"{t.link(url, 'Approval')} of {about}"
        case "question":
            return f"{t.link(url, 'An answer')} to {about}"
        case "doubt":
            return f"{t.link(url, 'Someone to check')} whether {about} ran"
        case "pause":
            return "You to resume it"
        case "result":
            late = "overdue since" if wait.overdue else "expected"
            due = f", {late} {t.when(wait.until)}" if wait.until else ""
            return (
                f"The result of {about}: {t.inert(run.hide(call.progress), 200)}{due} (call `{run.call_id(call.id)}`)"
            )
        case "timer":
            until = t.when(wait.until or wait.opened)
            if wait.retry:
                return f"Another try {until}, after {t.inert(run.hide(wait.prompt), 200)}"
            return f"{about} to run {until}" if call.due else f"A timer that ends {until}"


def activity(run: Run, links: CardLinks, most: int = MOST_LINES) -> list[str]:
    lines = [*_doing(run), *(f"Waiting for: {waiting_for(run, wait, links)}" for wait in run.open_waits)]
    return lines[:most] + ([f"…and {len(lines) - most} more"] if len(lines) > most else [])


def _doing(run: Run) -> Iterator[str]:
    for step in rules.steps(run):
        call = run.calls[step.call]
        if step.action == "turn":
            yield f"{t.inert(call.tool, 64)} is thinking"
        elif step.action == "recover":
            progress = f": {t.inert(run.hide(call.progress), 200)}" if call.progress else ""
            yield f"Running {t.inert(call.tool, 64)}{progress}"


def controls(run: Run) -> list[Block]:
    ref = Ref(run.id)
    cancel = button("Cancel", "cancel", ref)
    if run.retryable:
        return [button("Retry", "retry", ref, "primary"), cancel]
    if run.ending:
        return []
    return paused_buttons(ref) if run.paused else [button("Pause", "pause", ref), cancel]


def status_message(run: Run, links: CardLinks) -> Message:
    title = f"*{state(run)}*  ·  {t.escape(run.agent)} for {t.user(run.requester)}"
    blocks = [section(title), *quote(run.hide(run.request), SUMMARY_CHARS)]
    if lines := activity(run, links):
        blocks.append(section("\n".join(lines)))
    if run.error:
        blocks += [context("What went wrong:"), *quote(run.hide(run.error), SUMMARY_CHARS)]
    tokens = t.count(run.tokens, "token") if run.tokens else ""
    blocks.append(context(f"{t.count(run.steps, 'step')} done", tokens, f"run {run.id}"))
    return Message(f"{state(run)}: {t.escape(run.agent)}", blocks + actions(controls(run)))
