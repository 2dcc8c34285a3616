"""`signoff runs`."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...agent.core.limits import SUMMARY_CHARS
from ...agent.core.people import is_id, is_service
from ...agent.core.state import Run
from ...agent.core.views import MaskedRun
from ...store.journal.errors import Unreadable
from ...store.runs import Store
from ..setup.find_person import person_named
from ..setup.terminal import remark, say_json, say_table, shortened, timestamp
from .common import period, session

TABLE_ROWS = 50


@dataclass(frozen=True)
class Filters:
    statuses: Sequence[str]
    agent: str | None
    requester: str | None
    since: str | None
    until: str | None


async def list_runs(filters: Filters, limit: int | None, as_json: bool, demo: bool) -> None:
    limit = limit or (None if as_json else TABLE_ROWS)
    found: list[dict[str, Any]] = []
    more = False
    async with session(demo) as (_, store):
        async for run in _matching(store, filters):
            try:
                if filters.statuses and run.status not in filters.statuses:
                    continue
                if more := len(found) == limit:
                    break
                found.append(summary(run))
            except Exception as error:
                remark(f"Left out: run {run.id} cannot be shown ({type(error).__name__}).")
    if as_json:
        say_json(found, indent=2)
    elif found:
        say_table([("RUN", "STARTED", "AGENT", "REQUESTER", "STATUS", "WAITS ON", "REQUEST"), *map(_row, found)])
    else:
        remark("No run matches.")
    if more:
        remark(f"These are the newest {limit}. --limit shows more.")


async def _matching(store: Store, filters: Filters) -> AsyncIterator[MaskedRun]:
    start, end = period(filters.since, filters.until)
    person = filters.requester and filters.requester.strip()
    person = person if person is None or is_service(person) else person_named(person)
    only_open = bool(filters.statuses) and {"running", "waiting"}.issuperset(filters.statuses)
    indexed = person if person and is_id(person) else None
    runs = store.all_runs(indexed, _left_out, only_open=only_open)
    async for run in _newest_first(runs) if indexed else runs:
        if run.started < start:
            return
        if (
            run.started < end
            and (not filters.agent or run.agent.lower() == filters.agent.strip().lower())
            and (not person or person == (run.requester if is_id(person) else (run.requester.email or "").lower()))
        ):
            yield MaskedRun(run)


async def _newest_first(runs: AsyncIterator[Run]) -> AsyncIterator[Run]:
    """For a person's own index, which lists unfinished runs first."""
    for run in sorted([run async for run in runs], key=lambda run: -run.started):
        yield run


def _left_out(problem: Unreadable) -> None:
    """An unreadable run is always reported, since nobody can tell whether it would match the filters."""
    remark(f"Left out: {problem}")


def summary(run: MaskedRun) -> dict[str, Any]:
    """A run as `runs --json` and `show --json` give it."""
    waits = [
        wait.listed().model_dump(exclude={"decision"})
        | {"opened": timestamp(wait.opened), "until": wait.until and timestamp(wait.until)}
        for wait in run.open_waits
    ]
    return {
        "id": run.id,
        "agent": run.agent,
        "requester": {"id": run.requester.id, "name": run.requester.name, "email": run.requester.email},
        "token": run.token,
        "request": run.request[:SUMMARY_CHARS],
        "status": run.status,
        "started": timestamp(run.started),
        "ended": run.ended and timestamp(run.ended),
        "output": run.output_text,
        "error": run.error or None,
        "retryable": run.retryable,
        "tokens": run.tokens,
        "waits": waits,
    }


def _row(run: dict[str, Any]) -> list[str]:
    kinds = ", ".join(dict.fromkeys(wait["kind"] for wait in run["waits"]))
    status = f"{run['status']} ({kinds})" if kinds else run["status"]
    who = shortened(run["requester"]["name"], 24)
    tools = Counter(map(_waited_on, run["waits"]))
    waits_on = shortened(", ".join(name if count == 1 else f"{name} ({count})" for name, count in tools.items()), 40)
    return [run["id"], run["started"], run["agent"], who, status, waits_on or "-", shortened(run["request"], 60)]


def _waited_on(wait: dict[str, Any]) -> str:
    """The tool. For a wait that is no tool's, such as a pause or a `ctx.approve`, the agent or workflow."""
    return wait["path"][-1] if wait["tool"] in (None, "approve", "ask", "sleep") else wait["tool"]
