"""All that a person, an operator or a program does to a stored run. Slack, the API, the commands and `Client` call it.

An act asks the directory and the developer's code what it has to, and then decides inside the transaction, on the
newest state. It raises `Refused` if it does not count, and the audit trail then says who tried what.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, cast

from pydantic import JsonValue

from ..core import clock, decisions, transaction, voting
from ..core import events as ev
from ..core.errors import Invalid, NotListed, Refused, Transient
from ..core.people import Person, as_admin, as_owner, person_behind
from ..core.state import Decision, Run, Wait
from ..core.values import as_text, leaves, secrets_in
from ..core.views import MaskedRun
from ..define.questions import Question
from . import card_text, gate, reviewers
from .bound_run import BoundRun
from .calls import permits
from .journal import Journal
from .reviewers import Capacity

# The events of a decision, given the wait and whether the person may decide it.
Build = Callable[[Run, Wait, bool], list[ev.Event]]


_is_attempting = ContextVar("is_attempting", default=False)


@contextlib.asynccontextmanager
async def attempt(journal: Journal, by: str, action: str, wait: int | None = None) -> AsyncGenerator[None]:
    """Masks a refusal from within, and records it. If attempts are nested, only the outermost does."""
    is_inner, token = _is_attempting.get(), _is_attempting.set(True)
    try:
        yield
    except (Refused, Transient) as refusal:
        if not is_inner:
            # The error of a developer's callback may quote a secret.
            refusal.args = (MaskedRun(journal.run).mask(str(refusal)),)
            await journal.note_refusal(by, action, wait, str(refusal))
        raise
    finally:
        _is_attempting.reset(token)


class _PassedOn(Exception):
    """The wait passed to other reviewers while we were checking the old ones."""


def _asked(wait: Wait) -> object:
    return wait.passed, wait.escalated, wait.assigned


async def decide(bound: BoundRun, wait_id: int, revision: int, person: str, action: str, build: Build) -> None:
    """Store a decision, telling `build` whether the person may decide the stage then open. Raises `Refused`."""
    async with attempt(bound.journal, person, action, wait_id):
        for refusal in (await decide_all(bound, {wait_id: revision}, person, build)).values():
            raise refusal


async def decide_all(bound: BoundRun, revisions: Mapping[int, int], person: str, build: Build) -> dict[int, Refused]:
    """Decide several waits, each at the revision that the person saw, in one write. Gives those that were refused."""
    refused: dict[int, Refused] = {}
    seen: dict[int, tuple[object, Capacity]] = {}

    async def look(number: int) -> None:
        try:
            wait = decisions.current(bound.run, number, revisions[number])
            seen[number] = _asked(wait), await reviewers.capacity(bound, wait, person)
        except Refused as refusal:
            refused[number] = refusal

    def decided(run: Run, now: float) -> list[ev.Event]:
        events: list[ev.Event] = []
        for number, (asked, capacity) in sorted(seen.items()):
            refused.pop(number, None)
            try:
                if _asked(wait := decisions.current(run, number, revisions[number])) != asked:
                    raise _PassedOn
                events += _in_capacity(run, wait, person, capacity, build)
            except Refused as refusal:
                refused[number] = refusal
        # Each of several rejections may stop the run, which ends once.
        endings = [event for event in events if isinstance(event, ev.Ended)]
        return [*(event for event in events if not isinstance(event, ev.Ended)), *endings[:1]]

    while True:
        seen.clear()
        await asyncio.gather(*map(look, revisions))
        try:
            if seen:
                await bound.journal.commit(decided)
            break
        except _PassedOn:
            # The wait may have escalated by time alone. That is stored only by a write that succeeds, so make an empty
            # one.
            await bound.journal.commit(transaction.nothing)
    return {number: await _explained(bound, number, person, refusal) for number, refusal in sorted(refused.items())}


def _in_capacity(run: Run, wait: Wait, person: str, capacity: Capacity, build: Build) -> list[ev.Event]:
    """What a delegate decides is marked with the reviewer whom they stand in for."""
    absent = capacity.on_behalf_of
    events = build(run, wait, capacity.listed and (absent is None or voting.may_stand_in(run, wait, person, absent)))
    for event in events:
        if isinstance(event, ev.Voted | ev.WaitClosed | ev.WaitRevised | ev.Queried) and event.by == person:
            event.on_behalf_of = absent
    return events


async def _explained(bound: BoundRun, wait_id: int, person: str, refusal: Refused) -> Refused:
    """Only the directory can say that someone is in a group that is asked later."""
    if isinstance(refusal, NotListed) and (wait := bound.run.waits.get(wait_id)):
        return NotListed(await reviewers.later_stage(bound, wait, person))
    return refusal


async def require_decider(bound: BoundRun, wait: Wait, person: str) -> str | None:
    """Raises `Refused` unless the person may decide the wait. If they are a delegate, gives whom they stand in for."""
    listed, absent = await reviewers.capacity(bound, wait, person)
    try:
        voting.require_decider(bound.run, wait, person, listed)
    except Refused as refusal:
        raise await _explained(bound, wait.id, person, refusal) from None
    return absent


async def approve(bound: BoundRun, wait_id: int, revision: int, person: Person, *, standing: bool = False) -> None:
    """Vote for an approval, or for Run again. With `standing`, also for more calls like it. Raises `Refused`."""
    await decide(bound, wait_id, revision, person, "approve", await _vote(bound, [wait_id], person, standing))


async def approve_all(bound: BoundRun, revisions: Mapping[int, int], person: Person) -> dict[int, Refused]:
    return await decide_all(bound, revisions, person, await _vote(bound, list(revisions), person, False))


async def _vote(bound: BoundRun, wait_ids: Sequence[int], person: Person, standing: bool) -> Build:
    # For each wait with a later stage: its open stage, who could fill the stages, and the absent reviewer whom the
    # voter stands in for, who could then not vote at a later stage.
    ahead: dict[tuple[int, int], tuple[list[voting.Pool], str | None]] = {}
    for wait in [wait for wait in bound.run.open_waits if wait.id in wait_ids and not wait.at_last_stage]:
        absent = (await reviewers.capacity(bound, wait, person)).on_behalf_of if wait.stage.delegable else None
        ahead[wait.id, wait.passed] = await reviewers.pools_for_vote(bound, wait), absent

    def vote(run: Run, wait: Wait, listed: bool) -> list[ev.Event]:
        pools, absent = ahead.get((wait.id, wait.passed), ((), None))
        if absent and pools and voting.is_needed_later(run, wait, [person, absent], pools):
            raise Refused("A later stage cannot pass without you or the person you stand in for. Leave this one.")
        return decisions.approve(run, wait, person, listed, pools, standing=standing)

    return vote


async def reject(bound: BoundRun, wait_id: int, revision: int, person: str, reason: str | None = None) -> None:
    """Reject an approval, or give up on a doubt."""
    await decide(
        bound, wait_id, revision, person, "reject", lambda r, w, ok: decisions.reject(r, w, person, ok, reason)
    )


async def send_back(bound: BoundRun, wait_id: int, revision: int, person: str, feedback: str) -> None:
    """Have the agent write its answer again."""
    await decide(
        bound, wait_id, revision, person, "send_back", lambda r, w, ok: decisions.send_back(r, w, person, ok, feedback)
    )


async def it_ran(bound: BoundRun, wait_id: int, revision: int, person: str) -> None:
    """Settle a doubt: the call took effect, and its result is lost."""
    await decide(bound, wait_id, revision, person, "it_ran", lambda r, w, ok: decisions.it_ran(r, w, person, ok))


async def reject_all(
    bound: BoundRun, revisions: Mapping[int, int], person: str, reason: str | None = None
) -> dict[int, Refused]:
    return await decide_all(bound, revisions, person, lambda r, w, ok: decisions.reject(r, w, person, ok, reason))


async def query(bound: BoundRun, wait_id: int, person: str, text: str, batch: Sequence[int] = ()) -> None:
    """Put a reviewer's question to the requester. It holds for any revision, since it decides nothing.

    One about a `batch` of waits is kept with the first that is still open, if `wait_id` no longer is.
    """
    still_open = [wait.id for wait in bound.run.open_waits if wait.id in batch]
    wait_id = wait_id if wait_id in still_open else next(iter(still_open), wait_id)
    revision = decisions.current(bound.run, wait_id).revision
    await decide(
        bound, wait_id, revision, person, "query", lambda r, w, ok: decisions.query(r, w, person, ok, text, still_open)
    )


async def reply(bound: BoundRun, wait: int, number: int, person: str, text: str, key: str | None = None) -> bool:
    """The requester's reply to a reviewer's question. False if the message with this key has been taken before."""

    def replied(run: Run, now: float) -> list[ev.Event]:
        if key in run.seen:
            return []
        return decisions.reply(run, decisions.queried(run, wait, number), person, number, text, key)

    return bool(await _store(bound.journal, person, "reply", replied))


async def stop_allowing(bound: BoundRun, wait_id: int, person: str, batch: Collection[int] = ()) -> None:
    """End the standing votes that were given on a wait's card, or a batch's. A reviewer of any of its stages may.

    A `wait_id` of 0 stands for all of the run's cards.
    """
    holding = {given.wait for given in bound.run.standing if given.holds(clock.now())}
    for number in sorted(holding.intersection(batch) if wait_id else holding) or [wait_id]:
        await _stop_allowing(bound, number, person)


async def _stop_allowing(bound: BoundRun, wait_id: int, person: str) -> None:
    if (wait := bound.run.waits.get(wait_id)) is None:
        raise Refused("This allows no more calls already.")
    people = [entry for stage in wait.stages for entry in (*bound.run.named_in(stage), *stage.escalate_to)]
    listed = person in wait.voters or await bound.host.directory.includes([*people, *bound.run.owners], person)
    await _store(
        bound.journal, person, "stop_allowing", lambda r, now: decisions.stop_allowing(r, wait, person, listed, now)
    )


async def mind_absences(bound: BoundRun) -> None:
    """Escalate each open stage whose reviewers have all gone away since it opened."""
    deserted = {wait.id: _asked(wait) for wait in bound.run.open_waits if await reviewers.is_deserted(bound, wait)}

    def escalate(run: Run, now: float) -> list[ev.Event]:
        return [ev.Chased(wait=w.id, how="escalated") for w in run.open_waits if deserted.get(w.id) == _asked(w)]

    if deserted:
        await bound.journal.commit(escalate)


async def editable(bound: BoundRun, wait: Wait) -> list[str]:
    """The parameters that the reviewers of the wait may edit now."""
    if wait.kind != "approval" or not wait.stage.editable:
        return []
    return gate.editable(wait.stage, await bound.resolve(bound.run.calls[wait.call]))


async def edit(bound: BoundRun, wait_id: int, revision: int, person: Person, changes: ev.Arguments) -> bool:
    """Change the editable arguments, and say whether that was a vote for them too. Raises `Invalid` or `Refused`."""
    wait = decisions.current(bound.run, wait_id, revision)
    absent = await require_decider(bound, wait, person)
    call = bound.run.calls[wait.call]
    allowed = await editable(bound, wait)
    if not allowed or not changes.keys() <= set(allowed):
        narrowed = bool(changes) and changes.keys() <= set(wait.stage.editable)
        raise Refused("The policy no longer lets that be edited." if narrowed else "Those arguments cannot be edited.")
    callee = await bound.resolve(call)
    before = callee.parameters.check(as_text(call.values.arguments))
    after = callee.parameters.check(as_text(call.values.arguments | changes))
    # 120 typed over 120.00 is the same amount, and no edit. But filling in a parameter that was left out is always an
    # edit.
    same = {
        alias
        for name, alias in callee.parameters.names.items()
        if alias in before.values.arguments and _equal(before.native.get(name), after.native.get(name))
    }
    changes = {name: value for name, value in changes.items() if name not in same}
    after = callee.parameters.check(as_text(call.values.arguments | changes))
    if after.values.arguments == before.values.arguments:
        await approve(bound, wait_id, revision, person)
        return True
    gate.require_stable(callee, after)
    if not await bound.enabled(callee, call, after.native):
        raise Refused(f"The requester may not use {callee.name} with those arguments.")

    if problem := await card_text.problem(bound, call, callee, after):
        raise Invalid({next(iter(changes)): problem})

    # An edit never removes a stage. Where it changes what a callback says, both sets of reviewers are asked.
    floor = gate.bar_so_far(bound.run, wait)
    old, _ = await gate.matching(bound, call, callee, before.native, floor, not_sent=before.values.not_sent)
    new, excused = await gate.matching(bound, call, callee, after.native, old, not_sent=after.values.not_sent)
    replaced = [
        stage.model_copy(update={"callback": None})
        for stage in old
        if any(s.bar == stage.bar and set(s.reviewers or ()) != set(stage.reviewers or ()) for s in new)
    ]
    stages = sorted([*replaced, *new], key=lambda stage: stage.position)
    shown = await card_text.preview(bound, call, callee, after, wait)
    revised = ev.WaitRevised(wait=wait.id, stages=stages, values=after.values, by=person.id)
    revised.preview, revised.file = shown
    revised.excused, revised.title = excused, await card_text.title(bound, call, callee, after)
    revised.note = await card_text.note(bound, call, callee, after)

    draft = Wait(id=wait.id, call=call.id, kind="approval", opened=0, since=0, stages=stages)
    draft.file, draft.file_posted, draft.assigners = shown.file, wait.file_posted, wait.assigners
    if wait.passed == 0 and stages[0].bar == wait.stage.bar:
        draft.escalated, draft.assigned = wait.escalated, wait.assigned
    await reviewers.needs_escalation(bound, draft)
    # A vote is for all that is shown, so the editor's counts only if nothing changed but what they typed.
    moved = {name for name, value in after.values.arguments.items() if value != call.values.arguments.get(name)}
    seen = shown.is_on(wait) and moved <= changes.keys()
    listed = seen and await reviewers.capacity(bound, draft, person, bound.run.reviewers(draft)) == (True, absent)
    try:
        vote = decisions.approve(bound.run, draft, person, listed, await reviewers.pools_for_vote(bound, draft))
    except Refused:
        vote = []

    def revise(run: Run, now_open: Wait, listed: bool) -> list[ev.Event]:
        voting.require_decider(run, now_open, person, listed)
        if (now_open.passed, now_open.assigned) != (wait.passed, wait.assigned):
            raise Refused("This has passed to other reviewers since you opened the form. Look at the card again.")
        return [revised, *vote]

    await decide(bound, wait_id, revision, person, "edit", revise)
    return bool(vote)


def _equal(old: object, new: object) -> bool:
    """As `==`, except that True is not 1."""
    return old == new and [type(leaf) for leaf in leaves(old)] == [type(leaf) for leaf in leaves(new)]


async def answer(
    bound: BoundRun,
    wait_id: int,
    person: str,
    value: JsonValue,
    key: str | None = None,
    files: Sequence[ev.Attachment] = (),
) -> None:
    """Answer a question, checked against the asker's own schema. Raises `Invalid` or `Refused`."""
    wait = decisions.current(bound.run, wait_id)
    if wait.kind != "question":
        raise Invalid({"": "this is not a question"})
    hidden = secrets_in(cast(Question, await bound.resolve(bound.run.calls[wait.call])).load(value))

    def answered(run: Run, wait: Wait, listed: bool) -> list[ev.Event]:
        return decisions.answer(run, wait, person, listed, value, key, hidden, files)

    await decide(bound, wait_id, 0, person, "answer", answered)


