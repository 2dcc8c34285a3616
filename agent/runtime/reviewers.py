"""Asks the directory and the developer's `reviewers` functions what voting.py needs to know."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from ..core import events as ev
from ..core import voting
from ..core.errors import Invalid, Missing, Refused, Stuck, Transient
from ..core.people import is_service, tidy
from ..core.redaction import describe
from ..core.state import Run, Wait
from ..core.values import as_text
from ..define.agents import BaseAgent
from ..define.callbacks import Callback
from ..define.context import Context
from ..define.policy import Approval
from .bound_run import BoundRun


async def find(finder: Callback, arguments: Mapping[str, Any], ctx: Context) -> list[str]:
    try:
        return tidy(await finder(arguments, ctx) or (), "its result")
    except Exception as error:
        raise Refused(f"The reviewers could not be worked out: {describe(error)}") from error


class Capacity(NamedTuple):
    """Whether someone may decide a wait and, if it is only as a delegate, for whom."""

    listed: bool
    on_behalf_of: str | None = None


async def _in_force(bound: BoundRun, wait: Wait) -> tuple[Approval, Mapping[str, Any], Context] | None:
    """The open stage in today's code, with what its callbacks take. None if a deploy has removed or changed it."""
    run = bound.run
    origin = (run.authority(run.calls[wait.call]) if wait.kind == "doubt" else None) or wait
    call = run.calls[origin.call]
    try:
        callee = await bound.resolve(call)
        if wait.kind == "review":
            policy, arguments = cast(BaseAgent, callee).review, {"output": wait.preview}
        else:
            policy, arguments = callee.policy, callee.parameters.check(as_text(call.values.arguments)).native
    except (Missing, Stuck, Invalid):
        return None
    for approval in policy[wait.stage.position : wait.stage.position + 1]:
        if approval.finder_id == wait.stage.callback:
            return approval, arguments, bound.context(call)
    return None


async def found_afresh(bound: BoundRun, wait: Wait) -> list[str] | None:
    """What the open stage's callback says now. None if it has none, or if a deploy has removed it."""
    if not wait.stages or wait.stage.callback is None or wait.assigned or not (now := await _in_force(bound, wait)):
        return None
    approval, arguments, ctx = now
    return approval.finder and await find(approval.finder, arguments, ctx)


async def capacity(bound: BoundRun, wait: Wait, person: str, people: list[str] | None = None) -> Capacity:
    """Whether `person` may decide the wait now. `people`, if given, takes the place of the open stage's reviewers."""
    run, includes = bound.run, bound.host.directory.includes
    people = run.reviewers(wait, await found_afresh(bound, wait)) if people is None else people
    if await includes(people, person):
        return Capacity(True)
    for absent in await bound.host.absences.stands_in_for(person) if wait.stages and wait.stage.delegable else ():
        if voting.may_stand_in(run, wait, person, absent) and await includes(people, absent):
            return Capacity(True, absent) if await _is_delegable(bound, wait) else Capacity(False)
    return Capacity(False)


async def _is_delegable(bound: BoundRun, wait: Wait) -> bool:
    """Taking `delegable` out of a policy takes effect at once, on waits that are open too."""
    now = await _in_force(bound, wait)
    return now is not None and now[0].stage(wait.stage.position, {}).delegable


async def listed(bound: BoundRun, wait: Wait, person: str) -> bool:
    """Whether someone is among the wait's reviewers at this moment, or stands in for one."""
    return (await capacity(bound, wait, person)).listed


async def delegates(bound: BoundRun, wait: Wait) -> dict[str, str]:
    """Those who may decide the wait for someone who is away, each with that reviewer."""
    if not (wait.stages and wait.stage.delegable):
        return {}
    away = await bound.host.absences.absences(await bound.host.directory.expand(bound.run.reviewers(wait)) or ())
    found = {d: absent for absent, d in away.items() if d and voting.may_stand_in(bound.run, wait, d, absent)}
    return found if found and await _is_delegable(bound, wait) else {}


async def counts(bound: BoundRun, people: list[str], person: str) -> bool:
    """Whether `person` is still an active reviewer. This is for standing votes, where no click shows that they are."""
    pool = await bound.host.directory.expand(people)
    return await bound.host.directory.includes(people, person) if pool is None else person in pool


