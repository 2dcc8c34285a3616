"""One person's runs, and what waits for them. Nobody is shown anything else."""

import asyncio
from datetime import UTC, datetime

from ..agent import decisions, rules
from ..agent.context import Context
from ..agent.errors import Refused
from ..agent.state import Run, Wait
from ..agent.tools import Callee, tool
from ..agent.values import as_text
from ..cards.lists import MOST_RUNS, Overview
from ..store.outbox import Mail, Posted
from .desk import Desk
from .slack import Slack

# How far into an inbox one page looks, past waits that name the person but are not theirs to decide.
MOST_SCANNED = 200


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


def is_theirs(run: Run, wait: Wait, person: str) -> bool:
    """For someone among a wait's reviewers: whether they still have something to do about it."""
    try:
        decisions.may_decide(run, wait, person, True)
    except Refused:
        return False
    return person not in wait.voters


async def overview(desk: Desk, person: str, most: int, start: int = 0) -> Overview:
    entries = await desk.directory.entries(person)
    mine: list[tuple[Run, Wait]] = []
    position, total = start, start + 1
    while len(mine) < most and position < min(total, start + MOST_SCANNED):
        wanted = most - len(mine)
        page, total = await desk.store.inbox(entries, position, wanted)
        mine += [(run, wait) for run, wait in page if is_theirs(run, wait, person)]
        position += wanted
    skipped = min(position, total) - start - len(mine)
    runs = await desk.store.runs_of(person, MOST_RUNS)
    run_ids = list({run.id for run in runs} | {run.id for run, _ in mine})
    mails = dict(zip(run_ids, await asyncio.gather(*map(desk.outbox.read, run_ids)), strict=True))
    links = {run_id: card_links(desk.slack, mail, person) for run_id, mail in mails.items()}
    return Overview(
        waits=[(run, wait, links[run.id].get(wait.id)) for run, wait in mine],
        total=total - max(skipped, 0),
        next=position if position < total else None,
        runs=[(run, link(desk.slack, mails[run.id].posted.get("status")), links[run.id]) for run in runs],
    )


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