async def _store(
    journal: Journal, by: str, action: str, decision: Decision, may: Callable[[Run, str], None] | None = None
) -> list[ev.Event]:
    """Store a decision if `may`, which is asked in the same transaction, raises nothing."""

    def decide(run: Run, now: float) -> Sequence[ev.Event]:
        if may:
            may(run, by)
        return decision(run, now)

    async with attempt(journal, by, action):
        return await journal.commit(decide)


async def in_role(bound: BoundRun, person: str) -> str:
    """What to give as `by` for a person who steers, pauses, resumes or cancels: they may be an owner or an admin."""
    for people, role in ((bound.run.owners, as_owner), (bound.host.admins, as_admin)):
        if people and person != bound.run.requester and await bound.host.directory.includes(people, person):
            return role(person)
    return person


async def pause(bound: BoundRun, by: str) -> None:
    """The requester, an owner or an admin may, and so may whoever could decide one of the run's open waits."""
    theirs = set[int]()
    for wait in () if by == bound.run.requester or person_behind(by) != by else bound.run.open_waits:
        if wait.kind in ev.DECIDED and await reviewers.listed(bound, wait, by):
            theirs.add(wait.id)

    def may(run: Run, by: str) -> None:
        voting.require_pauser(run, by, any(wait.id in theirs for wait in run.open_waits))

    await _store(bound.journal, by, "pause", lambda run, now: decisions.pause(run, by=by), may)