async def later_stage(bound: BoundRun, wait: Wait, person: str) -> int | None:
    """The first stage still to come, counted from 1, at which this person could vote."""
    for number, stage in voting.later_stages(wait):
        named = bound.run.named_in(stage)
        if not voting.is_excluded(bound.run, stage, person) and await bound.host.directory.includes(named, person):
            return number
    return None


async def needs_escalation(bound: BoundRun, wait: Wait, fresh: list[str] | None = None) -> bool:
    """Whether the open stage can pass only if it is escalated. Raises `Refused` if even that will not do."""
    run = bound.run
    people = run.reviewers(wait, fresh)
    try:
        if voting.can_pass(run, wait, pools := await _pools(bound, wait, people)):
            return await _are_all_away(bound, wait, pools[0])
        if not wait.assigned and voting.can_pass(run, wait, await _pools(bound, wait, people + wait.stage.escalate_to)):
            return True
    except Transient:
        # Not knowing is no reason to fail: each click is checked on its own.
        return False
    raise Refused(_nobody(run, wait, pools))


async def is_deserted(bound: BoundRun, wait: Wait) -> bool:
    """Whether the open stage should be escalated because everyone for whom it waits is away."""
    if not (wait.stages and wait.stage.escalate_to):
        return False
    return await _are_all_away(bound, wait, await bound.host.directory.expand(bound.run.reviewers(wait)))


async def _are_all_away(bound: BoundRun, wait: Wait, pool: voting.Pool) -> bool:
    if wait.escalated or wait.assigned or not wait.stage.escalate_to:
        return False
    awaited = {person for person in pool or () if voting.awaits(bound.run, wait, person)}
    return bool(awaited) and awaited <= (await bound.host.absences.absences(awaited)).keys()


def _nobody(run: Run, wait: Wait, pools: Sequence[voting.Pool]) -> str:
    stages = wait.stages[wait.passed :]
    asks = ", then ".join(_asks(run, stage) for stage in stages)
    if wait.kind == "question":
        return f"Nobody can answer the question: it is for {asks}, and I find nobody who counts there."
    call, by_stage = run.calls[wait.call], list(zip(stages, pools, strict=True))
    # The call may not have been stored as checked yet, and so may not have its kind.
    is_checkpoint = (call.role, call.tool) == ("step", "approve")
    subject = "the answer" if wait.kind == "review" else "this" if is_checkpoint else call.tool
    if is_service(run.requester) and not run.owners and any(stage.reviewers is None for stage in stages):
        why = "a program cannot confirm anything"
    elif any(voting.is_excluded(run, stage, person) for stage, pool in by_stage for person in pool or ()):
        why = f"{'whoever started or steered it' if run.involved else 'the requester'} cannot approve their own request"
    elif any(pool == set() for pool in pools):
        why = "I find no active member there (a guest counts only if named by id)"
    else:
        why = "there are too few such people, since each counts once"
    return f"Nobody can approve {subject}: it needs {asks}, and {why}."


def _asks(run: Run, stage: ev.Stage) -> str:
    if stage.reviewers is None and not run.owners:
        return "the requester"
    named = ", ".join(run.named_in(stage)) or "an empty list of reviewers"
    return f"{stage.quorum} of {named}" if stage.quorum > 1 else named


async def _pools(bound: BoundRun, wait: Wait, people: list[str]) -> list[voting.Pool]:
    """With `people` as the open stage's reviewers. A stage that asks only the requester needs no look-up."""
    expand, lists = bound.host.directory.expand, voting.lists_to_fill(bound.run, wait, people)
    return [set(named) if set(named) <= {bound.run.requester.id} else await expand(named) for named in lists]


async def pools_for_vote(bound: BoundRun, wait: Wait) -> list[voting.Pool]:
    """Who could fill each remaining stage.

    It is empty if there is no later stage, or the look-up fails. No voter is then saved for a later stage.
    """
    try:
        return [] if wait.at_last_stage else await _pools(bound, wait, bound.run.reviewers(wait))
    except Transient:
        return []


async def satisfied(bound: BoundRun, approval: Wait, stages: Sequence[ev.Stage]) -> bool:
    """Whether the votes of a past approval also pass these stages."""
    new, spare = voting.still_to_pass(approval, stages)
    includes = bound.host.directory.includes
    listed = [[person for person in spare if await includes(bound.run.named_in(stage), person)] for stage in new]
    return voting.would_pass(bound.run, new, listed)
