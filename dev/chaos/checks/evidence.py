"""What the checks go on: what people did, what the ledger says happened, what is stored and what Slack shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from signoff.agent.core import events as ev
from signoff.agent.core.state import Run, split_call_id
from signoff.sandbox import Message
from signoff.store.audit.verify import Verdict

from ..claimants import Claim, Reading, Report
from ..crowd import Click, refs_of
from ..jobs import Item, Job, Jobs
from ..ledger import Entry
from ..operator import Freeze, Leaver

K = TypeVar("K")
V = TypeVar("V")
E = TypeVar("E", ev.CallStarted, ev.CallLost, ev.CallFinished)
# The journal's times are rounded to this.
TICK = 0.001


def grouped(values: Iterable[V], key: Callable[[V], K]) -> defaultdict[K, list[V]]:
    groups: defaultdict[K, list[V]] = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups


class Mark(NamedTuple):
    """An audit record, and the call, the frozen name or the person that it is about."""

    event: str
    about: str


# For each kind of record that becomes a mark, the field that says what it is about.
MARKED = {"started": "call", "frozen": "frozen", "thawed": "frozen", "offboarded": "person"}


@dataclass
class Evidence:
    jobs: Jobs
    accepted: list[Job]
    answered: set[int]
    clicks: list[Click]
    ledger: list[Entry]
    runs: dict[str, Run]
    journals: dict[str, list[ev.Event]]
    # The bot's messages, and for each run the status message that it keeps up to date.
    messages: list[Message]
    statuses: dict[str, Message | None]
    # By job, for outside callers: the call ids that they were given, and the final status.
    call_ids: dict[int, set[str]]
    told: dict[int, str]
    # For permits: each claim, and by job the reports that were taken and what callers read of the status.
    claims: list[Claim]
    reported: dict[int, list[Report]]
    readings: dict[int, dict[str, Reading]]
    freezes: list[Freeze]
    leavers: dict[str, Leaver]
    # For triggers: when each message was posted, the webhook's 429s, and from when until when the schedule was on.
    posted: dict[int, float]
    turned_away: list[tuple[int, float]]
    scheduled: tuple[float, float]
    # By process: when it was made to stall.
    stalls: dict[int, list[float]]
    trail: Verdict
    # The trail's starts, freezes, thaws and offboardings, in its order.
    marks: list[Mark]

    @cached_property
    def grants(self) -> dict[int, list[Claim]]:
        """By job: the claims that were answered with 200."""
        return dict(grouped((claim for claim in self.claims if claim.arguments is not None), lambda claim: claim.job))

    @cached_property
    def effects(self) -> defaultdict[str, list[Entry]]:
        """In order of time. A replica can stall between reading the clock and writing its line."""
        effects = sorted((entry for entry in self.ledger if entry.kind == "effect"), key=lambda entry: entry.at)
        return grouped(effects, lambda entry: entry.item)

    @cached_property
    def clicks_on(self) -> defaultdict[str, list[Click]]:
        return grouped(self.clicks, lambda click: click.item.name)

    @cached_property
    def cards(self) -> defaultdict[tuple[str, int], list[Message]]:
        cards: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        for message in self.messages:
            for ref in refs_of(message):
                cards[ref.run, ref.wait].append(message)
        return cards

    @cached_property
    def items(self) -> list[Item]:
        return [item for job in self.jobs.all for item in job.items.values()]

    def passes(self, item: Item, label: str, before: float) -> int:
        """On how many of the item's cards enough of the right people had clicked this button by then."""
        clicks = [click for click in self.clicks_on[item.name] if click.label.startswith(label) and click.sent < before]
        stages = item.stages or [([item.requester], 1)]
        return sum(
            all(len({click.person for click in on_card} & set(people)) >= count for people, count in stages)
            for on_card in grouped(clicks, lambda click: click.ref).values()
        )

    def unasked(self, tool: str) -> list[Item]:
        """The calls of a tool that first took effect with no approval of their own."""
        ran = (item for item in self.items if item.tool == tool and self.effects[item.name])
        return [item for item in ran if not self.passes(item, "Approve", self.effects[item.name][0].at)]

    def events_of(self, call_id: str, kind: type[E]) -> list[E]:
        """The events of one kind in a call's journal that are about that call."""
        run_id, number = split_call_id(call_id)
        return [e for e in self.journals.get(run_id, ()) if isinstance(e, kind) and e.call == number]

    def job_of(self, run: Run) -> Job | None:
        return self.jobs.job_in((run.trigger.outside or "") if run.trigger else run.reason or run.request)