async def resume(journal: Journal, by: str) -> None:
    await _store(journal, by, "resume", lambda run, now: decisions.resume(run, by), voting.require_resumer)


async def instruct(journal: Journal, by: str, text: str) -> None:
    """Resume with new instructions."""
    await _store(journal, by, "instruct", lambda run, now: decisions.resume(run, by, text), voting.require_requester)


async def steer(journal: Journal, by: str, text: str, key: str, **setting: Any) -> bool:
    """New words from the requester. False if the message with this key has been taken before."""

    def steered(run: Run, now: float) -> list[ev.Event]:
        return [] if key in run.seen else decisions.steer(run, by, text, key, **setting)

    return bool(await _store(journal, by, "steer", steered, voting.require_requester))


async def remark(journal: Journal, by: str, text: str, key: str) -> None:
    """As `steer`, for a run that has no agent to read the words. They go on its open cards."""

    def remarked(run: Run, now: float) -> list[ev.Event]:
        return [] if key in run.seen else decisions.remark(run, by, text, key)

    await _store(journal, by, "steer", remarked, voting.require_requester)


async def cancel(journal: Journal, by: str, *, unless_ended: bool = False, unless_started: bool = False) -> bool:
    """End the run, and say whether this did. Of a run that is done, it brings the clean-ups forward.

    With `unless_started`, a run is left as it is once a tool in it has started, or its permit has been claimed.
    """

    def cancelled(run: Run, now: float) -> list[ev.Event]:
        has_started = any(call.may_have_acted for call in run.calls.values())
        return [] if (unless_ended and run.ending) or (unless_started and has_started) else decisions.cancel(run, by)

    events = await _store(journal, by, "cancel", cancelled, voting.require_canceller)
    return any(isinstance(event, ev.Ended) and event.by == by for event in events)


