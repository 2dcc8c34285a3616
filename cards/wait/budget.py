"""What a card says of the budget that did not cover its call."""

from collections.abc import Sequence
from decimal import Decimal

from ...agent.core.events import Allowance
from ...agent.core.values import as_duration
from ...agent.core.views import MaskedWait
from ..kit import text as t

# An amount can come from a model, and 1e999999 must not be written out.
MOST_DIGITS = 18


def budget_use(waits: Sequence[MaskedWait]) -> list[str]:
    """For the open stage of one wait, or of those of a batch."""
    budgets = [wait.stage.budget for wait in waits if wait.stage.budget]
    if not budgets:
        return []
    wait, budget = waits[0], max(budgets, key=lambda budget: budget.used)
    name = f"the budget {t.inert(budget.name, 64)}"
    if wait.kind == "doubt":
        return [f"It was started without an approval, within {name}{_whose(wait, budget)}."] * budget.fits
    amounts = [budget.amount for budget in budgets if budget.amount is not None]
    if budget.problem:
        return [f"📊 Asked because {name} cannot tell whose it is: {t.escape(budget.problem)}."]
    if not amounts:
        return [f"📊 Asked because its amount for {name} could not be worked out."]
    if len(amounts) < len(waits) or len({budget.per for budget in budgets}) > 1:
        return [f"📊 Not covered by {name}. *Choose* has the figures for each."]
    left, limit, needed = _figures(max(budget.limit - budget.used, Decimal(0)), budget.limit, _total(amounts))
    window, needs = as_duration(budget.window).removeprefix("1 "), "these need" if waits[1:] else "needs"
    return [f"📊 Over {name}{_whose(wait, budget)}: {needs} {needed}, with {left} of {limit} left per {window}."]


def _whose(wait: MaskedWait, budget: Allowance) -> str:
    if budget.per == wait.run.requester:
        return f" of {t.user(budget.per)}"
    return f" for {t.inert(wait.mask_data(budget.per), 60)}" if budget.per else ""


def _total(amounts: Sequence[Decimal]) -> Decimal:
    largest = max(amounts)
    return sum(amounts, Decimal(0)) if largest.adjusted() < MOST_DIGITS else largest


def _figures(*numbers: Decimal) -> list[str]:
    """With the same number of decimals, so that they compare at a glance."""
    places = min(max(-min(int(number.as_tuple().exponent) for number in numbers), 0), MOST_DIGITS)
    return [f"{n:,.{places}f}" if not n or abs(n.adjusted()) < MOST_DIGITS else f"{n:.2e}" for n in numbers]
