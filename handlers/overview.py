"""Links to a run's messages, and the tool that lists one person's own runs."""

from datetime import UTC, datetime

from ..agent import rules
from ..agent.context import Context
from ..agent.state import Run
from ..agent.tools import Callee, tool
from ..agent.values import as_text
from ..cards.lists import MOST_RUNS
from ..store.outbox import Mail, Posted
from .desk import Desk
from .slack import Slack


def link(slack: Slack, posted: Posted | None) -> str | None:
    return posted and slack.permalink(posted.channel, posted.ts, posted.thread)


def card_links(slack: Slack, mail: Mail, person: str) -> dict[int, str]:
    """For each wait, the card that this person can best get to: not one in someone else's DM."""
    links: dict[int, str] = {}
    for name, posted in mail.posted.items():
        kind, wait, destination = [*name.split(":", 2), "", ""][:3]
        shared = not posted.channel.startswith("D") or (
            destination == "thread" and mail.run and mail.run.requester == person
        )
        if kind == "card" and (destination == person or (shared and int(wait) not in links)):
            links[int(wait)] = slack.permalink(posted.channel, posted.ts, posted.thread)
    return links


def runs_tool(desk: Desk) -> Callee:
    """What lets an agent answer "how is my refund doing?" in a DM."""

    @tool(idempotent=True)
    async def list_my_runs(ctx: Context) -> list[dict[str, object]]:
        """List the requester's own recent requests, with their status, their outcome and what they wait for."""
        runs = [run for run in await desk.store.runs_of(ctx.requester, MOST_RUNS + 1) if run.id != ctx.run_id]
        return [_described(run, link(desk.slack, await desk.outbox.posted(run.id, "status"))) for run in runs]

    return list_my_runs


def _described(run: Run, url: str | None) -> dict[str, object]:
    waits = [
        {"kind": wait.kind, "tool": run.calls[wait.call].tool, "from": run.reviewers(wait)} for wait in run.open_waits
    ]
    outcome = run.error or ("" if run.output is None else as_text(run.output))
    return {
        "request": run.hide(run.request)[:300],
        "agent": run.agent,
        "started": datetime.fromtimestamp(run.started, UTC).isoformat(timespec="minutes"),
        "status": rules.status(run),
        "waiting_for": waits,
        "outcome": run.hide(outcome)[:500],
        "link": url,
    }