async def retry(journal: Journal, by: str) -> None:
    await _store(journal, by, "retry", lambda run, now: decisions.retry(run, by), voting.require_requester)


async def clean_up(journal: Journal, by: str) -> None:
    """Run the clean-ups now."""
    await _store(
        journal, by, "clean_up", lambda run, now: decisions.clean_up(run, by), voting.require_requester_or_approver
    )


async def reassign(
    journal: Journal, by: str, waits: Sequence[Wait], named: list[str], everyone: list[str]
) -> list[int]:
    """Hand the open stage of `waits` to `named`, who stand for `everyone`. Too few of those are refused.

    It is one write, so that a batch stays on one card. If the first wait is refused, so is the whole. Gives the numbers
    of those that were handed over.
    """
    seen = {wait.id: wait.passed for wait in waits}

    def handed(run: Run, number: int) -> list[ev.Event]:
        current = decisions.current(run, number)
        if current.passed != seen[number]:
            raise Refused("That stage has just been passed. Look at the run again.")
        voting.require_assigner(run, by, current)
        decisions.reassign(run, current, everyone, by)
        return decisions.reassign(run, current, named, by)

    def reassigned(run: Run, now: float) -> list[ev.Event]:
        events: list[ev.Event] = []
        for number in seen:
            with contextlib.suppress(Refused) if events else contextlib.nullcontext():
                events += handed(run, number)
        return events

    written = await _store(journal, by, "reassign", reassigned)
    return [event.wait for event in written if isinstance(event, ev.Staffed) and event.by == by]


