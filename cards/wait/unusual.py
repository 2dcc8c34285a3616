"""What is unusual about an open card, which stands right under its heading: why it is asked, and what would hold it."""

from collections.abc import Sequence
from decimal import Decimal

from ...agent.core.events import Allowance
from ...agent.core.oversight.freezes import Frozen
from ...agent.core.values import as_duration
from ...agent.core.views import MaskedWait
from ..kit import text as t
from .progress import window_change
from .verdict import editor

MOST_FREEZES = 3


def lines(waits: Sequence[MaskedWait], frozen: Frozen, now: float) -> list[str]:
    """As mrkdwn, for one wait or for those of a batch. Most cards have none."""
    wait = waits[0]
    found = [*_asked_anew(wait), *budget_use(waits), *frozen_lines(wait, frozen), *_window(wait, now)]
    if wait.run.paused and wait.kind != "pause":
        found.append("⏸️ The run is paused. You can decide now, and it goes on once it is resumed.")
    return found


def _asked_anew(wait: MaskedWait) -> list[str]:
    if wait.editor:
        return [f"✏️ Edited by {editor(wait)}. Earlier approvals no longer count."]
    if wait.revision:
        return ["🔄 The details changed after this was approved, so those approvals no longer count."]
    if wait.asked_because:
        return [f"🔄 Asked again. {t.escape(wait.asked_because)}"]
    if wait.after_refusal:
        was_rejected = any((row.tool, row.outcome) == (wait.call.tool, "rejected") for row in wait.run.tally)
        became = "was rejected" if was_rejected else "was not approved"
        return [f"🚫 An earlier one in this run {became}, so each now needs approval."]
    return []


def frozen_lines(wait: MaskedWait, frozen: Frozen) -> list[str]:
    """For an open approval whose call a freeze would hold."""
    lines = [
        f"🧊 {t.escaped_line(freeze.who, 80)} froze {'everything' if freeze.name == '*' else t.inert(freeze.name, 64)}"
        + (f": {t.inert(freeze.reason, 200)}" if freeze.reason else ".")
        for freeze in (wait.call.frozen_by(frozen) if wait.kind in ("approval", "doubt") else ())
    ]
    return [*t.at_most(lines, MOST_FREEZES), "It can be decided now, and starts only after the thaw."] if lines else []


def _window(wait: MaskedWait, now: float) -> list[str]:
    match window_change(wait, now):
        case True, until:
            return [f"🕒 It runs only in its window, which is open until {t.when(until)}."]
        case False, until:
            return [f"🕒 Once approved, it runs {t.when(until)}, when its window opens."]
        case _:
            return []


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
