"""Measures a call against a budget. What is read here may be out of date at once, so conditions/budget.py pins it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..core import clock, next_steps
from ..core.events import Allowance, Stage
from ..core.redaction import redact
from ..core.state import Call
from ..core.values import digest, secrets_in
from ..define.context import Context
from ..define.policy import Budget, budget_owner, quantity
from .bound_run import BoundRun

log = logging.getLogger("signoff")
# A `per` that is longer than this, or that holds a secret, is stored as a digest.
PER_CHARS = 200


async def measure(bound: BoundRun, call: Call, budget: Budget, arguments: Mapping[str, Any], ctx: Context) -> Allowance:
    """What the call would take of the budget, or what it has taken at an earlier attempt."""
    wanted = Allowance(name=budget.name, per="", amount=None, limit=budget.limit, window=budget.window)
    try:
        per = bound.run.requester.id if budget.per is None else await budget.per(arguments, ctx)
        amount = 1 if budget.of is None else await budget.of(arguments, ctx)
    except Exception as error:
        # Only the type is logged: the message could quote an argument.
        log.warning("A callback of the budget %r raised %s, so the call is gated", budget.name, type(error).__name__)
        return wanted
    if (owner := budget_owner(per)) is None:
        given = "None" if per is None else f"a {type(per).__name__}"
        wanted.problem = (
            f"its `per` gave {given}, and not text, a whole number, a UUID, an enum, a date or a tuple of those"
        )
        return wanted
    wanted.per, wanted.amount = stored_owner(bound, owner, [per, arguments]), quantity(amount)
    taken = (c for c in call.charges if (c.name, c.per, c.amount) == (wanted.name, wanted.per, wanted.amount))
    return next(taken, None) or await afresh(bound, call, wanted)


def stored_owner(bound: BoundRun, text: str, made_of: object) -> str:
    """A budget's `per` as it may be stored. `made_of` has the values that it came from, which may be secrets."""
    secrets = [*bound.run.secrets, *secrets_in(made_of)]
    return text if len(text) <= PER_CHARS and redact(text, secrets, guess=False) == text else digest(text)


async def afresh(bound: BoundRun, call: Call, allowance: Allowance) -> Allowance:
    async with bound.budgeting:
        return await _read(bound, call, allowance)


async def _read(bound: BoundRun, call: Call, allowance: Allowance) -> Allowance:
    """The allowance with its present use.

    Earlier calls of the same turn count as used already. So every call that will not fit gets its card at once.
    """
    used, version = await bound.journal.spent(allowance)
    ahead = (
        stage.budget.amount or Decimal(0)
        for earlier in (next_steps.listed_before(bound.run, call) if call.parent in bound.run.calls else ())
        if earlier.phase == "ready" and not earlier.gated
        for stage in uncharged(earlier, earlier.excused)
        if stage.budget and (stage.budget.name, stage.budget.per) == (allowance.name, allowance.per)
    )
    return allowance.model_copy(update={"used": used + sum(ahead), "version": version})


def uncharged(call: Call, excused: Sequence[Stage]) -> list[Stage]:
    return [stage for stage in excused if stage.budget not in call.charges]


async def measured_again(bound: BoundRun, call: Call, stage: Stage) -> Stage:
    """The stage with its budget as it is now. The caller holds `bound.budgeting`."""
    return stage.model_copy(update={"budget": stage.budget and await _read(bound, call, stage.budget)})


def first_room(budget: Allowance, used: Decimal, charges: Iterable[tuple[float, Decimal]]) -> float | None:
    """When enough of `charges` will have left the window for `used` to be under the limit. None if they are too few.

    `charges` are the times and amounts of the oldest that count.
    """
    if used < budget.limit:
        return clock.now()
    for at, amount in charges:
        if (used := used - amount) < budget.limit:
            return at + budget.window
    return None
