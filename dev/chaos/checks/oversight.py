"""The guarantees of a freeze and of an offboarding, each by the journals, by the trail and by the ledger."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from signoff.agent.core import events as ev
from signoff.agent.core.oversight.freezes import KEY
from signoff.agent.core.state import split_call_id

from ..ledger import Entry
from ..operator import Freeze
from .evidence import TICK, Evidence, Mark, grouped

AGENTS = ("support", "billing", "treasury")


class _Call(NamedTuple):
    # Its own name, then those of the agents and workflows above it.
    names: tuple[str, ...]
    is_cleanup: bool = False

    def is_under(self, frozen: str) -> bool:
        """Stated here a second time, apart from the product."""
        return self.names[0] == frozen if self.is_cleanup else any(fnmatchcase(name, frozen) for name in self.names)


def _calls(seen: Evidence) -> dict[str, _Call]:
    """By id, every call but those of agents, which have no effect of their own."""
    calls: dict[str, _Call] = {}
    for run in seen.runs.values():
        tree = {ev.ROOT: _Call((run.agent,))}
        for event in seen.journals[run.id]:
            if isinstance(event, ev.ModelReplied):
                tree |= {asked.call: _Call((asked.tool, *tree[event.call].names)) for asked in event.requests}
            elif isinstance(event, ev.StepRequested | ev.Deferred):
                tree[event.call] = _Call((event.tool, *tree[event.parent].names), isinstance(event, ev.Deferred))
        calls |= {run.call_id(number): call for number, call in tree.items() if call.names[0] not in AGENTS}
    return calls


def _starts(seen: Evidence) -> Iterator[tuple[str, float]]:
    """Each call's id, and the time at which its start was decided. That is before it was stored."""
    for run in seen.runs.values():
        yield from ((run.call_id(e.call), e.at - TICK) for e in seen.journals[run.id] if isinstance(e, ev.CallStarted))


def _acts(seen: Evidence) -> Iterator[Entry]:
    return (entry for entry in seen.ledger if entry.kind in ("effect", "revoked"))


def _was_written_off(seen: Evidence, act: Entry, freeze: Freeze) -> bool:
    """Whether this is the late effect of a start that was no longer counted as running when the freeze answered.

    Either its replica had stalled and the call was taken for lost, or it is a permit whose time to report had run out.
    """
    if seen.runs[act.run].calls[ev.ROOT].permit:
        ends = seen.events_of(act.call, ev.CallFinished)
        return any(end.outcome == "unknown" and end.at < freeze.answered for end in ends)
    began = min((start.at for start in seen.events_of(act.call, ev.CallStarted)), default=act.at)
    stalled = any(began - TICK < at < act.at for at in seen.stalls.get(act.pid, ()))
    return stalled and any(lost.at < freeze.answered for lost in seen.events_of(act.call, ev.CallLost))


def nothing_frozen_starts(seen: Evidence) -> Iterator[str]:
    calls, by_name = _calls(seen), grouped(seen.freezes, lambda freeze: freeze.name)

    def over(call_id: str, at: float) -> Iterator[Freeze]:
        for name, freezes in by_name.items():
            latest = bisect(freezes, at, key=lambda freeze: freeze.answered) - 1
            if latest >= 0 and at < freezes[latest].thawing and call_id in calls and calls[call_id].is_under(name):
                yield freezes[latest]

    for call_id, at in _starts(seen):
        for freeze in over(call_id, at):
            yield f"By its journal, {call_id} started {at - freeze.answered:.3f} s after {freeze.name} was frozen"
    in_force: set[str] = set()
    for event, about in seen.marks:
        if event == "frozen":
            in_force.add(about)
        elif event == "thawed":
            in_force.discard(about)
        elif event == "started" and about in calls:
            yield from (
                f"By the trail, {about} started while {n} was frozen" for n in in_force if calls[about].is_under(n)
            )
    recorded = Counter(mark for mark in seen.marks if mark.event == "thawed")
    for name, freezes in by_name.items():
        if recorded[Mark("thawed", name)] < len(freezes):
            yield f"The trail lacks a freeze or a thaw of {name}"
    for act in _acts(seen):
        for freeze in over(act.call, act.at):
            if act.call not in freeze.running and not _was_written_off(seen, act, freeze):
                yield f"{act.call} ({act.item}) acted while {freeze.name} was frozen, and was not listed as running"
    for claim in (claim for claims in seen.grants.values() for claim in claims):
        for freeze in over(f"{min(seen.call_ids[claim.job])}-c{ev.ROOT}", claim.sent):
            if claim.received and claim.received < freeze.thawing:
                yield f"A claim of job {claim.job} was made and granted while {freeze.name} was frozen"