async def end_standing_votes(journal: Journal, by: str, person: str) -> int:
    """End the standing votes that `person` has given in the run, and say how many held."""

    def ended(run: Run, now: float) -> list[ev.Event]:
        held = (number for number, given in enumerate(run.standing) if given.by == person and given.holds(now))
        return [ev.StandingEnded(standing=number, why="voter", by=by) for number in held]

    events = await _store(journal, by, "stop_allowing", ended, voting.require_canceller)
    return sum(isinstance(event, ev.StandingEnded) for event in events)


async def claim(bound: BoundRun, by: str, claimant: str) -> None:
    """Start a permit for the token `by`. Raises `NotClaimable` unless this claimant may run it now."""
    async with attempt(bound.journal, by, "claim"):
        voting.require_requester(bound.run, by)
        await permits.claim(bound, claimant)


async def report(
    journal: Journal, by: str, claimant: str, value: JsonValue, *, failed: bool = False, acted: bool = True
) -> None:
    """Say what came of a permit: its result or, with `failed`, its error and whether it may have `acted`."""

    def reported(run: Run, now: float) -> list[ev.Event]:
        return permits.reported(run, claimant, value, failed=failed, acted=acted)

    await _store(journal, by, "report", reported, voting.require_requester)


async def complete(journal: Journal, by: str, call: int, value: JsonValue, *, failed: bool = False) -> bool:
    """Give an outside result, for whoever has the store or the call's address. False if the call had one."""
    return bool(await _store(journal, by, "complete", lambda run, now: decisions.complete(run, call, value, failed)))


async def progress(journal: Journal, by: str, call: int, status: str) -> bool:
    """As `complete`, for how far the call has got."""
    return bool(await _store(journal, by, "progress", lambda run, now: decisions.progress(run, call, status)))
