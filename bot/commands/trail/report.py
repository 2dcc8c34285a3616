"""`signoff report`: how often people are asked, what they say, and how long they take."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import quantiles
from typing import Any, Literal

from ....store.audit.records import Record
from ...setup.terminal import remark, say_json, say_table, shortened
from ..common import period
from .source import open_trail
from .trail_by_call import ENDINGS, Story, had_card, policy_name, rounds, stories, tool_name

By = Literal["policy", "tool", "reviewer"]
COUNTS = ("cards", "approved", "edited", "rejected", "expired", "unasked")
NOBODY = "(nobody)"
_DECISIONS = {"approved": "approved", "rejected": "rejected", "sent_back": "rejected"}


@dataclass
class Turn:
    """One approval, as it concerned one policy, tool or reviewer."""

    since: float
    # The ending's event, if it has come. `seconds` is then how long it took.
    outcome: str | None = None
    seconds: float = 0
    edited: bool = False
    # False if nobody had to act: a budget or standing votes did it all.
    asked: bool = True

    def end(self, outcome: str | None, at: float) -> None:
        self.outcome, self.seconds = outcome, max(at - self.since, 0)


@dataclass
class Line:
    counts: Counter[str] = field(default_factory=Counter[str])
    seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, turn: Turn) -> None:
        if not turn.asked:
            self.counts["unasked"] += 1
            return
        self.counts["cards"] += 1
        self.counts["edited"] += turn.edited
        self.counts["expired"] += turn.outcome == "expired"
        if decision := _DECISIONS.get(turn.outcome or ""):
            self.counts[decision] += 1
            self.seconds.append(turn.seconds)

    def figures(self) -> dict[str, Any]:
        tenths = quantiles(self.seconds, n=10, method="inclusive") if len(self.seconds) > 1 else [*self.seconds] * 9
        median, p90 = (round(tenths[4], 3), round(tenths[8], 3)) if tenths else (None, None)
        return {name: self.counts[name] for name in COUNTS} | {"median_seconds": median, "p90_seconds": p90}


async def report(since: str | None, by: By, as_json: bool, demo: bool) -> None:
    start, lines, names = period(since, None)[0], defaultdict[str, Line](Line), dict[str, str]()
    fields = ("name", "excused")
    async with open_trail(demo) as (_, trail), stories(trail, start, fields) as calls:
        for story in calls:
            for key, turn in _turns(story, by):
                lines[key].add(turn)
            names |= {record["by"]: record["name"] for record in story.records if "name" in record and "by" in record}
    rows: list[dict[str, Any]] = [
        {by: key, **({"name": names.get(key)} if by == "reviewer" else {}), **lines[key].figures()} for key in lines
    ]
    rows.sort(key=lambda row: (-row["cards"], row[by]))
    if as_json:
        say_json(rows, indent=2)
    elif rows:
        say_table([[by.upper(), *map(str.upper, COUNTS), "MEDIAN", "90TH"], *(_row(row, by) for row in rows)])
    else:
        remark("The audit trail has no approval" + (f" since {since}." if since else "."))


def _row(row: dict[str, Any], by: By) -> list[str]:
    title = f"{row['name']} ({row[by]})" if row.get("name") not in (None, row[by]) else row[by]
    counts = (f"{row[name]:,}".rjust(len(name)) for name in COUNTS)
    return [shortened(title, 60), *counts, _length(row["median_seconds"]), _length(row["p90_seconds"])]


def _length(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def _turns(story: Story, by: By) -> Iterator[tuple[str, Turn]]:
    approvals = story.approvals()
    for approval in approvals:
        yield from _TURNS[by](approval).items()
    started = next((record for record in story.records if "excused" in record), None)
    if started and by == "policy":
        yield from ((policy_name(started, stage), Turn(0, asked=False)) for stage in started["excused"])
    elif started and by == "tool" and not approvals:
        yield tool_name(started), Turn(0, asked=False)


def _by_tool(approval: list[Record]) -> dict[str, Turn]:
    opened, last = approval[0], approval[-1]
    turn = Turn(opened["at"], asked=had_card(approval))
    turn.edited = any(record["event"] == "edited" for record in approval)
    if last["event"] in ENDINGS:
        turn.end(last["event"], last["at"])
    return {tool_name(opened): turn}


def _by_policy(approval: list[Record]) -> dict[str, Turn]:
    """Each stage counts for its own policy, from when it was first reached, and with its latest outcome."""
    turns: dict[str, Turn] = {}
    for stage in rounds(approval):
        turn = turns.setdefault(policy_name(approval[0], stage.policy), Turn(stage.since, asked=False))
        turn.asked |= stage.asked
        turn.edited |= any(record["event"] == "edited" for record in stage.records)
        turn.end(stage.outcome, stage.records[-1]["at"] if stage.records else stage.since)
    return turns


def _by_reviewer(approval: list[Record]) -> dict[str, Turn]:
    """An approval counts for each person who acted on it. It counts for `NOBODY` if none did, or if it expired."""
    turns: dict[str, Turn] = {}
    for stage in rounds(approval):
        for record in stage.records:
            event, person = record["event"], record.get("by")
            if person and event in ("voted", "edited", "rejected", "sent_back"):
                turn = turns.setdefault(person, Turn(stage.since, asked="standing" not in record))
                turn.edited |= event == "edited"
                turn.end("approved" if event == "voted" else event, record["at"])
    if not turns or approval[-1]["event"] == "expired":
        turns[NOBODY] = Turn(approval[0]["at"], "expired" if approval[-1]["event"] == "expired" else None)
    return turns


_TURNS: dict[By, Callable[[list[Record]], dict[str, Turn]]] = {
    "policy": _by_policy,
    "tool": _by_tool,
    "reviewer": _by_reviewer,
}
