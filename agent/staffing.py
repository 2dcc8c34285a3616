"""Who may decide a wait now, and whether there are enough of them."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from . import events as ev
from .agents import Agent
from .callbacks import Callback
from .context import Context
from .errors import Invalid, Missing, Refused, Stuck, Transient
from .people import tidy
from .redaction import describe
from .scope import Scope
from .state import Wait
from .values import as_text

# Who could still vote at a stage, or None if that is open-ended, and how many votes it lacks.
Seats = tuple[set[str] | None, int]


async def find(finder: Callback, arguments: Mapping[str, Any], ctx: Context) -> list[str]:
    try:
        return tidy(await finder(arguments, ctx) or (), "its result")
    except Exception as error:
        raise Refused(f"The reviewers could not be worked out: {describe(error)}") from error


async def found_afresh(scope: Scope, wait: Wait) -> list[str] | None:
    """What the open stage's callback says now. None if it has none, or if a deploy has removed it."""
    run = scope.run
    if not wait.stages or wait.stage.callback is None or wait.assigned:
        return None
    origin = (run.authority(run.calls[wait.call]) if wait.kind == "doubt" else None) or wait
    call = run.calls[origin.call]
    try:
        callee = await scope.resolve(call)
        if wait.review:
            policy, arguments = cast(Agent, callee).review, {"output": wait.preview}
        else:
            policy, arguments = callee.policy, callee.parameters.check(as_text(call.values.arguments)).native
    except (Missing, Stuck, Invalid):
        return None
    for approval in policy[wait.stage.position : wait.stage.position + 1]:
        if approval.finder and approval.finder_id == wait.stage.callback:
            return await find(approval.finder, arguments, Context(scope, call))
    return None


async def listed(scope: Scope, wait: Wait, person: str) -> bool:
    """Whether someone is among the wait's reviewers at this moment."""
    people = scope.run.reviewers(wait, await found_afresh(scope, wait))
    return await scope.host.directory.includes(people, person)


async def needs_escalation(scope: Scope, wait: Wait, fresh: list[str] | None = None) -> bool:
    """Whether the open stage can pass only if it is escalated. Raises `Refused` if even that will not do."""
    run = scope.run
    people = run.reviewers(wait, fresh)
    try:
        if _can_fill(await _seats(scope, wait, people)):
            return False
        if not wait.assigned and _can_fill(await _seats(scope, wait, people + wait.stage.escalate_to)):
            return True
    except Transient:
        # Not knowing is no reason to fail: each click is checked on its own.
        return False
    asks = ", then ".join(map(_asks, wait.stages[wait.passed :]))
    if wait.kind == "question":
        raise Refused(f"Nobody can answer the question: it is for {asks}, and I find nobody who counts there.")
    call = run.calls[wait.call]
    subject = "the answer" if wait.review else "this" if call.kind == "approve" else call.tool
    raise Refused(
        f"Nobody can approve {subject}: it needs {asks}, and I do not find enough such people. "
        "The requester cannot approve their own request, each person counts once, and guests count only by id."
    )


def _asks(stage: ev.Stage) -> str:
    if stage.reviewers is None:
        return "the requester"
    named = ", ".join(stage.reviewers) or "an empty list of reviewers"
    return f"{stage.quorum} of {named}" if stage.quorum > 1 else named


async def needed_later(scope: Scope, wait: Wait, person: str) -> bool:
    """Whether this person's vote now would leave a later stage short, when others could vote in their place."""
    if wait.passed + 1 >= len(wait.stages):
        return False
    try:
        seats = await _seats(scope, wait, scope.run.reviewers(wait))
    except Transient:
        return False
    (pool, needed), *later = [(pool and pool - {person}, count) for pool, count in seats]
    return _can_fill(seats) and not _can_fill([(pool, needed - 1), *later])


async def _seats(scope: Scope, wait: Wait, people: list[str]) -> list[Seats]:
    """What is left to fill, with `people` as the open stage's reviewers."""
    seats = [(await _pool(scope, wait, wait.stage, people), wait.stage.quorum - len(wait.stage_voters))]
    for stage in wait.stages[wait.passed + 1 :]:
        seats.append((await _pool(scope, wait, stage, [*(stage.reviewers or ()), *stage.escalate_to]), stage.quorum))
    return seats


async def _pool(scope: Scope, wait: Wait, stage: ev.Stage, people: list[str]) -> set[str] | None:
    requester = scope.run.requester
    if stage.reviewers is None:
        return {requester.id, *people} - set(wait.voters) if requester else None
    everyone = await scope.host.directory.expand(people)
    return everyone and everyone - {*wait.voters, *(() if stage.allow_self else [requester])}


def _can_fill(stages: Sequence[Seats]) -> bool:
    """Whether every seat of every stage can go to a different person: a bipartite matching."""
    seats = [pool for pool, count in stages if pool is not None for _ in range(count)]
    seated: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for person in seats[seat]:
            if person not in tried:
                tried.add(person)
                if person not in seated or fill(seated[person], tried):
                    seated[person] = seat
                    return True
        return False

    return all(fill(seat, set()) for seat in range(len(seats)))


async def satisfied(scope: Scope, approval: Wait, stages: Sequence[ev.Stage]) -> bool:
    """Whether the votes of a past approval also pass these stages."""
    unused = dict(enumerate(approval.stages))
    new: list[ev.Stage] = []
    for stage in stages:
        alike = (index for index, passed in unused.items() if passed.bar == stage.bar)
        same = next((index for index in alike if set(unused[index].escalate_to) <= set(stage.escalate_to)), None)
        if same is None:
            new.append(stage)
        else:
            del unused[same]
    requester, includes = scope.run.requester, scope.host.directory.includes
    spare = [vote.by.id for vote in approval.votes if vote.stage in unused]
    pools: list[Seats] = []
    for stage in new:
        people = [requester.id] if stage.reviewers is None else stage.reviewers
        others = [p for p in spare if p != requester or stage.allow_self or stage.reviewers is None]
        pools.append(({person for person in others if await includes(people, person)}, stage.quorum))
    return _can_fill(pools)
