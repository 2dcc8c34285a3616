"""A run's status message, and its state in a line."""

from collections.abc import Iterator, Mapping

from ..agent import rules
from ..agent.limits import SUMMARY_CHARS
from ..agent.state import Run, Wait
from . import text as t
from .blocks import SECTION_CHARS, Block, Message, Ref, actions, button, context, quote, section
from .waits import paused_buttons, subject

MOST_LINES = 6
MOST_NAMED = 3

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


def _waiting(run: Run, wait: Wait, links: CardLinks, naming: bool) -> str:
    call, about, url = run.calls[wait.call], subject(run, wait, 60), links.get(wait.id)
    asked = [entry for entry in run.reviewers(wait) if entry not in wait.voters]
    more = f" and {len(asked) - MOST_NAMED} more" if len(asked) > MOST_NAMED else ""
    who = t.people(asked[:MOST_NAMED], {}) + more if naming and asked else "someone"
    match wait.kind:
        case "approval":
            return f"Waiting for {who} to {t.link(url, 'review' if wait.review else 'approve')} {about}"
        case "question":
            return f"Waiting for {who} to {t.link(url, 'answer')} {about}"
        case "doubt":
            return f"Waiting for {who} to {t.link(url, 'check')} whether {about} ran"
        case "pause":
            return "Nothing new starts until it is resumed"
        case "result":
            late = "overdue since" if wait.overdue else "expected"
            due = f", {late} {t.when(wait.until)}" if wait.until else ""
            return f"Waiting for the result of {about}{due}: {t.inert(run.hide(call.progress), 200)}"
        case "timer":
            until = t.when(wait.until or wait.opened)
            if wait.retry:
                return f"Trying again {until}, after {t.inert(run.hide(wait.prompt), 200)}"
            return f"Will run {about} {until}" if call.due else f"Sleeping until {until}"


def activity(run: Run, links: CardLinks, most: int = MOST_LINES, *, naming: bool = True) -> list[str]:
    """What the run is doing and waiting for, a line of mrkdwn for each."""
    lines = [*_doing(run), *(_waiting(run, wait, links, naming) for wait in run.open_waits)]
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


def status_message(run: Run, links: CardLinks, *, moved: bool = False, naming: bool = True) -> Message:
    """`moved` says that it could not go where the request was made. Without `naming`, it mentions no reviewer."""
    title = f"*{state(run)}*  ·  {t.escape(run.agent)} for {t.user(run.requester)}"
    blocks = [section(title), *quote(run.hide(run.request), SUMMARY_CHARS)]
    # Each has a block of its own where together they would be cut, perhaps in the middle of their markup.
    lines = activity(run, links, naming=naming)
    blocks += map(section, lines if t.size(joined := "\n".join(lines)) > SECTION_CHARS else filter(None, [joined]))
    if run.error:
        blocks += [context("What went wrong:"), *quote(run.hide(run.error), SUMMARY_CHARS)]
    if moved and run.origin:
        blocks.append(context(f"This is here because I cannot post in {t.channel(run.origin.channel)}."))
    done = [f"{t.count(run.steps, 'step')} done"] * bool(run.steps) + [t.count(run.tokens, "token")] * bool(run.tokens)
    awaited = [f"call {run.call_id(wait.call)}" for wait in run.open_waits if wait.kind == "result"][:MOST_LINES]
    blocks.append(context(*done, *(awaited or [f"run {run.id}"])))
    summary = f"{state(run)}: {t.escape(t.line(run.hide(run.request), 100))}"
    return Message(summary, blocks + actions(controls(run)))
