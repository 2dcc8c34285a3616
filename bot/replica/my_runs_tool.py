"""The tool that lists one person's own runs."""

import logging
from datetime import UTC, datetime

from ...agent.core.views import MaskedRun, open_kind
from ...agent.define.context import Context
from ...agent.define.tools import Callee, tool
from ...cards.inbox.overview import MOST_RUNS
from ...cards.wait.naming import call_name
from ...slack_api.backend import Backend
from ...slack_api.links import link

log = logging.getLogger("signoff")


def runs_tool(backend: Backend) -> Callee:
    """What lets an agent answer "how is my refund doing?" in a DM."""

    @tool(idempotent=True)
    async def list_my_runs(ctx: Context) -> list[dict[str, object]]:
        """List the requester's own recent requests, with their status, their outcome and what they wait for."""
        runs = await backend.store.runs_of(ctx.requester, MOST_RUNS + 1)
        return [await _entry(backend, MaskedRun(run)) for run in runs if run.id != ctx.run_id]

    return list_my_runs


async def _entry(backend: Backend, run: MaskedRun) -> dict[str, object]:
    """One run that cannot be described must not take the rest of the list with it."""
    status = (await backend.outbox.read(run.id, with_run=False)).status
    try:
        return _described(run, link(backend.slack, status))
    except Exception:
        log.exception("A run could not be listed", extra={"run": run.id})
        return {"run": run.id, "status": "This run cannot be read.", "link": link(backend.slack, status)}


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="minutes")


def _described(run: MaskedRun, url: str | None) -> dict[str, object]:
    waits = [
        {
            "kind": open_kind(wait.kind),
            "tool": wait.call.tool,
            "call": call_name(wait.call),
            "from": wait.reviewers,
            "approved_so_far_by": [voter.name for voter in wait.voters],
        }
        for wait in run.open_waits
    ]
    return {
        "request": run.request[:300],
        **({"last_added": run.added[:300]} if run.added else {}),
        "agent": run.agent,
        **({"token": run.token} if run.token else {}),
        "started": _time(run.started),
        **({"ended": _time(run.ended)} if run.ended else {}),
        "status": run.status,
        "waiting_for": waits,
        "gated_calls": [
            row.model_dump(include={"tool", "title", "count", "outcome", "by"}, exclude_none=True)
            | {"at": _time(row.at)}
            for row in run.tally
        ],
        "outcome": (run.error or run.output_text or "")[:500],
        "link": url,
    }
