"""The audit trail regrouped by call, for `signoff report` and `signoff simulate`.

A call's records can lie weeks apart, and any number of calls can be open at once. So the records are sorted in a
temporary SQLite file, and only one call's are in memory at a time.
"""

import contextlib
import sqlite3
from collections.abc import AsyncGenerator, Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from pydantic_core import from_json, to_json

from ....agent.core.errors import Refused
from ....store.audit.records import Record
from ....store.audit.trail import cursor_before
from .source import Trail, remark_damaged

# The events that end an approval.
ENDINGS = ("approved", "rejected", "sent_back", "expired", "unstaffed", "withdrawn")
_OF_CALLS = {"approval_opened", "voted", "edited", "revised", "started", "finished", *ENDINGS}
_ALWAYS = ("at", "event", "call", "tool", "wait", "by", "standing", "votes", "policy", "workflow")
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE runs (run TEXT PRIMARY KEY, record BLOB) WITHOUT ROWID;
    CREATE TABLE calls (call TEXT UNIQUE, run TEXT);
    CREATE TABLE records (call INTEGER, place INTEGER, record BLOB, PRIMARY KEY (call, place)) WITHOUT ROWID;
"""
_IN_ORDER = """
    SELECT calls.rowid, runs.record, records.record
    FROM records JOIN calls ON calls.rowid = records.call LEFT JOIN runs USING (run)
    ORDER BY records.call, records.place
"""


class Story(NamedTuple):
    # The `asked` or `forked` record of the call's run. It is empty if that was before the period, or has been pruned.
    run: Record
    records: list[Record]

    def approvals(self) -> list[list[Record]]:
        """The records of each approval of the call, from its `approval_opened` on."""
        opened = [record["wait"] for record in self.records if record["event"] == "approval_opened"]
        return [[record for record in self.records if record.get("wait") == wait] for wait in opened]


@dataclass
class Round:
    """One stage of an approval, from when it opened until it was passed, or until the approval was changed or ended."""

    policy: Record
    since: float
    records: list[Record] = field(default_factory=list[Record])
    # The last stage has passed only if the trail says that the approval has.
    is_last: bool = False

    @property
    def _votes(self) -> list[Record]:
        return [record for record in self.records if record["event"] == "voted"]

    @property
    def passed(self) -> bool:
        """Whether the stage has its quorum.

        A standing vote can be withdrawn, so each vote's record says how many votes then stood. Records of format 2 lack
        that number, and are counted instead.
        """
        votes = self._votes[-1].get("votes", len(self._votes)) if self._votes else 0
        return votes >= self.policy.get("quorum", 1)

    @property
    def outcome(self) -> str | None:
        if self.records and self.records[-1]["event"] in ENDINGS:
            return self.records[-1]["event"]
        return "approved" if self.passed and not self.is_last else None

    @property
    def asked(self) -> bool:
        """False if standing votes alone passed it."""
        return not (self.passed and all("standing" in vote for vote in self._votes))


def rounds(approval: list[Record]) -> list[Round]:
    """The rounds of an approval.

    When each stage passed is worked out from votes, as formats 1 and 2 do not record it.
    """
    stages: list[Record] = approval[0].get("policy") or [{}]
    found, passed = [Round(stages[0], approval[0]["at"])], 0
    for record in approval[1:]:
        found[-1].records.append(record)
        if record["event"] in ("edited", "revised"):
            stages, passed = record.get("policy") or stages, 0
            found.append(Round(stages[0], record["at"]))
        elif found[-1].passed and passed + 1 < len(stages):
            passed += 1
            found.append(Round(stages[passed], record["at"]))
    found[-1].is_last = passed + 1 == len(stages)
    return found


def had_card(approval: list[Record]) -> bool:
    return any(stage.asked for stage in rounds(approval))


def tool_name(record: Record) -> str:
    return f"{record['workflow']}.approve" if "workflow" in record else record["tool"]


def policy_name(record: Record, stage: Record) -> str:
    """The stage's `name` or, if it has none, its tool and reviewers."""
    who = stage.get("callback", "").partition("@")[0] or ", ".join(stage.get("reviewers") or ["requester"])
    return stage.get("name") or f"{tool_name(record)}: {who}"


@contextlib.asynccontextmanager
async def stories(audit: Trail, since: float, fields: Collection[str]) -> AsyncGenerator[Iterator[Story]]:
    """The calls that began at or after `since`, oldest first. Their records keep `fields`, and those in `_ALWAYS`."""
    wanted = {*_ALWAYS, *fields}
    try:
        with contextlib.closing(sqlite3.connect("")) as file:
            file.executescript(_TABLES)
            place = 0
            async for record in audit.read(cursor_before(since), damaged=remark_damaged):
                place += 1
                _keep(file, place, record, wanted)
            yield (story for story in _read(file) if _begins(story.records[0], since))
    except sqlite3.OperationalError as error:
        raise Refused(f"The trail could not be sorted in a temporary file: {error}. Set TMPDIR.") from None


def _keep(file: sqlite3.Connection, place: int, record: Record, wanted: set[str]) -> None:
    if record["event"] in ("asked", "forked"):
        about = {name: record[name] for name in ("agent", "name", "token") if name in record}
        file.execute("REPLACE INTO runs VALUES (?, ?)", (record.get("run", ""), to_json(about)))
    elif record["event"] in _OF_CALLS and (call := record.get("call")):
        kept = to_json({name: value for name, value in record.items() if name in wanted})
        file.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", (call, record.get("run")))
        file.execute("INSERT INTO records SELECT rowid, ?, ? FROM calls WHERE call = ?", (place, kept, call))


def _read(file: sqlite3.Connection) -> Iterator[Story]:
    for (_, run), rows in groupby(file.execute(_IN_ORDER), key=lambda row: row[:2]):
        yield Story(from_json(run or "{}"), [from_json(row[2]) for row in rows])


def _begins(first: Record, since: float) -> bool:
    return first["at"] >= since and first["event"] in ("approval_opened", "started")
