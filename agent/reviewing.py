"""Decisions that need the directory or the developer's code: a click by someone, an edit, a typed answer."""

from collections.abc import Callable
from typing import cast

from pydantic import JsonValue

from . import decisions, gate, staffing
from . import events as ev
from .context import Context
from .errors import Invalid, Refused
from .people import Person
from .questions import Question
from .scope import Scope
from .state import Run, Wait
from .values import as_text


class _Moved(Exception):
    """The wait passed to other reviewers while we were checking the old ones."""


async def decide(
    scope: Scope,
    wait_id: int,
    revision: int,
    person: str,
    build: Callable[[Run, Wait, bool], list[ev.Event]],
) -> None:
    """Store a decision, telling `build` whether the person is among the reviewers of the stage then open."""
    while True:
        seen = decisions.current(scope.run, wait_id, revision)
        asked = (seen.passed, seen.escalated, seen.assigned)
        listed = await staffing.listed(scope, seen, person)

        def checked(run: Run, now: float, asked: object = asked, listed: bool = listed) -> list[ev.Event]:
            wait = decisions.current(run, wait_id, revision)
            if (wait.passed, wait.escalated, wait.assigned) != asked:
                raise _Moved
            return build(run, wait, listed)

        try:
            await scope.journal.commit(checked)
        except _Moved:
            # Time alone may have moved it, and that is stored only by a write that goes through.
            await scope.journal.commit(lambda run, now: [])
        else:
            return


async def approve(scope: Scope, wait_id: int, revision: int, person: Person) -> None:
    """Vote for an approval, or for Run again. Raises `Refused`."""
    seen = decisions.current(scope.run, wait_id, revision)
    needed_later = await staffing.needed_later(scope, seen, person)

    def vote(run: Run, wait: Wait, listed: bool) -> list[ev.Event]:
        events = decisions.approve(run, wait, person, listed)
        if needed_later and wait.passed == seen.passed:
            raise Refused("A later stage cannot pass without you, and you count once. Leave this one to someone else.")
        return events

    await decide(scope, wait_id, revision, person, vote)


async def edit(scope: Scope, wait_id: int, revision: int, person: Person, changes: ev.Arguments) -> bool:
    """Change the editable arguments, and say whether that was a vote for them too. Raises `Invalid` or `Refused`."""
    wait = decisions.current(scope.run, wait_id, revision)
    decisions.may_decide(scope.run, wait, person, await staffing.listed(scope, wait, person))
    call = scope.run.calls[wait.call]
    if wait.kind != "approval" or not wait.stage.editable or not changes.keys() <= set(wait.stage.editable):
        raise Refused("Those arguments cannot be edited.")
    callee = await scope.resolve(call)
    before = callee.parameters.check(as_text(call.values.arguments))
    after = callee.parameters.check(as_text(call.values.arguments | changes))
    if after.values.arguments == before.values.arguments:
        await approve(scope, wait_id, revision, person)
        return True
    gate.require_stable(callee, after)
    if not await scope.enabled(callee, call, after.native):
        raise Refused(f"The requester may not use {callee.name} with those arguments.")

    # An edit never lowers the bar. Where it changes what a callback says, both sets of reviewers are asked.
    policy, names, ctx = callee.policy, callee.parameters.names, Context(scope, call)
    old = await gate.matching(policy, names, before.native, ctx, gate.bar_so_far(scope.run, wait))
    new = await gate.matching(policy, names, after.native, ctx, old)
    replaced = [
        stage.model_copy(update={"callback": None})
        for stage in old
        if any(s.bar == stage.bar and set(s.reviewers or ()) != set(stage.reviewers or ()) for s in new)
    ]
    stages = sorted([*replaced, *new], key=lambda stage: stage.position)
    shown = await gate.preview(scope, call, callee, after)

    draft = Wait(id=wait.id, call=call.id, kind="approval", opened=0, since=0, stages=stages)
    if wait.passed == 0 and stages[0].bar == wait.stage.bar:
        draft.escalated, draft.assigned = wait.escalated, wait.assigned
    await staffing.needs_escalation(scope, draft)
    # A vote is for all that is shown, so the editor's counts only if nothing changed but what they typed.
    moved = {name for name, value in after.values.arguments.items() if value != call.values.arguments.get(name)}
    seen = shown == wait.preview and moved <= changes.keys()
    listed = seen and await scope.host.directory.includes(scope.run.reviewers(draft), person)
    try:
        vote = decisions.approve(
            scope.run, draft, person, listed and not await staffing.needed_later(scope, draft, person)
        )
    except Refused:
        vote = []

    def revise(run: Run, now_open: Wait, listed: bool) -> list[ev.Event]:
        decisions.may_decide(run, now_open, person, listed)
        if (now_open.passed, now_open.assigned) != (wait.passed, wait.assigned):
            raise Refused("This has passed to other reviewers since you opened the form. Look at the card again.")
        return [ev.WaitRevised(wait=wait.id, stages=stages, preview=shown, values=after.values, by=person.id), *vote]

    await decide(scope, wait_id, revision, person, revise)
    return bool(vote)


async def answer(scope: Scope, wait_id: int, person: str, value: JsonValue, key: str | None = None) -> None:
    """Answer a question, checked against the asker's own schema. Raises `Invalid` or `Refused`."""
    wait = decisions.current(scope.run, wait_id)
    if wait.kind != "question":
        raise Invalid({"": "this is not a question"})
    cast(Question, await scope.resolve(scope.run.calls[wait.call])).load(value)
    await decide(scope, wait_id, 0, person, lambda r, w, listed: decisions.answer(r, w, person, listed, value, key))
