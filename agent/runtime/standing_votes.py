"""Casts standing votes on a wait that has just reached a stage.

It also ends each standing vote whose policy has changed, or whose voter is no longer a reviewer.
"""

from ..core import events as ev
from ..core import transaction, voting
from ..core.errors import Missing, Refused, Stuck, Transient
from ..core.state import Decision, Run, Wait
from ..define.policy import fingerprint
from . import reviewers
from .bound_run import BoundRun


async def votes(bound: BoundRun, seen: Wait, people: list[str], now: float) -> Decision:
    """`people` are the open stage's reviewers as they are now. If anything cannot be looked up, people get a card."""
    run, call = bound.run, bound.run.calls[seen.call]
    holding = run.standing_for(call.tool, now) if seen.kind == "approval" else {}
    if not holding:
        return transaction.nothing
    ends: dict[int, ev.StandingEnd] = {}
    try:
        callee, pools = await bound.resolve(call), await reviewers.pools_for_vote(bound, seen)
        for number, given in holding.items():
            if given.terms.tool == callee.fingerprint and given.terms.policy != fingerprint(callee.policy):
                ends[number] = "policy"
            elif voting.is_covered(run, seen, given, now) and not await reviewers.counts(bound, people, given.by):
                ends[number] = "voter"
        candidates = [n for n, given in holding.items() if n not in ends and voting.is_covered(run, seen, given, now)]
    except (Missing, Stuck, Transient):
        return transaction.nothing

    def decide(run: Run, now: float) -> list[ev.Event]:
        wait, holding = run.waits[seen.id], run.standing_for(call.tool, now)
        cast: dict[str, ev.Event] = {}
        for number in candidates:
            given = run.standing[number]
            if voting.is_covered(run, wait, given, now) and _may_vote(run, wait, given.by, pools):
                cast.setdefault(given.by, ev.Voted(wait=wait.id, by=given.by, standing=number))
        ended = [ev.StandingEnded(standing=number, why=why) for number, why in ends.items() if number in holding]
        return [*ended, *list(cast.values())[: wait.stage.quorum - len(wait.stage_voters)]]

    return decide


def _may_vote(run: Run, wait: Wait, person: str, pools: list[voting.Pool]) -> bool:
    try:
        voting.require_voter(run, wait, person, True, pools)
    except Refused:
        return False
    return True