def held(seen: Evidence) -> Iterator[tuple[str, int, int]]:
    """For each call that a freeze held: its run, its number, and the place of its last such hold in the journal."""
    for run_id, events in seen.journals.items():
        places = {e.call: n for n, e in enumerate(events) if isinstance(e, ev.WaitOpened) and e.rests_on == KEY}
        yield from ((run_id, call, place) for call, place in places.items())


def _goes_on(event: ev.Event, call: int) -> bool:
    """An agent takes its turn, a permit is allowed, a `ctx.approve` passes, and a call over its budget asks people."""
    if isinstance(event, ev.CallFinished):
        return event.call == call and event.outcome == "ok"
    if isinstance(event, ev.WaitOpened):
        return event.call == call and event.kind in ("claim", "approval")
    return isinstance(event, ev.CallStarted | ev.ModelReplied) and event.call == call


def every_held_call_runs_afterwards(seen: Evidence) -> Iterator[str]:
    acts = Counter(act.call for act in _acts(seen))
    for run_id, call, place in held(seen):
        run, later = seen.runs[run_id], seen.journals[run_id][place:]
        call_id, is_leavers = run.call_id(call), run.requester.id in seen.leavers
        if not (is_leavers or any(_goes_on(event, call) for event in later)):
            yield f"{call_id} was held by a freeze, and did not go on after the thaw"
        # A call that was lost may have had no effect, or several. Other checks judge those, and permits.
        is_tool = any(
            isinstance(e, ev.CallChecked) and (e.call, e.kind) == (call, "tool") for e in seen.journals[run_id]
        )
        is_judged = is_tool and not run.calls[ev.ROOT].permit and not seen.events_of(call_id, ev.CallLost)
        ran = any(end.outcome == "ok" for end in seen.events_of(call_id, ev.CallFinished))
        if is_judged and acts[call_id] != ran:
            yield f"{call_id} was held by a freeze, and then took effect {acts[call_id]} times"


def nothing_of_a_leavers_starts(seen: Evidence) -> Iterator[str]:
    """`every_grant_revoked` shows that their clean-ups ran, since nothing else would run those within a day."""
    yield from (f"The token of {person} still works" for person, gone in seen.leavers.items() if gone.token_still_works)
    whose = {run.id: run.requester.id for run in seen.runs.values() if run.requester.id in seen.leavers}
    calls = _calls(replace(seen, runs={run_id: seen.runs[run_id] for run_id in whose}))
    owners = {call_id: whose[split_call_id(call_id)[0]] for call_id, call in calls.items() if not call.is_cleanup}
    in_time = Counter[str]()
    for call_id, at in _starts(seen):
        if call_id in owners and at > seen.leavers[owners[call_id]].answered:
            yield f"By its journal, {call_id} started after {owners[call_id]} was offboarded"
        elif call_id in owners:
            in_time[call_id] += 1
    gone: set[str] = set()
    for event, about in seen.marks:
        if event == "offboarded":
            gone.add(about)
        elif event == "started" and owners.get(about) in gone:
            yield f"By the trail, {about} started after {owners[about]} was offboarded"
    yield from (f"The trail lacks the offboarding of {person}" for person in seen.leavers.keys() - gone)
    for call_id, acts in grouped((act for act in _acts(seen) if act.call in owners), lambda act: act.call).items():
        if len(acts) > in_time[call_id] and max(act.at for act in acts) > seen.leavers[owners[call_id]].answered:
            yield f"{call_id} took effect after {owners[call_id]} was offboarded, with no start before that"
    for run_id, person in whose.items():
        if not seen.runs[run_id].over:
            yield f"{run_id} has not ended, though {person} was offboarded"
