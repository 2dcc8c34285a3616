"""`signoff audit` and `signoff prune-audit`."""

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass
from typing import Any, Literal

import click

from ....agent.core import clock
from ....agent.core.errors import Refused
from ....agent.core.values import as_text
from ....store.audit.records import Record
from ....store.audit.trail import cursor_before, is_cursor
from ...setup.find_person import as_recorded
from ...setup.find_store import open_store
from ...setup.terminal import counted, remark, say, say_json, say_row, timestamp
from ..common import moment, operator, period, run_of, store_meant
from .source import open_trail, remark_damaged
from .spreadsheet import say_csv

TABLE = {"time": 20, "run": 16, "event": 15, "by": 11, "tool": 14}
TIMES = ("up_to", "expires", "until")
CSV_COLUMNS = ("time", "run", "event", "requester", "by", "tool", "call", "wait", "arguments", "outcome", "reason")
# The fields that `--person` looks in, besides `approvers`.
PEOPLE = ("requester", "by", "started_by", "voter")


@dataclass(frozen=True)
class Filters:
    since: str | None
    until: str | None
    person: str | None
    tool: str | None
    run_id: str | None


async def export(
    filters: Filters, form: Literal["table", "json", "csv"], cursor: str | None, follow: bool, demo: bool
) -> None:
    start, end = period(filters.since, filters.until)
    run_id = None if filters.run_id is None else run_of(filters.run_id)
    tool = (filters.tool or "").strip().lower()
    after = (cursor or "").strip() or cursor_before(start)
    if not is_cursor(after):
        raise Refused(f"--cursor {cursor!r} is not the cursor of a record. One looks like 1772357400000-0.")
    damaged: list[str] = []

    def report(cursor: str) -> None:
        damaged.append(cursor)
        remark_damaged(cursor)

    async with open_trail(demo) as (settings, trail):
        person = None if filters.person is None else await as_recorded(settings, filters.person)
        records = (
            record
            async for record in trail.read(after, follow=follow, damaged=report)
            if start <= record["at"] < end
            and (not run_id or run_id == record.get("run"))
            and (not tool or tool == record.get("tool", "").lower())
            and (not person or person in (*map(record.get, PEOPLE), *record.get("approvers", ())))
        )
        await {"table": _as_table, "json": _as_json, "csv": _as_csv}[form](records)
    if damaged:
        raise click.exceptions.Exit(1)


def _timed(record: Record, precision: str = "milliseconds") -> Record:
    rest = {name: timestamp(value) if name in TIMES else value for name, value in record.items() if name != "at"}
    return {"time": timestamp(record["at"], precision), **rest}


async def _as_json(records: AsyncIterator[Record]) -> None:
    async for record in records:
        say_json(_timed(record))


async def _as_table(records: AsyncIterator[Record]) -> None:
    widths, any_found = [*TABLE.values(), 0], False
    async for found in records:
        if not any_found:
            say_row([*map(str.upper, TABLE), "DETAILS"], widths)
        record, any_found = _timed(found, "seconds"), True
        skipped = {*TABLE, "cursor", "requester", "call", "wait"}
        # Values are printed as JSON, so that nobody's words can pose as a further field.
        details = " ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in record.items() if k not in skipped)
        say_row([*(record.get(name) or "-" for name in TABLE), details], widths)
    if not any_found:
        remark("No record matches.")


async def _as_csv(records: AsyncIterator[Record]) -> None:
    say_csv([*CSV_COLUMNS, "details"], first=True)
    async for found in records:
        record = _timed(found)
        rest = {name: value for name, value in record.items() if name not in (*CSV_COLUMNS, "cursor")}
        cells = [*(as_text(record.get(name, "")) for name in CSV_COLUMNS), as_text(rest) if rest else ""]
        say_csv(cells)


def prune(before: str, yes: bool, by: str | None, demo: bool) -> Coroutine[Any, Any, None]:
    """Asks for confirmation, then gives the coroutine that deletes.

    Inside an event loop, Ctrl-C would not end the question.
    """
    limit = moment(before, "--before")
    if limit > clock.now():
        raise Refused(f"--before {before} is in the future.")
    settings, folder = asyncio.run(store_meant(demo))
    if not yes:
        click.confirm(f"Delete every audit record from before {timestamp(limit)}, for good?", abort=True, err=True)

    async def delete() -> None:
        async with open_store(settings, folder) as store:
            count = await store.audit.prune(limit, operator(by))
        say(f"Deleted {counted(count, 'audit record')} from before {timestamp(limit)}.")

    return delete()
