"""The `spend` of an agent, and of each agent above it, has room for another turn. A turn is priced here too.

What a turn will cost is not known beforehand, so any room is enough. Nothing is pinned, and the charge is stored with
the reply. So a limit can be exceeded, but only by turns that were in flight when it was reached.
"""

import logging
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple, cast

from ...core.events import Allowance
from ...core.holds import Hold
from ...core.state import Call
from ...define.agents import BaseAgent
from ...define.context import Context
from ...define.policy import Budget, budget_owner, quantity
from .. import budgets
from ..bound_run import BoundRun
from .answers import Answer, Go, Start

log = logging.getLogger("signoff")
# A held turn is looked at this often, since a deploy may raise the limit, shorten the window or mend a callback.
LOOK_SECONDS = 300
# `of` is tried on a made-up turn of this size, so that a broken callback is found before a real turn is paid for.
TRIAL_TOKENS = 1000


class Unmeasurable(Exception):
    """A budget's callback failed. The message is a sentence that quotes no value, so it is the same at each look."""


class Cap(NamedTuple):
    """The `spend` of one agent, as it applies to this run."""

    agent: str
    budget: Budget
    allowance: Allowance
    ctx: Context


async def has_room(start: Start) -> Answer:
    bound, agent = start.bound, cast(BaseAgent, start.callee)
    try:
        if not (caps := await caps_over(bound, start.call)):
            return Go()
        # Another framework's agent may choose its model as it goes.
        for cap in caps if agent.uses_model else ():
            await _price(cap, agent.model or bound.host.model.name, TRIAL_TOKENS, TRIAL_TOKENS)
    except Unmeasurable as error:
        return Hold(f"{error} No model is asked until that is mended.", every=LOOK_SECONDS)
    full = [cap for cap in caps if (await bound.journal.spent(cap.allowance))[0] >= cap.budget.limit]
    if not full:
        return Go()
    latest = max([await bound.journal.room_at(cap.allowance) or math.inf for cap in full])
    words = " ".join(f"The spending budget {cap.budget.name!r} of {cap.agent} is used up." for cap in full)
    until = math.ceil(latest) if latest < math.inf else None
    return Hold(f"{words} This goes on when there is room.", until=until, every=LOOK_SECONDS)


async def caps_over(bound: BoundRun, frame: Call) -> list[Cap]:
    """The budgets that a turn of `frame` counts against. Raises `Unmeasurable` if a `per` fails."""
    caps: list[Cap] = []
    for level in bound.run.lineage(frame):
        if level.kind != "agent" or (budget := cast(BaseAgent, await bound.resolve(level)).spend) is None:
            continue
        ctx, what = bound.context(level), f"The `per` of the spending budget {budget.name!r}"
        try:
            per = bound.run.requester.id if budget.per is None else await budget.per({}, ctx)
        except Exception as error:
            raise Unmeasurable(f"{what} raises {type(error).__name__}.") from None
        if (owner := budget_owner(per)) is None:
            raise Unmeasurable(f"{what} gives no text, whole number, UUID, enum, date or tuple of those.")
        # No budget's own name can hold a tab, so a tool's budget of the same name is counted apart.
        name, owner = f"{budget.name}\tspend", budgets.stored_owner(bound, owner, per)
        allowance = Allowance(name=name, per=owner, amount=None, limit=budget.limit, window=budget.window)
        caps.append(Cap(level.tool, budget, allowance, ctx))
    return caps


async def charges(caps: Sequence[Cap], model: str, input_tokens: int, output_tokens: int) -> list[Allowance]:
    """What a turn takes of each budget. A budget that several agents share is charged once, at the highest price."""
    amounts: dict[str, Decimal] = {}
    for cap in caps:
        try:
            amount = await _price(cap, model, input_tokens, output_tokens)
        except Unmeasurable as error:
            # The turn is paid for already. Any smaller guess would let such turns go on past the limit.
            log.error("%s So a turn of %r has taken all of it.", error, model, extra={"run": cap.ctx.run_id})
            amount = cap.budget.limit
        amounts[cap.allowance.key] = max(amount, amounts.get(cap.allowance.key, amount))
    allowances = {cap.allowance.key: cap.allowance for cap in caps}
    return [allowances[key].model_copy(update={"amount": amount}) for key, amount in amounts.items() if amount]


async def _price(cap: Cap, model: str, input_tokens: int, output_tokens: int) -> Decimal:
    if cap.budget.of is None:
        return Decimal(input_tokens + output_tokens)
    what = f"The `of` of the spending budget {cap.budget.name!r}"
    try:
        given = await cap.budget.of(
            {"model": model, "input_tokens": input_tokens, "output_tokens": output_tokens}, cap.ctx
        )
    except Exception as error:
        raise Unmeasurable(f"{what} raises {type(error).__name__}.") from None
    if (amount := quantity(given)) is None:
        raise Unmeasurable(f"{what} gives no number of 0 or more.")
    return amount
